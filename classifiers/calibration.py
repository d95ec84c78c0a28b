"""Making probabilities match how often they are right."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_temperature(logits: NDArray[np.floating], truth: NDArray[np.bool_]) -> float:
    """Return the divisor of held-out `logits` that best predicts `truth`, of the same shape."""
    # One imagined error keeps a small, perfectly classified set from giving certainty.
    target = truth + 1 / truth.size
    best = minimize_scalar(
        lambda t: -(target * log_softmax(logits / np.exp(t), axis=1)).sum(), bounds=(-3, 8)
    )
    return float(np.exp(best.x))
