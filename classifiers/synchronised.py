"""A classifier of symbols, made to take oversampled frames."""

from typing import Any, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from classifiers.recovery import SymbolRecovery


class Synchronised(ClassifierMixin, BaseEstimator):
    """Put a blind matched filter and timing recovery in front of a classifier.

    Unlike a `Pipeline`, it passes on rejection and enrolment too.

    Parameters
    ----------
    classifier : estimator
        One of those in `classifiers`.
    samples_per_symbol : float, optional
        By default it is estimated from the training frames.
    """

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
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        return self.classifier_.classes_

    @property
    def weights_(self) -> dict[str, NDArray[Any]]:
        return self.classifier_.weights_

    @property
    def history_(self) -> dict[str, NDArray[Any]]:
        return self.classifier_.history_

    def _symbols(self, iq: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        return self.recovery_.transform(iq)
