"""The time scale of a training set, which the default recipe fits itself to."""

from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

_SAMPLES_PER_CLASS = 1 << 18
_PADDING = 16
_MIN_SYMBOLS = 5  # in a frame, for their rate to stand apart from the envelope's mean
_CLEAR = 6  # standard errors


def symbol_period(frames: NDArray[np.complex64], codes: NDArray[Any]) -> float:
    """Return the samples per symbol that unit-power `frames` of classes `codes` share.

    That is the period of the clearest spectral line in any class's envelope. Without a line it
    is the time over which a typical class stays correlated: 1 for frames at symbol rate.
    """
    classes = []
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        classes.append(frames[rows[:: -(-len(rows) * frames.shape[1] // _SAMPLES_PER_CLASS)]])
    spans = [span for span in map(_coherence, classes) if span > 1]
    if 2 * len(spans) < len(classes):
        return 1.0
    classes = [_cleaner(rows) for rows in classes]
    for order in (0, 1):  # rectangular pulses have a flat envelope, but steps
        clarity, period = max(_line(np.diff(rows, order), min(spans)) for rows in classes)
        if clarity >= _CLEAR:
            return period
    return median_low(spans) if 2 * len(spans) > len(classes) else 1.0


def _cleaner(rows: NDArray[Any]) -> NDArray[Any]:
    """Return the two thirds of `rows` that white noise dominates least."""
    return rows[np.abs(np.vecdot(rows[:, 1:], rows[:, :-1])).argsort()[len(rows) // 3 :]]


def _coherence(rows: NDArray[Any]) -> float:
    """Return the symbol period that the autocorrelation's width suggests; 1 if it has none."""
    n = rows.shape[1]
    spectrum = np.square(np.abs(np.fft.fft(rows - rows.mean(1, keepdims=True), 2 * n))).mean(0)
    correlation = np.abs(np.fft.ifft(spectrum)[:n])
    if (
        n < 2 * _MIN_SYMBOLS
        or correlation[1] <= max(0.04, 2 / n, 3 / rows.size**0.5) * correlation[0]
    ):
        return 1.0
    falling = np.minimum.accumulate(correlation[1:] / correlation[1])  # lag 0 holds the noise
    half_width = 1 + np.interp(-0.5, -falling, np.arange(n - 1))
    return float(min(half_width / 0.6, n / _MIN_SYMBOLS))  # a raised cosine halves at 0.6 symbols


def _line(rows: NDArray[Any], coherence: float) -> tuple[float, float]:
    """Return the clarity and period of the envelope's best line that suits `coherence`."""
    n_rows, n = rows.shape
    envelopes = np.square(np.abs(rows))
    envelopes -= envelopes.mean(1, keepdims=True)
    power = np.square(np.abs(np.fft.rfft(envelopes, _PADDING * n))).mean(0)
    floor = np.repeat(median_filter(power[::_PADDING], 9, mode="mirror"), _PADDING)[: len(power)]
    periods = _PADDING * n / np.arange(len(power)).clip(1)
    suits = (periods >= 0.65 * coherence) & (periods <= min(3 * coherence, n / _MIN_SYMBOLS))
    height = np.where(suits, power / (floor + 1e-9) - 1, 0)
    near = abs(np.arange(len(power)) - height.argmax()) <= _PADDING // 2
    best = (power * near).argmax()
    # A long average can make a mere shoulder of the spectrum significant; a line is higher.
    return float(height.max() * min(np.sqrt(n_rows), 16)), float(periods[best])
