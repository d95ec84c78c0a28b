"""The pulses and gaps of on-off keying, and the line code that they spell."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.baseband import Baseband
from amrkit.receiver.measure.subject import Parameters, Subject, measures
from amrkit_core.dsp.spectra import quantile, smooth

_HYSTERESIS = 0.14  # of the swing, either side of its middle
_APART = 1.12  # the ratio of two neighbouring widths, from which they are of different kinds
_COMMON = 0.06  # of the pulses or gaps: rarer widths are synchronisation, not the code
_DOT, _DASH = (1, 0.4), (3.8, 1.5)  # in dots, and either way: a hand draws its dashes out
_MOST_WIDTHS = 12
_FEWEST = 6  # pulses
_RESOLVED = 2.0  # samples of the recording, under which a width is that of its filter


class Width(NamedTuple):
    """One kind of pulse or gap: its median length, and its share of them."""

    length: float
    share: float


def two_levels(trace: NDArray) -> tuple[float, float]:
    """Return the median low and high values of a two-level trace."""
    low, high = float(quantile(trace, 0.02)), float(quantile(trace, 0.995))
    for _ in range(3):
        middle, margin = (low + high) / 2, (high - low) / 8
        lows, highs = trace[trace < middle - margin], trace[trace > middle + margin]
        if not len(lows) or not len(highs):
            break
        low, high = float(quantile(lows, 0.5)), float(quantile(highs, 0.5))
    return low, high


def edges_of(trace: NDArray, low: float | NDArray, high: float | NDArray) -> NDArray[np.float64]:
    """Return the fractional times at which a trace rises and falls in turn, from off to off."""
    level = np.r_[-1, (trace - (low + high) / 2) / (high - low + 1e-20), -1]
    clear = np.flatnonzero(np.abs(level) > _HYSTERESIS)
    turns = np.flatnonzero(np.diff(level[clear] > 0))
    before, after = clear[turns], clear[turns + 1]
    return before - 1 + (after - before) * level[before] / (level[before] - level[after])


def keyed_edges(baseband: Baseband, rate: float | None) -> NDArray[np.float64]:
    """Return the edges of the envelope, smoothed only as much as the noise demands."""
    chip = 1 / rate if rate else 8.0
    # Filtering before detection gains more, but would lose a carrier that the keying pulls.
    is_steady = baseband.snr < 100 and baseband.bandwidth / baseband.rate < 4 / chip
    x = baseband.samples if is_steady else np.abs(baseband.samples)
    low, high = two_levels(np.abs(smooth(x, 0.25 * chip)))
    envelope = np.abs(smooth(x, np.clip(8 / baseband.snr, 0.2, 0.7) * chip))
    leak = max(low**2 - 1.2 * baseband.noise * baseband.passband, 0) ** 0.5  # beyond the noise
    return edges_of(envelope, leak if is_steady else max(leak, 0.3 * low), high)


def distinct(lengths: NDArray) -> list[Width]:
    """Return the kinds among some lengths, from the shortest. Strays join the nearest kind."""
    if not len(lengths):
        return []
    ordered = np.sort(lengths)
    slack = 0.25 * float(quantile(ordered, 0.1))  # an edge's jitter is the same for every length
    reach = max(1, len(ordered) // 150)
    steps = ordered[reach:] - ordered[:-reach]
    is_sparse = steps > np.minimum(
        (_APART - 1) * ordered[:-reach], np.maximum(slack, 0.04 * ordered[:-reach])
    )
    cuts = np.flatnonzero(is_sparse) + (reach + 1) // 2
    kinds: list[NDArray] = []
    for group in np.split(ordered, cuts):
        if (
            kinds
            and len(group)
            and _middle(group) - _middle(kinds[-1]) < max(2 * slack, 0.05 * group[0])
        ):
            kinds[-1] = np.r_[kinds[-1], group]
        elif len(group):
            kinds.append(group)
    found = [Width(_middle(kind), len(kind) / len(ordered)) for kind in kinds]
    shortest = min((kind.length for kind in found if kind.share >= _COMMON), default=0)
    return [kind for kind in found if kind.length >= shortest]  # shorter and rare is a glitch


def _middle(ordered: NDArray) -> float:
    """Return the median of values that are in order already."""
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def common(kinds: list[Width]) -> NDArray[np.float64]:
    """Return the lengths of those kinds that carry the data."""
    return np.array([kind.length for kind in kinds if kind.share >= _COMMON])


def line_code(pulses: NDArray, gaps: NDArray) -> str | None:
    """Return the code that these pulses, and the gaps between them, are in."""
    on, off = common(distinct(pulses)), common(distinct(gaps))
    if not len(on) or not len(off):
        return None
    if len(on) == 1:
        return "PPM" if len(off) > 1 else None
    chip = (on[0] + off[0]) / 2  # a slicer that lengthens pulses shortens gaps as much
    on_chips, off_chips = ((kinds - kinds[0]) / chip + 1 for kinds in (on, off))
    periods = pulses[:-1] + gaps
    is_two = len(on) == 2 and np.mean(pulses > 1.3 * on[-1]) < 0.04
    if is_two and (len(off) == 1 or np.mean(np.abs(periods / np.median(periods) - 1) < 0.12) > 0.8):
        return "PWM"
    dots, dashes, spaces, letters = (
        np.mean(np.abs((lengths - kinds[0]) / chip + 1 - count) < reach)
        for lengths, kinds in ((pulses, on), (gaps, off))
        for count, reach in (_DOT, _DASH)
    )
    if dots + dashes > 0.87 and min(dots, dashes, spaces) > 0.2 and letters > 0.08:
        return "Morse"
    if is_two and len(off) == 2 and abs(on_chips[1] - 2) + abs(off_chips[1] - 2) < 0.5:
        return "Manchester"
    chips = np.r_[on_chips, off_chips]
    return "NRZ" if np.abs(chips - np.rint(chips)).max() < 0.3 else None


@measures("line_code", "pulse_widths_s", "gap_widths_s")
def keying(subject: Subject) -> Parameters:
    """Return the distinct widths, between the half-amplitude points, and their code."""
    if subject.modulation.name != "OOK":
        return {}
    edges = keyed_edges(subject.baseband, subject.verdict.rate)
    is_cut = (
        len(subject.baseband.samples)
        < 0.98 * (subject.piece.stop - subject.piece.start) * subject.baseband.rate
    )
    lengths = np.diff(edges[2:-2] if is_cut or len(subject.course) > 1 else edges)
    pulses, gaps = lengths[::2], lengths[1::2]
    if len(pulses) < _FEWEST:
        return {}
    found: Parameters = {}
    if quantile(lengths, 0.1) > _RESOLVED * subject.baseband.rate:
        for name, kinds in ("pulse_widths_s", distinct(pulses)), ("gap_widths_s", distinct(gaps)):
            found[name] = [kind.length / subject.hertz for kind in kinds[:_MOST_WIDTHS]]
    return found | ({"line_code": code} if (code := line_code(pulses, gaps)) else {})
