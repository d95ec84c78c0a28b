"""The modulators, from a message to samples. Frames and scenes are both made with these.

Messages and samples are ``(n_frames, length)``, and a `Clock` says when each sample falls.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amrkit_core.dsp.oscillator import phasor
from simulate.pulses import Clock, Pulse, raised_cosine, shape

Samples = NDArray[np.complex64]

_SMOOTH = 0.15  # roll-off for interpolating audio and OFDM, which leave their band's edge free


def linear(
    symbols: NDArray, clock: Clock, pulse: Pulse, roll_off: ArrayLike, staggered: bool = False
) -> Samples:
    """Return pulse-amplitude modulation. If `staggered`, Q lags I by half a symbol."""
    samples = shape(symbols, clock, pulse, roll_off)
    if staggered:
        samples.imag = shape(symbols, replace(clock, start=clock.start - 0.5), pulse, roll_off).imag
    return samples


def resampled(message: NDArray, clock: Clock) -> Samples:
    """Return a band-limited message, one value to a symbol of `clock`, at the clock's instants."""
    return shape(message, clock, raised_cosine, _SMOOTH)


def amplitude_modulated(audio: NDArray, depth: ArrayLike) -> NDArray:
    """Return a carrier of amplitude 1 with the sidebands of real `audio`, whose peak is 1."""
    return 1 + np.asarray(depth) * audio


def frequency_modulated(frequency: NDArray) -> Samples:
    """Return a carrier whose instantaneous `frequency` is given, in cycles per sample."""
    return phasor(2 * np.pi * np.cumsum(frequency, axis=-1, dtype=float))


def ofdm_chips(carriers: NDArray, prefix: int, n_used: float) -> NDArray:
    """Return each row of `carriers`, in FFT order, as a symbol behind `prefix` chips of its end.

    The power is 1 if `n_used` of them have unit power.
    """
    size = carriers.shape[1]
    blocks = np.fft.ifft(carriers) * (size / np.sqrt(n_used))
    return np.hstack([blocks[:, size - prefix :], blocks])
