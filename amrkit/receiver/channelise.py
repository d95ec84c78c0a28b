"""The front end, in training and in use: one region, measured and resampled to its bandwidth."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.detect.regions import Region
from amrkit_core.dsp.spectra import TINY, Samples, pool, power, smooth, span, take_band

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
    low_edge = max(region.low, region.core[0] - region.reach)
    region = replace(region, low=low_edge, high=min(region.high, region.core[0] + region.reach))
    start, stop = part or (region.start, region.stop)
    longest = int(max(1 << 17, 0.5 * MAX_BASEBAND / region.width))
    samples = recording[start : min(stop, start + longest)] - np.complex64(region.dc)
    if len(samples) < 32:
        return None
    spectrum = fft.fft(samples, fft.next_fast_len(len(samples)))
    size = len(spectrum)
    first = int(np.floor(region.low * size))
    bins = np.arange(first, min(max(int(np.ceil(region.high * size)), first + 8), first + size))
    noise = _noise_beside(spectrum, bins, len(samples), region.noise)
    excess = power(spectrum.take(bins, mode="wrap")) / len(samples) - np.float32(noise)
    strength = float(excess.sum()) / size
    if strength <= 0:
        return None
    low, high = _occupied(excess, noise)
    centre, bandwidth = (first + (low + high - 1) / 2) / size, (high - low) / size
    is_centred = region.steady and abs(centre) < 0.015 * bandwidth + 1 / size
    if is_centred and abs(region.dc) ** 2 > 0.6 * strength and _is_mirrored(spectrum, high - low):
        samples += np.complex64(region.dc)  # its carrier, rather than the receiver's offset
        spectrum = fft.fft(samples, size)

    top = int(np.argmax(excess))
    is_narrow = high - low < 48 or bandwidth < 0.003
    least = _MIN_BASEBAND / OVERSAMPLING / len(samples)
    if len(samples) > 2000 and (
        is_narrow or (strength < 10 * noise * bandwidth and _is_carrier(excess, top))
    ):
        sidebands = _sidebands(
            spectrum, first + top, int(np.clip(high - low, 8, 16)), noise * len(samples)
        )
        if 2 * sidebands > bandwidth:
            centre, bandwidth = (first + top) / size, 2 * sidebands
        if high - low < 48:  # leave room for sidebands too faint even for that test
            least = min(8 * least, 0.02)
    nominal = max(bandwidth, region.width / 16, least)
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

    begin, end = (0, len(out)) if region.steady else _edges(power(out), noise * passband)
    if start + len(samples) >= stop and end < len(out):
        stop = start + round(end / rate)
    start += round(begin / rate)
    out = out[begin:end][:MAX_BASEBAND]
    total = float(np.mean(power(out))) + TINY
    strength = max(total - noise * passband, 0.01 * total)
    snr = strength / (noise * bandwidth + TINY)
    out *= np.float32(total**-0.5)
    noise = min(noise * rate / total, 0.99 * rate / passband)
    return Baseband(
        out, rate, start, stop, centre, bandwidth, strength, noise, passband / rate, snr
    )


def _noise_beside(spectrum: NDArray, bins: NDArray, n_samples: int, expected: float) -> float:
    """Return the noise density either side of `bins`, where that bears out the detector's."""
    reach = min(max(len(bins), 1024), (len(spectrum) - len(bins)) // 2) // _BLOCK * _BLOCK
    if reach < 4 * _BLOCK:
        return expected
    flanks = np.r_[bins[0] - reach : bins[0], bins[-1] + 1 : bins[-1] + 1 + reach]
    levels = pool(power(spectrum.take(flanks, mode="wrap")), _BLOCK) / n_samples
    is_usual = (0.45 * expected < levels) & (levels < 1.9 * expected)
    return float(levels[is_usual].mean()) if is_usual.mean() > 0.7 else expected


def _is_carrier(excess: NDArray, top: int) -> bool:
    """Return whether the line at bin `top` holds much of the power, and has no rival."""
    rest = np.delete(excess, slice(max(top - 8, 0), top + 9))
    return bool(rest.sum() < 0.75 * excess.sum() and rest.max() < 0.25 * excess[top])


def _is_mirrored(spectrum: NDArray, width: int) -> bool:
    """Return whether the `width` bins around 0 Hz pair up, as the sidebands of a carrier do."""
    bins = np.arange(1, width // 2 + 2)
    upper, lower = spectrum[bins], spectrum[-bins]
    agreement = 2 * abs(np.sum(upper * lower)) / (np.sum(power(upper) + power(lower)) + TINY)
    return bool(agreement > 0.15 + 3 / np.sqrt(len(bins)))


def _sidebands(spectrum: NDArray, carrier: int, width: int, noise: float) -> float:
    """Return how far a carrier's sidebands reach, in cycles per sample, or 0 if it has none.

    Sidebands too faint to see still differ from noise in lying all in phase with the carrier
    (AM) or all across it (FM).
    """
    size = fft.next_fast_len(min(len(spectrum) // 4, MAX_BASEBAND))
    wide, narrow = fft.ifft(
        [take_band(spectrum, carrier, n, size) for n in (size, min(2 * width, size))]
    )
    turned = wide * narrow.conj() / (np.abs(narrow) + np.float32(TINY))
    along, across = power(fft.rfft([turned.real, turned.imag]))[:, width:]
    if not along.size:
        return 0.0
    spread = np.maximum(2 * smooth(along, 5) * smooth(across, 5), noise**2 / 2)
    scores = np.abs(np.cumsum(along - across)) / np.sqrt(np.cumsum(spread, dtype=float) + TINY)
    return (
        1.4 * (width + int(np.argmax(scores > 0.95 * scores.max()))) / len(spectrum)
        if scores.max() > 3.7
        else 0.0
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
