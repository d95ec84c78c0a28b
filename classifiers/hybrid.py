"""Likelihoods and super-cumulants, weighed together by small networks."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from amrkit_core.checks import check_count
from amrkit_core.dsp.likelihood import blind_fit
from amrkit_core.labels import hold_out
from amrkit_core.state import Each
from classifiers import hypotheses
from classifiers.base import FrameClassifier, Rows
from classifiers.calibration import fit_temperature
from classifiers.features import CumulantFeatures
from classifiers.hypotheses import declared, match, offset_range, restore, store
from classifiers.network import Network
from genetic import SuperCumulants

_FEATURES = CumulantFeatures(extended=True)
_N_FEATURES = len(_FEATURES.get_feature_names_out())


class HybridClassifier(FrameClassifier):
    """Stack blind likelihoods and super-cumulants, with calibrated probabilities.

    The likelihoods say most where their model holds. The networks learn from the training
    frames how far that is, at each estimated SNR, and lean on the cumulants elsewhere. Classes
    without a constellation, such as FSK, are welcome.

    Parameters
    ----------
    modulations : list of str, or mapping from label to a name or to points, optional
        As for `LikelihoodClassifier`.
    max_offset : float, optional
        As for `LikelihoodClassifier`.
    n_networks : int
        Averaged; each holds out other frames, on which the probabilities are calibrated.
    false_reject_rate : float
        Of ``predict(iq, reject=True)``, on frames of known classes.
    random_state : int or Generator, optional

    Attributes
    ----------
    search_, weights_, history_
        As for `SuperCumulantKNN`.
    temperature_ : float
        Divides the networks' logits; set on held-out frames.
    """

    STATE: ClassVar[dict[str, Any]] = (
        FrameClassifier.STATE
        | hypotheses.STATE
        | {"search": SuperCumulants, "networks": Each(Network), "temperature": float}
    )

    def __init__(
        self,
        modulations: Any = None,
        *,
        max_offset: float | None = None,
        n_networks: int = 3,
        false_reject_rate: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.modulations = modulations
        self.max_offset = max_offset
        self.n_networks = n_networks
        self.false_reject_rate = false_reject_rate
        self.random_state = random_state

    @property
    def weights_(self) -> dict[str, Rows]:
        return self.search_.named_weights(_FEATURES.get_feature_names_out())

    @property
    def history_(self) -> dict[str, Rows]:
        return self.search_.history_

    def feature_names(self) -> list[str]:
        each = range(len(self.constellations_))
        fits = [f"deficit {k}" for k in each] + ["evidence"] + [f"noise {k}" for k in each]
        return _FEATURES.feature_names() + fits * bool(each)

    def is_consistent(self) -> bool:
        n_inputs = len(self.feature_names()) - _N_FEATURES + len(self.search_.weights_)
        n_outputs = max(2, len(self.fitted_classes_))
        return (
            super().is_consistent()
            and (self.search_.n_features_in_, self.head_.n_features_in_) == (_N_FEATURES, n_inputs)
            and {network.maps(n_inputs, n_outputs) for network in self.networks_} == {True}
        )

    def _prepare(self, frames: NDArray[Any], codes: NDArray[np.intp]) -> None:
        given = declared(self.modulations)
        labels = enumerate(self.classes_.tolist())
        found = dict.fromkeys(match(label, frames[codes == code], given) for code, label in labels)
        self.constellations_ = [store(model) for model in found if model.points is not None]
        self.max_offset_ = offset_range(frames, self.constellations_, self.max_offset)

    def _describe(self, iq: ArrayLike) -> Rows:
        features = _FEATURES.transform(iq)
        if not self.constellations_:
            return features
        fit = blind_fit(iq, restore(self.constellations_), self.max_offset_)
        best = fit.evidence.max(axis=1, keepdims=True)
        deficits = np.log1p((best - fit.evidence) / 2)
        return np.hstack([features, deficits, np.arcsinh(best / 5), np.log(fit.noise_power + 1e-3)])

    def _embed(self, rows: Rows) -> Rows:
        return np.hstack([self.search_.transform(rows[:, :_N_FEATURES]), rows[:, _N_FEATURES:]])

    def _learn(self, rows: Rows, codes: NDArray[np.intp], groups: ArrayLike | None) -> None:
        rng = np.random.default_rng(self.random_state)
        self.search_ = SuperCumulants(n_generations=300, random_state=int(rng.integers(1 << 32)))
        self.search_.fit(_FEATURES.for_training(rows[:, :_N_FEATURES]), codes)
        inputs = self._embed(rows)
        self.networks_, logits, truth = [], [], []
        for _ in range(check_count("n_networks", self.n_networks, 1, 100)):
            kept, held = hold_out(codes, 0.15, groups=groups, rng=rng)
            network = Network(
                hidden=(12 + 2 * int(codes.max()),),
                solver="lbfgs",
                n_epochs=120,
                limit=None,
                random_state=int(rng.integers(1 << 32)),
            )
            self.networks_.append(network.fit(inputs[kept], codes[kept]))
            logits.append(network.logits(inputs[held]))
            truth.append(codes[held, None] == np.arange(len(self.classes_)))
        held_logits, held_truth = np.vstack(logits), np.vstack(truth)
        self.temperature_ = fit_temperature(held_logits, held_truth) if len(held_truth) else 1.0

    def _probabilities(self, rows: Rows) -> Rows:
        inputs = self._embed(rows)
        logits = np.mean([network.logits(inputs) for network in self.networks_], axis=0)
        return softmax(logits / self.temperature_, axis=1)
