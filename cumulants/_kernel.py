"""Moments, and the recursion from moments to cumulants, for the CPU and for CUDA.

One pass sums the 44 real monomials I**a * Q**b of order 1 to 8. Cumulants do not change with a
shift, so the samples need only be near zero mean and unit size, which a few probes arrange.
The recursion gives the joint cumulants of I and Q, and since cumulants are multilinear, each Cpq
is a fixed combination of those.

Samples are interleaved floats. Moments are ``(N_SUMS, n_frames)``, so that the recursion runs
across frames: in vector lanes on the CPU, and in neighbouring threads on a GPU.
"""

from math import comb
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from amrkit_core.kernels import OPTIONS, kernel
from cumulants._lanes import LANES, add_totals, load, prefetch, zeros

ORDERS = tuple((p, q) for p in (2, 4, 6, 8) for q in range(p // 2 + 1))
_MONOMIALS = [(p - b, b) for p in range(1, 9) for b in range(p + 1)]
N_SUMS, N_CUMULANTS = len(_MONOMIALS), len(ORDERS)

CHUNK = 1024
"""Samples summed in working precision before the sums move to double precision."""
SHORT = 64
"""Frames shorter than this are always summed in double precision."""
BATCH = 128
"""Frames whose recursions run together."""

# In millions of trial frames, single precision moved C8q by less than _ROUNDING * E|x|**8, or
# three times that where the samples lay along a line.
_ROUNDING = 1.5e-6
_TOLERANCE = 1e-4
_FEW_PROBES = 16

shared = register_jitable(inline="never", forceinline=True, fastmath=OPTIONS["fastmath"])


def probes(exact: bool) -> int:
    """Return how many samples `find_origin` should look at."""
    return 1 << 16 if exact else _FEW_PROBES


def _recursion_table() -> NDArray[np.int32]:
    """Rows (k, j, m, c), meaning cumulant[k] -= c * cumulant[j] * moment[m], in order."""
    place = _MONOMIALS.index
    rows = []
    for a, b in _MONOMIALS:
        # Partitions are counted by the block, of c copies of I and d of Q, that holds one
        # marked factor: an I if there is one, otherwise a Q.
        first_i, first_q = (1, 0) if a else (0, 1)
        for c in range(first_i, a + 1):
            for d in range(first_q, b + 1):
                if (c, d) != (a, b):
                    count = comb(a - first_i, c - first_i) * comb(b - first_q, d - first_q)
                    rows.append((place((a, b)), place((c, d)), place((a - c, b - d)), count))
    # Terms of one order are independent; taking their targets in turn keeps the pipeline full.
    rows.sort(key=lambda row: (sum(_MONOMIALS[row[0]]), row[1]))
    return np.array(rows, np.int32)


def _expansion_table() -> NDArray[np.int32]:
    """Rows (k, j, c), meaning part[k] += c * cumulant[j]; Cpq's parts are real, then imaginary."""
    rows = []
    for n, (p, q) in enumerate(ORDERS):
        # The coefficients of (I + jQ)**(p - q) * (I - jQ)**q, by rising power of Q.
        for b, weight in enumerate(np.poly([-1j] * (p - q) + [1j] * q)):
            if count := round(weight.real + weight.imag):
                rows.append((2 * n + b % 2, _MONOMIALS.index((p - b, b)), count))
    return np.array(rows, np.int32)


_RECURSION, _EXPANSION = _recursion_table(), _expansion_table()
_EIGHTH = _MONOMIALS.index((8, 0))
_PARTS = 2 * N_SUMS
N_ROWS = _PARTS + 2 * N_CUMULANTS
"""Rows of the workspace of `finish`: moments, real cumulants, and the parts of each Cpq."""

# The sums are two tuples so that a loop over either keeps all of it in registers.
N_LOW = 20
LOW_ZEROS, HIGH_ZEROS = (np.float32(0),) * N_LOW, (np.float32(0),) * (N_SUMS - N_LOW)

# On the CPU, `sums` has two vectors for the low sums, two for the high, and room for the last
# few samples.
_STEP = _HIGH = 2 * LANES
_LAST, SUMS_SIZE = 4 * LANES, 6 * LANES


@shared
def lesser(a: Any, b: Any) -> Any:
    """Return ``min(a, b)``, which numba 0.68 cannot compile for CUDA."""
    return a if a < b else b


@shared
def _powers(i: Any, q: Any) -> Any:
    """Return the monomials of orders 2, 3 and 4."""
    ii, iq, qq = i * i, i * q, q * q
    third = ii * i, ii * q, qq * i, qq * q
    return (ii, iq, qq), third, (ii * ii, ii * iq, iq * iq, iq * qq, qq * qq)


@shared
def add_low(s: Any, i: Any, q: Any) -> Any:
    """Return the sums `s` of orders 1 to 5, in _MONOMIALS' order, with one more sample."""
    a, b, c = _powers(i, q)
    return (
        s[0] + i, s[1] + q,
        s[2] + a[0], s[3] + a[1], s[4] + a[2],
        s[5] + b[0], s[6] + b[1], s[7] + b[2], s[8] + b[3],
        s[9] + c[0], s[10] + c[1], s[11] + c[2], s[12] + c[3], s[13] + c[4],
        s[14] + a[0] * b[0], s[15] + a[0] * b[1], s[16] + a[0] * b[2],
        s[17] + a[0] * b[3], s[18] + a[2] * b[2], s[19] + a[2] * b[3],
    )  # fmt: skip


@shared
def add_high(s: Any, i: Any, q: Any) -> Any:
    """Return the sums `s` of orders 6 to 8, in _MONOMIALS' order, with one more sample."""
    a, b, c = _powers(i, q)  # b[2] and c[2] are left unused, which frees two registers
    return (
        s[0] + b[0] * b[0], s[1] + b[0] * b[1], s[2] + b[1] * b[1], s[3] + b[0] * b[3],
        s[4] + b[1] * b[3], s[5] + a[1] * c[4], s[6] + b[3] * b[3],
        s[7] + c[0] * b[0], s[8] + c[0] * b[1], s[9] + c[1] * b[1], s[10] + c[0] * b[3],
        s[11] + c[4] * b[0], s[12] + c[4] * b[1], s[13] + c[3] * b[3], s[14] + c[4] * b[3],
        s[15] + c[0] * c[0], s[16] + c[0] * c[1], s[17] + c[1] * c[1], s[18] + c[0] * c[3],
        s[19] + c[0] * c[4], s[20] + c[1] * c[4], s[21] + c[3] * c[3], s[22] + c[3] * c[4],
        s[23] + c[4] * c[4],
    )  # fmt: skip


@shared
def find_origin(frame: NDArray, n_probes: int) -> tuple[float, float, float]:
    """Return I, Q and a scale that bring a frame near zero mean and unit size."""
    n_samples = frame.size // 2
    step = (n_samples // n_probes) | 1
    first_i, first_q = np.float64(frame[0]), np.float64(frame[1])
    sum_i = sum_q = size = 0.0
    count = lesser(n_probes, (n_samples + step - 1) // step)
    for k in range(count):
        i, q = (
            frame[np.uint64(2 * k * step)] - first_i,
            frame[np.uint64(2 * k * step + 1)] - first_q,
        )
        sum_i, sum_q, size = sum_i + i, sum_q + q, size + abs(i) + abs(q)
    return first_i + sum_i / count, first_q + sum_q / count, count / size if size > 0 else 1.0


@shared
def finish(
    work: NDArray, start: int, stop: int, n_samples: int, scales: NDArray, normalize: bool,
    out: NDArray, trust: NDArray,
) -> None:  # fmt: skip
    """Turn the sums in columns `start` to `stop` of `work` into those rows of `out`.

    `trust` becomes 0 where there is no finite result, 1 where sums taken in single precision
    could miss the tolerance, and otherwise 2.
    """
    columns = range(np.uint64(start), np.uint64(stop))
    for k in range(N_SUMS):
        for f in columns:
            work[k, f] *= 1.0 / n_samples
            work[N_SUMS + k, f] = work[k, f]
    for k in range(_PARTS, N_ROWS):
        for f in columns:
            work[k, f] = 0.0
    for row in range(len(_RECURSION)):
        target, block = N_SUMS + _RECURSION[row, 0], N_SUMS + _RECURSION[row, 1]
        rest, count = _RECURSION[row, 2], float(_RECURSION[row, 3])
        for f in columns:
            work[target, f] -= count * work[block, f] * work[rest, f]
    for row in range(len(_EXPANSION)):
        target, block = _PARTS + _EXPANSION[row, 0], N_SUMS + _EXPANSION[row, 1]
        count = float(_EXPANSION[row, 2])
        for f in columns:
            work[target, f] += count * work[block, f]

    # The first rows are free again. 0 holds the scale of the second order, 1 that of the current
    # order and 3 its inverse, and 2 the smallest cumulant, against which the rounding is set.
    for f in columns:
        work[0, f] = 1.0 / work[_PARTS + 2, f] if normalize else 1.0 / scales[f] / scales[f]
        work[1, f], work[2, f], work[3, f] = 1.0, np.inf, 1.0
    k = 0
    for half_order in range(1, 5):
        for f in columns:
            work[1, f] *= work[0, f]
            work[2, f] *= 2 * work[_PARTS + 2, f]
            work[3, f] = 1.0 / work[1, f]
        for _ in range(half_order + 1):
            if half_order == 4 or not normalize:
                for f in columns:
                    size = 0.7 * (abs(work[_PARTS + k, f]) + abs(work[_PARTS + k + 1, f]))
                    work[2, f] = lesser(work[2, f], work[3, f] + size)
            for f in columns:
                out[f, k] = work[_PARTS + k, f] * work[1, f]
                out[f, k + 1] = work[_PARTS + k + 1, f] * work[1, f]
            k += 2
    for f in columns:
        power = work[_PARTS + 2, f]
        eighth = work[_EIGHTH, f] + work[_EIGHTH + 8, f] + 6 * work[_EIGHTH + 4, f]
        eighth += 4 * (work[_EIGHTH + 2, f] + work[_EIGHTH + 6, f])
        flatness = (work[_PARTS, f] ** 2 + work[_PARTS + 1, f] ** 2) / power**2
        exact = (power > 1e-6) & (_ROUNDING * eighth * (1 + 2 * flatness) < _TOLERANCE * work[2, f])
        trust[f] = (1 + exact) * ((power > 0) & (eighth < np.inf))


@kernel
def origin_of(frame: NDArray, n_probes: int) -> tuple[float, float, float]:
    """Run `find_origin` on the CPU."""
    return find_origin(frame, n_probes)


@kernel
def finish_columns(
    work: NDArray, count: int, n_samples: int, scales: NDArray, normalize: bool, out: NDArray,
    trust: NDArray,
) -> None:  # fmt: skip
    """Run `finish` on the CPU, on the first `count` columns."""
    if count == 1:  # compiled apart, without the loops over columns
        finish(work, 0, 1, n_samples, scales, normalize, out, trust)
    else:
        finish(work, 0, count, n_samples, scales, normalize, out, trust)


@kernel(forceinline=True)
def add_sums(
    samples: NDArray, origin: tuple[float, float, float], precision: NDArray, sums: NDArray
) -> None:
    """Add the monomials of `samples` to `sums`, in the type of `precision`."""
    cast = type(samples.dtype.type(0) + precision.dtype.type(0))  # the wider of the two
    centre_i, centre_q = samples.dtype.type(origin[0]), samples.dtype.type(origin[1])
    shift = cast(centre_i), cast(centre_q), cast(origin[2])

    # Without noise, equal samples round the same way each time, so their sums are kept shorter.
    nearness = cast(0)
    if samples.size > CHUNK // 2:
        for k in range(1, 65):
            gap = abs(samples[2 * k] - samples[0]) + abs(samples[2 * k + 1] - samples[1])
            nearness += cast(1) if gap * shift[2] < cast(1e-4) else cast(0)
    length = CHUNK // 2 if nearness else 2 * CHUNK

    # The last vector is filled up with the centre, which adds nothing.
    whole, last = samples.size // _STEP * _STEP, sums[_LAST:].view(samples.dtype)
    if whole < samples.size:
        for k in range(LANES):
            last[2 * k], last[2 * k + 1] = centre_i, centre_q
        for k in range(np.uint64(samples.size - whole)):
            last[k] = samples[np.uint64(whole) + k]

    ahead = min(max(samples.size, 2 * CHUNK), 8 * CHUNK)  # the next frame, ready for its probes
    for start in range(0, samples.size, length):
        stop, is_last = min(start + length, whole), start + length > whole != samples.size
        low = zeros(LOW_ZEROS, precision)
        for k in range(start, stop, _STEP):
            low = add_low(low, *load(samples, k, shift, precision))
        if is_last:
            low = add_low(low, *load(last, 0, shift, precision))
        add_totals(low, sums, 0)
        high = zeros(HIGH_ZEROS, precision)
        for k in range(start, stop, _STEP):
            high = add_high(high, *load(samples, k, shift, precision))
            prefetch(samples, k + ahead)
        if is_last:
            high = add_high(high, *load(last, 0, shift, precision))
        add_totals(high, sums, _HIGH)


@kernel(forceinline=True)
def take_sums(sums: NDArray, work: NDArray, f: int) -> None:
    """Move `sums` into column `f` of the workspace of `finish`."""
    for k in range(N_LOW):
        work[k, np.uint64(f)] = sums[k]
    for k in range(N_SUMS - N_LOW):
        work[N_LOW + k, np.uint64(f)] = sums[_HIGH + k]
    for k in range(_LAST):
        sums[k] = 0


@kernel
def frame_cumulants(
    frames: NDArray, precision: Any, n_probes: int, normalize: bool, out: NDArray, trust: NDArray
) -> int:
    """Fill `out` and `trust` (see `finish`) for whole frames, and return the least trust."""
    sums, scales = np.zeros(SUMS_SIZE), np.empty(BATCH)
    work = np.empty((N_ROWS, BATCH + 8))  # rows a power of two apart would share cache sets
    least, n_samples = 2, frames.shape[1] // 2
    for first in range(0, len(frames), BATCH):
        count = min(BATCH, len(frames) - first)
        for f in range(count):
            frame = frames[first + f]
            origin = find_origin(frame, n_probes)
            scales[f] = origin[2]
            add_sums(frame, origin, precision, sums)
            take_sums(sums, work, f)
        finish_columns(work, count, n_samples, scales, normalize, out[first:], trust[first:])
        for f in range(count):
            least = min(least, trust[first + f])
    return least


@kernel
def one_frame(frame: NDArray, normalize: bool, out: NDArray) -> int:
    """Run `frame_cumulants` on a complex64 frame, sparing Python the views."""
    floats, parts = frame.view(np.float32).reshape(1, -1), out.view(np.float64).reshape(1, -1)
    single, trust = np.empty(0, np.float32), np.empty(1, np.uint8)
    return frame_cumulants(floats, single, _FEW_PROBES, normalize, parts, trust)
