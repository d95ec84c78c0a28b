"""Feeds the same moments and recursion from an array on a CUDA device."""

import sys
from math import prod
from typing import Any

import numpy as np
from numba import cuda, float32, float64

from amrkit_core.iq import find_fault, frame_error, pair_axis
from cumulants._cpu import OUT_OF_RANGE
from cumulants._kernel import (
    HIGH_ZEROS,
    LOW_ZEROS,
    N_CUMULANTS,
    N_ROWS,
    N_SUMS,
    SHORT,
    add_high,
    add_low,
    find_origin,
    finish,
    lesser,
    probes,
)

_LANES = 32  # a block is one warp, and sums one piece of one frame
_PIECE = 32 * _LANES
_WIDTH = _LANES + 1  # of shared memory's rows, so that a column's words lie in different banks
_THREADS = 128
_MOST_FRAMES = 1 << 18  # per launch, which bounds the workspace


@cuda.jit
def _prepare(frames: Any, n_probes: int, trust: Any, origins: Any, work: Any) -> None:
    f = cuda.grid(1)
    if f < len(frames) and trust[f] < 2:
        origins[0, f], origins[1, f], origins[2, f] = find_origin(frames[f], n_probes)
        for k in range(N_SUMS):
            work[k, f] = 0.0


def _summing_kernel(sample: Any, precision: Any) -> Any:
    """Return the kernel for samples of one float type, summed in another."""
    wider = np.promote_types(sample, precision).type
    stored = float32 if precision is np.float32 else float64

    @cuda.jit
    def add_sums(frames: Any, n_pieces: int, trust: Any, origins: Any, work: Any) -> None:
        lanes = cuda.shared.array((N_SUMS, _WIDTH), stored)
        f, lane = cuda.blockIdx.x // n_pieces, cuda.threadIdx.x
        if trust[f] == 2:
            return
        frame, start = frames[f], cuda.blockIdx.x % n_pieces * _PIECE
        centre_i, centre_q = wider(origins[0, f]), wider(origins[1, f])
        scale, zero = wider(origins[2, f]), precision(0)
        low, high = add_low(LOW_ZEROS, zero, zero), add_high(HIGH_ZEROS, zero, zero)
        for k in range(start + lane, lesser(start + _PIECE, frame.size // 2), _LANES):
            i = precision((frame[2 * k] - centre_i) * scale)
            q = precision((frame[2 * k + 1] - centre_q) * scale)
            low, high = add_low(low, i, q), add_high(high, i, q)
        for k, value in enumerate(low + high):
            lanes[k, lane] = value
        cuda.syncthreads()
        for k in range(lane, N_SUMS, _LANES):
            total = np.float64(0)
            for other in range(_LANES):
                total += lanes[k, other]
            cuda.atomic.add(work, (k, f), total)

    return add_sums


_SUMS = {
    (np.dtype(sample), precision is np.float64): _summing_kernel(sample, precision)
    for sample in (np.float32, np.float64)
    for precision in (np.float32, np.float64)
}


@cuda.jit
def _finish(
    work: Any, n_samples: int, scales: Any, normalize: bool, out: Any, trust: Any, least: Any
) -> None:
    f = cuda.grid(1)
    if f < len(trust) and trust[f] < 2:
        finish(work, f, f + 1, n_samples, scales, normalize, out, trust)
        if trust[f] < 2:
            cuda.atomic.min(least, 0, np.int32(trust[f]))


@cuda.jit
def _select(every: Any, columns: Any, out: Any) -> None:
    f = cuda.grid(1)
    if f < len(out):
        for k in range(len(columns)):
            out[f, k] = complex(every[f, 2 * columns[k]], every[f, 2 * columns[k] + 1])


def cumulants(iq: Any, columns: list[int], normalize: bool) -> Any:
    """Return the cumulants in `columns`, on the device of `iq` and in its library's array."""
    library = sys.modules[type(iq).__module__.partition(".")[0]]
    if library.__name__ == "torch":
        with cuda.gpus[iq.device.index]:
            # numba works on the default stream, and torch's arrays do not name theirs.
            frames = _complex(iq.detach().resolve_conj()).contiguous()
            library.cuda.current_stream(iq.device).synchronize()
            out = _cumulants(cuda.as_cuda_array(frames), columns, normalize)
            return library.as_tensor(out, device=iq.device)
    if library.__name__ == "cupy":
        with iq.device, cuda.gpus[iq.device.id]:
            frames = library.ascontiguousarray(_complex(iq))
            library.cuda.get_current_stream().synchronize()
            return library.asarray(_cumulants(cuda.as_cuda_array(frames), columns, normalize))
    frames = iq if hasattr(iq, "__cuda_ndarray__") else cuda.as_cuda_array(iq)
    if pair_axis(tuple(frames.shape), frames.dtype) is not None:
        raise ValueError("a CUDA array from neither torch nor CuPy must be complex")
    return _cumulants(frames, columns, normalize)


def _complex(iq: Any) -> Any:
    axis = pair_axis(tuple(iq.shape), np.dtype(iq.__cuda_array_interface__["typestr"]))
    if axis is None:
        return iq
    pairs = iq.swapaxes(axis, -1)
    return pairs[..., 0] + 1j * pairs[..., 1]


def _cumulants(iq: Any, columns: list[int], normalize: bool) -> Any:
    *leading, n_samples = tuple(iq.shape)
    rows = iq.reshape(prod(leading), n_samples)
    floats = rows.view(np.float32 if iq.dtype == np.complex64 else np.float64)
    out = cuda.device_array((len(rows), len(columns)), np.complex128)
    chosen = cuda.to_device(np.array(columns, np.int32))
    n_pieces = -(-n_samples // _PIECE)
    for first in range(0, len(rows), _MOST_FRAMES):
        frames = floats[first : first + _MOST_FRAMES]
        count = len(frames)
        grid = -(-count // _THREADS), _THREADS
        trust = cuda.to_device(np.zeros(count, np.uint8))
        origins, work = cuda.device_array((3, count)), cuda.device_array((N_ROWS, count))
        every = cuda.device_array((count, 2 * N_CUMULANTS))
        for exact in (True,) if n_samples < SHORT else (False, True):
            least = cuda.to_device(np.full(1, 2, np.int32))
            _prepare[grid](frames, probes(exact), trust, origins, work)
            add_sums = _SUMS[floats.dtype, exact]
            add_sums[count * n_pieces, _LANES](frames, n_pieces, trust, origins, work)
            _finish[grid](work, n_samples, origins[2], normalize, every, trust, least)
            if (level := least.copy_to_host()[0]) == 2:
                break
        if not level:
            index = first + int(trust.copy_to_host().argmin())
            fault = find_fault(rows[index].copy_to_host())
            raise frame_error(index, tuple(leading), fault or OUT_OF_RANGE)
        _select[grid](every, chosen, out[first : first + count])
    cuda.synchronize()  # the caller will read the result on a stream of its own
    return out.reshape(*leading, len(columns))
