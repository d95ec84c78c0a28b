"""The model that names a signal, declines to, or calls it noise."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator

from amrkit.receiver.baseband import Baseband, Piece
from amrkit.receiver.recognise.observation import (
    FEATURE_NAMES,
    N_RATE_FEATURES,
    NOISE,
    UNKNOWN,
    Observation,
    observe,
)
from amrkit.receiver.recognise.order import constellation_of, settle
from amrkit.receiver.recognise.plain import settle_plain
from amrkit.receiver.recognise.ranker import RateRanker
from amrkit.receiver.recognise.rates import line_frequency, symbol_rate
from amrkit.receiver.recognise.symbol_spaced import constellation_chances
from amrkit.receiver.recognise.waveform_features import has_prefix, is_featureless
from amrkit.receiver.signals import TWINS
from amrkit_core.dsp.prefix import find_prefix
from amrkit_core.dsp.spectra import Samples
from amrkit_core.labels import hold_out
from amrkit_core.state import CLASSES, Each, Stored
from amrkit_core.threads import one_thread
from amrkit_core.workers import run_tasks
from classifiers.network import Network
from classifiers.prototypes import PrototypeHead
from simulate.modulations import MODULATIONS

SHIPPED_MODEL = Path(__file__).parents[1] / "model.amr"

_SURE_OF_NAME, _SURE_OF_FAMILY, _SURE_IF_UNUSUAL = 0.45, 0.6, 0.85
_NOISE_LIKE = 0.01  # the chance of noise from which OFDM, which looks like it, must show a prefix
_NOISE_LIKE_KURTOSIS, _SURE_OF_PREFIX = 1.8, 0.95
_SPOTLESS, _USUAL_SNR = 10**3.5, 10**2.5
_SURE_OF_CLOCK = 0.95
# Across families: AM of no depth is a carrier, and MSK is offset QPSK with half-sine pulses.
_AKIN = {"AM-DSB": "CW", "CW": "AM-DSB", "MSK": "OQPSK", "GMSK": "OQPSK"}
_MAYBE_NOISE, _MAYBE_UNKNOWN = 0.15, 0.2


@dataclass(eq=False)
class Verdict:
    """What a signal is. Rates and frequencies are per baseband sample."""

    modulation: str
    family: str | None = None
    confidence: float = 0.0
    rate: float | None = None
    carrier: float = 0.0
    symbols: Samples | None = None
    unenrolled: "Verdict | None" = None  # what it would be, but for a user's label

    @property
    def waveform(self) -> str:
        """The name in the table of modulations, whatever label it has been given."""
        return (self.unenrolled or self).modulation

    @property
    def is_named(self) -> bool:
        return self.modulation not in (NOISE, UNKNOWN)

    def carrier_shift(self, baseband: Baseband) -> float:
        """Return how far a recovered carrier lies from the middle of the occupied band."""
        if not self.carrier:
            return 0.0
        return baseband.centre + self.carrier * baseband.rate - sum(baseband.occupied) / 2


Judge = Callable[[Piece], Verdict]


class Recogniser(Stored, BaseEstimator):
    """Networks that rank symbol rates and name modulations, with an open-set head beside them.

    Parameters
    ----------
    n_networks, n_epochs : int
        How many networks vote, and how long each is trained.
    false_reject_rate : float
        The share of simulated signals of known classes that the head calls unknown.
    random_state : int
    """

    STATE: ClassVar[dict[str, Any]] = {
        "classes": CLASSES,
        "ranker": RateRanker,
        "networks": Each(Network),
        "head": PrototypeHead,
        "unusual": float,
        "catalogue": PrototypeHead,
        "enrolled": Each(str),
        "accuracy": float,
    }

    def __init__(
        self,
        *,
        n_networks: int = 4,
        n_epochs: int = 30,
        false_reject_rate: float = 0.005,
        random_state: int = 0,
    ) -> None:
        self.n_networks = n_networks
        self.n_epochs = n_epochs
        self.false_reject_rate = false_reject_rate
        self.random_state = random_state

    def fit(
        self, features: NDArray, labels: NDArray, ranker: RateRanker, jobs: int | None = 1
    ) -> Self:
        """Learn from the features that `observe` gave with this `ranker`."""
        self.ranker_ = ranker
        self.classes_, codes = np.unique(labels, return_inverse=True)
        kept, held = hold_out(codes, 0.04, rng=self.random_state)
        networks = [
            Network(n_epochs=self.n_epochs, random_state=[self.random_state, k])
            for k in range(self.n_networks)
        ]
        tasks = [(network, features[kept], codes[kept]) for network in networks]
        self.networks_ = list(run_tasks(_fit_alone, tasks, jobs))
        is_known = ~np.isin(labels, (NOISE, UNKNOWN))
        known, unseen = kept[is_known[kept]][::2], features[held[is_known[held]]]
        self.head_ = PrototypeHead(false_reject_rate=self.false_reject_rate)
        self.head_.fit(self._embed(features[known]), labels[known]).calibrate(self._embed(unseen))
        self.unusual_ = float(np.quantile(self.head_.unknown_score(self._embed(unseen)), 0.9))
        # A user's signal may differ from a known class only in traits that the networks ignore.
        self.catalogue_ = PrototypeHead(false_reject_rate=0.5)
        self.catalogue_.fit(self._traits(features[known]), labels[known])
        self.catalogue_.whitening_ = np.asarray(self.catalogue_.whitening_, np.float32)  # 2 MB less
        self.catalogue_.calibrate(self._traits(unseen))
        self.enrolled_: list[str] = []
        self.accuracy_ = float(np.mean(self._chances(features[held]).argmax(axis=1) == codes[held]))
        return self

    def judge(self, piece: Piece) -> Verdict:
        """Return what a piece of a transmission is."""
        verdict = self._judge(piece)
        if verdict.modulation == UNKNOWN and piece.baseband.snr > _SPOTLESS:
            # Little that it was trained on is so clean, which alone can make a signal look strange.
            again = self._judge(replace(piece, baseband=piece.baseband.in_noise(_USUAL_SNR)))
            if again.is_named and again.confidence > _SURE_IF_UNUSUAL:
                return again
        return verdict

    def _judge(self, piece: Piece) -> Verdict:
        if piece.samples is not None and (
            verdict := self._symbol_spaced(piece.samples, piece.baseband)
        ):
            return verdict
        seen = observe(piece.baseband, self.ranker_)
        row = seen.features[None, : self._n_features]
        chances = dict(zip(self.classes_.tolist(), self._chances(row)[0].tolist(), strict=True))
        distance = float(self.head_.unknown_score(self._embed(row))[0])
        if as_plain := settle_plain(chances, piece):
            chances, distance = as_plain, 0.0
        if piece.is_switched:  # what looks like noise was sent, so is OFDM or is strange
            share = chances[NOISE] / 2
            for name in {"OFDM", UNKNOWN} & chances.keys():
                chances[name] += share
            chances[NOISE] = 0.0
        if chances[NOISE] > 3 * _MAYBE_NOISE or (
            chances[NOISE] > _MAYBE_NOISE and is_featureless(seen.cyclic)
        ):
            verdict = Verdict(NOISE, confidence=chances[NOISE])
        elif distance > self.head_.threshold_ or chances.get(UNKNOWN, 0) > max(
            _MAYBE_UNKNOWN, max(chances.values()) / 2
        ):
            verdict = Verdict(UNKNOWN)
        else:
            verdict = self._name(seen, settle(chances, seen), distance > self.unusual_)
        is_doubtful = chances[NOISE] > _NOISE_LIKE or verdict.confidence < _SURE_IF_UNUSUAL
        is_doubtful &= verdict.modulation == "OFDM" and not piece.is_switched
        if is_doubtful and not has_prefix(seen.cyclic):
            verdict = Verdict(NOISE if chances[NOISE] > _MAYBE_NOISE / 5 else UNKNOWN)
        if (
            not (verdict.is_named or verdict.family)
            and "OFDM" in chances
            and _has_long_prefix(piece)
        ):
            verdict = Verdict("OFDM", MODULATIONS["OFDM"].family, _SURE_OF_PREFIX)
        if self.enrolled_ and verdict.modulation != NOISE:
            self._prefer_enrolled(verdict, self._traits(row))
        return verdict

    def with_examples(self, examples: dict[str, list[Baseband]]) -> Self:
        """Return a copy that also knows each label, from a few examples of it."""
        model = copy.copy(self)
        model.catalogue_ = copy.deepcopy(self.catalogue_)
        model.enrolled_ = sorted({*self.enrolled_, *examples})
        for label, basebands in examples.items():
            features = np.array([observe(each, self.ranker_).features for each in basebands])
            model.catalogue_.enroll(self._traits(features[:, : self._n_features]), label)
        return model

    def feature_names(self) -> list[str]:
        return FEATURE_NAMES[: self._n_features]

    def is_consistent(self) -> bool:
        shape = len(self.feature_names()), len(self.classes_)
        if {network.maps(*shape) for network in self.networks_} != {True}:
            return False
        width = self.networks_[0].weights_[-1].shape[0]
        return (
            self.ranker_.network_.maps(N_RATE_FEATURES + len(self.ranker_.classes_), 2)
            and self.head_.n_features_in_ == width
            and self.catalogue_.n_features_in_ == width + shape[0]
            and NOISE in self.classes_
        )

    @property
    def _n_features(self) -> int:
        """How many features there were when it was trained."""
        return len(self.networks_[0].mean_) if self.networks_ else 0

    def _symbol_spaced(self, samples: Samples, baseband: Baseband) -> Verdict | None:
        if not (found := constellation_chances(samples, self.classes_.tolist())):
            return None
        chances, symbols = found
        best = max(chances, key=chances.__getitem__)
        name = best if chances[best] >= _SURE_OF_NAME else UNKNOWN
        return Verdict(
            name, MODULATIONS[best].family, chances[best], 1 / baseband.rate, symbols=symbols
        )

    def _prefer_enrolled(self, verdict: Verdict, traits: NDArray) -> None:
        """Give `verdict` an enrolled label, if that is nearest and near enough."""
        if (label := str(self.catalogue_.predict(traits)[0])) in self.enrolled_:
            verdict.unenrolled = copy.copy(verdict)
            verdict.modulation, verdict.family = label, verdict.family or "other"
            verdict.confidence = float(self.catalogue_.predict_proba(traits).max())

    def _chances(self, features: NDArray) -> NDArray:
        return np.mean([softmax(net.logits(features), axis=1) for net in self.networks_], axis=0)

    def _embed(self, features: NDArray) -> NDArray:
        hidden = self.networks_[0].embed(features)
        return hidden / (np.linalg.norm(hidden, axis=1, keepdims=True) + 1e-9)

    def _traits(self, features: NDArray) -> NDArray:
        return np.hstack([self._embed(features), self.networks_[0].standardise(features)])

    def _name(self, seen: Observation, chances: dict[str, float], is_unusual: bool) -> Verdict:
        """Return the most specific answer that is likely enough."""
        names = [name for name in chances if name in MODULATIONS]
        pooled = {name: chances[name] + chances.get(TWINS.get(name, ""), 0) for name in names}
        best = max(names, key=lambda name: (pooled[name], chances[name]))
        modulation = MODULATIONS[best]
        kin = sum(chances[name] for name in names if MODULATIONS[name].family == modulation.family)
        if kin + chances.get(_AKIN.get(best, ""), 0) < (
            _SURE_IF_UNUSUAL if is_unusual else _SURE_OF_FAMILY
        ):
            return Verdict(UNKNOWN)
        if pooled[best] >= _SURE_OF_NAME:
            verdict = Verdict(best, modulation.family, min(pooled[best], 1.0))
        else:
            verdict = Verdict(UNKNOWN, modulation.family, min(kin, 1.0))
        if modulation.points is not None or modulation.n_tones:
            verdict.rate = symbol_rate(
                seen, self.ranker_, modulation, pooled[best] > _SURE_OF_CLOCK
            )
        if modulation.index and not verdict.rate and pooled[best] < _SURE_IF_UNUSUAL:
            return Verdict(UNKNOWN)  # an index means nothing without a clock
        if best in ("CW", "AM-DSB"):
            verdict.carrier = line_frequency(seen.cyclic.baseband)
        if verdict.rate and modulation.points is not None:
            points = seen.points if verdict.rate == seen.rate else None
            verdict.symbols, verdict.carrier = constellation_of(
                seen.cyclic.baseband, verdict.rate, modulation, points
            )
        return verdict


def _has_long_prefix(piece: Piece) -> bool:
    """Return whether all of a noise-like burst shows a prefix too faint for one piece to show."""
    if piece.surroundings is None or np.mean(piece.baseband.energy**2) < _NOISE_LIKE_KURTOSIS:
        return False
    return find_prefix(*piece.surroundings[:2]) is not None


def _fit_alone(network: Network, features: NDArray, codes: NDArray) -> Network:
    with one_thread():
        return network.fit(features, codes)


@cache
def load_shipped_model() -> Recogniser:
    """Return the model that comes with amrkit. It is shared, so do not change it."""
    from amrkit.models.file import load

    return load(SHIPPED_MODEL)
