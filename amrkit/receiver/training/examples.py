"""The recogniser's examples: what the receiver's own front end makes of simulated scenes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.baseband import Band, Baseband, Piece, extract
from amrkit.receiver.detect.detector import SHIPPED_DETECTOR
from amrkit.receiver.pipeline import findings
from amrkit.receiver.recognise.cyclic import CyclicFeatures
from amrkit.receiver.recognise.observation import NOISE, UNKNOWN, observe
from amrkit.receiver.recognise.ranker import RateRanker, with_class
from amrkit.receiver.recognise.recogniser import Verdict
from amrkit.receiver.view import View
from amrkit.recordings import Recording
from amrkit_core.dsp.spectra import Samples, decibels, span, spectrogram
from simulate.modulations import MODULATIONS
from simulate.scenes import Emission, Truth, crowded_scene, random_scene
from simulate.scenes.messages import log_uniform

CLASSES = (*(name for name in MODULATIONS if name != "CPFSK"), NOISE, UNKNOWN)  # CPFSK is MSK
RATE_TOLERANCE = 0.012
_MOST_FROM_A_BAND = 14
_VARIABLE_WIDTH = ("CW", "OOK", "AM-DSB", "FM", "BPSK")  # a carrier or a preamble may be all of it


class Example(NamedTuple):
    name: str
    baseband: Baseband
    rate: float | None  # symbols per baseband sample


class Labeller:
    """Stands in for the recogniser: it answers from the truth, and keeps what it was shown."""

    def __init__(self, truth: Sequence[Truth]) -> None:
        self.truth = truth
        self.examples: list[tuple[int, Example]] = []  # each with its emitter

    def __call__(self, piece: Piece) -> Verdict:
        baseband = piece.baseband
        sent = max(self.truth, key=lambda sent: _energy_in(piece, sent), default=None)
        if sent is None or not _energy_in(piece, sent):
            if baseband.snr < 1 and baseband.bandwidth > 0.01:  # else it may be a spur or an image
                self.examples.append((-1, Example(NOISE, baseband, None)))
            return Verdict(NOISE)
        others = sum(
            _energy_in(piece, other) for other in self.truth if other.emitter != sent.emitter
        )
        if others > _energy_in(piece, sent) / 3 and baseband.bandwidth > 1.7 * np.ptp(sent.visible):
            self.examples.append((-2, Example(UNKNOWN, baseband, None)))  # neighbours taken for one
            return Verdict(UNKNOWN)
        period = sent.samples_per_symbol
        example = Example(sent.modulation, baseband, period and 1 / (period * baseband.rate))
        if _is_fair(piece, sent):
            self.examples.append((sent.emitter, example))
        elif _is_scrap(piece, sent):
            self.examples.append((-2, Example(UNKNOWN, baseband, None)))
        family = MODULATIONS[sent.modulation].family if sent.modulation in MODULATIONS else None
        return Verdict(sent.modulation, family, 1.0, example.rate)


def _apart(piece: Piece, sent: Truth) -> float:
    since = (piece.start + piece.stop - sent.n_samples) / 2 - sent.start
    centre = sent.offset + sum(sent.visible) / 2 + sent.drift * since
    return abs((piece.baseband.centre - centre + 0.5) % 1 - 0.5)


def _energy_in(piece: Piece, sent: Truth) -> float:
    during = min(piece.stop, sent.start + sent.n_samples) - max(piece.start, sent.start)
    width = sent.visible[1] - sent.visible[0]
    is_near = _apart(piece, sent) < (width + piece.baseband.bandwidth) / 2
    return max(during, 0) * sent.power * is_near * min(1, piece.baseband.bandwidth / width)


def _is_fair(piece: Piece, sent: Truth) -> bool:
    """Return whether a piece is enough of a transmission, and of little else, to bear its name."""
    baseband, length = piece.baseband, piece.stop - piece.start
    width = sent.visible[1] - sent.visible[0]
    is_long = length > 0.5 * sent.n_samples or length * baseband.bandwidth > 150
    is_wide = baseband.bandwidth > 0.35 * width or sent.modulation in _VARIABLE_WIDTH
    is_centred = _apart(piece, sent) < 0.45 * max(width, baseband.bandwidth)
    is_as_strong = bool(abs(decibels(baseband.power / sent.power)) < 15)
    return is_long and is_wide and is_centred and is_as_strong


def _is_scrap(piece: Piece, sent: Truth) -> bool:
    """Return whether a piece is a slice of a wider signal that does not look like the whole."""
    is_slice = piece.baseband.bandwidth < 0.3 * (sent.visible[1] - sent.visible[0])
    return is_slice and sent.modulation not in (*_VARIABLE_WIDTH, "AM-SSB", "OFDM")


def _heard(
    iq: Samples, truth: Sequence[Truth], most: int, detector: Path, rng: np.random.Generator
) -> Iterator[Example]:
    """Yield up to `most` examples from a scene, each of another emitter."""
    peak = np.abs(iq.view(np.float32)).max()
    gain = 4.0 ** -int(np.frexp(peak)[1])  # of power, which the receiver will apply
    labeller = Labeller([replace(sent, power=sent.power * gain) for sent in truth])
    for _ in findings(View(Recording(lambda: iter([iq]), len(iq), False)), labeller, detector):
        pass
    chosen = dict(labeller.examples[k] for k in rng.permutation(len(labeller.examples)))
    counts: Counter[str] = Counter()
    for example in chosen.values():
        if counts[example.name] < 3 and counts.total() < most:  # a raster is all of one kind
            counts[example.name] += 1
            yield example


def _truth_of(emission: Emission, iq: Samples) -> Truth:
    """Return the truth of `random_scene`'s one emitter, which is whatever lies on its frequency."""
    reach = emission.settings["bandwidth"] / 2
    share = 1 / (1 + 10 ** (-emission.snr_db / 10) / (2 * reach))
    level = share * float(
        np.mean(
            np.abs(iq[emission.start :][: emission.n_samples] - iq.mean() * (emission.offset != 0))
            ** 2
        )
    )
    place = emission.start, emission.n_samples, emission.offset, 2 * reach, (-reach, reach)
    return Truth(0, emission.modulation, *place, 0.0, emission.samples_per_symbol, level, 1.0)


