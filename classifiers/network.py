"""A small dense network in NumPy, so that the shipped model needs no torch."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator

_BATCH = 256
_LIMIT = 5.0  # standard deviations; a feature beyond its training range is not extrapolated


class Network(BaseEstimator):
    """Rectified layers and a softmax, trained by AdamW with dropout on a cosine schedule.

    Parameters
    ----------
    hidden : tuple of int
        The widths of the hidden layers.
    n_epochs : int
    dropout : float
        The share of inputs, and of each hidden layer, left out at each step.
    random_state : int, optional
    """

    def __init__(
        self,
        *,
        hidden: tuple[int, ...] = (384, 128),
        n_epochs: int = 30,
        dropout: float = 0.1,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.n_epochs = n_epochs
        self.dropout = dropout
        self.random_state = random_state

    def fit(self, features: NDArray, codes: NDArray[np.integer]) -> Self:
        """Learn from `features` ``(n_rows, n_features)`` and class numbers from 0."""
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
                pace = 0.0015 * min(1, step / 100) * (1 + float(np.cos(np.pi * step / n_steps)))
                gradients = self._gradients(features[rows], codes[rows], rng)
                for values, slope, (mean, square) in zip(
                    parameters, gradients, moments, strict=True
                ):
                    slope += 1e-12  # keeps the moments of idle units from going subnormal, and slow
                    mean += 0.1 * (slope - mean)
                    square += 0.01 * (slope * slope - square)
                    values *= 1 - 0.15 * pace
                    values -= pace * mean / (np.sqrt(square) + 1e-7)
        return self

    def standardise(self, features: NDArray) -> NDArray[np.float32]:
        """Return `features` in standard deviations from their training mean."""
        return ((features - self.mean_) / self.scale_).clip(-_LIMIT, _LIMIT)

    def embed(self, features: NDArray) -> NDArray[np.float32]:
        """Return the last hidden layer."""
        values = self.standardise(features)
        for weights, biases in zip(self.weights_[:-1], self.biases_, strict=False):
            values = np.maximum(values @ weights + biases, 0)
        return values

    def logits(self, features: NDArray) -> NDArray[np.float32]:
        """Return each class's log-probability, up to a constant for each row."""
        return self.embed(features) @ self.weights_[-1] + self.biases_[-1]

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
