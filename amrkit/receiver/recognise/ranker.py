"""Chooses among the candidates for a signal's symbol rate."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from amrkit_core.state import CLASSES, Stored
from classifiers.network import Network


def with_class(evidence: NDArray, name: str | None, classes: Sequence[str] | NDArray) -> NDArray:
    """Return the `evidence` for candidate rates, with columns that name the class if known."""
    marks = np.array([known == name for known in classes], np.float32)
    return np.hstack([evidence, np.tile(marks, (len(evidence), 1))])


class RateRanker(Stored):
    """A network that is asked both before and after the modulation is known."""

    STATE: ClassVar[dict[str, Any]] = {"classes": CLASSES, "network": Network}

    def fit(self, rows: NDArray, is_true: NDArray, classes: Sequence[str], seed: int) -> Self:
        """Learn from `rows` that `with_class` made for these `classes`."""
        self.classes_ = np.array(classes)
        self.network_ = Network(hidden=(128, 64), n_epochs=10, dropout=0.05, random_state=seed)
        self.network_.fit(rows, is_true)
        return self

    def log_odds(self, evidence: NDArray, name: str | None) -> NDArray:
        """Return the log-odds that each candidate is the symbol rate."""
        return np.diff(self.network_.logits(with_class(evidence, name, self.classes_)))[:, 0]