def _shaped_noise(iq: Samples) -> Iterator[Example]:
    """Yield noise in its passband as if it were a signal, as the detector seldom takes it."""
    iq = iq - iq.mean()
    density = spectrogram(iq, 128).mean(axis=0)
    low, high = (edge / 128 - 0.5 for edge in span(density, 0.975))
    floor = min(
        float(np.quantile(density, 0.1)), float(density.mean()) / 10 if high - low > 0.8 else np.inf
    )
    if high - low > 0.02 and (
        baseband := extract(iq, Band(low, high, (-0.5, 0.5), floor + 1e-9 * density.max()))
    ):
        yield Example(NOISE, baseband, None)


def examples(names: Sequence[str], seed: Sequence[int], detector: Path) -> Iterator[Example]:
    """Yield an example of each of `names` alone, and about as many again from crowded bands."""
    rng = np.random.default_rng(seed)
    for name in names:
        iq, emissions = random_scene(name, rng)
        found = list(
            _heard(iq, [_truth_of(emission, iq) for emission in emissions], 1, detector, rng)
        )
        yield from found or (_shaped_noise(iq) if name == NOISE else [])
    sent = [name for name in names if name != NOISE]
    for _ in range(len(names) // 10):
        n_samples = int(log_uniform(30_000, 400_000, rng))
        scene = crowded_scene(n_samples, sent, n_groups=int(rng.integers(2, 9)), rng=rng)
        yield from _heard(*scene, _MOST_FROM_A_BAND, detector, rng)


def rate_examples(
    names: Sequence[str], seed: Sequence[int], detector: Path
) -> tuple[NDArray, NDArray]:
    """Return descriptions of candidate rates, and whether each is the true one."""
    rows, truths = [], []
    for number, (name, baseband, rate) in enumerate(examples(names, seed, detector)):
        if rate:
            cyclic = CyclicFeatures(baseband)
            candidates = cyclic.candidates()
            # The ranker is asked both before and after the modulation is known.
            rows.append(
                with_class(cyclic.describe(candidates), name if number % 2 else None, CLASSES)
            )
            truths.append(np.abs(candidates / rate - 1) < RATE_TOLERANCE)
    return np.vstack(rows, dtype=np.float16), np.concatenate(truths).astype(np.intp)


def class_examples(
    names: Sequence[str], seed: Sequence[int], ranker: RateRanker, detector: Path = SHIPPED_DETECTOR
) -> tuple[NDArray, NDArray]:
    """Return the recogniser's features, and the number of each row's class."""
    found = [
        (observe(baseband, ranker).features, CLASSES.index(name))
        for name, baseband, _ in examples(names, seed, detector)
    ]
    return np.array([row for row, _ in found]), np.array([code for _, code in found])
