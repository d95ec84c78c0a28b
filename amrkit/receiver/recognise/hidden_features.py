"""Features that tell symbols from Gaussian noise where neither a clock nor a prefix shows.

A filter makes any data look more Gaussian. So the filter is undone, and the kurtosis is measured.
"""

import numpy as np
from scipy import fft

from amrkit.receiver.baseband import Baseband
from amrkit.receiver.recognise.cyclic import CyclicFeatures
from amrkit.receiver.recognise.statistics import Features, floored_log, moments, prominence
from amrkit_core.dsp.spectra import TINY, periodograms, pool, power, smooth, take_band

# In cycles per baseband sample.
_MESSAGE_EDGES = np.r_[0, 0.006, 0.012, 0.02, 0.03, np.linspace(0.04, 0.16, 9), 0.18, 0.2]
_CUTOFFS = np.array([[0.04], [0.065], [0.1], [0.15]], np.float32)
_FLAT_TOP = 0.2
_SUBCARRIERS = (16, 64, 256, 1024)


def hidden_features(cyclic: CyclicFeatures) -> dict[str, Features]:
    return {"message": _message(cyclic), "subcarriers": _subcarriers(cyclic.baseband)}


def _message(cyclic: CyclicFeatures) -> Features:
    """Describe the instantaneous frequency: its spectrum, and itself whitened up to some cutoffs.

    Behind a narrow Gaussian filter, that is what tells two tones from four, and both from FM.
    """
    steps = cyclic.steps[1:-1]
    message = pool(np.angle(steps) * np.minimum(3 * np.abs(steps), 1), 2)  # without its clicks
    size = fft.next_fast_len(len(message), real=True)
    spectrum = fft.rfft(message - message.mean(), size)
    density = power(spectrum)
    totals = np.r_[0, density.cumsum(dtype=float)]
    bands = np.diff(np.interp(2 * size * _MESSAGE_EDGES, np.arange(len(totals)), totals))
    yield floored_log(bands / (bands.sum() + TINY), 1e-3)
    yield floored_log(totals[-1] / (size * len(message)), 1e-4)

    envelope = smooth(density, max(len(density) / 20, 9)) + np.float32(1e-4 * density.mean() + TINY)
    frequency = np.arange(len(density), dtype=np.float32) / (2 * size)
    gains = (4 - 3.5 * frequency / _CUTOFFS).clip(0, 1)
    plain = fft.irfft(spectrum * gains, size)[:, : len(message)]
    whitened = fft.irfft(spectrum * (gains / np.sqrt(envelope)), size)[:, : len(message)]
    kurtosis = np.array([moments(row)[3] for row in (*plain, *whitened)])
    n_values = 4 * len(message) * np.tile(_CUTOFFS[:, 0], 2)
    yield np.tanh(kurtosis - 3), np.tanh((kurtosis - 3) * np.sqrt(n_values / 24) / 6)
    # Whitening also lifts the edge of the band, whose square holds the clock's line.
    yield prominence(periodograms(list(whitened**2), size, centred=True))[:, 8:].max(axis=1)


def _subcarriers(baseband: Baseband) -> Features:
    """Describe the kurtosis of short transforms' bins, which is low if each holds a symbol."""
    width = fft.next_fast_len(int(_FLAT_TOP * baseband.size))
    top = take_band(baseband.spectrum, 0, width, width)
    top *= 1 / np.sqrt(smooth(power(top), max(width / 24, 33)) + np.float32(TINY))
    x = fft.ifft(top)[: len(baseband.samples) * width // baseband.size]
    for size in _SUBCARRIERS:
        if len(x) < 2 * size:
            yield 0, 0
            continue
        halves = x[: len(x) // size * size].reshape(-1, size // 2)
        bins = power(fft.fft(np.hstack([halves[:-1], halves[1:]]), overwrite_x=True))
        kurtosis = (size + 1) * np.vecdot(bins, bins) / (bins.sum(axis=1) ** 2 + TINY)
        excess = kurtosis.mean() - 2  # Gaussian noise has none, within 2 / sqrt(n)
        yield np.tanh(4 * excess), np.tanh(excess * np.sqrt(bins.size) / 2 / 6)
