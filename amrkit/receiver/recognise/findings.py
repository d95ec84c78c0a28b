"""A transmission as far as it has been heard, with the votes of its pieces."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from amrkit.receiver.baseband import Baseband, Piece
from amrkit.receiver.recognise.observation import NOISE, UNKNOWN
from amrkit.receiver.recognise.recogniser import Verdict
from amrkit.receiver.track import bursts

SURE = 0.9
"""The confidence from which a name settles how a signal is cut and which reading stands."""
PAUSING = ("OOK", "CW", "AM-SSB", "AM-DSB", "chirp")
"""What has pauses of its own, or what a part of that is taken for."""
FAR_APART, LONG_CYCLES = 300, 2000
"""The ratio of powers from which two long bursts are not one transmitter's, speech aside."""
_WAIT_S, _LONGEST_WAIT_S = (0.1, 0.6), 1.4  # the second outlasts a space between words of Morse
_TWINS_NEPERS = 0.25, 0.7, 0.4  # between their lengths, powers and bandwidths
_OVER_NOISE = 4  # times the power of a passband's noise, which is then no part of a burst
_COURSE_POINTS = 64
_SHORTEST_CHANGE_CYCLES = 5000  # anything shorter is a preamble or a training sequence


@dataclass(eq=False)
class Finding:
    """One transmission, or as much of it as has been seen.

    Attributes
    ----------
    track : int
    start, stop : int
        In samples of the recording.
    readings : dict
        The best piece for each answer that its pieces got.
    votes : dict
        Each of those answers' summed confidence.
    tuning : (float, float)
        The lowest and highest frequency of its middle, in cycles per sample.
    band : (float, float)
        Its edges, as detected.
    score : float
        The detector's mean over its rows.
    pause : float
        The longest that it makes of itself, in samples.
    course : tuple of (float, float)
        The time and the middle frequency of some of its pieces.
    """

    track: int
    start: int
    stop: int
    readings: dict[str, tuple[Piece, Verdict]]
    votes: dict[str, float]
    tuning: tuple[float, float]
    band: tuple[float, float]
    score: float
    pause: float
    course: tuple[tuple[float, float], ...] = ()

    @property
    def name(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)

    @property
    def baseband(self) -> Baseband:
        return self.readings[self.name][0].baseband

    @property
    def verdict(self) -> Verdict:
        """That of the answer with the most votes, less sure by the share that others have."""
        verdict = self.readings[self.name][1]
        rivals = sum(vote for name, vote in self.votes.items() if self.readings[name][1].is_named)
        share = self.votes[self.name] / rivals if verdict.is_named else 1
        return replace(verdict, confidence=verdict.confidence * share)

    @property
    def is_sure(self) -> bool:
        verdict = self.verdict
        return verdict.is_named and verdict.confidence > SURE

    @property
    def energy(self) -> float:
        return self.baseband.power * max(self.stop - self.start, 1)

    @property
    def cycles(self) -> float:
        """Its duration times its bandwidth."""
        return (self.stop - self.start) * self.baseband.bandwidth

    def joined(self, later: "Finding") -> "Finding":
        """Return this and the `later` part of the same transmission as one."""
        votes, readings = defaultdict(float, self.votes), dict(self.readings)
        for name, vote in later.votes.items():
            votes[name] += vote
            if name not in readings or weight_of(*later.readings[name]) > weight_of(
                *readings[name]
            ):
                readings[name] = later.readings[name]
        tuning = min(self.tuning[0], later.tuning[0]), max(self.tuning[1], later.tuning[1])
        band = min(self.band[0], later.band[0]), max(self.band[1], later.band[1])
        score = np.average(
            [self.score, later.score], weights=[f.stop - f.start + 1 for f in (self, later)]
        )
        pause = max(self.pause, later.pause)
        return Finding(
            self.track,
            self.start,
            later.stop,
            readings,
            dict(votes),
            tuning,
            band,
            float(score),
            pause,
            _thinned(self.course + later.course),
        )

    def reach(self, later: "Finding | None" = None) -> float:
        """Return the longest gap across which it may go on, as `later` or as anything."""
        later = later or self
        fade = bursts.fade_limit(
            min(f.stop - f.start for f in (self, later)),
            self.baseband.bandwidth + self.band[1] - self.band[0],
        )
        return max(float(fade), self._pause_beside(later), later._pause_beside(self))

    def _pause_beside(self, other: "Finding") -> float:
        """Return its pause, which leads only to what may be a part of the same transmission."""
        return 0.0 if self._is_rival(other) and other.name not in PAUSING else self.pause

    def _is_rival(self, other: "Finding") -> bool:
        return self.is_sure and other.is_sure and self.name != other.name

    def is_over(self, now: int, sample_rate: float | None) -> bool:
        """Return whether a live stream has been quiet for long enough to say that it has ended."""
        if not sample_rate:
            return now - self.stop > 2 * self.reach()
        may_resume = not self.is_sure or self.name in PAUSING
        wait = max(self.reach() / sample_rate, _WAIT_S[may_resume])
        return (now - self.stop) / sample_rate > min(wait, _LONGEST_WAIT_S)

    def differs_from(self, other: "Finding") -> bool:
        """Return whether they are far apart in strength, or long and surely named otherwise."""
        weaker, stronger = sorted((self, other), key=lambda f: f.baseband.power)
        ratio = stronger.baseband.power / weaker.baseband.power
        are_rivals = self._is_rival(other)
        if stronger.start > weaker.stop or weaker.start > stronger.stop:  # else it may be a fade
            are_long = all(f.cycles > LONG_CYCLES and f.name != "AM-SSB" for f in (self, other))
            are_firm = are_long or (are_rivals and stronger.name != "AM-SSB")
            if ratio > (_OVER_NOISE if weaker.name == NOISE else FAR_APART if are_firm else np.inf):
                return True
        return are_rivals and min(self.cycles, other.cycles) > _SHORTEST_CHANGE_CYCLES


