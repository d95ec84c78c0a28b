"""Maximum likelihood with gain, phase and noise power unknown."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from amrkit_core.dsp.likelihood import blind_fit
from amrkit_core.state import Maybe
from amrkit_core.training_set import TrainingSet
from classifiers import hypotheses
from classifiers.base import FrameClassifier, Rows
from classifiers.hypotheses import DISTINCT, declared, match, offset_range, restore, store
from classifiers.prototypes import PrototypeHead


class LikelihoodClassifier(FrameClassifier):
    """Choose the constellation that fits best once gain, phase and noise power are estimated.

    It needs no training: `predict` works at once. `fit` only sets the classes to those of its
    labels, and prepares rejection and enrolment. Frames must be at one sample per symbol, on a
    flat channel.

    Parameters
    ----------
    modulations : list of str, or mapping from label to a name or to points, optional
        By default the labels given to `fit` or, without it, every constellation of the
        simulator. A label that names no modulation gets the one that best fits its frames.
    max_offset : float, optional
        Search for a carrier offset of up to this many cycles per symbol. By default as far as
        the frames given to `fit` show one, and otherwise not at all.
    false_reject_rate : float
        Of ``predict(iq, reject=True)``, on frames like those given to `fit`.

    Examples
    --------
    >>> from simulate import generate
    >>> LikelihoodClassifier().predict(generate("32APSK", 1, snr_db=20, rng=0).iq).tolist()
    ['32APSK']
    """

    STATE: ClassVar[dict[str, Any]] = (
        FrameClassifier.STATE
        | hypotheses.STATE
        | {"head": Maybe(PrototypeHead), "training_set": Maybe(TrainingSet)}
    )

    def __init__(
        self,
        modulations: Any = None,
        *,
        max_offset: float | None = None,
        false_reject_rate: float = 0.05,
    ) -> None:
        self.modulations = modulations
        self.max_offset = max_offset
        self.false_reject_rate = false_reject_rate

    def fit(
        self,
        iq: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Take the classes from `labels` or, without any, from `modulations`."""
        if iq is not None and labels is not None:
            return super().fit(iq, labels, groups)
        given = declared(DISTINCT if self.modulations is None else self.modulations)
        self.classes_ = self.fitted_classes_ = np.array(sorted(given))
        self.constellations_ = [store(given[label]) for label in sorted(given)]
        self.max_offset_ = self.max_offset or 0.0
        self.__dict__.pop("head_", None)
        self.__dict__.pop("training_set_", None)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters, forgetting classes that came from the earlier ones."""
        if params.keys() & {"modulations", "max_offset"}:
            for name in self.STATE:
                self.__dict__.pop(f"{name}_", None)
        return super().set_params(**params)

    def feature_names(self) -> list[str]:
        return [f"evidence {k}" for k in range(len(self.constellations_))]

    def is_consistent(self) -> bool:
        has_each = len(self.constellations_) == len(self.fitted_classes_)
        return has_each and (not hasattr(self, "head_") or super().is_consistent())

    def _prepare(self, frames: NDArray[Any], codes: NDArray[np.intp]) -> None:
        given = declared(self.modulations)
        self.constellations_ = [
            store(match(label, frames[codes == code], given))
            for code, label in enumerate(self.classes_.tolist())
        ]
        self.max_offset_ = offset_range(frames, self.constellations_, self.max_offset)

    def _rows(self, iq: ArrayLike) -> Rows:
        if not hasattr(self, "constellations_"):
            self.fit()
        return self._describe(iq)

    def _describe(self, iq: ArrayLike) -> Rows:
        return blind_fit(iq, restore(self.constellations_), self.max_offset_).evidence

    def _probabilities(self, rows: Rows) -> Rows:
        return softmax(rows, axis=1)

    def _embed(self, rows: Rows) -> Rows:
        return np.arcsinh(rows / 5)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
