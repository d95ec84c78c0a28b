"""What the tracker hands on: part of a track, with its samples and its bursts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.baseband import Band
from amrkit.receiver.channelise import Channel
from amrkit.receiver.detect.detector import Box
from amrkit.receiver.track import bursts
from amrkit.receiver.track.bands import edges_in, in_channel, typical_band
from amrkit.receiver.track.tracks import Track

_SHORTEST_LAYER = 200  # cycles
_SWITCHED = 5  # times the noise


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

    def longest_beside(self, start: int, stop: int) -> int:
        """Return the length of the longest burst in the rows that hold these indices."""
        if not (boxes := self.boxes(start, stop)):
            return 0
        times = self.channel.start + self.intervals * self.channel.decimation
        is_beside = (times[:, 0] < boxes[-1].stop) & (times[:, 1] > boxes[0].start)
        return int(np.diff(self.intervals[is_beside]).max(initial=0))

    def edges(self) -> tuple[float, float]:
        """Return its track's band in the frequencies of the recording."""
        centre, width = typical_band(self.track.boxes)
        return centre - width / 2, centre + width / 2

    def powers(self, spans: NDArray[np.intp]) -> NDArray:
        """Return the power between each pair of indices, noise included."""
        ends = np.rint(spans * self.share).astype(np.intp).clip(0, len(self.energy))
        return np.diff(self._totals[ends])[:, 0] / np.diff(ends)[:, 0].clip(1) * self.share

    def is_switched(self, start: int, stop: int) -> bool:
        """Return whether a burst rises from the noise, or falls back to it."""
        reach = int(_SHORTEST_LAYER / self.share)
        before, during, after = self.powers(
            np.array(
                [
                    [start - 2 * reach, start - reach],
                    [start, stop],
                    [stop + reach, stop + 2 * reach],
                ]
            )
        ) / (self.noise * self.share)
        return bool(during > _SWITCHED and any(0.5 < side < 2 for side in (before, after)))

    @cached_property
    def _totals(self) -> NDArray[np.float64]:
        return np.r_[0, np.cumsum(self.energy, dtype=float)]

    def band(self, start: int, stop: int) -> Band:
        """Return where the signal between two indices lies in the channel."""
        low, high = edges_in(self.boxes(start, stop) or self.track.boxes, self.channel)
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
        above = in_channel(bursts.on_intervals(energy, level)[0], share, self.channel)
        above = bursts.across_fades(above, self.bandwidth)
        below = np.r_[first, above.ravel(), last].reshape(-1, 2)
        below = below[np.diff(below)[:, 0] * share > _SHORTEST_LAYER]
        return replace(self, intervals=above, noise=level), replace(self, intervals=below)
