"""Likelihoods and super-cumulants, weighed together by small networks."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from amrkit_core.checks import check_count
from amrkit_core.dsp.likelihood import blind_fit
from amrkit_core.labels import hold_out
from amrkit_core.threads import one_thread
from classifiers.base import FrameClassifier, Rows
from classifiers.calibration import fit_temperature
from classifiers.features import CumulantFeatures
from classifiers.hypotheses import declared, match, offset_range, restore, store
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
            self.networks_.append(_train(inputs[kept], codes[kept], rng))
            logits.append(_logits(self.networks_[-1], inputs[held]))
            truth.append(codes[held, None] == np.arange(len(self.classes_)))
        held_logits, held_truth = np.vstack(logits), np.vstack(truth)
        self.temperature_ = fit_temperature(held_logits, held_truth) if len(held_truth) else 1.0

    def _probabilities(self, rows: Rows) -> Rows:
        inputs = self._embed(rows)
        logits = np.mean([_logits(network, inputs) for network in self.networks_], axis=0)
        return softmax(logits / self.temperature_, axis=1)


def _train(inputs: Rows, codes: NDArray[np.intp], rng: np.random.Generator) -> list[Rows]:
    """Return the weights and biases of a network with one hidden layer."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    network = MLPClassifier(
        (12 + 2 * int(codes.max()),),
        solver="lbfgs",
        alpha=min(4.0, len(codes) / 200),
        max_iter=120,
        random_state=int(rng.integers(1 << 32)),
    )
    # Threads only slow products this small.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), one_thread():
        network.fit(((inputs - mean) / spread).astype(np.float32), codes)
    (first, last), (first_bias, last_bias) = network.coefs_, network.intercepts_
    if last.shape[1] == 1:  # two classes share one logit
        last, last_bias = np.pad(last, ((0, 0), (1, 0))), np.pad(last_bias, (1, 0))
    return [first / spread[:, None], first_bias - mean / spread @ first, last, last_bias]


def _logits(network: list[Rows], inputs: Rows) -> Rows:
    first, first_bias, last, last_bias = network
    return np.maximum(inputs @ first + first_bias, 0) @ last + last_bias
