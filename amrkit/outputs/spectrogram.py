"""A spectrogram of fixed size, built up as the samples go by."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

MAX_COLUMNS = 2048
MAX_BINS = 1024
_LONG = 1 << 19  # samples from which the finest frequency resolution is used


class Spectrogram:
    """Short-time spectra of a stream of any length.

    Whenever the columns run out, neighbours merge. Each keeps the peak of its spectra, so that
    a short burst still shows in a long recording.
    """

    def __init__(self) -> None:
        self._waiting: list[NDArray[Any]] = []
        self._n_waiting = self._n_spectra = self._hop = 0
        self._per_column = 1
        self._window = np.empty(0, np.float32)
        self._columns = np.empty((0, 0), np.float32)

    def add(self, samples: NDArray[Any]) -> None:
        """Take the next samples."""
        self._waiting.append(samples)
        self._n_waiting += len(samples)
        if self._n_waiting >= _LONG:
            self._transform()

    def finish(self) -> tuple[NDArray[np.float32], tuple[float, float, float, float]]:
        """Return the image and its extent.

        Returns
        -------
        level_db : ndarray, shape (n_frequencies, n_times)
            A full-scale complex tone has 0 dB.
        extent : tuple
            First and last sample; lowest and highest frequency, in cycles per sample.
        """
        self._transform()
        size = len(self._window)
        n_columns = -(-self._n_spectra // self._per_column)
        peaks = np.fft.fftshift(self._columns[:n_columns], axes=1).T
        start = (size - self._hop) / 2
        end = start + n_columns * self._per_column * self._hop
        level_db = 20 * np.log10(np.maximum(peaks, np.finfo(np.float32).tiny))
        return level_db, (start, end, -0.5 - 0.5 / size, 0.5 - 0.5 / size)

    def _start(self, n_samples: int) -> None:
        """Balance the resolutions in time and frequency for a recording of this length."""
        size = int(np.clip(2 ** round(np.log2(1.5 * n_samples**0.5)), 16, MAX_BINS))
        self._hop = size // 2 if n_samples >= _LONG else max(1, n_samples // MAX_COLUMNS)
        window = np.hanning(size + 2)[1:-1]
        self._window = (window / window.sum()).astype(np.float32)
        self._columns = np.zeros((MAX_COLUMNS, size), np.float32)
        if n_samples < size:
            self._waiting.append(np.zeros(size - n_samples, np.float32))

    def _transform(self) -> None:
        if not self._hop:
            self._start(max(self._n_waiting, 1))
        samples = np.concatenate(self._waiting)
        if len(samples) < len(self._window):
            return
        frames = sliding_window_view(samples, len(self._window))[:: self._hop]
        for start in range(0, len(frames), 64):
            self._keep(np.abs(np.fft.fft(frames[start : start + 64] * self._window)))
        self._waiting = [samples[len(frames) * self._hop :].copy()]
        self._n_waiting = len(self._waiting[0])

    def _keep(self, spectra: NDArray[np.float32]) -> None:
        while self._n_spectra + len(spectra) > MAX_COLUMNS * self._per_column:
            merged = np.maximum(self._columns[0::2], self._columns[1::2])
            self._columns = np.concatenate([merged, np.zeros_like(merged)])
            self._per_column *= 2
        columns, firsts = np.unique(
            (self._n_spectra + np.arange(len(spectra))) // self._per_column, return_index=True
        )
        for column, group in zip(columns, np.split(spectra, firsts[1:]), strict=True):
            np.maximum(self._columns[column], group.max(axis=0), out=self._columns[column])
        self._n_spectra += len(spectra)
