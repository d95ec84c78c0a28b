"""Time-frequency detection: where in a block of samples there may be signals.

Bursts are found against each frequency's own quiet level, and steady signals against the
level of the neighbouring frequencies. A steady region may be only filtered noise, which the
recogniser settles.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import grey_opening

from amrkit.receiver.detect import bursts
from amrkit.receiver.detect.bands import Band, BandFinder
from amrkit.receiver.detect.regions import Region, explains, undisturbed, unite_tones
from amrkit_core.dsp.spectra import (
    TINY,
    Samples,
    fast_length,
    power,
    quantile,
    runs,
    smooth,
    spectrogram,
)

MIN_SAMPLES = 128
_LONG_BLOCK = 1 << 19
_MAX_BANDS = 24
_MAX_SEGMENTS = 96  # periodograms in a spectrum of the steady signals


def detect(samples: Samples) -> list[Region]:
    """Return the steady regions of `samples`, then the bursts."""
    if len(samples) < MIN_SAMPLES or not samples.any():
        return []
    scene = _Scene(samples)
    steady, found = scene.steady(), scene.bursts()
    is_dense = scene.quiet.mean() > 0.5 * scene.live.mean()
    is_calm = sum(burst.length for burst in found) <= len(samples) // 100
    level = float(scene.floor.mean())
    is_bare = all(region.width < 0.1 and region.power < 0.1 * level for region in steady)
    if is_dense and is_calm and is_bare:  # a signal that fills the band shows no edges
        steady.append(Region(0, len(samples), -0.5, 0.5, level / 100, level, True, scene.dc))
    for region in steady:
        region.probe = undisturbed(region, found)
    return steady + found


class _Scene:
    """One block's spectrogram and noise floor."""

    def __init__(self, samples: Samples) -> None:
        n = len(samples)
        self.size = 32 if n < 2048 else 64 if n < 20_000 else 128 if n < 100_000 else 256
        self.hop = self.size // 2
        parts = samples[: n // self.hop * self.hop].view(np.float32).reshape(-1, self.size)
        energy = np.einsum("ij,ij->i", parts, parts)
        silent = energy <= 1e-12 * energy.max()
        self.live = ~(silent[1:] | silent[:-1])
        if self.live.sum() < 4:
            self.live[:] = True
        total = smooth(energy[1:] + energy[:-1], bursts.block_size(self.live))
        total = np.maximum(total, 0)  # the running sum can round below zero
        lowest = quantile(total[self.live], 0.04)
        self.quiet = self.live & (total <= 2 * quantile(total[self.live], 0.1))
        # Clipping and gain control press the noise down while a strong signal lasts.
        unpressed = self.live & (total <= 100 * lowest)
        means = parts.view(np.complex64) @ np.full(self.hop, 1 / self.hop, np.complex64)
        self.dc = complex(means[1:][self.quiet].mean())
        self.samples = samples - np.complex64(self.dc)
        self.samples[: parts.size // 2].reshape(-1, self.hop)[silent] = 0
        self.ratio = spectrogram(self.samples, self.size)
        self.floor: NDArray = bursts.noise_floor(self.ratio, unpressed, self.live)
        self.ratio /= self.floor

    def bursts(self) -> list[Region]:
        """Return the regions that rise above the floor for a time."""
        found: list[Region] = []
        for _ in range(2):  # a brief or weak burst can hide in the mean spectrum of others
            pieces = runs(bursts.activity(self._unexplained(found)))
            if not len(pieces):
                break
            lengths = pieces[:, 1] - pieces[:, 0]
            reach = np.minimum(
                24 * np.minimum(lengths[1:], lengths[:-1]), bursts.MAX_GAP / self.hop
            )
            before = len(found)
            for first, last in bursts.link(pieces, reach).tolist():
                first, last = max(first - 2, 0), min(last + 2, len(self.ratio))
                for region in self._cut(first, last):
                    if not any(explains(old, region) for old in found):
                        found.append(region)
            if len(found) == before:
                break
        return [region for region in found if region.length > 3 * self.hop or _is_loud(region)]

    def _unexplained(self, found: list[Region]) -> NDArray:
        """Return the spectrogram without the regions `found` and their splatter."""
        if not found:
            return self.ratio
        ratio = self.ratio.copy()
        for region in found:
            rows = ratio[max(region.start // self.hop - 4, 0) : region.stop // self.hop + 3]
            skirt = 0.2 * region.width
            rows[:, self._bins(region.low - skirt, region.high + skirt)] = 1
            rows /= 1 + (region.power / self.floor).astype(np.float32)
        return ratio

    def _bins(self, low: float, high: float) -> NDArray[np.intp]:
        first, last = round((low + 0.5) * self.size), round((high + 0.5) * self.size)
        return np.arange(first, min(last + 1, first + self.size)) % self.size

    def _region(self, band: Band, finder: BandFinder, start: int, stop: int) -> Region:
        noise = band.base * float(np.median(finder.reference[band.start : band.stop]))
        low, high = ((edge - 0.5) / finder.size - 0.5 for edge in (band.start, band.stop))
        turns = round((low + high) / 2)
        power = band.excess / finder.size
        core = band.centre / finder.size - 0.5, band.core_width / finder.size
        region = Region(start, stop, low - turns, high - turns, noise, power, dc=self.dc)
        region.core = core[0] - turns, core[1]
        region.reach = 1.0 if band.is_line else 2.5 * core[1] + 0.01
        return region

    def _cut(self, first: int, last: int, within: Region | None = None) -> list[Region]:
        """Return the bursts in a run of frames, cutting it by frequency and then by time."""
        start, stop = first * self.hop, min((last + 1) * self.hop, len(self.samples))
        samples = self.samples[start:stop]
        size = int(np.clip(1 << max((len(samples) // 24).bit_length() - 1, 0), self.size, 2048))
        if size == self.size:
            frames = self.ratio[first:last]
            density, floor = frames.mean(axis=0) * self.floor, self.floor
        else:
            frames = spectrogram(samples, size)
            density = frames.mean(axis=0)
            places = np.arange(size) * self.size / size
            floor = np.interp(places, np.arange(self.size), self.floor, period=self.size)
            # A steady carrier stands higher in this finer spectrum, and must not pass for a burst.
            is_line = self.floor > 2 * grey_opening(self.floor, 7, mode="wrap")
            limit = np.interp(places, np.arange(self.size), self.ratio[first:last].mean(axis=0))
            is_line = is_line[np.rint(places).astype(int) % self.size]
            density = np.where(is_line, limit * floor, density)
        finder = BandFinder(np.maximum(density, 0.7 * floor), len(frames), floor, samples, frames)
        bands = [band for band in finder.find() if band.base * 10 ** (band.height / 10) > 1.3]
        across = float((density - floor).sum())
        is_wide = last - first < 16 and across > 2 * sum(band.excess for band in bands)
        if (is_wide or not bands) and np.median(density / floor) > 1.25:
            bands = [Band(0, size, 1.0, across, (0, size))]
        found: list[Region] = []
        for band in bands[:_MAX_BANDS]:
            whole = self._region(band, finder, start, stop)
            if whole.power <= 0 or (within and not within.shared_band(whole)):
                continue
            parts = self._parts(whole, band, size, first, last)
            for part in parts:
                if any(explains(old, part) for old in found):
                    continue
                if within or part.length > 0.6 * whole.length or part.length < 8 * self.size:
                    found.append(part)
                else:
                    begin, end = part.start // self.hop, part.stop // self.hop
                    again = self._cut(max(begin - 2, 0), min(end + 1, last), part)
                    # Over so short a time, a neighbour can seem to start and stop with it.
                    others = [
                        old
                        for old in found
                        if old.shared_time(part) and not old.is_centred_like(part)
                    ]
                    is_mixed = any(new.is_centred_like(old) for new in again for old in others)
                    found += again if again and not is_mixed else [part]
        return unite_tones(found)

    def _parts(self, whole: Region, band: Band, size: int, first: int, last: int) -> list[Region]:
        """Return `whole` cut into the bursts that occupy its band."""
        core = ((edge - 0.5) / size - 0.5 for edge in band.core)
        bins = self._bins(*core)
        floor = self.floor[bins]
        density = self.ratio[first:last, bins] @ (floor / len(bins))
        noise = max(whole.noise, float(floor.mean()))
        pieces: NDArray = bursts.on_times(density / noise, len(bins))
        pieces = (first + pieces) * self.hop + self.hop // 2
        pieces[pieces <= self.hop // 2] = 0
        pieces[pieces >= len(self.ratio) * self.hop] = len(self.samples)
        bandwidth = band.core_width / size
        pieces = bursts.messages(pieces, bandwidth, self._is_train(pieces, whole))
        parts = []
        for start, stop in pieces.tolist():
            rows = slice(max(start // self.hop - first, 0), stop // self.hop - first + 1)
            excess = (float(density[rows].mean()) - noise) * len(bins) / self.size / 0.9
            if excess > 0:
                parts.append(replace(whole, start=start, stop=stop, power=excess))
        return parts

    def _is_train(self, pieces: NDArray[np.intp], whole: Region) -> bool:
        """Return whether there are many pieces, each little more than a tone."""
        if len(pieces) < 8:
            return False
        counts = []
        for start, stop in pieces[:: len(pieces) // 5].tolist():
            spectrum = power(fft.fft(self.samples[start : start + fast_length(stop - start)]))
            bins = np.arange(
                int(whole.low * len(spectrum)) - 1, int(whole.high * len(spectrum)) + 2
            )
            inside = spectrum.take(bins, mode="wrap").astype(float)
            counts.append(inside.sum() ** 2 / (inside @ inside + TINY**2))
        return bool(np.median(counts) < 14)

    def steady(self) -> list[Region]:
        """Return the regions that are on for nearly all of the block."""
        stretches: NDArray = runs(self.quiet)
        if self.quiet.mean() > 0.8 * self.live.mean():
            stretches = bursts.link(stretches, 2)
        stretches = stretches * self.hop + [0, self.hop]
        lengths = stretches[:, 1] - stretches[:, 0]
        size = 4096
        while size > self.size and (np.maximum(lengths // (size // 2) - 1, 0)).sum() < 30:
            size //= 2
        starts = np.concatenate([np.arange(a, b - size + 1, size // 2) for a, b in stretches])
        starts = starts[np.linspace(0, len(starts) - 1, min(len(starts), _MAX_SEGMENTS), dtype=int)]
        density = spectrogram(self.samples, size, starts).mean(axis=0)
        if not density.any():
            return []
        longest = slice(*stretches[np.argmax(lengths)])
        finder = BandFinder(density, len(starts), 1.0, self.samples[longest])
        return [region for band in finder.find() for region in self._steady(band, finder)]

    def _steady(self, band: Band, finder: BandFinder) -> list[Region]:
        whole = self._region(band, finder, 0, len(self.samples))
        whole.steady = True
        bins = self._bins(*((edge - 0.5) / finder.size - 0.5 for edge in band.core))
        floor = self.floor[bins]
        course = self.ratio[:, bins] @ floor / self.size
        noise = whole.noise * len(bins) / self.size
        size = min(max(100 * (noise / whole.power) ** 2 / len(bins), 16), len(course) / 10 + 2)
        inner = [region for bump in band.inner for region in self._steady(bump, finder)]
        is_on = smooth(course, size) > noise + 0.2 * whole.power
        if is_on[self.live].mean() < 0.85:
            # A weak burst that lasts most of the block lifts the floor, which this puts back.
            bins = self._bins(whole.low, whole.high)
            bins = bins[self.floor[bins] < 5 * whole.noise]
            lowered = np.minimum(self.floor[bins], np.float32(1.05 * whole.noise))
            self.ratio[:, bins] *= self.floor[bins] / lowered
            self.floor[bins] = lowered
            return inner
        pieces: NDArray = runs(is_on & self.live)
        silences = np.cumsum(~self.live)
        is_silent = silences[pieces[1:, 0]] > silences[pieces[:-1, 1] - 1]
        if len(self.samples) > _LONG_BLOCK:  # in which whole pauses fit within the idle 15%
            totals = np.cumsum(course - noise, dtype=float)
            gaps = pieces[1:, 0] - pieces[:-1, 1]
            is_empty = (
                totals[pieces[1:, 0] - 1] - totals[pieces[:-1, 1] - 1] < 0.03 * whole.power * gaps
            )
            is_silent |= is_empty & (gaps * self.hop > bursts.MAX_GAP // 4)
        pieces = bursts.link(pieces, np.where(is_silent, 0, len(course))) * self.hop
        pieces[:, 1] += self.hop
        pieces = bursts.messages(pieces, band.core_width / finder.size, False)
        pieces[pieces > len(self.samples) - self.size] = len(self.samples)
        parts = [replace(whole, start=start, stop=stop) for start, stop in pieces.tolist()]
        max(parts, key=lambda part: part.length).fallback = inner
        return parts


def _is_loud(region: Region) -> bool:
    return region.power > 2 * region.noise * region.width
