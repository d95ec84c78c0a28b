"""Joins the parts of transmissions across stretches, and chooses among rival readings."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.detect.detector import SURE_DETECTION
from amrkit.receiver.recognise.findings import LONG_CYCLES, Finding
from amrkit.receiver.recognise.observation import NOISE, UNKNOWN
from amrkit.receiver.track.follower import Pending
from amrkit.receiver.track.stretches import Stretch
from amrkit_core.dsp.spectra import TINY

_LIKELY_DETECTION, _CERTAIN_DETECTION = 0.25, 0.9
_REMEMBERED = 4096  # extents, against which the late findings of slow tracks are judged
_SLIVER = 0.05  # of a band: a slow track this narrow within it is not waited for
_CLICK_CYCLES, _MESSAGE_CYCLES = 20, 200
_STOPBAND = 100  # how far a filter's sidelobes lie under its passband, at least
_IN_STEP = 0.02  # of its length, within which a harmonic starts and stops with its cause
_EDGE = 4  # what is nameless, touches a signal and is this much weaker is its edge
_STRONG = 30  # SNR
_SPLATTER, _SPLATTER_WIDTHS = 30, 1.5  # a skirt lies this far under its signal, and this near
_PARTS = ("CW", "AM-SSB")  # what a carrier or a sideband of something else looks like
_LOOKALIKES = (*_PARTS, "AM-DSB", "OFDM")  # and a spur, hum or a skirt
_CARRIED = ("AM-DSB", "OOK")  # whose carrier makes the detector doubt their sidebands
_FEWEST_CARRIERS, _DENSER = 4, 4  # in a multicarrier signal; the most power of one over their mean
_SAME_PLACE = 0.6  # of the narrower band
_START, _STOP, _LOW, _HIGH, _POWER, _MERIT = range(6)  # the columns of extents


class Ledger:
    """Findings that may still go on, or be explained by another that is not yet known."""

    def __init__(self) -> None:
        self._latest: dict[int, Finding] = {}
        self._closed: list[Finding] = []
        self._reported = np.empty((0, 6))
        self._sure = np.empty((0, 6))
        self._early = np.empty((0, 6))
        self._passband: Finding | None = None

    @property
    def earliest(self) -> float:
        """The first sample of any finding that it still holds."""
        return min((f.start for f in (*self._latest.values(), *self._closed)), default=np.inf)

    def fork(self) -> "Ledger":
        """Return a copy that can be added to while this one stays as it is."""
        other = copy.copy(self)
        other._latest, other._closed = dict(self._latest), list(self._closed)
        return other

    def settle(self, findings: list[Finding], since: float) -> None:
        """Note findings that were reported from a preview, and forget those that end by `since`."""
        new = [(*_extent(finding)[:_MERIT], np.inf) for finding in findings]
        self._early = np.vstack([self._early[self._early[:, _STOP] > since], *new])[-_REMEMBERED:]

    def _rest_of(self, finding: Finding) -> Finding:
        """Return a finding less any start that was reported when its stream stalled."""
        if not len(self._early):
            return finding
        own = np.array([_extent(finding)])
        during, shared = (share[0] for share in _overlaps(own, self._early))
        is_start = (during > 0) & (shared > _SAME_PLACE) & (self._early[:, _STOP] < finding.stop)
        is_start &= np.abs(np.log(self._early[:, _POWER] / own[0, _POWER])) < 1
        return replace(finding, start=int(self._early[is_start, _STOP].max(initial=finding.start)))

    def unexplained(self, stretch: Stretch) -> Stretch:
        """Return a stretch without the bursts that would lose to a finding, whatever their name."""
        low, high = stretch.edges()
        others = np.vstack([self._sure, self._early])
        others = others[(others[:, _LOW] < high) & (others[:, _HIGH] > low)]
        if not len(others) or not len(stretch.intervals):
            return stretch
        times = stretch.channel.start + stretch.intervals * stretch.channel.decimation
        powers = stretch.powers(stretch.intervals)
        score = float(np.quantile([box.score for box in stretch.track.boxes], 0.6))
        merit = _merit(score, 1, np.full(len(times), powers @ np.diff(times)[:, 0]))
        own = np.column_stack([times, np.tile([low, high], (len(times), 1)), powers, merit])
        return replace(stretch, intervals=stretch.intervals[~_is_explained(own, others)])

    def add(self, findings: Iterable[Finding]) -> None:
        """Take the next findings of any tracks."""
        for finding in findings:
            if finding.name == NOISE and finding.baseband.snr > _STOPBAND:
                self._passband = finding
            if self._is_in_stopband(finding):
                continue
            is_likely = finding.score > SURE_DETECTION or finding.name == "OFDM"
            if is_likely and finding.is_sure and is_signal(finding):
                self._sure = np.vstack([self._sure, _extent(finding)])
            if last := self._latest.pop(finding.track, None):
                is_close = finding.start - last.stop <= last.reach(finding)
                if is_close and not last.differs_from(finding):
                    finding = last.joined(finding)
                else:
                    self._closed.append(last)
            self._latest[finding.track] = finding

    def _is_in_stopband(self, finding: Finding) -> bool:
        """Return whether a noise-like finding is a sidelobe of the filter around louder noise."""
        if not self._passband or (finding.name not in (UNKNOWN, "OFDM") and finding.is_sure):
            return False
        own, noise = finding.baseband, self._passband.baseband
        is_during = self._passband.start < (finding.start + finding.stop) / 2 < self._passband.stop
        return is_during and noise.power / noise.bandwidth > _STOPBAND * own.power / own.bandwidth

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
        settled = np.vstack([self._reported, self._early])
        kept = (
            [self._rest_of(f) for f in _best_readings(rivals, settled) if f in ready]
            if ready
            else []
        )
        horizon = min([np.inf, *(f.start for f in rivals), *(p.start for p in pending.values())])
        reported = np.vstack([self._reported, *map(_extent, kept)])
        self._reported, self._sure = (
            each[each[:, _STOP] > horizon][-_REMEMBERED:] for each in (reported, self._sure)
        )
        return sorted(kept, key=lambda finding: finding.start)


def is_signal(finding: Finding) -> bool:
    """Return whether the detector vouches for a finding, or else the recogniser does."""
    is_click = _is_brief(finding) and not finding.verdict.is_named
    if finding.name == NOISE or is_click:
        return False
    is_plain = finding.verdict.is_named and finding.baseband.snr > _STRONG**3
    is_lookalike = finding.name in (*_LOOKALIKES, "OOK")  # one tone of an FSK is keyed
    if is_plain or (is_lookalike and finding.is_sure):
        line = finding.baseband.bandwidth / (finding.band[1] - finding.band[0])  # faint sidebands
        is_strong = finding.baseband.snr * max(line, 1) > _STRONG
        is_message = finding.name in _CARRIED and finding.cycles > LONG_CYCLES
        return finding.score > (_LIKELY_DETECTION if is_strong or is_message else SURE_DETECTION)
    is_loud = finding.baseband.snr > _STRONG**2 and finding.cycles > _MESSAGE_CYCLES
    if is_loud and finding.readings[finding.name][0].is_switched:  # something was sent
        return finding.score > _LIKELY_DETECTION or finding.is_sure
    return finding.score > SURE_DETECTION or finding.is_sure


def _is_brief(finding: Finding) -> bool:
    """Return whether it is as short as its detected band allows."""
    return (finding.stop - finding.start) * (finding.band[1] - finding.band[0]) < _CLICK_CYCLES


def _is_contested(finding: Finding, pending: dict[int, Pending]) -> bool:
    low, high = finding.band
    return any(
        track != finding.track
        and rest.start < finding.stop
        and rest.high - rest.low > _SLIVER * (high - low)
        and min(rest.high, high) - max(rest.low, low) > min(rest.high - rest.low, high - low) / 2
        for track, rest in pending.items()
    )


def _merit(score: float, sureness: float, energy: Any) -> Any:
    """A reading is better for its detection, for its name, and for explaining more."""
    return score + sureness + 0.1 * np.log(energy + TINY)


def _extent(finding: Finding) -> tuple[float, ...]:
    verdict = finding.verdict
    sureness = verdict.confidence * verdict.is_named * (0.5 if finding.name in _PARTS else 1)
    merit = _merit(finding.score, sureness, finding.energy)
    return finding.start, finding.stop, *finding.band, finding.baseband.power, merit


def _overlaps(own: NDArray, others: NDArray) -> tuple[NDArray, NDArray]:
    """Return the share of each extent's time in each other, and of the narrower's band in both."""
    own, others = own.T[..., None], others.T
    during = np.minimum(others[_STOP], own[_STOP]) - np.maximum(others[_START], own[_START])
    shared = np.minimum(others[_HIGH], own[_HIGH]) - np.maximum(others[_LOW], own[_LOW])
    narrower = np.minimum(others[_HIGH] - others[_LOW], own[_HIGH] - own[_LOW])
    return during.clip(0) / np.maximum(own[_STOP] - own[_START], 1), shared / narrower


def _is_explained(own: NDArray, others: NDArray) -> NDArray[np.bool_]:
    """Return which extents have half of their energy accounted for by better `others`."""
    during, shared = _overlaps(own, others)
    is_rival = (shared > _SAME_PLACE) & (others[:, _MERIT] >= own[:, _MERIT, None])
    return (
        np.sum(
            np.minimum(others[:, _POWER] / (own[:, _POWER, None] + TINY), 1) * during * is_rival,
            axis=1,
        )
        > 0.5
    )


def _is_splatter(finding: Finding, own: NDArray, others: NDArray) -> bool:
    """Return whether a finding is a far stronger one's key click, harmonic, edge or skirt."""
    during, shared = _overlaps(own, others)
    length = own[_STOP] - own[_START]
    apart = np.maximum(others[:, _LOW] - own[_HIGH], own[_LOW] - others[:, _HIGH])
    apart /= others[:, _HIGH] - others[:, _LOW]
    is_near = (during > 0.8) & (apart < _SPLATTER_WIDTHS)
    is_in_step = (others[:, _START] > 0) & np.all(
        np.abs(others[:, [_START, _STOP]] - own[[_START, _STOP]]) < _IN_STEP * length, axis=1
    )
    is_edge = is_near & ((shared > 0) | is_in_step) & (others[:, _POWER] > _EDGE * own[_POWER])
    if is_edge.any() and not finding.verdict.family:
        return True
    is_stronger = others[:, _POWER] > _SPLATTER * own[_POWER]
    if _is_brief(finding):
        is_source = (during > 0.8) & (apart < 2 * _SPLATTER_WIDTHS)
        is_source &= others[:, _POWER] > _EDGE * own[_POWER]
        if is_source.any() and np.ptp(finding.baseband.occupied) > own[_HIGH] - own[_LOW]:
            return True  # it has no band of its own
        others = others[is_stronger]
        return bool(np.any(np.abs(others[:, [_START, _STOP]] - own[_START] - length / 2) < length))
    if finding.score < SURE_DETECTION and np.any(is_in_step & is_stronger):
        return True
    is_clear = finding.verdict.is_named or finding.baseband.snr > _STRONG
    if (finding.score > _CERTAIN_DETECTION and is_clear) or (
        finding.verdict.is_named and finding.name not in _LOOKALIKES
    ):
        return False
    return bool(np.any(is_near & is_stronger))