def _thinned(course: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    """Return a course of bounded length, dropping points where they lie closest together."""
    while len(course) > _COURSE_POINTS:
        k = 1 + min(range(len(course) - 2), key=lambda k: course[k + 2][0] - course[k][0])
        course = course[:k] + course[k + 1 :]
    return course


def weight_of(piece: Piece, verdict: Verdict) -> float:
    """A name counts by its confidence and length; noise and no name count for less."""
    sureness = verdict.confidence if verdict.is_named else 0.2 + 0.1 * verdict.confidence
    return sureness * (piece.stop - piece.start)


def named_alike(findings: list[Finding]) -> list[Finding]:
    """Return one track's findings, the nameless taking the name of their many twins.

    Twins have the same length, power and width, as a radar's pulses do. The confidence is the mean
    that all of them gave the name.
    """
    names = np.array([finding.name for finding in findings])
    sizes = np.log(
        [(f.stop - f.start + 1, f.baseband.power, f.baseband.bandwidth) for f in findings]
    )
    out = list(findings)
    for k in np.flatnonzero(names == UNKNOWN):
        twins = np.flatnonzero(np.all(np.abs(sizes - sizes[k]) < _TWINS_NEPERS, axis=1))
        named = [findings[t] for t in twins if names[t] not in (UNKNOWN, NOISE)]
        if len(named) >= max(3, len(twins) / 3) and len({twin.name for twin in named}) == 1:
            twin, piece = named[0], findings[k].readings[UNKNOWN][0]
            rate = (
                twin.verdict.rate and twin.verdict.rate * twin.baseband.rate / piece.baseband.rate
            )
            confidence = sum(each.verdict.confidence for each in named) / len(twins)
            verdict = Verdict(twin.verdict.modulation, twin.verdict.family, confidence, rate)
            votes = {twin.name: weight_of(piece, verdict)}
            out[k] = replace(findings[k], readings={twin.name: (piece, verdict)}, votes=votes)
    return out
