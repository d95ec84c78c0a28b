"""Any part of a recording as a picture of a given size, in much the same time at any length."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from amrkit.recordings import Recording
from amrkit.recordings.parts import spans_of
from amrkit_core.dsp.spectra import decibels, spectrogram

_BUDGET = 5_000_000  # samples that are transformed for one picture
_MOST_READS = 300
_SIZES = 16, 1 << 17


class Waterfall(NamedTuple):
    """Power densities ``(n_times, n_frequencies)`` in dB, each the greatest within its pixel.

    The `spectrum` is their mean over time. The pixels' outer edges are the samples `start` and
    `stop`, and `low` and `high` in cycles per sample.
    """

    level_db: NDArray[np.float32]
    spectrum_db: NDArray[np.float32]
    start: float
    stop: float
    low: float
    high: float


def waterfall(
    recording: Recording,
    samples: tuple[int, int],
    band: tuple[float, float],
    shape: tuple[int, int],
) -> Waterfall:
    """Return about `shape` pixels for some samples of a whole recording, and a band in cycles.

    Of more samples than can be read at once, evenly spaced stretches stand for the rest.
    """
    (start, stop), (low, high), (n_times, n_frequencies) = samples, band, shape
    finest = n_frequencies / (high - low)
    balanced = np.sqrt((stop - start) * finest / n_times) * 2  # as blurred in time as in frequency
    size = int(np.clip(2 ** round(np.log2(min(finest, balanced))), *_SIZES))
    n_rows = int(max(min(n_times, _BUDGET // size, (stop - start) // max(size // 16, 1)), 1))
    frames = _every_sample if stop - start <= _BUDGET else _some_stretches
    x, firsts = frames(recording, samples, n_rows, size)
    n_rows, n_each = firsts.shape
    first = int(np.clip(np.floor((low + 0.5) * size + 0.5), 0, size - 1))
    last = int(np.clip(np.ceil((high + 0.5) * size + 0.5), first + 1, size))
    group = max((last - first) // n_frequencies, 1)
    last -= (last - first) % group
    densities = spectrogram(x, size, firsts.ravel())[:, first:last].reshape(n_rows, n_each, -1)
    # A few spectra are averaged before the greatest is taken, or noise would hide weak signals.
    parts = np.arange(0, n_each, 4)
    counts = np.diff(parts, append=n_each).astype(np.float32)
    means = np.add.reduceat(densities, parts, axis=1) / counts[:, None]
    pixels = means.max(axis=1).reshape(n_rows, -1, group).max(axis=2)
    spectrum = means.mean(axis=(0, 1)).reshape(-1, group).max(axis=1)
    edges = (np.array([first, last]) - 0.5) / size - 0.5
    return Waterfall(decibels(pixels), decibels(spectrum), start, stop, *edges.tolist())


def _every_sample(
    recording: Recording, samples: tuple[int, int], n_rows: int, size: int
) -> tuple[NDArray[np.complex64], NDArray[np.intp]]:
    """Return samples, and where the transforms ``(n_rows, n_each)`` that cover them start."""
    n_each = max(int(np.ceil((samples[1] - samples[0]) / n_rows / size)), 1)
    firsts = _even_starts(recording, samples, n_rows * n_each, size).reshape(n_rows, n_each)
    origin = int(firsts[0, 0])
    return _read(recording, [origin], int(firsts[-1, -1]) - origin + size), firsts - origin


def _some_stretches(
    recording: Recording, samples: tuple[int, int], n_rows: int, size: int
) -> tuple[NDArray[np.complex64], NDArray[np.intp]]:
    """Return the same of one stretch from the middle of each row."""
    n_rows = min(n_rows, _MOST_READS)
    length = max(_BUDGET // size // n_rows, 1) * size
    x = _read(recording, _even_starts(recording, samples, n_rows, length).tolist(), length)
    return x, np.arange(0, len(x), size).reshape(n_rows, -1)


def _even_starts(
    recording: Recording, samples: tuple[int, int], count: int, length: int
) -> NDArray[np.intp]:
    """Return where spans start. One that ran past the last sample would show that as a click."""
    middles = samples[0] + (samples[1] - samples[0]) / count * (np.arange(count) + 0.5)
    latest = max((recording.n_samples or 0) - length, 0)
    return (middles - length / 2).astype(np.intp).clip(0, latest)


def _read(recording: Recording, starts: list[int], count: int) -> NDArray[np.complex64]:
    """Return spans end to end as complex samples, with zeros for any absent or not finite."""
    out = np.zeros((len(starts), count), np.complex64)
    for row, chunks in zip(out, spans_of(recording, starts, count), strict=True):
        position = 0
        for chunk in chunks:
            row[position : position + len(chunk)] = chunk
            position += len(chunk)
    out[~np.isfinite(out)] = 0
    return out.ravel()
