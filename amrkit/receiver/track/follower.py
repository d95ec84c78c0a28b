"""Follows every track through the blocks, and hands on its samples a stretch at a time."""

import copy
from collections.abc import Iterator
from statistics import median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.channelise import PASSBAND, Channel, RowSpectra
from amrkit.receiver.detect.detector import PLATEAU_SCORE, SURE_DETECTION, Box
from amrkit.receiver.track import bursts
from amrkit.receiver.track.bands import (
    band_energy,
    edges_in,
    free_band,
    in_channel,
    line_edges,
    typical_band,
)
from amrkit.receiver.track.strays import strays
from amrkit.receiver.track.stretches import Stretch
from amrkit.receiver.track.tracks import Track, extend

_STRETCH = 1 << 16  # a channel's samples, from which they are handed on though it goes on
_ALL_STRETCHES = 1 << 23  # of all channels together, which bounds the memory
_LINE_WIDTH = 7  # bins, under which the detector does not resolve a signal
_LINE_DECIMATION, _NARROWING = 64, 16  # of such a signal's channel: at first, and then further
_MARGIN = 0.15  # of its width, either side of a box, in which a sweep's ends may lie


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

    def fork(self) -> "Follower":
        """Return a copy that can be advanced while this one stays as it is."""
        other = Follower(self._n_bins)
        for track in self.tracks:
            other.tracks.append(twin := copy.copy(track))
            twin.boxes = list(track.boxes)
            if track in self._channels:
                other._channels[twin] = self._channels[track].snapshot()
        return other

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
        boxes = np.reshape(
            [box for track in self.tracks for box in track.boxes], (-1, len(Box._fields))
        )
        scores = boxes[:, Box._fields.index("score")]
        sure, doubtful = boxes[scores > SURE_DETECTION], boxes[scores >= PLATEAU_SCORE]
        ended = {t for t in self.tracks if is_last or stop - t.stop > t.patience}
        ready: list[Stretch] = []
        full = min(_STRETCH, _ALL_STRETCHES // max(len(self.tracks), 1))
        for track in self.tracks:
            if track.score < PLATEAU_SCORE:
                track.forget_before(spectra.origin)
                continue
            channel = self._follow(track, spectra, stop, track in ended)
            is_line = (
                channel.decimation == _LINE_DECIMATION and track.width * self._n_bins < _LINE_WIDTH
            )
            if is_line and len(channel.samples) > full:
                _narrow_to_line(channel, track.boxes[-1].noise)
            if len(channel.samples) > (0 if track in ended else full):
                neighbours = sure if track.score > SURE_DETECTION else doubtful
                ready += _hand_on(track, channel, neighbours, dc, track in ended)
        self.tracks = [track for track in self.tracks if track not in ended]
        self._channels = {t: channel for t, channel in self._channels.items() if t not in ended}
        return sorted(ready, key=lambda stretch: stretch.channel.decimation / stretch.bandwidth)

    def _follow(self, track: Track, spectra: RowSpectra, stop: int, has_ended: bool) -> Channel:
        """Return a track's channel, brought up to `stop`. A row either side holds its edges."""
        if track not in self._channels:
            earliest = spectra.origin + spectra.hop if spectra.origin else 0  # it needs a guard
            start = max(track.boxes[0].start - spectra.hop, earliest)
            (centre, width), drift = typical_band(track.boxes), track.drift(start)
            self._channels[track] = Channel.tuned(
                drift[1] if drift else centre, width, start, self._n_bins
            )
        channel = self._channels[track]
        if has_ended:
            stop = min(
                stop, track.stop + max(int(track.patience / 2) // spectra.hop, 1) * spectra.hop
            )
        if stop <= channel.stop:
            return channel
        if drift := track.drift(channel.stop):
            channel.extend(spectra, stop, drift[1] + drift[0] * (stop - channel.stop))
        elif abs(track.centre - channel.frequencies[-1]) * channel.decimation > PASSBAND / 3:
            channel.extend(spectra, stop, track.centre)
        else:
            channel.extend(spectra, stop)
        return channel


def _narrow_to_line(channel: Channel, noise: float) -> None:
    """Decimate a signal far narrower than a bin, so that a stretch holds enough of its symbols."""
    if (
        np.abs(line_edges(channel.samples, noise / channel.decimation)).max()
        < 0.8 * PASSBAND / _NARROWING
    ):
        channel.narrow(_NARROWING)


def _usual_level(boxes: list[Box], channel: Channel, energy: NDArray, share: float) -> float:
    """Return the median level of a track in the rows where it was surely seen, or else best."""
    best = max(box.score for box in boxes)
    sure = [box for box in boxes if box.score > SURE_DETECTION or box.score == best]
    ends = [
        [int(max(end - channel.start, 0) * share / channel.decimation) for end in box[:2]]
        for box in sure[:: len(sure) // 8 + 1]
    ]
    levels = [bursts.level_of(row) for start, stop in ends if len(row := energy[start:stop])]
    return median_low(levels) if levels else np.inf


def _hand_on(
    track: Track, channel: Channel, neighbours: NDArray, dc: complex, has_ended: bool
) -> Iterator[Stretch]:
    """Yield what `channel` holds, but for a last burst that may go on and is still short."""
    if boxes := track.during(channel.start, channel.stop):
        low, high = edges_in(boxes, channel)
        noise = float(np.median([box.noise for box in boxes])) / channel.decimation
        free = free_band(boxes, channel, neighbours)
        margin = _MARGIN * (high - low)
        energy, share = band_energy(
            channel, max(low - margin, min(free[0], low)), min(high + margin, max(free[1], high))
        )
        intervals, noise = bursts.on_intervals(
            energy, noise, _usual_level(boxes, channel, energy, share)
        )
        intervals = in_channel(intervals, share, channel)
        used, width = len(channel.samples), high - low
        if channel.decimation >= _NARROWING * _LINE_DECIMATION:
            width = min(width, 2 * float(np.ptp(line_edges(channel.samples, noise))))
        if not has_ended and len(intervals):
            last = bursts.across_fades(intervals, width)[-1]
            fade = int(bursts.fade_limit(0, width))
            if last[1] > used - fade and last[0] > used - min(_STRETCH // 2, used * 3 // 4):
                used, intervals = (
                    max(last[0] - fade // 2, 0),
                    intervals[intervals[:, 0] < last[0]],
                )
        dc = 0j if any(channel.frequencies) else dc
        copy = Track(list(boxes), number=track.number)
        part = Stretch(copy, channel.snapshot(), intervals, width, noise, free, dc, energy, share)
        yield part
        if track.score > SURE_DETECTION:
            yield from strays(part, neighbours)
    else:
        used = len(channel.samples)
    channel.drop_before(used)
    track.forget_before(channel.start)
