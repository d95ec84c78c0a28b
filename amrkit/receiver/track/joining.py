"""Joins the parts of transmissions across stretches, and says when each is final."""

from collections.abc import Iterable

from amrkit.receiver.recognise.observation import NOISE
from amrkit.receiver.recognise.transmissions import Finding

_SURE_DETECTION = 0.6


class Ledger:
    """Findings that may still go on, or be explained by another that is not yet known."""

    def __init__(self) -> None:
        self._latest: dict[int, Finding] = {}
        self._closed: list[Finding] = []

    def add(self, findings: Iterable[Finding]) -> None:
        """Take the next findings of any tracks."""
        for finding in findings:
            if last := self._latest.pop(finding.track, None):
                if finding.start - last.stop <= max(
                    last.pause, finding.pause
                ) and not last.differs_from(finding):
                    finding = last.joined(finding)
                else:
                    self._closed.append(last)
            self._latest[finding.track] = finding

    def release(self, resumes: dict[int, int], longest: float) -> list[Finding]:
        """Return the findings that are final, in order of their starts.

        `resumes` gives the sample from which each live track will next be heard. A finding is
        also given up once it is `longest` samples long.
        """
        for track, last in list(self._latest.items()):
            is_over = track not in resumes or resumes[track] - last.stop > last.pause
            if is_over or last.stop - last.start > longest:
                self._closed.append(self._latest.pop(track))
        done = [finding for finding in self._closed if is_signal(finding)]
        rivals = done + [finding for finding in self._latest.values() if is_signal(finding)]
        self._closed = []
        kept = [
            f for f in done if not any(_explains(other, f) for other in rivals if other is not f)
        ]
        return sorted(kept, key=lambda finding: finding.start)


def is_signal(finding: Finding) -> bool:
    """Return whether the detector and the recogniser together vouch for a finding."""
    verdict = finding.verdict
    if verdict.modulation == NOISE:
        return False
    return finding.score > _SURE_DETECTION or (verdict.is_named and verdict.confidence > 0.9)


def _merit(finding: Finding) -> float:
    verdict = finding.verdict
    return finding.score + verdict.confidence * verdict.is_named / 2


def _explains(other: Finding, finding: Finding) -> bool:
    """Return whether `finding` is a worse reading of power that `other` accounts for."""
    during = min(other.stop, finding.stop) - max(other.start, finding.start)
    if during < 0.5 * (finding.stop - finding.start):
        return False
    own, theirs = finding.baseband, other.baseband
    apart = max(other.tuning[0] - finding.tuning[1], finding.tuning[0] - other.tuning[1], 0)
    if apart > max(own.bandwidth, theirs.bandwidth) / 2:
        return False
    return _merit(other) > _merit(finding)
