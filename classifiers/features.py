"""Real features of frames, from their cumulants."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from cumulants import CUMULANT_NAMES, as_frames, extract_cumulants

_POWERS = (0.5, 1.5, 2.0)


class CumulantFeatures(TransformerMixin, BaseEstimator):
    """Turn frames into the magnitudes of their cumulants, which no carrier phase changes.

    Parameters
    ----------
    names : sequence of str, optional
        Just these cumulants. By default all but the constant C21, and "mean", which is
        ``|mean|**2`` over power and alone tells OOK from BPSK.
    normalize : bool
        As in `extract_cumulants`. With it, gain does not matter either.
    powers : bool
        Add ``|C42|`` to the powers 0.5, 1.5 and 2. Noise shrinks these just as it does the
        second, sixth and eighth orders, so that a linear combination can cancel the SNR.
    """

    def __init__(
        self, names: Sequence[str] | None = None, *, normalize: bool = True, powers: bool = False
    ) -> None:
        self.names = names
        self.normalize = normalize
        self.powers = powers

    def fit(self, iq: ArrayLike, labels: ArrayLike | None = None) -> Self:
        """Do nothing: there is nothing to learn."""
        return self

    def transform(self, iq: ArrayLike) -> NDArray[np.float64]:
        """Return ``(n_frames, n_features)``; leading axes of `iq` are flattened."""
        frames = as_frames(iq)
        frames = frames.reshape(-1, frames.shape[-1])
        names = self._cumulant_names()
        sizes = np.abs(extract_cumulants(frames, [*names, "C42"], self.normalize))
        columns = [sizes[:, :-1]]
        if self.names is None:
            columns.append(_carrier_share(frames)[:, None])
        if self.powers:
            columns.append(sizes[:, -1:] ** np.array(_POWERS))
        return np.hstack(columns)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the name of each column of `transform`."""
        names = self._cumulant_names() + ["mean"] * (self.names is None)
        return np.array(names + [f"C42^{power:g}" for power in _POWERS] * self.powers, object)

    def _cumulant_names(self) -> list[str]:
        if self.names is not None:
            return [self.names] if isinstance(self.names, str) else list(self.names)
        return [name for name in CUMULANT_NAMES if name != "C21" or not self.normalize]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.no_validation = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _carrier_share(frames: NDArray[Any]) -> NDArray[np.float64]:
    parts = frames.view(frames.real.dtype)
    with np.errstate(all="ignore"):
        energy = np.vecdot(parts, parts).astype(float)
        share = np.abs(frames.sum(axis=1).astype(complex)) ** 2 / (energy * frames.shape[1])
    if (extreme := ~((energy > 1e-25) & (energy < 1e35))).any():
        rescaled = parts[extreme] / np.abs(parts[extreme]).max(axis=1, keepdims=True)
        share[extreme] = _carrier_share(rescaled.view(frames.dtype))
    return share
