"""Boxes in time and frequency, and how they bear on one another."""

from dataclasses import dataclass, field, replace


@dataclass(eq=False)
class Region:
    """A box in time (samples) and frequency (cycles per sample) that may hold one signal."""

    start: int
    stop: int
    low: float
    high: float
    noise: float  # power density
    power: float  # above the noise
    steady: bool = False
    dc: complex = 0j  # the receiver's own offset
    probe: tuple[int, int] | None = None  # a stretch of it that no burst disturbs
    core: tuple[float, float] = (0.0, 1.0)  # the centre and width of most of its power
    reach: float = 1.0  # from that centre, beyond which its skirts may hide other signals
    fallback: list["Region"] = field(default_factory=list)  # what stands on it, if it is noise

    @property
    def length(self) -> int:
        return self.stop - self.start

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    def shared_band(self, other: "Region") -> float:
        """Return the width of the frequencies in both regions."""
        apart = abs((self.centre - other.centre + 0.5) % 1 - 0.5)
        return max(0.0, min((self.width + other.width) / 2 - apart, self.width, other.width))

    def is_centred_like(self, other: "Region") -> bool:
        """Return whether the two have their power in one place, whatever their skirts share."""
        apart = abs((self.core[0] - other.core[0] + 0.5) % 1 - 0.5)
        return apart < 0.8 * (self.core[1] + other.core[1]) + 0.005

    def shared_time(self, other: "Region") -> int:
        """Return the number of samples in both regions."""
        return max(0, min(self.stop, other.stop) - max(self.start, other.start))


def undisturbed(region: Region, found: list[Region]) -> tuple[int, int] | None:
    """Return the longest stretch of a steady region between the bursts over it, if any are."""
    over = [
        burst
        for burst in found
        if burst.shared_band(region) > 0.3 * min(burst.width, region.width)
        and burst.shared_time(region)
        and burst.power > region.power * min(0.3, 2 * burst.width / region.width)
    ]
    if not over:
        return None
    longest, begin = (region.start, region.start), region.start
    for start, stop in [*sorted((burst.start, burst.stop) for burst in over), (region.stop, 0)]:
        if start - begin > longest[1] - longest[0]:
            longest = (begin, start)
        begin = max(begin, stop)
    margin = (longest[1] - longest[0]) // 16
    return longest[0] + margin, longest[1] - margin


def unite_tones(regions: list[Region]) -> list[Region]:
    """Unite faint narrow bursts that start and end together, as the tones of a weak FSK do."""
    kept: list[Region] = []
    for new in regions:
        for old in kept:
            is_faint = all(r.power < 3 * r.noise * r.width for r in (old, new)) and new.width < 0.06
            is_together = old.shared_time(new) > 0.85 * max(old.length, new.length)
            is_near = abs(old.centre - new.centre) < 8 * new.width
            if is_faint and is_together and is_near and 0.2 < new.power / old.power < 5:
                old.low, old.high = min(old.low, new.low), max(old.high, new.high)
                old.power, old.core, old.reach = old.power + new.power, (old.centre, old.width), 1
                break
        else:
            kept.append(new)
    return kept


def explains(old: Region, new: Region) -> bool:
    """Return whether `new` is `old` again, or the splatter or harmonics that come with it."""
    during = old.shared_time(new) / new.length
    if during > 0.5 and old.shared_band(new) > 0.5 * min(old.width, new.width):
        return new.power < old.power * (4 if old.is_centred_like(new) else 0.03)
    coincident = during > 0.8 and new.length > 0.8 * old.length
    third = replace(old, core=(-3 * old.core[0], 3 * old.core[1]))
    if coincident and new.power < 0.15 * old.power and third.is_centred_like(new):
        return True  # clipping I and Q puts a ninth of the power at -3 times the frequency
    return during > 0.8 and new.power < old.power * (0.05 if coincident else 0.003)
