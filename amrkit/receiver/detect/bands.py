"""Divides a spectrum into the bands of separate signals.

A bump is a stretch of spectrum that stands on a level base, so a sloping or stepped noise
floor makes none. Bumps whose powers vary together or against each other (the tones of a wide
FSK, sidelobes, formants, the harmonics of clipping) belong to one signal.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from amrkit_core.dsp.spectra import (
    TINY,
    Samples,
    decibels,
    fast_length,
    pool,
    runs,
    smooth,
    span,
    take_band,
)

_MAX_BUMPS = 48
_MAX_TESTED = 1 << 16  # samples in which bumps are compared


@dataclass(eq=False)
class Band:
    """Bins `start` to `stop` of a spectrum, which may run past its end and wrap."""

    start: int
    stop: int
    base: float  # the level it stands on, over the reference
    excess: float = 0.0  # power above the base
    core: tuple[int, int] = (0, 0)  # bins holding 90% of that
    height: float = 0.0  # dB
    is_line: bool = False
    inner: list["Band"] = field(default_factory=list)

    @property
    def width(self) -> int:
        return self.stop - self.start

    @property
    def core_width(self) -> int:
        return self.core[1] - self.core[0]

    @property
    def middle(self) -> float:
        return (self.start + self.stop - 1) / 2

    @property
    def centre(self) -> float:
        return (self.core[0] + self.core[1] - 1) / 2


class BandFinder:
    """The bands of one spectrum.

    Parameters
    ----------
    density : ndarray
        Mean of `n_averaged` half-overlapping periodograms, with 0 Hz in the middle.
    reference : ndarray or float
        What the spectrum would be without the signals sought, if that is known.
    samples : ndarray
        The samples it came from, or a stretch of them.
    frames : ndarray, optional
        The periodograms themselves, when bursts are sought.
    """

    def __init__(
        self,
        density: NDArray,
        n_averaged: float,
        reference: NDArray | float,
        samples: Samples,
        frames: NDArray | None = None,
    ) -> None:
        self.size, self.samples, self.frames = len(density), samples, frames
        self.density = np.tile(density, 2)
        self.reference = np.tile(reference * np.ones(self.size), 2)
        self.level = decibels((self.density + 1e-8 * density.max()) / self.reference)
        self.spread = 4.6 / np.sqrt(max(n_averaged - 0.5, 0.7))  # dB, in one bin
        self._spectrum: NDArray | None = None

    def find(self) -> list[Band]:
        """Return one band for each signal, strongest first."""
        bands = [band for bump in self._bumps() for band in self._resolve(bump)]
        return self._join(bands)

    def _measure(self, start: int, stop: int, base: float) -> Band:
        excess = self.density[start:stop] - base * self.reference[start:stop]
        low, high = span(excess, 0.9)
        height = self.level[start:stop].max() - decibels(base)
        total = max(float(excess.sum()), TINY)
        return Band(start, stop, base, total, (start + low, start + high), height, high - low <= 4)

    def _bumps(self) -> list[Band]:
        """Return the outermost bumps, each holding those found within it at finer scales."""
        size = self.size
        broad = smooth(self.level, size / 32)[size // 2 : size // 2 + size]
        is_edge_low = broad[size // 2] < broad.min() + min(2 + self.spread, 0.3 * np.ptp(broad))
        first = 0 if is_edge_low else (int(np.argmin(broad)) + size // 2) % size
        level = self.level[first : first + size]
        found: list[Band] = []
        scale = 12.0
        while scale < 1.5 * size:
            width = max(1, int(scale / 14)) | 1
            spread = self.spread / np.sqrt(max(1, width / 1.9))
            smoothed = smooth(level, width)
            reach = int(scale) | 1
            base = minimum_filter1d(smoothed, reach, mode="wrap")
            base = maximum_filter1d(base, reach, mode="wrap") + 1.7 * spread
            rise = smoothed - base
            edges = runs(rise > 0.3 + spread)
            widths = edges[:, 1] - edges[:, 0]
            fitting = (widths < 0.7 * scale) | (scale >= size)
            edges = edges[fitting & ((widths > 0.2 * scale) | (scale == 12))]
            if len(edges):
                peaks = np.maximum.reduceat(np.append(rise, 0), edges.ravel())[::2]
                edges = edges[peaks > 1.0 + 4.5 * spread]
            for start, stop in edges.tolist():
                floor = 10 ** (float(base[start:stop].mean()) / 10)
                bump = self._measure(first + start, first + stop, floor)
                bump.inner = [old for old in found if bump.start <= old.centre < bump.stop]
                found = [old for old in found if old not in bump.inner] + [bump]
            scale *= 1.5
        return sorted(found, key=lambda bump: -bump.excess)[:_MAX_BUMPS]

    def _resolve(self, outer: Band) -> list[Band]:
        """Return `outer` if it is one signal, or what stands on it if it is a floor of noise."""
        inner = [band for bump in outer.inner for band in self._resolve(bump)]
        outer.inner = []
        if not inner:
            return [outer]
        covered = np.zeros(len(self.level), bool)
        for band in inner:
            covered[band.start : band.stop] = True
        rest = outer.start + np.flatnonzero(~covered[outer.start : outer.stop])
        share = sum(band.excess for band in inner) / outer.excess
        if share < 0.02 or (len(inner) == 1 and len(rest) < 0.3 * outer.width):
            return [outer]
        inner = self._join(inner)
        main = inner[0]
        if self._are_neighbours(inner, share):
            return inner
        if len(rest) < 0.3 * outer.width or main.width > 0.7 * outer.width:
            return [outer]
        off_centre = abs(main.centre - outer.middle) > 0.06 * outer.width
        least = 3.5 if outer.width > 0.15 * self.size else 7  # echoes put humps on a signal, too
        for band in inner[:4]:
            part = band.excess / outer.excess
            is_resolved = not band.is_line and band.height > least and part > 0.04
            is_apart = abs(band.centre - outer.middle) > 0.06 * outer.width and part > 0.8
            if (
                (is_resolved or is_apart)
                and self._is_on_floor(band, outer)
                and not self._has_skirt(band)
            ):
                return inner
        if off_centre or not main.is_line:
            outer.inner = [band for band in inner if band.height > 3.5][:8]
        return [outer]

    def _are_neighbours(self, bands: list[Band], share: float) -> bool:
        """Return whether `bands`, with this `share` of a bump's power, are separate signals."""
        main = bands[0]
        wide = [band for band in bands if band.core_width > 8 and band.height > 6]
        if self.frames is None:
            tall = [band for band in wide if band.height > 13 and band.excess > 0.003 * main.excess]
            strong = [band for band in wide if band.excess > 0.02 * main.excess]
            return (len(tall) > 1 and share > 0.25) or (len(strong) > 1 and share > 0.55)
        # Bursts that start and stop together are likelier to be one, clipped or widely keyed.
        mine = self._activity(main)
        for band in bands[1:6]:
            if band in wide and band.excess > (0.001 if band.height > 13 else 0.02) * main.excess:
                theirs = self._activity(band)
                if share > 0.25 and (mine & theirs).sum() < 0.8 * (mine | theirs).sum():
                    return True
        return False

    def _activity(self, band: Band) -> NDArray[np.bool_]:
        assert self.frames is not None
        course = self.frames.take(np.arange(*band.core), axis=1, mode="wrap").sum(axis=1)
        course = smooth(course, max(3, len(course) / 16))
        return course > 0.2 * course.max()

    def _is_on_floor(self, band: Band, outer: Band) -> bool:
        """Return whether `outer` is level for some way on one side of `band`, and lower on both."""
        reach = int(max(0.7 * band.width, min(0.12 * outer.width, 4 * band.width), 8))
        is_level, height = False, band.height + decibels(band.base)
        for start in (band.start - reach, band.stop):
            flank = self.level.take(np.arange(start, start + reach), mode="wrap")
            quarters = pool(flank, reach // 4)
            slack = 1 + 3.5 * self.spread / np.sqrt(max(1, reach / 8))
            is_inside = outer.start <= start <= outer.stop - reach
            is_level |= is_inside and np.ptp(quarters) < slack
            if quarters.min() > height - 3:
                return False
        return is_level

    def _has_skirt(self, band: Band) -> bool:
        """Return whether what lies on both sides of `band` varies with it, as noise would not."""
        reach = max(band.width, 8)
        sides = (band.start - reach, band.start), (band.stop, band.stop + reach)
        return all(max(self._dependence(band, Band(*side, 0, core=side))) > 5 for side in sides)

    def _dependence(self, a: Band, b: Band) -> tuple[float, float]:
        """Return how significantly two bands' powers vary against, and with, each other."""
        if self._spectrum is None:
            length = fast_length(min(len(self.samples), _MAX_TESTED))
            self._spectrum = fft.fft(self.samples[:length])
        scale = len(self._spectrum) / self.size
        # A line's keying lies in sidebands too weak to count towards its width.
        reach = min(abs(a.centre - b.centre) * 0.8, max(a.width, b.width, 16))
        widths = [int(max(band.core_width, reach) * scale) + 1 for band in (a, b)]
        size = fft.next_fast_len(max(2 * max(widths), 32), real=True)
        centres = [round((band.centre - self.size / 2) * scale) for band in (a, b)]
        parts = [
            take_band(self._spectrum, *band, size) for band in zip(centres, widths, strict=True)
        ]
        courses = np.abs(fft.ifft(parts))
        courses = courses[:, size // 32 : size - size // 32]  # the ends ring
        centred = (courses - courses.mean(axis=1, keepdims=True)) * np.hanning(
            courses.shape[1]
        ) ** 0.25
        first, second = fft.rfft(centred, size)[:, 1 : min(widths) + 8]
        cross = first * second.conj()
        # Phases alone count, so that neither a gap nor a periodic preamble outweighs the rest.
        agreement = np.append(0, np.cumsum(cross.real / (np.abs(cross) + TINY)))
        edges = np.minimum([0, 8, 24, 64, 160, 400, 1000, 2500, 6000, 20000], len(cross))
        counts = np.maximum(edges[:, None] - edges, 1)
        scores = np.tril((agreement[edges][:, None] - agreement[edges]) / np.sqrt(counts / 2))
        # Bands that are on only part of the time hold fewer independent values than bins.
        busy = pool(np.square(np.diff(courses)).T, max(size // 16, 8))
        scores /= np.sqrt(max(1, busy.prod(axis=1).mean() / (busy.mean(axis=0).prod() + TINY)))
        lead = courses[0] / (courses[0].max() + TINY) - courses[1] / (courses[1].max() + TINY)
        turns = np.count_nonzero(np.diff(lead[np.abs(lead) > 0.3] > 0))
        norm = np.linalg.norm(first[3:]) * np.linalg.norm(second[3:])
        # A neighbour's sidelobes give a correlation that is significant, but small.
        correlation = cross[3:].real.sum() / (norm + TINY)
        is_alike = abs(a.height - b.height) < 4 and 0.4 * b.excess < a.excess < 2.5 * b.excess
        least = 0.1 if is_alike or min(a.height, b.height) < 10 else 0.3
        least = -1 if _is_close(a, b) else least
        against = float(-scores.min()) * (turns >= 5 and correlation < -least)
        return against, float(scores.max()) * (correlation > least)

    def _join(self, bands: list[Band]) -> list[Band]:
        """Return `bands` with the parts of each signal united, and its by-products dropped."""
        bands = sorted(self._combs(bands), key=lambda band: -band.excess)[:_MAX_BUMPS]
        groups: list[list[Band]] = []
        for band in bands:
            nearest = sorted(groups, key=lambda group: min(_gap(part, band) for part in group))[:2]
            for group in nearest + [group for group in groups[:1] if group not in nearest]:
                relation = self._relation(group, band, bands)
                if relation == "part":
                    group.append(band)
                if relation:
                    break
            else:
                groups.append([band])
        return [self._unite(group) for group in groups]

    def _combs(self, bands: list[Band]) -> list[Band]:
        """Return `bands` with each row of close or evenly spaced narrow ones united."""
        top = max((band.excess for band in bands), default=0.0)
        teeth = [band for band in bands if band.core_width <= 12 and band.excess > 0.01 * top]
        teeth.sort(key=lambda band: band.centre)
        if len(teeth) < 4:
            return bands
        steps = np.diff([band.centre for band in teeth])
        usual = np.median(steps)
        is_even = np.mean(np.abs(steps - usual) < 1 + 0.03 * usual) > 0.7
        is_even &= len(teeth) > 4 or usual < 0.2 * self.size
        for first, last in runs(steps < (3.3 * usual if is_even else 14)).tolist():
            if last - first >= 3:
                comb = self._unite(teeth[first : last + 1])
                bands = [b for b in bands if not comb.start <= b.centre < comb.stop] + [comb]
        return bands

    def _relation(self, group: list[Band], band: Band, others: list[Band]) -> str | None:
        main = group[0]
        near = min(group, key=lambda member: _gap(member, band))
        ratio, gap = band.excess / main.excess, _gap(near, band)
        if (
            main.core_width <= 8
            and ratio < (0.6 if band.is_line else 0.25)
            and self._is_sideband(band, main, others)
        ):
            return "part"
        if ratio < 0.01 and gap < 0.3 * near.width and band.width < near.width and band.height < 13:
            return "by-product"
        is_close = _is_close(near, band)
        for member in [main] if near is main else [near, main]:
            against, along = self._dependence(member, band)
            if against > (3.8 if is_close else 4.6) and (ratio > 0.15 or against > along):
                return "part" if ratio > (0.01 if is_close else 0.04) else "by-product"
            if along > 4.8 and is_close and ratio > 0.01 and band.core_width < 40:
                return "part"
            if along > 5.5 and ratio < 0.15:
                return "by-product"
        return None

    def _is_sideband(self, band: Band, carrier: Band, others: list[Band]) -> bool:
        """Return whether `band` has a twin on the other side of `carrier`."""
        mirror = 2 * carrier.centre - band.centre
        return any(
            band.is_line or self._dependence(band, other)[1] > 4
            for other in others
            if other not in (band, carrier)
            and 0.2 < other.excess / band.excess < 5
            and abs(other.height - band.height) < 6
            and abs(other.centre - mirror) < 1.5 + 0.3 * band.core_width
        )

    def _unite(self, group: list[Band]) -> Band:
        if len(group) == 1:
            return group[0]
        start, stop = min(band.start for band in group), max(band.stop for band in group)
        united = self._measure(start, stop, min(band.base for band in group))
        united.excess = sum(band.excess for band in group)
        cores = [band.core for band in group if band.excess > 0.1 * united.excess] + [united.core]
        united.core = min(low for low, _ in cores), max(high for _, high in cores)
        united.is_line = united.core_width <= 4
        return united


def _is_close(a: Band, b: Band) -> bool:
    between = max(a.core[0], b.core[0]) - min(a.core[1], b.core[1])
    return _gap(a, b) < max(a.width, b.width) and between < 8 + 1.2 * max(
        a.core_width, b.core_width
    )


def _gap(a: Band, b: Band) -> int:
    return max(a.start, b.start) - min(a.stop, b.stop)
