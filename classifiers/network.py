"""A small dense network in NumPy, so that the hybrid classifier and the receiver need no torch."""

import warnings
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator

from amrkit_core.checks import check_choice
from amrkit_core.state import Array, Each, Stored
from amrkit_core.threads import one_thread

_BATCH = 256


class Network(Stored, BaseEstimator):
    """Standardised inputs, rectified layers and a softmax.

    Parameters
    ----------
    hidden : tuple of int
        The widths of the hidden layers.
    solver : {"adamw", "lbfgs"}
        AdamW with dropout on a cosine schedule, or for a few thousand rows scikit-learn's L-BFGS.
    n_epochs : int
        Passes over the rows, or steps of L-BFGS.
    dropout : float
        The share of inputs, and of each hidden layer, that AdamW leaves out at each step.
    limit : float, optional
        Inputs are clipped at this many standard deviations, rather than extrapolated.
    random_state : int, optional
    """

    STATE: ClassVar[dict[str, Any]] = {
        "mean": Array("n_features"),
        "scale": Array("n_features"),
        "weights": Each(Array("n_in", "n_out")),
        "biases": Each(Array("n_out")),
    }

    def __init__(
        self,
        *,
        hidden: tuple[int, ...] = (384, 128),
        solver: str = "adamw",
        n_epochs: int = 30,
        dropout: float = 0.1,
        limit: float | None = 5.0,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.solver = solver
        self.n_epochs = n_epochs
        self.dropout = dropout
        self.limit = limit
        self.random_state = random_state

    def fit(self, features: NDArray, codes: NDArray[np.integer]) -> Self:
        """Learn from `features` ``(n_rows, n_features)`` and class numbers from 0."""
        if check_choice("solver", self.solver, ("adamw", "lbfgs")) == "adamw":
            self._fit_adamw(features, codes)
        else:
            self._fit_lbfgs(features, codes)
        return self

    def standardise(self, features: NDArray) -> NDArray[np.float32]:
        """Return `features` in standard deviations from their training mean."""
        standard = (features - self.mean_) / self.scale_
        return standard if self.limit is None else standard.clip(-self.limit, self.limit)

    def embed(self, features: NDArray) -> NDArray[np.float32]:
        """Return the last hidden layer."""
        values = self.standardise(features)
        for weights, biases in zip(self.weights_[:-1], self.biases_, strict=False):
            values = np.maximum(values @ weights + biases, 0)
        return values

    def logits(self, features: NDArray) -> NDArray[np.float32]:
        """Return each class's log-probability, up to a constant for each row."""
        return self.embed(features) @ self.weights_[-1] + self.biases_[-1]

    def maps(self, n_inputs: int, n_outputs: int) -> bool:
        """Return whether it takes and gives rows of these lengths."""
        return (len(self.mean_), len(self.biases_[-1])) == (n_inputs, n_outputs)

    def is_consistent(self) -> bool:
        sizes = [len(self.mean_), *map(len, self.biases_)]
        return len(sizes) > 1 and [w.shape for w in self.weights_] == list(pairwise(sizes))

    def _fit_lbfgs(self, features: NDArray, codes: NDArray[np.integer]) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        self.mean_, self.scale_ = features.mean(axis=0), features.std(axis=0) + 1e-6
        fitted = MLPClassifier(
            self.hidden,
            solver="lbfgs",
            alpha=min(4.0, len(codes) / 200),
            max_iter=self.n_epochs,
            random_state=self.random_state,
        )
        # Threads only slow products this small.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), one_thread():
            fitted.fit(self.standardise(features).astype(np.float32), codes)
        self.weights_, self.biases_ = fitted.coefs_, fitted.intercepts_
        if len(self.biases_[-1]) == 1:  # two classes share one logit
            self.weights_[-1] = np.pad(self.weights_[-1], ((0, 0), (1, 0)))
            self.biases_[-1] = np.pad(self.biases_[-1], (1, 0))

    def _fit_adamw(self, features: NDArray, codes: NDArray[np.integer]) -> None:
        rng = np.random.default_rng(self.random_state)
        self.mean_ = features.mean(axis=0, dtype=float).astype(np.float32)
        self.scale_ = features[:: len(features) // 50_000 + 1].astype(np.float32).std(axis=0) + 1e-3
        sizes = [features.shape[1], *self.hidden, int(codes.max()) + 1]
        self.weights_ = [
            rng.standard_normal((n_in, n_out), np.float32) / np.float32(np.sqrt(n_in))
            for n_in, n_out in pairwise(sizes)
        ]
        self.biases_ = [np.zeros(size, np.float32) for size in sizes[1:]]
        parameters = self.weights_ + self.biases_
        moments = [(np.zeros_like(values), np.zeros_like(values)) for values in parameters]
        n_batches = max(1, len(codes) // _BATCH)
        n_steps, step = self.n_epochs * n_batches, 0
        for _ in range(self.n_epochs):
            for rows in np.array_split(rng.permutation(len(codes)), n_batches):
                step += 1
                decay = 1 + float(np.cos(np.pi * step / n_steps))
                learning_rate = 0.0015 * min(1, step / 100) * decay
                gradients = self._gradients(features[rows], codes[rows], rng)
                for values, slope, (mean, square) in zip(
                    parameters, gradients, moments, strict=True
                ):
                    slope += 1e-12  # keeps the moments of idle units from going subnormal, and slow
                    mean += 0.1 * (slope - mean)
                    square += 0.01 * (slope * slope - square)
                    values *= 1 - 0.15 * learning_rate
                    values -= learning_rate * mean / (np.sqrt(square) + 1e-7)

    def _gradients(
        self, features: NDArray, codes: NDArray, rng: np.random.Generator
    ) -> list[NDArray]:
        inputs: list[NDArray] = []
        gates = []
        values = self.standardise(features)
        for weights, biases in zip(self.weights_, self.biases_, strict=True):
            kept = rng.integers(256, size=values.shape, dtype=np.uint8) >= 256 * self.dropout
            gates.append((kept & (values > 0) if inputs else kept) / np.float32(1 - self.dropout))
            inputs.append(values * gates[-1])
            values = inputs[-1] @ weights + biases
        error = softmax(values, axis=1) - np.float32(0.005 / values.shape[1])
        error[np.arange(len(codes)), codes] -= 0.995
        error /= len(codes)
        by_weight, by_bias = [], []
        for layer in reversed(range(len(inputs))):
            by_weight.append(inputs[layer].T @ error)
            by_bias.append(error.sum(axis=0))
            if layer:
                error = error @ self.weights_[layer].T * gates[layer]
        return by_weight[::-1] + by_bias[::-1]
