"""Follows every track through the blocks, and hands on its samples a stretch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.baseband import Band
from amrkit.receiver.channelise import PASSBAND, Channel, RowSpectra
from amrkit.receiver.detect.detector import Box
from amrkit.receiver.track import bursts
from amrkit.receiver.track.tracks import Track, extend
from amrkit_core.dsp.spectra import TINY, power, span, spectrogram, take_band

LEAST_TRACK_SCORE = 0.3
"""The probability that one of a track's boxes must reach before its samples are looked at."""
_STRETCH = 1 << 16  # a channel's samples, from which they are handed on though it goes on
_LINE_WIDTH = 7  # bins, under which the detector does not resolve a signal
_LINE_DECIMATION, _NARROWING = 64, 16  # of such a signal's channel: at first, and then further
_LINE_BINS = 2048
_MARGIN = 0.15  # of its width, either side of a box, in which a sweep's ends may lie
_SHORTEST_LAYER = 200  # cycles
_NEIGHBOUR = 0.5  # the score from which another track's box bounds this one's band


@dataclass(eq=False)
class Stretch:
    """Part of one track, with the times at which it is on. Indices count `channel.samples`.

    Attributes
    ----------
    intervals : ndarray, shape (n, 2)
    bandwidth : float
        As detected, in cycles per sample of the channel.
    energy, share
        Independent samples of its band's power density, and their rate in the channel.
    """

    track: Track
    channel: Channel
    intervals: NDArray[np.intp]
    bandwidth: float
    noise: float
    free: tuple[float, float]
    dc: complex
    energy: NDArray[np.float32]
    share: float

    def time(self, index: int) -> int:
        """Return the sample of the recording at `index`."""
        return self.channel.start + int(index) * self.channel.decimation

    def boxes(self, start: int, stop: int) -> list[Box]:
        """Return the track's boxes between two indices."""
        return self.track.during(self.time(start), self.time(stop))

    def score(self, start: int, stop: int) -> float:
        """Return the detector's mean score between two indices. A row without a box has none."""
        times = self.time(start), self.time(stop)
        shares = (
            (min(box.stop, times[1]) - max(box.start, times[0])) * box.score
            for box in self.boxes(start, stop)
        )
        return sum(shares) / max(times[1] - times[0], 1)

    def edges(self) -> tuple[float, float]:
        """Return its track's band in the frequencies of the recording."""
        centre, width = _typical(self.track.boxes)
        return centre - width / 2, centre + width / 2

    def powers(self) -> NDArray:
        """Return the power in each interval, noise included."""
        totals = np.r_[0, np.cumsum(self.energy, dtype=float)]
        ends = np.rint(self.intervals * self.share).astype(np.intp).clip(0, len(self.energy))
        return np.diff(totals[ends])[:, 0] / np.diff(ends)[:, 0].clip(1) * self.share

    def band(self, start: int, stop: int) -> Band:
        """Return where the signal between two indices lies in the channel."""
        low, high = _edges(self.boxes(start, stop) or self.track.boxes, self.channel)
        free = min(self.free[0], low), max(self.free[1], high)
        return Band(low, high, free, self.noise, self.dc)

    def layers(self) -> tuple["Stretch", ...]:
        """Return the times of its higher and of its lower level, if it has two.

        The lower may be a passband's noise, with bursts above it. Or the higher may be an FM
        receiver's hiss, which a signal quietens.
        """
        energy, share = self.energy, self.share
        first, last = self.intervals[[0, -1], [0, 1]]
        if not (level := bursts.steady_level(energy[int(first * share) : int(last * share) + 1])):
            return ()
        above = _indices(bursts.on_intervals(energy, level)[0], share, self.channel)
        above = bursts.across_fades(above, self.bandwidth)
        below = np.r_[first, above.ravel(), last].reshape(-1, 2)
        below = below[np.diff(below)[:, 0] * share > _SHORTEST_LAYER]
        return replace(self, intervals=above, noise=level), replace(self, intervals=below)


class Pending(NamedTuple):
    """What is still to come of a track."""

    start: int
    low: float
    high: float


