"""Pulses, and the one interpolator that turns symbols into samples at any rate."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amrkit_core.dsp.oscillator import phasor
from amrkit_core.kernels import kernel

SPAN = 32
"""Symbols that a pulse covers."""
_PHASES = 128  # table rows per symbol; the interpolator is linear between them

Pulse = Callable[[NDArray[np.float64], float], NDArray[np.float64]]


def root_raised_cosine(t: ArrayLike, roll_off: float) -> NDArray[np.float64]:
    """Return the root-raised-cosine pulse of unit energy at times `t`, in symbols."""
    t = np.asarray(t, float)
    # The inverse transform of the flat top and the two quarter-cosine edges: no singular points.
    edges = np.sinc(roll_off * t + 0.25) * np.cos(np.pi * (t + 0.25))
    edges += np.sinc(roll_off * t - 0.25) * np.cos(np.pi * (t - 0.25))
    return (1 - roll_off) * np.sinc((1 - roll_off) * t) + roll_off * edges


def raised_cosine(t: ArrayLike, roll_off: float) -> NDArray[np.float64]:
    """Return the raised-cosine pulse, 1 at t = 0 and 0 at every other whole symbol."""
    t = np.asarray(t, float)
    return np.sinc(t) * np.pi / 4 * (np.sinc(roll_off * t + 0.5) + np.sinc(roll_off * t - 0.5))


def rectangular(t: ArrayLike, _: float = 0.0) -> NDArray[np.float64]:
    """Return 1 for times `t` from 0 up to one symbol, and 0 elsewhere."""
    return (np.floor(np.asarray(t, float)) == 0).astype(float)


def _phase_residue(t: NDArray[np.float64], bt: float) -> NDArray[np.float64]:
    """Return the integral of a symbol's frequency pulse, less a unit step at its start."""
    if bt == 0:
        return np.clip(t, 0, 1) - (t >= 0)
    sigma = math.sqrt(math.log(2)) / (2 * math.pi * bt)

    def smooth_ramp(u: NDArray[np.float64]) -> NDArray[np.float64]:
        cdf = 0.5 + 0.5 * np.vectorize(math.erf)(u / (sigma * math.sqrt(2)))
        return u * cdf + sigma / math.sqrt(2 * math.pi) * np.exp(-0.5 * (u / sigma) ** 2)

    return smooth_ramp(t) - smooth_ramp(t - 1) - (t >= 0)


@lru_cache(maxsize=512)
def _table(pulse: Pulse, parameter: float) -> NDArray[np.float32]:
    """Return the weights of SPAN neighbouring symbols at each fraction of a symbol."""
    fraction = np.linspace(0, 1 - 1e-9, _PHASES + 1)[:, None]
    return pulse(fraction + (SPAN // 2 - 1 - np.arange(SPAN)), parameter).astype(np.float32)


@dataclass(frozen=True)
class Clock:
    """When each frame is sampled: sample n falls at ``start + n * step`` symbols.

    `start` and `step` have one value per frame. Symbol k is centred on time k or, where it is
    rectangular or frequency-keyed, begins there.
    """

    start: NDArray[np.float64]
    step: NDArray[np.float64]
    n_samples: int

    @classmethod
    def steady(
        cls, n_frames: int, n_samples: int, samples_per_symbol: ArrayLike, timing: ArrayLike = 0.0
    ) -> "Clock":
        """Return a clock that starts `timing` after symbol SPAN // 2, with all pulses under way."""
        ones = np.ones(n_frames)
        start = (SPAN // 2 + np.asarray(timing)) * ones
        return cls(start, ones / np.asarray(samples_per_symbol), n_samples)

    @property
    def n_symbols(self) -> int:
        """Symbols that the frames need."""
        return int((self.start + self.step * self.n_samples).max()) + SPAN // 2 + 2

    def times(self) -> NDArray[np.float64]:
        """Return the time of every sample, ``(n_frames, n_samples)``."""
        return self.start[:, None] + self.step[:, None] * np.arange(self.n_samples)


def shape(
    symbols: ArrayLike, clock: Clock, pulse: Pulse = root_raised_cosine, parameter: ArrayLike = 0.35
) -> NDArray[np.complex64]:
    """Return the sum of each symbol times its pulse, at the clock's instants.

    Parameters
    ----------
    symbols : array_like, shape (n_frames, n_symbols)
        Symbols outside this array count as zero.
    clock : Clock
    pulse : callable
        ``pulse(t, parameter)``, with `t` in symbols.
    parameter : float or array_like of shape (n_frames,)
        Such as the roll-off; taken to the nearest 0.01.
    """
    values = np.asarray(symbols)
    before = SPAN + max(0, -math.floor(clock.start.min()))
    planes = np.zeros((len(values), 2, before + max(values.shape[1], clock.n_symbols)), np.float32)
    planes[:, 0, before : before + values.shape[1]] = values.real
    planes[:, 1, before : before + values.shape[1]] = values.imag
    rounded = np.broadcast_to(np.asarray(parameter, float).round(2), len(values))
    choices, chosen = np.unique(rounded, return_inverse=True)
    tables = np.stack([_table(pulse, float(choice)) for choice in choices])
    out = np.empty((len(values), clock.n_samples), np.complex64)
    # The nudge keeps rounding from putting a sample meant for a symbol's edge just before it.
    first = clock.start + (before - (SPAN // 2 - 1)) + 1e-7
    _interpolate(planes, tables, chosen, first, clock.step, out.view(np.float32))
    return out


def continuous_phase(
    levels: ArrayLike, clock: Clock, index: ArrayLike, bt: ArrayLike = 0.0
) -> NDArray[np.complex64]:
    """Return continuous-phase FSK, whose phase moves by ``pi * index * level`` per symbol.

    `levels` is ``(n_frames, n_symbols)``, usually of odd integers. `index` and `bt` are numbers
    or have one value per frame; a `bt` of 0 means no Gaussian filter.
    """
    values = np.asarray(levels, float)
    totals = np.pad(values, ((0, 0), (1, 0))).cumsum(axis=1)
    begun = np.clip(np.floor(clock.times() + 1e-7).astype(np.intp) + 1, 0, values.shape[1])
    turns = np.take_along_axis(totals, begun, axis=1)
    turns += shape(values, clock, _phase_residue, bt).real
    return phasor(np.pi * np.reshape(index, (-1, 1)) * turns)


@kernel
def _interpolate(
    planes: NDArray, tables: NDArray, chosen: NDArray, start: NDArray, step: NDArray, out: NDArray
) -> None:
    for frame in range(len(planes)):
        table = tables[chosen[frame]].ravel()
        real, imag, samples = planes[frame, 0], planes[frame, 1], out[frame]
        for n in range(samples.size // 2):
            position = (start[frame] + n * step[frame]) * _PHASES
            whole = int(position)
            blend = np.float32(position - whole)
            # Unsigned indices spare numba's test for negative ones, which would stop vectorising.
            first, row = np.uint64(whole // _PHASES), np.uint64(whole % _PHASES * SPAN)
            i = q = np.float32(0)
            for tap in range(SPAN):
                k = np.uint64(tap)
                weight = table[row + k]
                weight += blend * (table[row + np.uint64(SPAN) + k] - weight)
                i += weight * real[first + k]
                q += weight * imag[first + k]
            samples[2 * n], samples[2 * n + 1] = i, q
