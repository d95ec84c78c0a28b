"""`extract_cumulants` beside a well-tuned NumPy version."""

from collections.abc import Iterator
from functools import partial
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit_core.threads import n_threads
from benchmarks.timing import Row, best_seconds, one_core
from cumulants import CUMULANT_NAMES, extract_cumulants
from simulate import generate

_BLOCK = 1 << 14
_TOTAL = 10_000_000


def numpy_cumulants(iq: NDArray[np.complex64]) -> NDArray[np.complex128]:
    """The peer: single precision, blocks that stay in cache, shared powers, BLAS dot products."""
    n_frames, n = iq.shape
    # M[a, b] = E x**a conj(x)**b is the dot product of two of the products below.
    factors = {
        (2, 0): ((1, 0), (0, 1)), (1, 1): ((1, 0), (1, 0)),
        (3, 0): ((2, 0), (0, 1)), (2, 1): ((2, 0), (1, 0)),
        (4, 0): ((3, 0), (0, 1)), (3, 1): ((3, 0), (1, 0)), (2, 2): ((2, 0), (2, 0)),
        (5, 0): ((4, 0), (0, 1)), (4, 1): ((4, 0), (1, 0)), (3, 2): ((3, 0), (2, 0)),
        (6, 0): ((4, 0), (0, 2)), (5, 1): ((3, 1), (0, 2)), (4, 2): ((4, 0), (2, 0)),
        (3, 3): ((3, 0), (3, 0)),
        (8, 0): ((4, 0), (0, 4)), (7, 1): ((3, 1), (0, 4)), (6, 2): ((3, 1), (1, 3)),
        (5, 3): ((4, 0), (3, 1)), (4, 4): ((4, 0), (4, 0)),
    }  # fmt: skip
    moments: dict[Any, Any] = {key: np.zeros(n_frames, complex) for key in factors}
    means, step = iq.mean(axis=1, keepdims=True), max(1, _BLOCK // n)
    for first in range(0, n_frames, step):
        rows = slice(first, first + step)
        for start in range(0, n, _BLOCK):
            x = iq[rows, start : start + _BLOCK] - means[rows]
            p = {(1, 0): x, (0, 1): x.conj(), (2, 0): x * x}
            p[3, 0], p[4, 0] = p[2, 0] * x, p[2, 0] * p[2, 0]
            p[3, 1] = p[3, 0] * p[0, 1]
            p[0, 2], p[0, 4], p[1, 3] = p[2, 0].conj(), p[4, 0].conj(), p[3, 1].conj()
            for key, (plain, conjugated) in factors.items():
                moments[key][rows] += np.vecdot(p[conjugated], p[plain])
    moments = {key: total / n for key, total in moments.items()}
    moments |= {(b, a): value.conj() for (a, b), value in moments.items()}

    found: dict[Any, Any] = {}
    for a, b in factors:
        found[a, b] = moments[a, b] - sum(
            comb(a - 1, c - 1) * comb(b, d) * value * moments[a - c, b - d]
            for (c, d), value in found.items()
            if c and (a - c, b - d) in moments
        )
        found[b, a] = found[a, b].conj()
    orders = [(int(name[1]), int(name[2])) for name in CUMULANT_NAMES]
    return np.stack([found[p - q, q] / found[1, 1].real ** (p // 2) for p, q in orders], axis=1)


def run() -> Iterator[Row]:
    samples = generate("16QAM", 1, _TOTAL, rng=0).iq[0]
    for n in (128, 1000, 4096, 100_000, _TOTAL):
        iq = samples[: _TOTAL // n * n].reshape(-1, n)
        np.testing.assert_allclose(numpy_cumulants(iq[:9]), extract_cumulants(iq[:9]), 1e-2, 1e-2)
        ours, peer, every = (iq.size / 1e6 / seconds for seconds in _race(iq))
        name = f"{n:,} samples a frame"
        yield Row(f"{name}, one core", ours, "MS/s", peer, "NumPy", 7)
        if n_threads() > 1:
            yield Row(f"{name}, {n_threads()} cores", every, "MS/s", ours, "one core", 1.8)
        if n == 1000:
            (single,) = best_seconds(partial(_one_by_one, iq[:2000]))
            yield Row(f"{name}, a call for each", 2 / single, "MS/s", peer, "batched NumPy", 2)

    iq = samples.reshape(-1, 1000)
    pairs = (iq.view(np.float32).reshape(-1, 1000, 2) * 1000).astype(np.int16)
    with one_core():
        for name, array in (("complex128", iq.astype(complex)), ("int16 pairs", pairs)):
            (seconds,) = best_seconds(partial(extract_cumulants, array))
            yield Row(f"1,000 samples a frame, {name}, one core", _TOTAL / 1e6 / seconds, "MS/s")
    yield from _gpu(iq)


def _one_by_one(iq: NDArray[np.complex64]) -> None:
    for frame in iq:
        extract_cumulants(frame)


def _race(iq: NDArray[np.complex64]) -> list[float]:
    """Return the seconds of our one core, of NumPy's, and of all our cores."""
    with one_core():
        alone = best_seconds(partial(extract_cumulants, iq), partial(numpy_cumulants, iq))
    return alone + best_seconds(partial(extract_cumulants, iq), repeats=15)


def _gpu(iq: NDArray[np.complex64]) -> Iterator[Row]:
    from numba import cuda

    if cuda.is_available():
        frames = cuda.to_device(np.tile(iq, (25, 1)))
        (seconds,) = best_seconds(lambda: (extract_cumulants(frames), cuda.synchronize()))
        yield Row("1,000 samples a frame, CUDA", frames.size / 1e9 / seconds, "GS/s", target=100)
