"""Bursts on a track's channel for which the detector, dazzled by that track, gave no box."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.detect.detector import Box
from amrkit.receiver.track import bursts
from amrkit.receiver.track.bands import line_edges
from amrkit.receiver.track.stretches import Stretch
from amrkit.receiver.track.tracks import Track

_STRAY_SCORE = 0.3  # reported if it is surely named
_SHORTEST = 1000  # cycles of the track's bandwidth
_CLAIMED = 0.5  # of its time, under sure boxes
_NARROWEST = 2e-3  # cycles per sample of the channel: the window's main lobe


def strays(stretch: Stretch, sure: NDArray) -> Iterator[Stretch]:
    """Yield a track of its own for each long burst that none of the `sure` boxes claims."""
    channel, (starts, stops, centres, widths) = stretch.channel, sure.T[:4]
    packets = bursts.across_fades(stretch.intervals, stretch.bandwidth)
    for first, last in packets[np.diff(packets)[:, 0] * stretch.bandwidth > _SHORTEST].tolist():
        if stretch.score(first, last) > _STRAY_SCORE or not stretch.is_switched(first, last):
            continue
        low, high = line_edges(channel.samples[first:last], stretch.noise)
        start, stop = stretch.time(first), stretch.time(last)
        bandwidth = max(high - low, _NARROWEST)
        width = bandwidth / channel.decimation
        centre = channel.frequency_at((start + stop) / 2) + (low + high) / 2 / channel.decimation
        shared = (np.minimum(stops, stop) - np.maximum(starts, start)).clip(0)
        claimed = shared @ (np.abs(centres - centre) < (widths + width) / 2) / (stop - start)
        if claimed < _CLAIMED and stretch.free[0] < low and high < stretch.free[1]:
            noise = stretch.noise * channel.decimation
            box = Box(start, stop, float(centre), width, _STRAY_SCORE, noise, float(centre))
            interval = np.array([[first, last]])
            yield replace(stretch, track=Track([box]), intervals=interval, bandwidth=bandwidth)
