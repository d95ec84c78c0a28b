"""Joins the parts of transmissions across stretches, and chooses among rival readings."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.recognise.observation import NOISE
from amrkit.receiver.recognise.transmissions import Finding
from amrkit.receiver.track.stretches import Pending

_SURE_DETECTION = 0.5
_PARTS = ("CW", "AM-SSB")  # what a carrier or a sideband of something else looks like
_START, _STOP, _LOW, _HIGH, _POWER = range(5)


class Ledger:
    """Findings that may still go on, or be explained by another that is not yet known."""

    def __init__(self) -> None:
        self._latest: dict[int, Finding] = {}
        self._closed: list[Finding] = []
        self._reported = np.empty((0, 5))

    def add(self, findings: Iterable[Finding]) -> None:
        """Take the next findings of any tracks."""
        for finding in findings:
            if last := self._latest.pop(finding.track, None):
                is_close = finding.start - last.stop <= last.reach(finding)
                if is_close and not last.differs_from(finding):
                    finding = last.joined(finding)
                else:
                    self._closed.append(last)
            self._latest[finding.track] = finding

    def release(self, pending: dict[int, Pending], longest: float) -> list[Finding]:
        """Return the findings that are final, in order of their starts.

        One is final when no live track has yet to be heard from in its place. A finding is also
        closed once it is `longest` samples long.
        """
        for track, last in list(self._latest.items()):
            is_over = track not in pending or pending[track].start - last.stop > last.reach()
            if is_over or last.stop - last.start > longest:
                self._closed.append(self._latest.pop(track))
        closed = [finding for finding in self._closed if is_signal(finding)]
        self._closed = [finding for finding in closed if _is_contested(finding, pending)]
        ready = set(closed) - set(self._closed)
        rivals = closed + [finding for finding in self._latest.values() if is_signal(finding)]
        kept = [f for f in _best_readings(rivals, self._reported) if f in ready] if ready else []
        horizon = min([np.inf, *(f.start for f in rivals), *(p.start for p in pending.values())])
        reported = np.vstack([self._reported, *map(_extent, kept)])
        self._reported = reported[reported[:, _STOP] > horizon][-4096:]
        return sorted(kept, key=lambda finding: finding.start)


def is_signal(finding: Finding) -> bool:
    """Return whether the detector or the recogniser vouches for a finding."""
    if finding.verdict.modulation == NOISE:
        return False
    return finding.score > _SURE_DETECTION or (finding.is_sure and finding.name not in _PARTS)


def _is_contested(finding: Finding, pending: dict[int, Pending]) -> bool:
    low, high = finding.band
    return any(
        track != finding.track
        and rest.start < finding.stop
        and min(rest.high, high) - max(rest.low, low) > min(rest.high - rest.low, high - low) / 2
        for track, rest in pending.items()
    )


def _merit(finding: Finding) -> float:
    verdict = finding.verdict
    sureness = verdict.confidence * verdict.is_named * (0.5 if finding.name in _PARTS else 1)
    return finding.score + sureness + 0.1 * np.log(finding.energy)


def _extent(finding: Finding) -> tuple[float, ...]:
    return finding.start, finding.stop, *finding.band, finding.baseband.power


def _best_readings(findings: list[Finding], settled: NDArray) -> Iterator[Finding]:
    """Yield findings, best first, but for those whose energy better ones account for half of."""
    taken, count = np.vstack([settled, np.empty((len(findings), 5))]), len(settled)
    for finding in sorted(findings, key=_merit, reverse=True):
        own, others = _extent(finding), taken[:count].T
        during = np.minimum(others[_STOP], own[_STOP]) - np.maximum(others[_START], own[_START])
        shared = np.minimum(others[_HIGH], own[_HIGH]) - np.maximum(others[_LOW], own[_LOW])
        narrower = np.minimum(others[_HIGH] - others[_LOW], own[_HIGH] - own[_LOW])
        claimed = (
            np.minimum(others[_POWER], own[_POWER]) * during.clip(0) @ (shared > 0.3 * narrower)
        )
        if claimed < finding.energy / 2:
            taken[count], count = own, count + 1
            yield finding
