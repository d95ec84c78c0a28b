"""The small statistics from which features are made."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amrkit_core.dsp.spectra import TINY, smooth
from amrkit_core.kernels import kernel

Features = Iterable[Any]
"""Numbers, or sequences of them."""


def floored_log(x: ArrayLike, floor: float = 1e-4) -> NDArray:
    return np.log(np.maximum(x, 0) + floor)


@kernel
def histogram(
    values: NDArray, low: float, high: float, n_bins: int, weights: NDArray | None = None
) -> NDArray:
    """Return the square roots of the shares of `values` in even bins; outliers join the ends."""
    counts, scale = np.zeros(n_bins), n_bins / (high - low)
    for k, value in enumerate(values):
        place = (value - low) * scale
        counts[int(min(place, n_bins - 1)) if place > 0 else 0] += (
            1.0 if weights is None else weights[k]
        )
    return np.sqrt(counts / (counts.sum() + TINY))


@kernel
def moments(values: NDArray) -> tuple[float, float, float, float]:
    """Return the mean, variance, skewness and kurtosis, which is 3 for a Gaussian."""
    mean = second = third = fourth = 0.0
    for n in range(len(values)):
        mean += values[n]
    mean /= len(values)
    for n in range(len(values)):
        apart = values[n] - mean
        square = apart * apart
        second, third, fourth = second + square, third + square * apart, fourth + square * square
    deviation = np.sqrt(second / len(values)) + 1e-12
    return (
        mean,
        deviation**2,
        third / len(values) / deviation**3,
        fourth / len(values) / deviation**4,
    )


def variance(values: NDArray) -> float:
    return float(moments(values)[1])


def standardised(values: NDArray) -> NDArray:
    mean, spread, *_ = moments(values)
    return (values - mean) * spread**-0.5


def shape_of(values: NDArray) -> NDArray:
    """Return the size of the skewness and the kurtosis over its least, as logarithms."""
    *_, skewness, kurtosis = moments(values)
    return floored_log([abs(skewness), kurtosis - 1], 0.05)


def prominence(spectra: NDArray) -> NDArray[np.float32]:
    """Return the natural logarithm of periodograms over their local level; 0.58 is noise's mean."""
    n_bins = spectra.shape[-1]
    level = spectra + (spectra.sum(axis=-1, keepdims=True) * (1e-7 / n_bins) + TINY)
    np.log(level, out=level)
    block = 16 if n_bins < 4096 else 32
    blocks = level[..., : n_bins // block * block].reshape(*level.shape[:-1], -1, block)
    local = smooth(blocks @ np.full(block, 1 / block, "f4"), 3 if n_bins < 8192 else 5)
    blocks -= local[..., None]
    level[..., n_bins // block * block :] -= local[..., -1:]
    return level
