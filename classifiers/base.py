"""What the classical classifiers share: labels, rejection and enrolment."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from amrkit_core.iq import as_frames
from amrkit_core.labels import check_labels, hold_out, mark_unknown
from amrkit_core.state import CLASSES, Array, Stored
from amrkit_core.training_set import TrainingSet
from classifiers.prototypes import PrototypeHead

Rows = NDArray[np.float64]


class FrameClassifier(Stored, ClassifierMixin, BaseEstimator):
    """A classifier of symbol-rate frames, with a `PrototypeHead` beside it for the open set.

    A subclass describes frames as rows of features, learns from those, and gives probabilities
    of the classes that it was fitted with. Leading axes of `iq` are flattened throughout.

    Attributes
    ----------
    classes_ : ndarray
        Sorted, enrolled ones included.
    training_set_ : TrainingSet
    """

    STATE: ClassVar[dict[str, Any]] = {
        "classes": CLASSES,
        "fitted_classes": Array("n_fitted", kinds=CLASSES.kinds),
        "head": PrototypeHead,
        "training_set": TrainingSet,
    }

    false_reject_rate: float

    def _prepare(self, frames: NDArray[Any], codes: NDArray[np.intp]) -> None:
        """Settle whatever `_describe` needs."""

    def _describe(self, iq: ArrayLike) -> Rows:
        raise NotImplementedError

    def _learn(
        self, frames: NDArray[Any], rows: Rows, codes: NDArray[np.intp], groups: ArrayLike | None
    ) -> None:
        """Learn from frames and their rows, whose classes are ``fitted_classes_[codes]``."""

    def _probabilities(self, rows: Rows) -> Rows:
        raise NotImplementedError

    def _embed(self, rows: Rows) -> Rows:
        """Return the features in which the head measures distances."""
        return rows

    def fit(self, iq: ArrayLike, labels: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from frames. Rows with equal `groups` stay on one side of any inner split."""
        frames = as_frames(iq)
        frames = frames.reshape(-1, frames.shape[-1])
        labels = check_labels(labels, len(frames))
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.fitted_classes_ = self.classes_
        self.training_set_ = TrainingSet.of(frames)
        self._prepare(frames, codes)
        rows = self._describe(frames)
        self._learn(frames, rows, codes, groups)
        kept, held = hold_out(codes, 0.3, groups=groups, rng=0)
        points = self._embed(rows)
        self.head_ = PrototypeHead(false_reject_rate=self.false_reject_rate)
        self.head_.fit(points[kept], labels[kept])
        if len(held):
            self.head_.calibrate(points[held])
        return self

    def predict_proba(self, iq: ArrayLike) -> Rows:
        """Return the probability of each of `classes_`, shape ``(n_frames, n_classes)``."""
        return self._with_enrolled(self._rows(iq))

    def predict(self, iq: ArrayLike, reject: bool = False) -> NDArray[Any]:
        """Return a label per frame; with `reject`, "unknown" (or -1) for unfamiliar ones."""
        rows = self._rows(iq)
        labels = self.classes_[self._with_enrolled(rows).argmax(axis=1)]
        if not reject:
            return labels
        scores = self._head().unknown_score(self._embed(rows))
        return mark_unknown(labels, scores > self.head_.threshold_)

    def unknown_score(self, iq: ArrayLike) -> Rows:
        """Return one number per frame; higher is less familiar."""
        return self._head().unknown_score(self._embed(self._describe(iq)))

    def enroll(self, iq: ArrayLike, labels: ArrayLike) -> Self:
        """Add classes from a few frames each, without retraining."""
        self.classes_ = self._head().enroll(self._embed(self._describe(iq)), labels).classes_
        self.training_set_.add(iq)
        return self

    def is_consistent(self) -> bool:
        has_all = np.isin(self.fitted_classes_, self.classes_).all()
        return bool(has_all and np.array_equal(self.classes_, self.head_.classes_))

    def _head(self) -> PrototypeHead:
        check_is_fitted(self, "head_")
        return self.head_

    def _rows(self, iq: ArrayLike) -> Rows:
        check_is_fitted(self, "head_")
        return self._describe(iq)

    def _with_enrolled(self, rows: Rows) -> Rows:
        """The head gives enrolled classes their share, and the classifier divides the rest."""
        own = self._probabilities(rows)
        if own.shape[1] == len(self.classes_):
            return own
        shares = self.head_.predict_proba(self._embed(rows))
        fitted = np.isin(self.classes_, self.fitted_classes_)
        shares[:, fitted] = own * shares[:, fitted].sum(axis=1, keepdims=True)
        return shares

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.no_validation = True
        return tags
