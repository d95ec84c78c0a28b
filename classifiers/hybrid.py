"""Likelihoods and super-cumulants, weighed together by small networks."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from amrkit_core.checks import check_count
from amrkit_core.dsp.likelihood import blind_fit
from amrkit_core.labels import hold_out
from amrkit_core.state import Each, Maybe
from classifiers import hypotheses
from classifiers.base import FrameClassifier, Rows
from classifiers.calibration import fit_temperature
from classifiers.features import CumulantFeatures
from classifiers.hypotheses import declared, match, offset_range, restore, store
from classifiers.network import Network
from classifiers.restoration import degraded, restored
from genetic import SuperCumulants

_FEATURES = CumulantFeatures(extended=True)
_MOST_COPIES = 9000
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
    equalize : bool
        Take out the echoes and, unless `max_offset` is given, the offset of frames that show them.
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
    critic_ : Network
        With `equalize`: trained on copies of the frames with echoes, offsets and more noise. It
        lowers the confidence of answers that those could have caused, and changes none.
    """

    STATE: ClassVar[dict[str, Any]] = (
        FrameClassifier.STATE
        | hypotheses.STATE
        | {"search": SuperCumulants, "networks": Each(Network), "temperature": float}
        | {"critic": Maybe(Network)}
    )

    def __init__(
        self,
        modulations: Any = None,
        *,
        max_offset: float | None = None,
        equalize: bool = True,
        n_networks: int = 3,
        false_reject_rate: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.modulations = modulations
        self.max_offset = max_offset
        self.equalize = equalize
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
        return _FEATURES.feature_names() + fits * bool(each) + ["echoes"] * bool(self.equalize)

    def is_consistent(self) -> bool:
        n_inputs = len(self.feature_names()) - _N_FEATURES + len(self.search_.weights_)
        n_inputs -= bool(self.equalize)
        n_outputs = max(2, len(self.fitted_classes_))
        return (
            super().is_consistent()
            and (self.search_.n_features_in_, self.head_.n_features_in_) == (_N_FEATURES, n_inputs)
            and {network.maps(n_inputs, n_outputs) for network in self.networks_} == {True}
            and (not hasattr(self, "critic_") or self.critic_.maps(n_inputs + 1, n_outputs))
        )

    def _prepare(self, frames: NDArray[Any], codes: NDArray[np.intp]) -> None:
        given = declared(self.modulations)
        labels = enumerate(self.classes_.tolist())
        found = dict.fromkeys(match(label, frames[codes == code], given) for code, label in labels)
        self.constellations_ = [store(model) for model in found if model.points is not None]
        self.max_offset_ = offset_range(frames, self.constellations_, self.max_offset)

    def _describe(self, iq: ArrayLike) -> Rows:
        if not self.equalize:
            return self._evidence(iq)
        frames, echoes = restored(iq, derotate=self.max_offset is None)
        return np.column_stack([self._evidence(frames), np.log1p(echoes / 10)])

    def _evidence(self, iq: ArrayLike) -> Rows:
        features = _FEATURES.transform(iq)
        if not self.constellations_:
            return features
        fit = blind_fit(iq, restore(self.constellations_), self.max_offset_)
        best = fit.evidence.max(axis=1, keepdims=True)
        deficits = np.log1p((best - fit.evidence) / 2)
        return np.hstack([features, deficits, np.arcsinh(best / 5), np.log(fit.noise_power + 1e-3)])

    def _embed(self, rows: Rows) -> Rows:
        return self._for_critic(rows)[:, : -1 if self.equalize else None]

    def _for_critic(self, rows: Rows) -> Rows:
        """It alone sees the echoes, of which the training frames may have none."""
        return np.hstack([self.search_.transform(rows[:, :_N_FEATURES]), rows[:, _N_FEATURES:]])

    def _learn(
        self, frames: NDArray[Any], rows: Rows, codes: NDArray[np.intp], groups: ArrayLike | None
    ) -> None:
        rng = np.random.default_rng(self.random_state)
        self.search_ = SuperCumulants(n_generations=300, random_state=int(rng.integers(1 << 32)))
        self.search_.fit(_FEATURES.for_training(rows[:, :_N_FEATURES]), codes)
        inputs = self._embed(rows)
        self.networks_, logits, truth = [], [], []
        for _ in range(check_count("n_networks", self.n_networks, 1, 100)):
            kept, held = hold_out(codes, 0.15, groups=groups, rng=rng)
            self.networks_.append(_network(inputs[kept], codes[kept], rng))
            logits.append(self.networks_[-1].logits(inputs[held]))
            truth.append(codes[held, None] == np.arange(len(self.classes_)))
        held_logits, held_truth = np.vstack(logits), np.vstack(truth)
        self.temperature_ = fit_temperature(held_logits, held_truth) if len(held_truth) else 1.0
        self.__dict__.pop("critic_", None)
        if self.equalize:
            copied = rng.integers(len(codes), size=min(_MOST_COPIES, 3 * len(codes)))
            worse = self._describe(degraded(frames[copied], rng))
            clean = np.r_[np.unique(codes, return_index=True)[1], copied[::3]]
            self.critic_ = _network(
                self._for_critic(np.vstack([rows[clean], worse])), codes[np.r_[clean, copied]], rng
            )

    def _probabilities(self, rows: Rows) -> Rows:
        inputs = self._embed(rows)
        logits = np.mean([network.logits(inputs) for network in self.networks_], axis=0)
        chances = softmax(logits / self.temperature_, axis=1)
        if not hasattr(self, "critic_"):
            return chances
        # Mixing with even odds brings the answer down to the critic's figure, and keeps the order.
        best, even = chances.argmax(axis=1)[:, None], 1 / chances.shape[1]
        own, doubted = (
            np.take_along_axis(p, best, 1)
            for p in (chances, softmax(self.critic_.logits(self._for_critic(rows)), axis=1))
        )
        return even + (chances - even) * np.clip((doubted - even) / (own - even + 1e-12), 0.02, 1)


def _network(inputs: Rows, codes: NDArray[np.intp], rng: np.random.Generator) -> Network:
    hidden = (12 + 2 * int(codes.max()),)
    return Network(
        hidden=hidden,
        solver="lbfgs",
        n_epochs=120,
        limit=None,
        random_state=int(rng.integers(1 << 32)),
    ).fit(inputs, codes)
