"""The front end, in training and in use: one region, measured and resampled to its bandwidth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.detector import Region
from amrkit.receiver.spectra import TINY, Samples, power, smooth, span, take_band

OVERSAMPLING = 4
"""Baseband samples per cycle of the bandwidth."""
MAX_BASEBAND = 1 << 15
_MIN_BASEBAND = 128
_BLOCK = 32  # bins among which one counts as a line


@dataclass(eq=False)
class Baseband:
    """One signal alone. Frequencies are in cycles per sample of the recording.

    Attributes
    ----------
    samples : ndarray
        At unit power, noise included.
    rate : float
        Baseband samples per sample of the recording.
    start, stop : int
        Where the signal lies in the recording.
    centre, bandwidth, power : float
    noise : float
        The noise's power density in `samples`.
    passband : float
        The share of the baseband's frequencies that the filter passes.
    snr : float
        In the bandwidth, linear.
    """

    samples: Samples
    rate: float
    start: int
    stop: int
    centre: float
    bandwidth: float
    power: float
    noise: float
    passband: float
    snr: float

    @cached_property
    def size(self) -> int:
        """The length of its transforms; short signals are padded, to place their lines finely."""
        n = len(self.samples)
        return fft.next_fast_len(2 * n if n < 4096 else n, real=True)

    @cached_property
    def spectrum(self) -> NDArray[np.complex64]:
        return fft.fft(self.samples, self.size)

    @cached_property
    def energy(self) -> NDArray[np.float32]:
        return power(self.samples)


def extract(
    recording: Samples, region: Region, part: tuple[int, int] | None = None
) -> Baseband | None:
    """Return the signal in `region`, or in `part` of its time; None if there is nothing."""
    start, stop = part or (region.start, region.stop)
    longest = int(max(1 << 17, 0.5 * MAX_BASEBAND / region.width))
    samples = recording[start : min(stop, start + longest)] - np.complex64(region.dc)
    if len(samples) < 32:
        return None
    spectrum = fft.fft(samples, fft.next_fast_len(len(samples)))
    size = len(spectrum)
    first = int(np.floor(region.low * size))
    bins = np.arange(first, min(max(int(np.ceil(region.high * size)), first + 8), first + size))
    excess = power(spectrum.take(bins, mode="wrap")) / len(samples) - np.float32(region.noise)
    strength = float(excess.sum()) / size
    if strength <= 0:
        return None
    low, high = _occupied(excess, region.noise)
    centre, bandwidth = (first + (low + high - 1) / 2) / size, (high - low) / size
    if region.steady and abs(centre) < 0.015 * bandwidth + 1 / size and bandwidth < 0.5:
        if abs(region.dc) ** 2 > 0.6 * strength:  # its carrier, rather than the receiver's offset
            samples += np.complex64(region.dc)
            spectrum = fft.fft(samples, size)
            strength += abs(region.dc) ** 2

    nominal = max(bandwidth, region.width / 16, _MIN_BASEBAND / OVERSAMPLING / len(samples))
    reach = max(centre - region.low, region.high - centre, 0.6 * nominal)
    passband = min(1.6 * nominal, 2.1 * reach, 1.0)
    if OVERSAMPLING * nominal * len(samples) > 1.1 * MAX_BASEBAND:
        samples = samples[: int(MAX_BASEBAND / (OVERSAMPLING * nominal))]
        spectrum = fft.fft(samples, fft.next_fast_len(len(samples)))
        size = len(spectrum)
    length = fft.next_fast_len(int(OVERSAMPLING * nominal * size))
    rate, centre = length / size, round(centre * size) / size
    band = take_band(spectrum, round(centre * size), int(passband * size), length)
    out = fft.ifft(band, overwrite_x=True)[: int(len(samples) * rate)] * np.float32(rate)

    begin, end = (0, len(out)) if region.steady else _edges(power(out), region.noise * passband)
    if start + len(samples) >= stop and end < len(out):
        stop = start + round(end / rate)
    start += round(begin / rate)
    out = out[begin:end][:MAX_BASEBAND]
    total = float(np.mean(power(out))) + TINY
    strength = max(total - region.noise * passband, 0.01 * total)
    snr = strength / (region.noise * bandwidth + TINY)
    out *= np.float32(total**-0.5)
    noise = min(region.noise * rate / total, 0.99 * rate / passband)
    return Baseband(
        out, rate, start, stop, centre, bandwidth, strength, noise, passband / rate, snr
    )


def _occupied(excess: NDArray, noise: float) -> tuple[int, int]:
    """Return the bins that a signal occupies, given its spectrum less the noise.

    A carrier may hold nearly all the power, so the sidebands are also measured without it.
    """
    low, high = span(excess, 0.96)
    if len(excess) < 2 * _BLOCK:
        return low, high
    usual = np.exp(smooth(np.log(np.maximum(excess + noise, TINY)), _BLOCK))
    rest = np.where(excess + noise > 14 * usual, 1.8 * usual - noise, excess)
    if rest.sum() > max(6 * noise * np.sqrt(len(rest)), 0.002 * excess.sum()):
        low, high = span(excess, 0.9)
        wide = span(rest, 0.96 if rest.sum() > 0.7 * excess.sum() else 0.92)
        return min(low, wide[0]), max(high, wide[1])
    return low, high


def _edges(energy: NDArray, noise: float) -> tuple[int, int]:
    """Return where a burst begins and ends, by the largest sums of power over a threshold."""
    level = float(np.mean(energy)) - noise
    total = np.append(0, np.cumsum(energy - np.float32(noise + 0.3 * level), dtype=float))
    # A pause in an on-off code must not be taken for the end, so only plain noise is cut.
    loud = np.flatnonzero(smooth(energy, 12) > 3.5 * noise + 0.3 * level)
    begin, end = int(np.argmin(total[: len(total) // 2])), len(total) // 2
    end += int(np.argmax(total[end:]))
    if loud.size:
        begin, end = min(begin, int(loud[0]) + 4), max(end, int(loud[-1]) - 4)
    return (begin, end) if end - begin >= _MIN_BASEBAND // 2 else (0, len(energy))
