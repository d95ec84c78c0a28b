"""One track's samples alone: mixed down along its drift, filtered and decimated.

This is fast convolution by overlap-save. Each row is transformed once, and every channel takes
its own few bins, so the cost grows with the occupied bandwidth and not with the channels' number.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.detect.spectrogram import ROW_TRANSFORMS
from amrkit_core.dsp.oscillator import phasor
from amrkit_core.dsp.spectra import Samples, take_band

PASSBAND = 0.4
"""A channel is flat this far either side of 0, in cycles per sample of its own."""
_GUARD = 2  # long transforms either side of a row, for the filter to settle
_OVERSAMPLING = 2.8  # at least; the noise is measured beside the signal
_AT_ONCE = 4  # transforms, which take little longer than one
_FEWEST_BINS = 64  # of the long transforms: room for a carrier's faint sidebands


class RowSpectra:
    """The transforms of a block's rows, each with its guards, made when first asked for."""

    def __init__(self, samples: Samples, origin: int, n_bins: int) -> None:
        self.samples, self.origin = samples, origin
        self.hop, self.guard = ROW_TRANSFORMS * n_bins, _GUARD * n_bins
        self.size = self.hop + 2 * self.guard
        self._spectra: dict[int, Samples] = {}

    def of(self, starts: list[int]) -> list[Samples]:
        """Return the transforms of the rows that start at these samples."""
        missing = [start for start in starts if start not in self._spectra]
        for k in range(0, len(missing), _AT_ONCE):
            batch = missing[k : k + _AT_ONCE]
            padded = np.zeros((len(batch), self.size), np.complex64)
            for row, start in zip(padded, batch, strict=True):
                first = start - self.origin - self.guard
                part = self.samples[max(first, 0) : first + self.size]
                row[max(-first, 0) :][: len(part)] = part
            self._spectra.update(zip(batch, fft.fft(padded, overwrite_x=True), strict=True))
        return [self._spectra[start] for start in starts]


@dataclass(eq=False)
class Channel:
    """A band's samples from `start` to `stop`, which count in samples of the recording.

    Attributes
    ----------
    decimation : int
    times, frequencies : list
        The knots of the line along which it is tuned, in cycles per sample of the recording.
    samples : ndarray
        At the recording's own amplitude.
    """

    decimation: int
    start: int
    stop: int
    times: list[int]
    frequencies: list[float]
    samples: Samples = field(default_factory=lambda: np.empty(0, np.complex64))
    _cycles: float = 0.0  # the oscillator's phase at `stop`

    @classmethod
    def tuned(cls, centre: float, width: float, start: int, n_bins: int) -> "Channel":
        """Return an empty channel for a band. One that holds 0 Hz near its middle is not moved."""
        room = max(_OVERSAMPLING * width, _FEWEST_BINS / n_bins)
        decimation = 1 << max(0, int(-np.log2(room)))
        step = 1 / (4 * n_bins)  # a whole number of bins, and of cycles in a row
        centre = 0 if abs(centre) < width / 8 else round(centre / step) * step
        return cls(decimation, start, start, [start], [centre])

    def frequency_at(self, time: NDArray | float) -> NDArray:
        """Return the frequency that lies at 0 in the channel at a sample of the recording."""
        return np.asarray(np.interp(time, self.times, self.frequencies))

    def extend(self, rows: RowSpectra, stop: int, frequency: float | None = None) -> None:
        """Add the samples up to `stop`, while the tuning moves evenly to `frequency`."""
        starts = np.arange(self.stop, stop, rows.hop)
        first = self.frequencies[-1]
        slope = 0.0 if frequency is None else (frequency - first) / (stop - self.stop)
        tuning = first + slope * (starts + rows.hop / 2 - self.stop)
        shifts = np.rint(tuning * rows.size).astype(int)
        gains = _filter(rows.size, self.decimation)
        spectra = np.array(
            [
                take_band(row, shift, len(gains), len(gains))
                for row, shift in zip(rows.of(starts.tolist()), shifts, strict=True)
            ]
        )
        spectra *= gains
        guard, hop = rows.guard // self.decimation, rows.hop // self.decimation
        samples = fft.ifft(spectra, overwrite_x=True)[:, guard : guard + hop]
        if slope or len(self.times) > 1:  # put back each row's whole bins, and take the true line
            within = np.arange(hop) * self.decimation
            since = (starts - self.stop)[:, None] + within
            cycles = self._cycles + (first + slope / 2 * since) * since
            samples = samples * phasor(
                2 * np.pi * (shifts[:, None] * (within + rows.guard) / rows.size - cycles)
            )
            self._cycles += (first + slope / 2 * (stop - self.stop)) * (stop - self.stop)
            self.times += [self.stop, stop]
            self.frequencies += [first, first + slope * (stop - self.stop)]
        else:
            self._cycles = -shifts[0] * rows.guard / rows.size
        n_new = (stop - self.stop) // self.decimation
        self.samples = np.concatenate([self.samples, samples.ravel()[:n_new]])
        self.stop = stop

    def narrow(self, factor: int) -> None:
        """Decimate it further, with the samples that it holds."""
        self.drop_before(len(self.samples) % factor)
        gains = _filter(len(self.samples), factor)
        self.samples = fft.ifft(take_band(fft.fft(self.samples), 0, len(gains), len(gains)) * gains)
        self.decimation *= factor

    def snapshot(self) -> "Channel":
        """Return a copy that stays as it is."""
        return replace(self, times=list(self.times), frequencies=list(self.frequencies))

    def drop_before(self, index: int) -> None:
        """Forget the first `index` samples."""
        self.samples = self.samples[index:].copy()
        self.start += index * self.decimation
        n_old = max(0, int(np.searchsorted(self.times, self.start)) - 2)
        del self.times[:n_old], self.frequencies[:n_old]


@lru_cache(64)
def _filter(size: int, decimation: int) -> NDArray[np.float32]:
    """Return the gains of a channel's bins, in FFT order: flat, then a raised cosine."""
    frequency = fft.fftfreq(size // decimation)
    edge = np.clip((np.abs(frequency) - PASSBAND) / (0.5 - PASSBAND), 0, 1) * (decimation > 1)
    gains = np.cos(np.pi / 2 * edge) ** 2 / decimation
    return gains.astype(np.float32)
