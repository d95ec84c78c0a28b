"""One stretch of a channel, measured and resampled to its bandwidth for the recogniser."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit_core.dsp.spectra import TINY, Samples, pool, power, smooth, span, take_band

OVERSAMPLING = 4
"""Baseband samples per cycle of the bandwidth."""
MAX_BASEBAND = 1 << 15
_MIN_BASEBAND = 128
_SKIRT = 0.35  # of its width, by which a signal may reach past each detected edge
_FAINTEST_SIDEBANDS = 1e-3  # of the power: a carrier is taken to have at least this noise around it
_LINE, _DOMINANT = 12, 0.75  # bins either side of a carrier, and its share of the power
_BLOCK = 32  # bins among which one counts as a line


class Band(NamedTuple):
    """Where a signal lies among some samples, in cycles per sample.

    Attributes
    ----------
    low, high : float
        Its edges, as detected.
    free : (float, float)
        How far the spectrum around it is clear of other signals.
    noise : float
        The power density under it.
    dc : complex
        What was removed as the receiver's offset, if this band is centred on that.
    """

    low: float
    high: float
    free: tuple[float, float]
    noise: float
    dc: complex = 0j


@dataclass(eq=False)
class Baseband:
    """One signal alone. Frequencies are in cycles per sample of the recording.

    Attributes
    ----------
    samples : ndarray
        At unit power, noise included.
    rate : float
        Baseband samples per sample of the recording.
    centre, bandwidth : float
        Of about 96% of its power, and of a carrier's sidebands. The features are scaled by this.
    noise : float
        The noise's power density in `samples`.
    passband : float
        The share of the baseband's frequencies that the filter passes.
    snr : float
        In the bandwidth, linear.
    power : float
        Without the noise.
    occupied : (float, float)
        The edges of 99% of that.
    """

    samples: Samples
    rate: float
    centre: float
    bandwidth: float
    noise: float
    passband: float
    snr: float
    power: float = 1.0
    occupied: tuple[float, float] = (0.0, 0.0)

    def within(self, tuning: float, decimation: int) -> "Baseband":
        """Return it in the frequencies of the recording from which its channel was taken."""
        low, high, centre = (tuning + f / decimation for f in (*self.occupied, self.centre))
        scaled = {"rate": self.rate / decimation, "bandwidth": self.bandwidth / decimation}
        return replace(self, centre=centre, occupied=(low, high), **scaled)  # type: ignore[arg-type]

    def in_noise(self, snr: float) -> "Baseband":
        """Return it with noise added, always the same, to bring its SNR down to about this."""
        n_samples, density = len(self.samples), self.rate / self.bandwidth / snr
        noise = (
            np.random.default_rng(0).standard_normal(2 * n_samples, np.float32).view(np.complex64)
        )
        noise[np.abs(fft.fftfreq(n_samples)) > self.passband / 2] = 0
        samples = self.samples + fft.ifft(noise, norm="ortho") * np.float32(np.sqrt(density / 2))
        return replace(self, samples=samples, noise=self.noise + density, snr=snr)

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


def extract(samples: Samples, band: Band, widening: int = 1) -> Baseband | None:
    """Return the signal in `band`, or as much of its start as fits; None if there is nothing.

    A `widening` makes the filter and the rate so many times what the recogniser takes.
    """
    if not len(samples):
        return None
    spectrum = fft.fft(samples, fft.next_fast_len(max(len(samples), 32)))
    size, skirt = len(spectrum), _SKIRT * (band.high - band.low)
    lowest, highest = max(band.low - skirt, band.free[0]), min(band.high + skirt, band.free[1])
    first = int(np.floor(lowest * size))
    bins = np.arange(first, min(max(int(np.ceil(highest * size)), first + 8), first + size))
    noise = _noise_beside(spectrum, bins, len(samples), band)
    excess = power(spectrum.take(bins, mode="wrap")) / len(samples) - np.float32(noise)
    strength = float(excess.sum()) / size
    if strength <= 0:
        return None
    low, high = _occupied(excess, noise)
    centre, bandwidth = (first + (low + high - 1) / 2) / size, (high - low) / size
    edges = [(first + edge - 0.5) / size for edge in _occupied_bandwidth(excess, noise)]
    is_centred = abs(centre) < 0.015 * bandwidth + 1 / size
    if is_centred and abs(band.dc) ** 2 > 0.6 * strength and _is_mirrored(spectrum, high - low):
        samples = samples + np.complex64(band.dc)  # its carrier, rather than the receiver's offset
        spectrum = fft.fft(samples, size)

    top = int(np.argmax(excess))
    is_narrow = high - low < 48 or high - low < len(bins) / 20
    least = _MIN_BASEBAND / OVERSAMPLING / len(samples)
    if len(samples) > 500 and (
        is_narrow or (strength < 10 * noise * bandwidth and _is_carrier(excess, top))
    ):
        room = 2 * min(centre - band.free[0], band.free[1] - centre)
        sidebands = _sidebands(
            spectrum,
            first + top,
            int(np.clip(high - low, 8, 16)),
            max(noise, _FAINTEST_SIDEBANDS * strength / (room + TINY)) * len(samples),
            room,
        )
        if 2 * sidebands > bandwidth:
            centre, bandwidth = (first + top) / size, 2 * sidebands
        if high - low < 48:  # leave room for sidebands too faint even for that test
            least = max(least, min(8 * least, room / 1.6))
    nominal, most = widening * max(bandwidth, least), widening * MAX_BASEBAND
    reach = max(centre - lowest, highest - centre, 0.6 * nominal)
    passband = min(1.6 * nominal, 2.1 * reach, 1.0)
    if OVERSAMPLING * nominal * len(samples) > 1.1 * most:
        samples = samples[: int(most / (OVERSAMPLING * nominal))]
        spectrum = fft.fft(samples, fft.next_fast_len(len(samples)))
        size = len(spectrum)
    length = fft.next_fast_len(int(OVERSAMPLING * nominal * size))
    rate, centre = length / size, round(centre * size) / size
    kept = take_band(spectrum, round(centre * size), int(passband * size), length)
    frequencies = centre + fft.fftfreq(length) * rate
    kept[(frequencies < band.free[0]) | (frequencies > band.free[1])] = 0
    out = fft.ifft(kept, overwrite_x=True)[: int(len(samples) * rate)][:most] * np.float32(rate)

    total = float(np.mean(power(out))) + TINY
    strength = max(total - noise * passband, 0.01 * total)
    snr = strength / (noise * bandwidth + TINY)
    out *= np.float32(total**-0.5)
    noise = min(noise * rate / total, 0.99 * rate / passband)
    return Baseband(
        out, rate, centre, bandwidth, noise, passband / rate, snr, strength, (edges[0], edges[1])
    )


def _occupied_bandwidth(excess: NDArray, noise: float) -> tuple[int, int]:
    """Return the bins that hold 99% of the power, counting none that noise could explain."""
    width = min(max(len(excess) / 24, 1), 257)
    return span(
        excess * (smooth(excess, width) > min(3 * noise / np.sqrt(width), 0.1 * excess.mean())),
        0.99,
    )


def _noise_beside(spectrum: NDArray, bins: NDArray, n_samples: int, band: Band) -> float:
    """Return the noise density either side of `bins`, if flat there, or else the detector's."""
    reach = max(len(bins), 1024)
    lowest, highest = (int(edge * len(spectrum)) for edge in band.free)
    flanks = np.r_[
        max(bins[0] - reach, lowest) : bins[0], bins[-1] + 1 : min(bins[-1] + 1 + reach, highest)
    ]
    if len(flanks) < 8 * _BLOCK:
        return band.noise
    levels = pool(power(spectrum.take(flanks, mode="wrap")), _BLOCK) / n_samples
    own = float(np.mean(power(spectrum.take(bins, mode="wrap")))) / n_samples
    # The detector may have given the floor outside a passband, which its flanks then overrule.
    for guess in band.noise, min(max(float(np.median(levels)), band.noise), own / 2):
        is_usual = (0.45 * guess < levels) & (levels < 1.9 * guess)
        if is_usual.mean() > 0.7:
            return float(levels[is_usual].mean())
    return band.noise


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


