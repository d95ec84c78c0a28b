"""Telling mono audio on two channels from I and Q, when the channels are not exactly equal.

At each frequency the two channels have a real 2 x 2 spectral matrix. One signal on both, at any
two gains, makes one of its eigenvalues far larger than the other. I and Q make them equal.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SIZE = 256  # of each transform
_FEWEST_SEGMENTS = 16  # noise alone then gives eigenvalues within a factor of three
_STANDS_OUT = 4  # a signal's power over the floor's
_RATIO, _DELAYED_RATIO = 4, 30  # of the eigenvalues
_DYNAMIC_RANGE = 1e-4
_SHARE = 0.9  # of the signal's frequencies that must show it
_DELAYS = np.arange(-32, 33) / 4  # samples by which a sound card's channels may differ


def mono_channel(samples: NDArray[np.complex64]) -> int | None:
    """Return the cleaner channel if the real and imaginary parts hold one signal, else None."""
    n_segments = len(samples) // _SIZE
    if n_segments < _FEWEST_SEGMENTS or not np.isfinite(samples).all():
        return None
    channels = np.array([samples.real, samples.imag], float)[:, : n_segments * _SIZE]
    channels -= channels.mean(axis=1, keepdims=True)
    left, right = np.fft.rfft(channels.reshape(2, -1, _SIZE) * np.hanning(_SIZE))[..., 1:-1]
    powers = np.mean(np.abs([left, right]) ** 2, axis=1)
    cross = np.mean(left * right.conj(), axis=0)
    total = powers.sum(axis=0)
    in_signal = total > _STANDS_OUT * np.quantile(total, 0.2)
    if not in_signal.any():
        return None
    # A delay shows in the audio's own noise too, over a wider band than its signal may have.
    heard = total > _DYNAMIC_RANGE * total.max()
    is_same = _has_rank_one(powers[:, in_signal], cross[in_signal], _RATIO)
    if not (
        is_same or _is_delayed(powers[:, heard], cross[heard], np.fft.rfftfreq(_SIZE)[1:-1][heard])
    ):
        return None
    contrast = powers[:, in_signal].mean(axis=1) / (np.quantile(powers, 0.2, axis=1) + 1e-300)
    return int(contrast[1] > 2 * contrast[0])


def _has_rank_one(powers: NDArray[Any], cross: NDArray[Any], ratio: float) -> bool:
    mean, reach = powers.mean(axis=0), np.hypot((powers[0] - powers[1]) / 2, cross.real)
    major, minor = mean + reach, mean - reach
    return bool(np.mean(major > ratio * minor) >= _SHARE and major.sum() > 2 * ratio * minor.sum())


def _is_delayed(powers: NDArray[Any], cross: NDArray[Any], frequencies: NDArray[Any]) -> bool:
    """Within a narrow band Q is a delayed I too, so the band must span more than an octave."""
    low, high = np.quantile(frequencies, [0.1, 0.9])
    return bool(high > 2.5 * low and len(frequencies) > _SIZE / 16) and any(
        _has_rank_one(powers, cross * np.exp(2j * np.pi * frequencies * delay), _DELAYED_RATIO)
        for delay in _DELAYS
    )
