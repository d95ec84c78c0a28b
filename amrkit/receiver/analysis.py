"""Decides which of a block's detections are signals, and what they are."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from amrkit.receiver.baseband import Baseband, extract
from amrkit.receiver.detector import Region, detect
from amrkit.receiver.observation import NOISE
from amrkit.receiver.recogniser import Recogniser, Verdict
from amrkit.receiver.spectra import Samples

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
    bursts = [region for region in regions if not region.steady]
    for region in sorted(bursts, key=lambda region: -region.power * region.length):
        if region.length * region.width < _MIN_CELLS or any(_belongs(region, old) for old in found):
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
            if named:
                found += [new.shifted(region.start) for new in named]
                continue
        if finding.verdict.is_named:
            found = [old for old in found if not _is_backdrop(old, region)] + [finding]
        elif _is_notable(finding, found):
            finding.verdict = (
                finding.verdict
                if finding.verdict.modulation != NOISE
                else Verdict("unknown", features=finding.verdict.features)
            )
            found.append(finding)
    return found


def _steady(region: Region, judge: Callable[..., Finding | None]) -> list[Finding]:
    """Return a steady region if it is a signal, or else the signals that stand on it."""
    if region.width < 0.004 and region.low < 0 < region.high and abs(region.dc) ** 2 < region.power:
        return []  # the receiver's own offset, wandering
    between = None
    if region.probe and region.probe[1] - region.probe[0] > max(256, region.length / 20):
        between = judge(region, region.probe)
    finding = between if between and not between.verdict.is_named else judge(region)
    if between and finding and finding.region.power > 3 * between.region.power:
        finding = between  # a much stronger burst shares its band
    if finding and finding.verdict.is_named:
        return [finding]
    inner = [item for part in region.fallback for item in _steady(part, judge)]
    if finding is None or finding.verdict.modulation == NOISE or region.width == 1:
        return inner
    named = sum(item.region.power for item in inner if item.verdict.is_named)
    return inner if named > 0.3 * finding.region.power else [finding]


def _belongs(burst: Region, old: Finding) -> bool:
    """Return whether `burst` is only a swell or a sideband of a signal already found."""
    region = old.region
    if burst.shared_time(region) < 0.5 * burst.length or not old.verdict.is_named:
        return False
    if old.verdict.family == "analog" and burst.power < 0.5 * region.power:
        reach = 3 * old.baseband.bandwidth  # the upper formants come and go
        region = replace(region, low=region.low - reach, high=region.high + reach)
    overlaps = burst.shared_band(region) > 0.3 * min(burst.width, region.width)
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
        if (
            is_near
            and region.shared_time(old.region) > 0.5 * region.length
            and old.region.power > 0.5 * region.power
        ):
            return False
    cells = region.length * baseband.bandwidth
    if finding.verdict.modulation == NOISE:  # noise-like, but no receiver's noise is so confined
        return baseband.snr > 8 and cells > 200 and baseband.bandwidth < 0.5
    return baseband.snr > 2 and cells > 30
