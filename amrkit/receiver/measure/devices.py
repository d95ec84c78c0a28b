"""Tells enrolled devices apart by what they keep to in seconds: timing, line code and packets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from amrkit.receiver.measure.pulses import common, distinct, edges_of, keyed_edges, two_levels
from amrkit.receiver.measure.subject import Subject
from amrkit_core.dsp.spectra import delay_product, power, smooth

# Standard deviations between two transmissions of one model of device, as shares.
_CLOCK, _SLICING, _SPACING, _LENGTH = 0.025, 0.1, 0.15, 0.02
_RARE_SHARE = 0.1  # of the runs, that noise may put out of place
_STRANGER = 9.0  # the chi-square at which a stranger is as likely as the device
_PREAMBLE_RUNS, _OTHER_PREAMBLE = 8, 6.0  # and the chi-square of one that differs
_FEWEST_RUNS = 12
_PACKET_GAP = 1.7  # of the longest gap that the code itself uses


class Packet(NamedTuple):
    """Its number of runs, its duration in seconds, and the lengths of its first runs."""

    n_runs: int
    duration: float
    preamble: NDArray


@dataclass(frozen=True, eq=False)
class Timing:
    """The keying of one transmission, in seconds.

    Attributes
    ----------
    runs : ndarray
        The lengths for which it is on and off in turn, or on its upper and lower tone.
    spacing : float or None
        Of the two tones of an FSK, in Hz.
    """

    runs: NDArray
    spacing: float | None
    packets: list[Packet]

    @property
    def periods(self) -> NDArray:
        """Each run with the next, which a slicer's threshold does not change."""
        return self.runs[:-1] + self.runs[1:]


def timing_of(subject: Subject, is_fsk: bool) -> Timing | None:
    """Return how a signal's envelope or frequency is keyed, if it has enough changes to tell."""
    baseband, rate, spacing = subject.baseband, subject.verdict.rate, None
    if is_fsk:
        steps = smooth(delay_product(baseband.samples, 1), 0.6 / rate if rate else 3)
        trace = np.angle(steps)[power(steps) > 0.1 * np.median(power(steps))] / (2 * np.pi)
        low, high = -two_levels(-trace)[1], two_levels(trace)[1]
        edges, spacing = edges_of(trace, low, high)[1:-1], (high - low) * subject.hertz
    else:
        edges = keyed_edges(baseband, rate)
    if len(runs := np.diff(edges) / subject.hertz) < _FEWEST_RUNS:
        return None
    if is_fsk:
        length = (subject.piece.stop - subject.piece.start) / subject.sample_rate
        return Timing(runs, spacing, [Packet(len(runs), length, np.zeros(0))])
    gaps = [kind.length for kind in distinct(runs[1::2]) if kind.share > _RARE_SHARE]
    longest = _PACKET_GAP * max(gaps, default=np.inf)
    is_code = len(common(distinct(runs[::2]))) <= 2  # plain bits have gaps of any length
    ends = 2 * np.flatnonzero(runs[1::2] > (longest if is_code else 4 * longest)) + 2
    parts = [
        part[: len(part) - 1 | 1 if len(part) % 2 == 0 else None] for part in np.split(runs, ends)
    ]
    packets = [
        Packet(len(part), float(part.sum()), part[:_PREAMBLE_RUNS])
        for part in parts
        if len(part) >= _FEWEST_RUNS
    ]
    return Timing(runs, None, packets)


class Device:
    """The examples of one label, with what they all agree on."""

    def __init__(self, label: str, examples: Sequence[Timing]) -> None:
        self.label, self.examples = label, examples
        self.is_fsk = examples[0].spacing is not None
        pairs = [(a, b) for k, a in enumerate(examples) for b in examples[:k]][:200]
        lengths = [_packet_misfit(a, b, False) < _STRANGER for a, b in pairs]
        starts = [_packet_misfit(a, b, True) < _OTHER_PREAMBLE for a, b in pairs]
        self.has_length = bool(pairs) and bool(np.mean(lengths) > 0.4)
        self.has_preamble = self.has_length and bool(np.mean(starts) > 0.9)

    def misfit(self, timing: Timing) -> float:
        """Return the chi-square between a transmission and the nearest example."""
        return min(
            _code_misfit(timing, example)
            + (_packet_misfit(timing, example, self.has_preamble) if self.has_length else 0)
            for example in self.examples
        )


def identify(devices: Sequence[Device], subject: Subject) -> tuple[str, float] | None:
    """Return the label of a signal's device and its probability, unless it is a stranger's."""
    family = subject.verdict.family
    rivals = [device for device in devices if family in (None, "FSK" if device.is_fsk else "ASK")]
    timings = {kind: timing_of(subject, kind) for kind in {device.is_fsk for device in rivals}}
    misfits = [
        device.misfit(timing) if (timing := timings[device.is_fsk]) else np.inf for device in rivals
    ]
    chances = softmax(-np.array([*misfits, _STRANGER]) / 2)
    best = int(np.argmax(chances))
    return (rivals[best].label, float(chances[best])) if best < len(rivals) else None


def _code_misfit(a: Timing, b: Timing) -> float:
    """Compare the clocks by the periods, and the duty by the pulses."""
    total = (_apart(a.periods, b.periods) / _CLOCK) ** 2
    if a.spacing and b.spacing:
        return total + float(np.log(a.spacing / b.spacing) / _SPACING) ** 2
    return total + (_apart(a.runs[::2], b.runs[::2]) / _SLICING) ** 2


def _apart(a: NDArray, b: NDArray) -> float:
    """Return how far, as a share, any frequent length of either lies from the other's nearest."""
    kinds = [distinct(lengths) for lengths in (a, b)]
    return max(
        (
            min(abs(np.log(kind.length / other.length)) for other in others)
            for own, others in (kinds, kinds[::-1])
            for kind in own
            if kind.share > 1.5 * _RARE_SHARE
        ),
        default=np.inf,
    )


def _packet_misfit(a: Timing, b: Timing, with_preamble: bool) -> float:
    """Compare the most alike of their packets. A code fixes either the pulses or the duration."""

    def misfit(one: Packet, other: Packet) -> float:
        length = abs(np.log(one.duration / other.duration)) / np.hypot(_LENGTH, _CLOCK)
        count = abs(one.n_runs - other.n_runs) / 1.5 if len(one.preamble) else np.inf
        differs = with_preamble and np.any(
            np.abs(np.log(one.preamble[1:] / other.preamble[1:])) > 0.3
        )
        return float(min(length, count) ** 2 + _OTHER_PREAMBLE * differs)

    return min(
        (misfit(one, other) for one in a.packets[:8] for other in b.packets[:8]),
        default=_STRANGER / 2,
    )
