"""Spectra and small array tools shared by the receiver's stages."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from amrkit_core.kernels import kernel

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


def smooth(x: NDArray, width: float) -> NDArray:
    """Return the last axis's moving average over the odd number of values nearest `width`.

    The series is mirrored at its ends.
    """
    if width < 2 or not x.size:
        return x
    rows = np.ascontiguousarray(x).reshape(-1, x.shape[-1])
    return _moving_average(rows, int(width) // 2).reshape(x.shape)


@kernel
def _moving_average(rows: NDArray, reach: int) -> NDArray:
    out, n, share = np.empty_like(rows), rows.shape[1], 1 / (2 * reach + 1)

    def mirrored(k: int) -> int:
        return min(k % (2 * n), (-1 - k) % (2 * n))

    for row in range(len(rows)):
        x, means = rows[row], out[row]
        total = x[0] * 0.0  # in double precision
        for k in range(-reach - 1, reach):
            total += x[mirrored(k)]
        for k in range(n):
            new, old = k + reach, k - reach - 1
            if new >= n or old < 0:
                new, old = mirrored(new), mirrored(old)
            total += x[np.uint64(new)] * 1.0 - x[np.uint64(old)]
            means[k] = total * share
    return out


def delay_product(x: NDArray, delay: int) -> NDArray:
    """Return ``x[n + delay / 2] * conj(x[n - delay / 2])``, with zeros at the ends."""
    out = np.zeros_like(x)
    np.multiply(x[delay:], x[:-delay].conj(), out=out[delay // 2 : delay // 2 + len(x) - delay])
    return out


def periodograms(
    series: Sequence[NDArray], size: int, centred: bool = False
) -> NDArray[np.float32]:
    """Return ``|FFT|**2`` of each series, padded to `size`; of real ones, the lower half.

    Four transforms at once take little longer than one. If `centred`, their means are removed.
    """
    is_complex = np.iscomplexobj(series[0])
    rows = np.empty((len(series), size), np.complex64 if is_complex else np.float32)
    for row, values in zip(rows, series, strict=True):
        np.subtract(values, values.sum() / len(values) if centred else 0, out=row[: len(values)])
        row[len(values) :] = 0
    return power((fft.fft if is_complex else fft.rfft)(rows, overwrite_x=True))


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


@kernel
def span(weights: NDArray, share: float) -> tuple[int, int]:
    """Return the start and stop of the central `share` of `weights`, which may be noisy."""
    whole = total = 0.0
    for weight in weights:
        whole += weight
    tail, start, is_past_middle = whole * (1 - share) / 2, 0, False
    for k, weight in enumerate(weights):
        total += weight
        is_past_middle |= total >= whole / 2
        if not is_past_middle and total <= tail:
            start = k + 1
        elif is_past_middle and total >= whole - tail:
            return start, k + 1
    return 0, 1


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


@kernel
def take_band(spectrum: NDArray, centre: int, width: int, size: int) -> NDArray:
    """Return a spectrum of `size` bins holding the `width` around bin `centre`, moved to 0 Hz."""
    out = np.zeros(size, spectrum.dtype)
    for k in range(-(width // 2), width - width // 2):
        place = centre + k
        out[k] = spectrum[place if abs(place) < len(spectrum) else place % len(spectrum)]
    return out


def real_to_complex(x: NDArray[np.floating], lowest: float = 0.0) -> Samples:
    """Return real samples as complex ones at half the rate; a quarter of the old rate is 0 Hz.

    What lies below `lowest` cycles per sample is faded out.
    """
    size = 4 * fft.next_fast_len(len(x) // 4 + 1)
    positive = fft.rfft(x - x.mean(), size)[:-1]
    n_faded = min(int(lowest * size), len(positive))
    positive[:n_faded] *= np.sin(np.linspace(0, np.pi / 2, n_faded)) ** 4
    return fft.ifft(fft.ifftshift(positive))[: len(x) // 2].astype(np.complex64) * 0.5**0.5