class Follower:
    """The tracks under way, each with the samples that have not yet been handed on."""

    def __init__(self, n_bins: int) -> None:
        self.tracks: list[Track] = []
        self._n_bins = n_bins
        self._channels: dict[Track, Channel] = {}

    def pending(self) -> dict[int, Pending]:
        """Return the band of each live track, and the first sample that it has yet to hand on."""
        return {
            track.number: Pending(
                channel.start, track.centre - track.width / 2, track.centre + track.width / 2
            )
            for track, channel in self._channels.items()
        }

    def advance(
        self, rows: list[list[Box]], spectra: RowSpectra, stop: int, dc: complex, is_last: bool
    ) -> list[Stretch]:
        """Take the boxes of the rows up to sample `stop`. Return what is ready, widest first."""
        for row in rows:
            self.tracks += extend(self.tracks, row)
        sure = [box for track in self.tracks for box in track.boxes if box.score > _NEIGHBOUR]
        neighbours = np.array(sure).reshape(-1, len(Box._fields))
        ended = {t for t in self.tracks if is_last or stop - t.stop > t.patience}
        ready: list[Stretch] = []
        for track in self.tracks:
            if track.score < LEAST_TRACK_SCORE:
                track.forget_before(spectra.origin)
                continue
            channel = self._follow(track, spectra, stop, track in ended)
            is_line = (
                channel.decimation == _LINE_DECIMATION and track.width * self._n_bins < _LINE_WIDTH
            )
            if is_line and len(channel.samples) > _STRETCH:
                _narrow_to_line(channel, track.boxes[-1].noise)
            if len(channel.samples) > (0 if track in ended else _STRETCH):
                ready += _hand_on(track, channel, neighbours, dc, track in ended)
        self.tracks = [track for track in self.tracks if track not in ended]
        self._channels = {t: channel for t, channel in self._channels.items() if t not in ended}
        return sorted(ready, key=lambda stretch: stretch.channel.decimation / stretch.bandwidth)

    def _follow(self, track: Track, spectra: RowSpectra, stop: int, has_ended: bool) -> Channel:
        """Return a track's channel, brought up to `stop`. A row either side holds its edges."""
        channel = self._channels.get(track)
        start = (
            channel.stop
            if channel
            else max(
                track.boxes[0].start - spectra.hop,
                spectra.origin + spectra.hop * bool(spectra.origin),
            )
        )
        pause = max(int(track.patience / 2) // spectra.hop, 1) * spectra.hop
        stop = min(stop, track.stop + pause) if has_ended else stop
        drift = track.drift(start)
        if channel is None:
            centre, width = _typical(track.boxes)
            channel = Channel.tuned(drift[1] if drift else centre, width, start, self._n_bins)
            self._channels[track] = channel
        if stop > start:
            is_astray = (
                abs(track.centre - channel.frequencies[-1]) * channel.decimation > PASSBAND / 3
            )
            target = (
                drift[1] + drift[0] * (stop - start)
                if drift
                else track.centre
                if is_astray
                else None
            )
            channel.extend(spectra, stop, target)
        return channel


def _line(channel: Channel, noise: float) -> NDArray:
    """Return the edges of what stands out of a channel's spectrum."""
    density = spectrogram(channel.samples, min(_LINE_BINS, len(channel.samples))).mean(axis=0)
    edges = span((density - noise) * (density > 3 * noise) + TINY, 0.99)
    return np.array(edges) / len(density) - 0.5


def _narrow_to_line(channel: Channel, noise: float) -> None:
    """Decimate a signal far narrower than a bin, so that a stretch holds enough of its symbols."""
    if np.abs(_line(channel, noise / channel.decimation)).max() < 0.8 * PASSBAND / _NARROWING:
        channel.narrow(_NARROWING)


def _hand_on(
    track: Track, channel: Channel, neighbours: NDArray, dc: complex, has_ended: bool
) -> Iterator[Stretch]:
    """Yield what `channel` holds, but for a last burst that may go on and is still short."""
    if boxes := track.during(channel.start, channel.stop):
        low, high = _edges(boxes, channel)
        noise = float(np.median([box.noise for box in boxes])) / channel.decimation
        free = _free_band(boxes, channel, neighbours)
        margin = _MARGIN * (high - low)
        energy, share = _energy(
            channel, max(low - margin, min(free[0], low)), min(high + margin, max(free[1], high))
        )
        intervals, noise = bursts.on_intervals(energy, noise)
        intervals = _indices(intervals, share, channel)
        used, width = len(channel.samples), high - low
        if channel.decimation >= _NARROWING * _LINE_DECIMATION:
            width = min(width, 2 * float(np.ptp(_line(channel, noise))))
        if not has_ended and len(intervals):
            last = bursts.across_fades(intervals, width)[-1]
            fade = int(bursts.fade_limit(0, width))
            if last[1] > used - fade and last[0] > used - _STRETCH // 2:
                used, intervals = (
                    max(last[0] - fade // 2, 0),
                    intervals[intervals[:, 0] < last[0]],
                )
        dc = 0j if any(channel.frequencies) else dc
        copy = Track(list(boxes), number=track.number)
        yield Stretch(copy, channel.snapshot(), intervals, width, noise, free, dc, energy, share)
    else:
        used = len(channel.samples)
    channel.drop_before(used)
    track.forget_before(channel.start)


def _energy(channel: Channel, low: float, high: float) -> tuple[NDArray[np.float32], float]:
    """Return independent samples of a band's power density, and their rate in the channel."""
    n_samples = len(channel.samples)
    size = fft.next_fast_len(n_samples + 16)
    n_kept = max(min(fft.next_fast_len(int((high - low) * size) + 1), size), 4)
    band = take_band(fft.fft(channel.samples, size), round((low + high) / 2 * size), n_kept, n_kept)
    share = n_kept / size
    if share < 0.9:  # a sharp edge would ring before and after a strong burst
        band *= np.sqrt(
            np.clip((0.5 - np.abs(fft.fftfreq(n_kept))) / 0.08, 0, 1), dtype=np.float32
        ) * np.float32(0.92**-0.5)
    energy = power(fft.ifft(band, overwrite_x=True)[: max(1, int(n_samples * share))]) * np.float32(
        share
    )
    return energy, share


def _indices(intervals: NDArray[np.intp], share: float, channel: Channel) -> NDArray[np.intp]:
    """Return places among the samples of `_energy` as places in the channel."""
    indices = np.rint((intervals - 0.5) / share).astype(np.intp).clip(0)
    indices[intervals >= int(len(channel.samples) * share)] = len(channel.samples)
    return indices


def _typical(boxes: list[Box]) -> tuple[float, float]:
    """Return the centre and width of the surer boxes."""
    centres, widths, scores = np.array([box[2:5] for box in boxes]).T
    sure = scores >= 0.7 * scores.max()
    return float(np.median(centres[sure])), float(np.median(widths[sure]))


def _edges(boxes: list[Box], channel: Channel) -> tuple[float, float]:
    """Return the band that the surer boxes cover, in the channel's frequencies."""
    starts, stops, centres, widths, scores = np.array([box[:5] for box in boxes]).T
    offsets = centres - channel.frequency_at((starts + stops) / 2)
    sure = scores >= 0.7 * scores.max()
    low, high = np.sort((offsets - widths / 2)[sure]), np.sort((offsets + widths / 2)[sure])
    reach = PASSBAND if channel.decimation > 1 else 1
    edges = np.clip(
        channel.decimation * np.array([low[len(low) // 3], high[-1 - len(high) // 3]]),
        -reach,
        reach,
    )
    return float(edges[0]), float(max(edges[1], edges[0] + 1e-3))


def _free_band(boxes: list[Box], channel: Channel, neighbours: NDArray) -> tuple[float, float]:
    """Return how far the channel is clear: halfway to the boxes beside this track's."""
    low, high = _edges(boxes, channel)
    starts, stops, centres, widths = neighbours.T[:4]
    is_during = (stops > boxes[0].start) & (starts < boxes[-1].stop)
    offsets = (centres - channel.frequency_at((starts + stops) / 2))[is_during] * channel.decimation
    halves = widths[is_during] * channel.decimation / 2
    middle, reach = (low + high) / 2, PASSBAND if channel.decimation > 1 else 0.5
    slack = 0.2 * (high - low)
    below = (offsets + halves)[(offsets < low) & (offsets + halves < low + slack)]
    above = (offsets - halves)[(offsets > high) & (offsets - halves > high - slack)]
    origin = middle if channel.decimation == 1 else 0
    return (
        max([origin - reach, *((below.max(keepdims=True) + low) / 2 if len(below) else [])]),
        min([origin + reach, *((above.min(keepdims=True) + high) / 2 if len(above) else [])]),
    )