def _is_subcarrier(own: NDArray, wholes: NDArray) -> bool:
    """Return whether an extent lies within a far wider multicarrier signal, and is no denser."""
    if not len(wholes):
        return False
    during, shared = (share[0] for share in _overlaps(own[None], wholes))
    parts = (wholes[:, _HIGH] - wholes[:, _LOW]) / (own[_HIGH] - own[_LOW])
    is_inside = (during > 0.8) & (shared > _SAME_PLACE) & (parts > _FEWEST_CARRIERS)
    return bool(np.any(is_inside & (parts * own[_POWER] < _DENSER * wholes[:, _POWER])))


def _best_readings(findings: list[Finding], settled: NDArray) -> list[Finding]:
    """Return the findings that no better one explains."""
    extents = np.array([_extent(finding) for finding in findings])
    taken, count = np.vstack([settled, extents]), len(settled)
    taken[:count, _MERIT] = np.inf
    kept = []
    for k in np.argsort(-extents[:, _MERIT], kind="stable"):
        own, others = extents[k], taken[:count]
        start, stop = 2 * own[[_START, _STOP]] - own[[_STOP, _START]]
        others = others[(others[:, _START] < stop) & (others[:, _STOP] > start)]
        if not (_is_explained(own[None], others)[0] or _is_splatter(findings[k], own, others)):
            taken[count], count = own, count + 1
            kept.append(k)
    wholes = extents[[k for k in kept if findings[k].name == "OFDM" and findings[k].is_sure]]
    return [findings[k] for k in kept if not _is_subcarrier(extents[k], wholes)]