def _sidebands(spectrum: NDArray, carrier: int, width: int, noise: float, room: float) -> float:
    """Return how far a carrier's sidebands reach, in cycles per sample, or 0 if it has none.

    Sidebands too faint to see still differ from noise in lying all in phase with the carrier
    (AM) or all across it (FM).
    """
    size = fft.next_fast_len(int(np.clip(room * len(spectrum), 2 * width, MAX_BASEBAND)))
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
        low, high = min(low, wide[0]), max(high, wide[1])
    top = int(np.argmax(excess))
    if reach := _tone_reach(excess - rest, top, excess.sum()):
        return max(min(low, top - reach), 0), min(max(high, top + reach + 1), len(excess))
    return low, high


def _tone_reach(lines: NDArray, carrier: int, total: float) -> int:
    """Return the bins from a dominant carrier to the pairs of `lines` that a tone on it makes."""
    reach, is_line = min(carrier, len(lines) - 1 - carrier), lines > 0
    if reach <= _LINE or lines[carrier - _LINE : carrier + _LINE + 1].sum() < _DOMINANT * total:
        return 0
    heights = smooth(lines * is_line, 3) * 3
    pairs = np.minimum(heights[carrier:][: reach + 1], heights[carrier::-1][: reach + 1])
    pairs[:_LINE] = 0
    return span(pairs, 0.8)[1] if pairs.max() > _FAINTEST_SIDEBANDS * total else 0


class Surroundings(NamedTuple):
    """A channel's samples for all of a burst, and where the signal lies among them."""

    samples: Samples
    bandwidth: float
    decimation: int
    band: Band


@dataclass(eq=False)
class Piece:
    """A part of a transmission that is short enough to be judged at once.

    Attributes
    ----------
    start, stop : int
        In samples of the recording.
    baseband : Baseband
    samples : ndarray or None
        The recording's own, if the signal fills its whole band.
    is_switched : bool
        Whether its burst rises from the noise or falls back to it, as no receiver's noise does.
    surroundings : Surroundings or None
        For tests that need more than a piece.
    retuning : ndarray or None
        Samples of the recording, and how far a drifting channel was tuned then from `centre`.
    """

    start: int
    stop: int
    baseband: Baseband
    samples: Samples | None = None
    is_switched: bool = False
    surroundings: Surroundings | None = None
    retuning: NDArray | None = None
