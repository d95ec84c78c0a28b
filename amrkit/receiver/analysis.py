"""Decides which of a block's detections are signals, and what they are."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from amrkit.receiver.channelise import Baseband, extract
from amrkit.receiver.detect.detector import detect
from amrkit.receiver.detect.regions import Region
from amrkit.receiver.recognise.observation import NOISE, UNKNOWN
from amrkit.receiver.recognise.recogniser import Recogniser, Verdict
from amrkit_core.dsp.spectra import Samples

_MIN_CELLS = 12  # duration times bandwidth, below which a burst is only a click


@dataclass(eq=False)
class Finding:
    """A signal in a block; `region` has its measured start, stop and power."""

    region: Region
    baseband: Baseband
    verdict: Verdict

    def shifted(self, samples: int) -> "Finding":
        """Return this finding, later by `samples`."""
        start, stop = self.region.start + samples, self.region.stop + samples
        return replace(self, region=replace(self.region, start=start, stop=stop))


def analyse(
    samples: Samples, regions: list[Region], model: Recogniser, *, nested: bool = False
) -> list[Finding]:
    """Return the signals among the `regions` that were detected in `samples`."""

    def judge(region: Region, part: tuple[int, int] | None = None) -> Finding | None:
        baseband = extract(samples, region, part)
        if baseband is None:
            return None
        start, stop = (region.start, region.stop) if part else (baseband.start, baseband.stop)
        measured = replace(region, start=start, stop=stop, power=baseband.power)
        return Finding(measured, baseband, model.judge(baseband))

    found = [item for region in regions if region.steady for item in _steady(region, judge)]
    bursts = sorted((r for r in regions if not r.steady), key=lambda r: r.power * r.length)
    while bursts:
        region = bursts.pop()
        if region.length * region.width < _MIN_CELLS or any(_extends(old, region) for old in found):
            continue
        explained = sum(region.shared_time(old.region) for old in found if _belongs(region, old))
        if explained > 0.45 * region.length:
            continue
        finding = judge(region)
        if finding is None:
            continue
        if not finding.verdict.is_named and not nested and region.length * region.width > 4000:
            # A receiver that is switched on, or turns up its gain, makes a burst of its noise.
            part = samples[region.start : region.stop]
            inner = [new for new in detect(part) if new.shared_band(region) and new.width < 1]
            inner = [new for new in inner if not new.steady or new.power < 0.7 * region.power]
            named = [
                new for new in analyse(part, inner, model, nested=True) if new.verdict.is_named
            ]
            energy = sum(new.region.power * new.region.length for new in named)
            is_noise = finding.verdict.modulation == NOISE
            if energy > (0 if is_noise else 0.1 * region.power * region.length):
                found += [new.shifted(region.start) for new in named]
                continue
        finding = _without_harmonics(finding, judge)
        if (whole := _whole_message(finding, bursts)).length > finding.region.length:
            finding = _without_harmonics(judge(whole) or finding, judge)
        if finding.verdict.is_named:
            found = [old for old in found if not _is_backdrop(old, region)] + [finding]
        elif _is_notable(finding, found):
            if finding.verdict.modulation == NOISE:
                finding.verdict = Verdict(UNKNOWN)
            found.append(finding)
    level = float(samples[:: len(samples) // 65_536 | 1].var()) if found else 0.0
    return [finding for finding in found if not _is_doubtful(finding, found, level)]


def _steady(region: Region, judge: Callable[..., Finding | None]) -> list[Finding]:
    """Return a steady region if it is a signal, or else the signals that stand on it."""
    if region.width < 0.004 and region.low < 0 < region.high and abs(region.dc) ** 2 < region.power:
        return []  # the receiver's own offset, wandering
    between = None
    if region.probe and region.probe[1] - region.probe[0] > max(256, region.length / 20):
        between = judge(region, region.probe)
    finding = between if between and _is_floor(between) else judge(region)
    if between and finding and finding.region.power > 3 * between.region.power:
        finding = between  # a much stronger burst shares its band
    if finding is None or _is_floor(finding):
        return [item for part in region.fallback for item in _steady(part, judge)]
    parts = [part for part in region.fallback if part.power > 0.1 * region.power]
    if finding.verdict.is_named and sum(part.power for part in parts) < 0.6 * region.power:
        return [finding]
    # Where most of the power lies in narrower parts, the rest may be a floor of noise.
    named = [item for part in parts for item in _steady(part, judge) if item.verdict.is_named]
    if finding.verdict.is_named:
        is_surer = all(item.verdict.confidence > finding.verdict.confidence + 0.2 for item in named)
        is_most = sum(item.region.power for item in named) > 0.6 * region.power
        return named if is_surer and is_most else [finding]
    if sum(item.region.power for item in named) > 0.3 * region.power:
        return named
    return [finding] if finding.baseband.snr > 2 and region.width < 1 else []


def _without_harmonics(finding: Finding, judge: Callable[..., Finding | None]) -> Finding:
    """Return a clipped on-off signal read again about its carrier, if its clock is then clearer."""
    baseband, verdict, region = finding.baseband, finding.verdict, finding.region
    if verdict.modulation != "OOK" or verdict.rate_odds > 1 or baseband.bandwidth < 0.1:
        return finding
    top = fft.fftfreq(baseband.size)[np.argmax(np.abs(baseband.spectrum))]
    carrier, reach = baseband.centre + top * baseband.rate, baseband.bandwidth / 8
    again = judge(replace(region, low=carrier - reach, high=carrier + reach, reach=2.0))
    if again and again.verdict.modulation == "OOK" and again.verdict.rate_odds > verdict.rate_odds:
        return replace(again, region=region)
    return finding


def _whole_message(finding: Finding, bursts: list[Region]) -> Region:
    """Return an on-off signal's region with the pieces a few chips away, taken from `bursts`.

    The detector judges pauses by the bandwidth, which clipping or a pulled carrier inflates.
    """
    whole, verdict = replace(finding.region), finding.verdict
    if verdict.modulation != "OOK" or not verdict.rate:
        return whole
    pause = 8 / (verdict.rate * finding.baseband.rate)
    for piece in sorted(bursts, key=lambda piece: abs(piece.start - finding.region.start)):
        gap = max(whole.start, piece.start) - min(whole.stop, piece.stop)
        is_alike = whole.is_centred_like(piece) and 0.25 < piece.power / whole.power < 4
        if is_alike and -pause < gap < pause:
            whole.start, whole.stop = min(whole.start, piece.start), max(whole.stop, piece.stop)
            bursts.remove(piece)
    return whole


def _is_floor(finding: Finding) -> bool:
    """Return whether a steady region is a receiver's noise.

    OFDM with no prefix is as good as Gaussian, so it is believed only where no receiver's
    filter would have put noise: away from the centre and the edges of the recording.
    """
    baseband = finding.baseband
    place = abs(baseband.centre) / baseband.bandwidth
    is_placed_so = place < 0.3 or abs(baseband.centre) + baseband.bandwidth / 2 > 0.4
    is_unconfined = baseband.bandwidth > 0.5 and baseband.snr < 1.5
    is_plain = finding.verdict.is_featureless and (is_placed_so or baseband.snr > 3000)
    return finding.verdict.modulation == NOISE or is_plain or is_unconfined


def _is_doubtful(finding: Finding, found: list[Finding], level: float) -> bool:
    """Return whether a finding is faint and unsure; `level` is the power of the whole block."""
    region, baseband = finding.region, finding.baseband
    is_dwarfed = any(
        other.region.power > 300 * region.power and other.region.shared_time(region)
        for other in found
    )
    if is_dwarfed and region.steady and abs(baseband.centre) < 0.25 * baseband.bandwidth:
        return True  # the receiver's own offset and flicker
    if region.length * baseband.bandwidth < 24 and finding.verdict.modulation not in ("OOK", "CW"):
        return True  # too few symbols to tell
    if finding.verdict.modulation == "CW" and abs(baseband.centre) * region.length < 1:
        return True  # a step in that offset
    if finding.verdict.confidence > 0.97:
        return False
    faint = 2 if finding.verdict.is_featureless else 0.8
    if region.power < 3e-4 * level or (baseband.snr < faint and finding.verdict.confidence < 0.9):
        return True  # what leaks through a filter's stop band, or a ripple in its pass band
    is_spur = baseband.bandwidth < 0.005 and baseband.snr < 5 and finding.verdict.confidence < 0.95
    is_click = (
        baseband.snr < 3 and region.length * baseband.bandwidth < 1000 and baseband.bandwidth > 0.5
    )
    return is_spur or is_click or (is_dwarfed and finding.verdict.confidence < 0.9)


def _extends(old: Finding, piece: Region) -> bool:
    """Return whether `piece` is the preamble or tail of the burst `old`, which then takes it in."""
    region = old.region
    gap = max(region.start, piece.start) - min(region.stop, piece.stop)
    is_minor = piece.length < 0.25 * region.length and 0.3 < piece.power / region.power < 3
    is_touching = -0.5 * piece.length < gap < 16 / old.baseband.bandwidth
    if region.steady or not (is_minor and is_touching and region.is_centred_like(piece)):
        return False
    region.start, region.stop = min(region.start, piece.start), max(region.stop, piece.stop)
    return True


def _belongs(burst: Region, old: Finding) -> bool:
    """Return whether `burst` is only a swell or a sideband of a signal already found."""
    region = old.region
    if not old.verdict.is_named:
        return False
    if old.verdict.family == "analog" and burst.power < 0.5 * region.power:
        reach = 3 * old.baseband.bandwidth  # the upper formants come and go
        region = replace(region, low=region.low - reach, high=region.high + reach)
    overlaps = burst.shared_band(region) > 0.3 * min(burst.width, region.width)
    if not (region.is_centred_like(burst) or old.verdict.family == "analog"):
        return overlaps and burst.power < 0.02 * region.power
    return overlaps and burst.power < (3 if region.steady else 0.3) * region.power


def _is_backdrop(old: Finding, burst: Region) -> bool:
    """Return whether `old` is a nameless steady region that a named burst accounts for."""
    region = old.region
    is_under = burst.shared_band(region) > 0.5 * burst.width and burst.power > 0.3 * region.power
    return region.steady and not old.verdict.is_named and is_under


def _is_notable(finding: Finding, found: list[Finding]) -> bool:
    """Return whether a burst that has no name is worth reporting as unknown."""
    region, baseband = finding.region, finding.baseband
    for old in found:
        is_near = region.shared_band(old.region) or old.region.power > 100 * region.power
        is_during = region.shared_time(old.region) > 0.5 * region.length
        if is_near and is_during and old.region.power > 0.5 * region.power:
            return False
    cells = region.length * baseband.bandwidth
    if finding.verdict.modulation == NOISE:  # noise-like, but no receiver's noise is so confined
        return baseband.snr > 8 and cells > 200 and baseband.bandwidth < 0.5
    return baseband.snr > 2 and cells > 30
