"""The model that names a signal, declines to, or calls it noise."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator

from amrkit.receiver.baseband import Baseband
from amrkit.receiver.network import Network
from amrkit.receiver.observation import CLASSES, NOISE, UNKNOWN, Observation, observe, rank_rates
from amrkit.receiver.order import constellation_of, settle
from amrkit.receiver.spectra import Samples
from simulate.labels import hold_out
from classifiers.prototypes import PrototypeHead
from simulate.modulations import MODULATIONS

SHIPPED_MODEL = Path(__file__).with_name("model.amr")

# Pairs that differ only by a filter before the modulator share their probability.
_TWINS = {"2FSK": "GFSK", "GFSK": "2FSK", "MSK": "GMSK", "GMSK": "MSK"}
_SURE_OF_NAME, _SURE_OF_FAMILY, _MAYBE_NOISE = 0.5, 0.8, 0.15


@dataclass(eq=False)
class Verdict:
    """What a signal is. Rates and frequencies are per baseband sample."""

    modulation: str
    family: str | None = None
    confidence: float = 0.0
    rate: float | None = None
    carrier: float = 0.0
    symbols: Samples | None = None
    features: NDArray | None = None

    @property
    def is_named(self) -> bool:
        return self.modulation not in (NOISE, UNKNOWN)


class Recogniser(BaseEstimator):
    """Networks that rank symbol rates and name modulations, with an open-set head beside them.

    Parameters
    ----------
    n_networks, n_epochs : int
        How many networks vote, and how long each is trained.
    false_reject_rate : float
        The share of simulated signals of known classes that the head calls unknown.
    random_state : int
    """

    def __init__(
        self,
        *,
        n_networks: int = 3,
        n_epochs: int = 30,
        false_reject_rate: float = 0.005,
        random_state: int = 0,
    ) -> None:
        self.n_networks = n_networks
        self.n_epochs = n_epochs
        self.false_reject_rate = false_reject_rate
        self.random_state = random_state

    def fit(self, features: NDArray, labels: NDArray, ranker: Network) -> Self:
        """Learn from the features that `observe` gave with this `ranker`."""
        self.ranker_ = ranker
        self.classes_, codes = np.unique(labels, return_inverse=True)
        kept, held = hold_out(codes, 0.04, rng=self.random_state)
        self.networks_ = [
            Network(n_epochs=self.n_epochs, random_state=[self.random_state, k]).fit(
                features[kept], codes[kept]
            )
            for k in range(self.n_networks)
        ]
        is_known = ~np.isin(labels, (NOISE, UNKNOWN))
        known = kept[is_known[kept]][:30_000]
        self.head_ = PrototypeHead(false_reject_rate=self.false_reject_rate)
        self.head_.fit(self._embed(features[known]), labels[known])
        self.head_.calibrate(self._embed(features[held[is_known[held]]]))
        self.accuracy_ = float(np.mean(self._scores(features[held]).argmax(axis=1) == codes[held]))
        self.radii_: dict[str, float] = {}
        return self

    def judge(self, baseband: Baseband) -> Verdict:
        """Return what `baseband` is."""
        seen = observe(baseband, self.ranker_)
        scores = self._scores(seen.features[None])[0]
        chances = dict(zip(self.classes_.tolist(), np.exp(scores).tolist(), strict=True))
        if chances[NOISE] > _MAYBE_NOISE:
            return Verdict(NOISE, confidence=chances[NOISE], features=seen.features)
        embedding = self._embed(seen.features[None])
        distances = dict(
            zip(self.head_.classes_.tolist(), self.head_.distances(embedding)[0], strict=True)
        )
        usual = min(value for name, value in distances.items() if name not in self.radii_)
        if usual > self.head_.threshold_:
            verdict = Verdict(UNKNOWN)
        else:
            verdict = self._name(seen, settle(chances, seen.points))
        verdict.features = seen.features
        matches = [
            name for name, radius in self.radii_.items() if distances[name] < min(radius, usual)
        ]
        if matches:
            verdict.modulation = min(matches, key=distances.__getitem__)
            shares = self.head_.predict_proba(embedding)[0]
            verdict.confidence = float(shares[self.head_.classes_ == verdict.modulation][0])
            verdict.family = verdict.family or "other"
        return verdict

    def enrolled(self, features: NDArray, label: str) -> Self:
        """Return a copy that also knows `label`, from the `features` of a few examples."""
        model = copy.deepcopy(self)
        embedding = self._embed(features)
        model.head_.enroll(embedding, label)
        if label in self.radii_ or label not in self.head_.classes_:
            own = model.head_.distances(embedding)[:, model.head_.classes_ == label]
            # Examples lie nearer their own mean than new ones will; one alone shows no spread.
            n = len(own)
            spread = (
                float(np.median(own)) * np.sqrt(n / (n - 1)) * np.sqrt(1 + 1 / n) if n > 1 else 0
            )
            radius = max(1.35 * spread, 0.3 * self.head_.threshold_, self.radii_.get(label, 0))
            model.radii_[label] = float(radius)
        return model

    def _scores(self, features: NDArray) -> NDArray:
        return log_softmax(
            np.mean([net.logits(features) for net in self.networks_], axis=0), axis=1
        )

    def _embed(self, features: NDArray) -> NDArray:
        network = self.networks_[0]
        return np.hstack([network.embed(features), network.standardise(features)])

    def _name(self, seen: Observation, chances: dict[str, float]) -> Verdict:
        """Return the most specific answer that is likely enough."""
        names = [name for name in chances if name in MODULATIONS]
        pooled = {name: chances[name] + chances.get(_TWINS.get(name, ""), 0) for name in names}
        best = max(names, key=lambda name: (pooled[name], chances[name]))
        modulation = MODULATIONS[best]
        kin = sum(chances[name] for name in names if MODULATIONS[name].family == modulation.family)
        if pooled[best] >= _SURE_OF_NAME:
            verdict = Verdict(best, modulation.family, min(pooled[best], 1.0))
        elif kin >= _SURE_OF_FAMILY and modulation.family != "other":
            verdict = Verdict(UNKNOWN, modulation.family, min(kin, 1.0))
        else:
            return Verdict(UNKNOWN)
        if modulation.points is not None or modulation.n_tones:
            odds = rank_rates(self.ranker_, seen.evidence, best)
            if odds.max() > -3:
                verdict.rate = float(seen.rates[np.argmax(odds)])
        if verdict.rate and modulation.points is not None:
            verdict.symbols, verdict.carrier = constellation_of(seen, verdict.rate, modulation)
        return verdict


@cache
def load_shipped_model() -> Recogniser:
    """Return the model that comes with amrkit. It is shared, so do not change it."""
    from amrkit.modelfile import load

    return load(SHIPPED_MODEL)


def check_model(model: Any) -> Recogniser:
    """Return the recogniser meant by None, the path of a model file, or a recogniser."""
    from amrkit.modelfile import load

    if model is None:
        return load_shipped_model()
    model = load(model) if isinstance(model, str | Path) else model
    if not isinstance(model, Recogniser) or not hasattr(model, "radii_"):
        raise ValueError(
            f"a {type(model).__name__} classifies frames, not recordings; for recordings use "
            "the shipped model, or one that `amrkit enroll` made from it"
        )
    return model
