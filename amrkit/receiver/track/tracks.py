"""Links the boxes of successive rows into tracks: channels that are in use for a time."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from amrkit.receiver.detect.detector import SURE_DETECTION, Box

_SAME_TRACK = 0.35  # intersection over union
_PAUSE_CYCLES = 3000  # of its bandwidth, which a track outlasts: a second of speech
_PAUSE_ROWS = 2, 48  # but at least and at most
_SLACK_CYCLES = 48  # in a row, by which a line may move: three bins
_MEMORY = 16  # boxes that give a track's place and drift
_CENTRAL = 0.12  # of its width


@dataclass(eq=False)
class Track:
    """The boxes of one channel. Frequencies are in cycles per sample."""

    boxes: list[Box]
    centre: float = field(init=False)
    width: float = field(init=False)
    score: float = 0.0  # the best that it has had
    number: int = field(default_factory=count().__next__)  # shared by copies of its parts

    def __post_init__(self) -> None:
        self.centre, self.width, self.score = self.boxes[0][2:5]

    @property
    def stop(self) -> int:
        return self.boxes[-1].stop

    @property
    def patience(self) -> float:
        """The samples for which it is kept without a box."""
        row = self.boxes[0].stop - self.boxes[0].start
        return min(max(_PAUSE_CYCLES / self.width, _PAUSE_ROWS[0] * row), _PAUSE_ROWS[1] * row)

    def add(self, box: Box) -> None:
        """Take the next box. A doubtful one moves the track less."""
        self.boxes.append(box)
        share = box.score / (box.score + self.score)
        self.centre += share * (box.centre - self.centre)
        self.width += share * (box.width - self.width)
        self.score = max(self.score, box.score)

    def expected(self, box: Box) -> float:
        """Return where it would be in the row of `box`, at the pace of its latest boxes."""
        first, last = self.boxes[max(-_MEMORY // 2, -len(self.boxes))], self.boxes[-1]
        pace = (last.centre - first.centre) / max(last.start - first.start, 1)
        return last.centre + pace * (box.start - last.start)

    def overlap(self, box: Box) -> float:
        """Return the intersection over union of a box with where the track was, or is heading."""
        slack = _SLACK_CYCLES / (box.stop - box.start)
        return max(
            band_overlap(centre, self.width + slack, box.centre, box.width + slack)
            for centre in (self.centre, self.expected(box))
        )

    def has_carrier(self, box: Box) -> bool:
        """Return whether `box` may be all that shows of it while nothing modulates it."""
        is_central = (
            abs(box.centre - self.centre) < _CENTRAL * self.width and box.width < self.width
        )
        return is_central and min(self.score, box.score) > SURE_DETECTION

    def during(self, start: float, stop: float) -> list[Box]:
        """Return its boxes in the rows that these samples touch."""
        first = bisect_right(self.boxes, start, key=lambda box: box.stop)
        return self.boxes[first : bisect_left(self.boxes, stop, key=lambda box: box.start)]

    def drift(self, since: int) -> tuple[float, float] | None:
        """Return the slope and the value at sample `since` of its frequency, if that moves.

        It does if a line through its centroids has a slope of six standard errors, and covers
        more than a tenth of its width.
        """
        boxes = self.boxes[-max(_MEMORY, len(self.during(since, np.inf))) :]
        least = min(SURE_DETECTION, 0.8 * float(np.median([box.score for box in boxes])))
        boxes = [box for box in boxes if box.score > least]
        if len(boxes) < 4:
            return None
        times = np.array([(box.start + box.stop) / 2 - since for box in boxes])
        centroids, centres = np.array([(box.centroid, box.centre) for box in boxes]).T
        spread = times - times.mean()
        slope = spread @ centroids / (spread @ spread)
        scatter = np.std(centroids - slope * spread, ddof=2)
        if (
            abs(slope) * np.linalg.norm(spread) < 6 * scatter
            or abs(slope) * np.ptp(times) < self.width / 10
        ):
            return None
        return float(slope), float(np.median(centres - slope * times))

    def forget_before(self, sample: int) -> None:
        """Drop the boxes that end before `sample`, but for those that give its drift."""
        n_old = bisect_right(self.boxes, sample, key=lambda box: box.stop)
        del self.boxes[: max(0, min(n_old, len(self.boxes) - _MEMORY))]


def band_overlap(centre: float, width: float, other_centre: float, other_width: float) -> float:
    """Return the intersection over union of two bands."""
    shared = min((width + other_width) / 2 - abs(centre - other_centre), width, other_width)
    return max(shared, 0) / (width + other_width - shared)


def extend(tracks: list[Track], row: list[Box]) -> list[Track]:
    """Give each box of the next `row` to the track that it fits best, sure ones first.

    Return the new tracks.
    """
    if not row:
        return []
    waiting = [track for track in tracks if row[0].start - track.stop <= track.patience]
    pairs = []
    if waiting:
        places = np.array([(track.boxes[-1].centre, track.width) for track in waiting])
        near = np.abs(places[:, :1] - [box.centre for box in row]) < 4 * places[:, 1:]
        pairs = [(waiting[t].overlap(row[b]), t, b) for t, b in np.argwhere(near).tolist()]
    taken_tracks, taken_boxes = set(), set()
    pairs.sort(key=lambda p: -p[0] * (1 + waiting[p[1]].score) * (1 + row[p[2]].score))
    for fit, t, b in pairs:
        if fit > _SAME_TRACK and t not in taken_tracks and b not in taken_boxes:
            waiting[t].add(row[b])
            taken_tracks.add(t)
            taken_boxes.add(b)
    for _, t, b in pairs:
        if t not in taken_tracks and waiting[t].has_carrier(row[b]):
            track, box = waiting[t], row[b]
            track.boxes.append(
                box._replace(centre=track.centre, width=track.width, score=box.score / 2)
            )
            taken_tracks.add(t)
    return [Track([box]) for b, box in enumerate(row) if b not in taken_boxes]
