"""Likelihoods and super-cumulants, weighed together by a small network."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from classifiers.base import FrameClassifier, Rows
from classifiers.calibration import fit_temperature
from classifiers.features import CumulantFeatures
from classifiers.hypotheses import declared, match, restore, store
from simulate.labels import hold_out
from simulate.likelihood import blind_fit
from genetic import SuperCumulants

_FEATURES = CumulantFeatures(extended=True)
_N_FEATURES = len(_FEATURES.get_feature_names_out())
_UPDATES = 2500  # of the network, whatever the number of frames


class HybridClassifier(FrameClassifier):
    """Stack blind likelihoods and super-cumulants, with calibrated probabilities.

    The likelihoods say most where their model holds. The network learns from the training
    frames how far that is, at each estimated SNR, and leans on the cumulants elsewhere. Classes
    without a constellation, such as FSK, are welcome.

    Parameters
    ----------
    modulations : list of str, or mapping from label to a name or to points, optional
        As for `LikelihoodClassifier`.
    n_hidden : int
        Units in the network's hidden layer.
    false_reject_rate : float
        Of ``predict(iq, reject=True)``, on frames of known classes.
    random_state : int or Generator, optional

    Attributes
    ----------
    search_, weights_, history_
        As for `SuperCumulantKNN`.
    temperature_ : float
        Divides the network's logits; set on held-out frames.
    """

    def __init__(
        self,
        modulations: Any = None,
        *,
        n_hidden: int = 48,
        false_reject_rate: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.modulations = modulations
        self.n_hidden = n_hidden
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

    def _describe(self, iq: ArrayLike) -> Rows:
        features = _FEATURES.transform(iq)
        if not self.constellations_:
            return features
        fit = blind_fit(iq, restore(self.constellations_))
        best = fit.evidence.max(axis=1, keepdims=True)
        deficits = np.log1p((best - fit.evidence) / 2)
        return np.hstack([features, deficits, np.arcsinh(best / 5), np.log(fit.noise_power + 1e-3)])

    def _embed(self, rows: Rows) -> Rows:
        return np.hstack([self.search_.transform(rows[:, :_N_FEATURES]), rows[:, _N_FEATURES:]])

    def _learn(self, rows: Rows, codes: NDArray[np.intp], groups: ArrayLike | None) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        rng = np.random.default_rng(self.random_state)
        kept, held = hold_out(codes, 0.2, groups=groups, rng=rng)
        self.search_ = SuperCumulants(n_generations=300, random_state=int(rng.integers(1 << 32)))
        self.search_.fit(rows[kept, :_N_FEATURES], codes[kept])
        inputs = self._embed(rows)[kept]
        mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6

        batch = min(256, len(kept))
        network = MLPClassifier(
            (self.n_hidden,),
            alpha=0.02 * batch / 256 * max(1, 4000 / len(kept)),
            batch_size=batch,
            learning_rate_init=0.005,
            max_iter=min(300, max(3, _UPDATES * batch // len(kept))),
            n_iter_no_change=300,
            random_state=int(rng.integers(1 << 32)),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit((inputs - mean) / spread, codes[kept])
        (first, last), (first_bias, last_bias) = network.coefs_, network.intercepts_
        if last.shape[1] == 1:  # two classes share one logit
            last, last_bias = np.pad(last, ((0, 0), (1, 0))), np.pad(last_bias, (1, 0))
        self.layers_ = [
            first / spread[:, None],
            first_bias - mean / spread @ first,
            last,
            last_bias,
        ]
        self.temperature_ = 1.0
        if len(held):
            truth = codes[held, None] == np.arange(len(self.classes_))
            self.temperature_ = fit_temperature(self._logits(rows[held]), truth)

    def _logits(self, rows: Rows) -> Rows:
        first, first_bias, last, last_bias = self.layers_
        return np.maximum(self._embed(rows) @ first + first_bias, 0) @ last + last_bias

    def _probabilities(self, rows: Rows) -> Rows:
        return softmax(self._logits(rows) / self.temperature_, axis=1)
