"""A classifier of symbols, made to take oversampled frames."""

from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from amrkit_core.state import Stored
from amrkit_core.training_set import TrainingSet
from classifiers.recovery import SymbolRecovery


class Synchronised(Stored, ClassifierMixin, BaseEstimator):
    """Put a blind matched filter and timing recovery in front of a classifier.

    Unlike a `Pipeline`, it passes on rejection and enrolment too.

    Parameters
    ----------
    classifier : estimator
        One of those in `classifiers`.
    samples_per_symbol : float, optional
        By default it is estimated from the training frames.
    """

    STATE: ClassVar[dict[str, Any]] = {"recovery": SymbolRecovery, "classifier": Stored}

    def __init__(self, classifier: Any, samples_per_symbol: float | None = None) -> None:
        self.classifier = classifier
        self.samples_per_symbol = samples_per_symbol

    def fit(self, iq: ArrayLike, labels: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Find the symbol rate, and fit a copy of the classifier on the recovered symbols."""
        self.recovery_ = SymbolRecovery(self.samples_per_symbol).fit(iq)
        self.classifier_ = clone(self.classifier).fit(self.recovery_.transform(iq), labels, groups)
        return self

    def predict(self, iq: ArrayLike, reject: bool = False) -> NDArray[Any]:
        """Return a label per frame; with `reject`, "unknown" (or -1) for unfamiliar ones."""
        symbols = self._symbols(iq)
        return self.classifier_.predict(symbols, reject=reject)

    def predict_proba(self, iq: ArrayLike) -> NDArray[Any]:
        """Return the probability of each of `classes_`."""
        symbols = self._symbols(iq)
        return self.classifier_.predict_proba(symbols)

    def unknown_score(self, iq: ArrayLike) -> NDArray[Any]:
        """Return one number per frame; higher is less familiar."""
        symbols = self._symbols(iq)
        return self.classifier_.unknown_score(symbols)

    def enroll(self, iq: ArrayLike, labels: ArrayLike) -> Self:
        """Add classes from a few frames each, without retraining."""
        symbols = self._symbols(iq)
        self.classifier_.enroll(symbols, labels)
        self.training_set_.add(iq)
        return self

    def remembers(self, iq: ArrayLike) -> NDArray[Any]:
        """Return which frames a classifier that keeps its training frames has kept."""
        if not hasattr(self.classifier_, "remembers"):
            return self.training_set_.holds(iq)
        return self.classifier_.remembers(self._symbols(iq))

    @property
    def classes_(self) -> NDArray[Any]:
        return self.classifier_.classes_

    @property
    def training_set_(self) -> TrainingSet:
        return self.recovery_.training_set_

    @property
    def weights_(self) -> dict[str, NDArray[Any]]:
        return self.classifier_.weights_

    @property
    def history_(self) -> dict[str, NDArray[Any]]:
        return self.classifier_.history_

    def _symbols(self, iq: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        return self.recovery_.transform(iq)
