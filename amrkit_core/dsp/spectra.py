"""Spectra and small array tools shared by the receiver's stages."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import uniform_filter1d

Samples = NDArray[np.complex64]
TINY = 1e-30
_CACHE_SAMPLES = 1 << 15


def power(x: NDArray) -> NDArray:
    """Return ``|x|**2``."""
    out = np.abs(x)
    out *= out
    return out


def decibels(x: NDArray | float) -> NDArray:
    """Return a power in dB; finite even at zero."""
    return 10 * np.log10(np.maximum(x, TINY))


def smooth(x: NDArray, width: float, axis: int = -1) -> NDArray:
    """Return the moving average over the odd number of values nearest `width`."""
    return x if width < 2 else uniform_filter1d(x, int(width) | 1, axis=axis, mode="reflect")


def pool(x: NDArray, size: int) -> NDArray:
    """Return the means of consecutive groups of `size` along the first axis, less any rest."""
    if size == 1:
        return x
    groups = x[: len(x) // size * size].reshape(-1, size, *x.shape[1:])
    return np.einsum("ij...->i...", groups) / np.float32(size)


def runs(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the start and stop of each run of True, ``(n_runs, 2)``."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def quantile(x: NDArray, share: float) -> NDArray:
    """Return the value below which `share` of the first axis lies, without interpolating."""
    rank = int(share * (len(x) - 1) + 0.5)
    return np.partition(x, rank, axis=0)[rank]


def span(weights: NDArray, share: float) -> tuple[int, int]:
    """Return the start and stop of the central `share` of `weights`, which may be noisy."""
    total = np.cumsum(weights, dtype=float)
    tail = total[-1] * (1 - share) / 2
    middle = int(np.argmax(total >= total[-1] / 2))
    below = np.flatnonzero(total[:middle] <= tail)
    above = np.flatnonzero(total[middle:] >= total[-1] - tail)
    return int(below[-1]) + 1 if below.size else 0, middle + int(above[0] if above.size else 0) + 1


def peak_position(spectrum: NDArray, index: NDArray | int) -> NDArray:
    """Return the fractional bin of the peaks of a periodogram at `index`."""
    left, middle, right = (np.sqrt(spectrum.take(index + k, mode="wrap")) for k in (-1, 0, 1))
    return index + np.clip(0.5 * (right - left) / (2 * middle - left - right + TINY), -0.5, 0.5)


@lru_cache(maxsize=32)
def _window(size: int) -> NDArray[np.complex64]:
    """Return a Hann window that gives power densities and puts 0 Hz in the middle."""
    n = np.arange(size)
    window = np.sin(np.pi * (n + 0.5) / size) ** 2
    return (window / np.sqrt(np.sum(window**2)) * (-1) ** n).astype(np.complex64)


def spectrogram(x: Samples, size: int, starts: NDArray[np.intp] | None = None) -> NDArray:
    """Return power densities ``(n_frames, size)``, with bin k at ``k / size - 0.5`` cycles.

    Frames overlap by half unless their `starts` are given. White noise reads as its power.
    """
    frames = sliding_window_view(x, size)
    frames = frames[:: size // 2] if starts is None else frames[starts]
    out = np.empty(frames.shape, np.float32)
    step = max(1, _CACHE_SAMPLES // size)
    for k in range(0, len(frames), step):
        rows = out[k : k + step]
        np.abs(fft.fft(frames[k : k + step] * _window(size), overwrite_x=True), out=rows)
        rows *= rows
    return out


def take_band(spectrum: NDArray, centre: int, width: int, size: int) -> NDArray:
    """Return a spectrum of `size` bins holding the `width` around bin `centre`, moved to 0 Hz."""
    bins = np.arange(-(width // 2), width - width // 2)
    out = np.zeros(size, spectrum.dtype)
    out[bins] = spectrum.take(centre + bins, mode="wrap")
    return out


def real_to_complex(x: NDArray[np.floating]) -> Samples:
    """Return real samples as complex ones at half the rate; a quarter of the old rate is 0 Hz."""
    size = 4 * fft.next_fast_len(len(x) // 4 + 1)
    positive = fft.rfft(x - x.mean(), size)[:-1]
    return fft.ifft(fft.ifftshift(positive))[: len(x) // 2].astype(np.complex64) * 0.5**0.5
