"""Likelihoods of symbol-rate frames under any constellations."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amrkit_core.dsp import _likelihood_kernel
from amrkit_core.iq import as_frames, unit_frames
from amrkit_core.threads import in_blocks

_BLOCK = 1 << 15  # samples per task
_MOST_HARMONIC = 32


class Constellation(Protocol):
    """Equally likely `points`, which turn by `rotation` radians from each symbol to the next."""

    @property
    def points(self) -> Any: ...

    @property
    def rotation(self) -> float: ...


class BlindFit(NamedTuple):
    """The best fit of each constellation to each frame, as ``(n_frames, n_constellations)``.

    Values refer to the frame scaled to unit power. The gain's phase is known only up to the
    constellation's symmetry.
    """

    log_likelihood: NDArray[np.float64]
    gain: NDArray[np.complex128]
    noise_power: NDArray[np.float64]
    carrier_offset: NDArray[np.float64]
    n_symbols: int

    @property
    def evidence(self) -> NDArray[np.float64]:
        """The log-likelihood above that of Gaussian noise."""
        return self.log_likelihood + self.n_symbols * (np.log(np.pi) + 1)


def log_likelihoods(
    iq: ArrayLike, constellations: Sequence[Constellation], gain: ArrayLike, noise_power: ArrayLike
) -> NDArray[np.float64]:
    """Return each frame's log-density under each constellation, given its gain and noise power.

    The result is ``(n_frames, n_constellations)``, in nats.
    """
    frames = as_frames(iq)
    frames = frames.reshape(-1, frames.shape[-1])
    gains, noises = (np.ravel(value) * np.ones(len(frames)) for value in (gain, noise_power))
    if not (np.isfinite(gains + noises).all() and gains.all() and (noises >= 0).all()):
        raise ValueError("gain must be finite and not 0, and noise_power finite and not negative")
    size = np.sqrt(np.abs(gains) ** 2 + noises)
    frames = (frames / size[:, None].astype(frames.real.dtype)).astype(np.complex64, copy=False)
    gains, noises = gains / size + 0j, noises / size**2
    out = np.empty((len(constellations), len(frames)))

    def run(start: int, stop: int) -> None:
        rows = slice(start, stop)
        for k, model in enumerate(constellations):
            told = gains[rows], noises[rows]
            points = np.array(model.points)
            _likelihood_kernel.known(frames[rows], points, model.rotation, *told, out[k, rows])

    in_blocks(run, len(frames), max(1, _BLOCK // frames.shape[1]))
    return out.T - 2 * frames.shape[1] * np.log(size)[:, None]


def blind_fit(
    iq: ArrayLike, constellations: Sequence[Constellation], max_offset: float = 0.0
) -> BlindFit:
    """Estimate gain, phase and noise power for each frame under each constellation.

    Parameters
    ----------
    iq : array_like, shape (..., n_symbols)
        One sample per symbol. Leading axes are flattened.
    constellations : sequence of Constellation
    max_offset : float
        Also estimate a carrier offset of up to this many cycles per symbol.
    """
    if not 0 <= max_offset <= 0.5:
        raise ValueError(f"max_offset must be from 0 to 0.5 cycles per symbol, not {max_offset!r}")
    if max_offset:  # it loads SciPy, which the simulator's bound does without
        from amrkit_core.dsp.carrier import carrier_offsets
    frames = unit_frames(iq)
    starts = [_starts(np.array(model.points).tobytes()) for model in constellations]
    shape = len(constellations), len(frames)
    values, gains, noises = np.empty(shape), np.empty(shape, complex), np.empty(shape)
    offsets = np.zeros(shape)

    def run(start: int, stop: int) -> None:
        rows, lines = slice(start, stop), {}
        for k, (model, (points, harmonic, *rest)) in enumerate(
            zip(constellations, starts, strict=True)
        ):
            if max_offset:
                key = harmonic, model.rotation
                if key not in lines:
                    lines[key] = carrier_offsets(frames[rows], *key, max_offset)
                offsets[k, rows] = lines[key]
            turns = model.rotation + 2 * np.pi * offsets[k, rows]
            outputs = values[k, rows], gains[k, rows], noises[k, rows]
            _likelihood_kernel.blind(frames[rows], points, turns, harmonic, *rest, *outputs)

    in_blocks(run, len(frames), max(1, _BLOCK // frames.shape[1]))
    return BlindFit(values.T, gains.T, noises.T, offsets.T, frames.shape[1])


@lru_cache(maxsize=256)
def _starts(data: bytes) -> tuple[NDArray, int, NDArray, float, float]:
    """Return unit-power points, and how `_likelihood_kernel.blind` should start on them."""
    points = np.frombuffer(data, complex)
    points = points / np.sqrt(np.mean(np.abs(points) ** 2))
    orders = np.arange(1, _MOST_HARMONIC + 1)
    powers = points ** orders[:, None]
    moments = powers.mean(axis=1)
    coherence = np.abs(moments) / np.sqrt(np.mean(np.abs(powers) ** 2, axis=1))
    # A higher power suffers more from noise, and leaves more phases to try.
    harmonic = int(np.argmax(coherence / np.sqrt(orders))) + 1
    symmetry = int(np.gcd.reduce(orders[coherence > 1e-6], initial=0)) or harmonic
    turns = np.arange(max(1, harmonic // symmetry))
    angles = (2 * np.pi * turns - np.angle(moments[harmonic - 1])) / harmonic
    gaps = np.abs(points[:256, None] - points)
    blur = min(0.02, gaps[gaps > 0].min() ** 2 / 8)
    return points, harmonic, angles, float(np.mean(np.abs(points) ** 4)), blur
