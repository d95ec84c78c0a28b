"""Real features of frames, from their cumulants."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from amrkit_core.iq import as_frames
from amrkit_core.kernels import kernel
from amrkit_core.state import Stored
from amrkit_core.threads import in_blocks
from amrkit_core.training_set import TrainingSet
from cumulants import CUMULANT_NAMES, extract_cumulants

_DC_SHARE = 0.01
_POWERS = (0.5, 1.5, 2.0)
_EXTENSION = ["phase^4", "phase^8", *(f"C42^{power:g}" for power in _POWERS)]


class CumulantFeatures(Stored, TransformerMixin, BaseEstimator):
    """Turn frames into the magnitudes of their cumulants, which no carrier phase changes.

    Parameters
    ----------
    names : sequence of str, optional
        Just these cumulants. By default all but the constant C21, and "mean", which is
        ``|mean|**2`` over power and alone tells OOK from BPSK.
    normalize : bool
        As in `extract_cumulants`. With it, gain does not matter either.
    extended : bool
        Add five features that suit linear combinations. "phase^4" and "phase^8" are the
        magnitudes of those moments of ``x / |x|``, which strong noise samples sway less than
        C40 and C80. Noise shrinks ``|C42|`` to the powers 0.5, 1.5 and 2 just as it does the
        second, sixth and eighth orders, so that a combination can cancel the SNR.
    """

    STATE: ClassVar[dict[str, Any]] = {"training_set": TrainingSet}

    def __init__(
        self, names: Sequence[str] | None = None, *, normalize: bool = True, extended: bool = False
    ) -> None:
        self.names = names
        self.normalize = normalize
        self.extended = extended

    def fit(self, iq: ArrayLike, labels: ArrayLike | None = None) -> Self:
        """Take note of the frames, on behalf of a `Pipeline`. There is nothing to learn."""
        self.training_set_ = TrainingSet.of(as_frames(iq))
        return self

    def transform(self, iq: ArrayLike) -> NDArray[np.float64]:
        """Return ``(n_frames, n_features)``; leading axes of `iq` are flattened."""
        frames = as_frames(iq)
        frames = frames.reshape(-1, frames.shape[-1])
        names = self._cumulant_names()
        sizes = np.abs(extract_cumulants(frames, [*names, "C42"], self.normalize))
        columns = [sizes[:, :-1]]
        if self.names is None or self.extended:
            extras = _extras(frames)
            columns += [extras[:, :1]] * (self.names is None)
            columns += [extras[:, 1:], sizes[:, -1:] ** np.array(_POWERS)] * self.extended
        return np.hstack(columns)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the name of each column of `transform`."""
        names = self._cumulant_names() + ["mean"] * (self.names is None)
        return np.array(names + _EXTENSION * self.extended, object)

    def for_training(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the output of `transform` with "mean" blurred, as by a receiver's DC offset.

        Among classes with no carrier that column is nearly constant. A learner would scale it up,
        and then be thrown by the slightest DC in a test frame.
        """
        blur = np.random.default_rng(0).normal(0, _DC_SHARE, (len(features), 1))
        return features + blur * (self.get_feature_names_out() == "mean")

    def feature_names(self) -> list[str]:
        return self.get_feature_names_out().tolist()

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


def _extras(frames: NDArray[Any]) -> NDArray[np.float64]:
    """Return "mean", "phase^4" and "phase^8"."""
    out = np.empty((len(frames), 3))

    def run(start: int, stop: int) -> None:
        parts = frames[start:stop].view(frames.real.dtype)
        parts.setflags(write=False)  # so that one compilation serves any input
        _extras_kernel(parts, out[start:stop])

    in_blocks(run, len(frames), max(1, (1 << 18) // frames.shape[1]))
    return out


@kernel
def _extras_kernel(frames: NDArray, out: NDArray) -> None:
    n_samples = frames.shape[1] // 2
    for f in range(len(frames)):
        sum_i = sum_q = energy = real4 = imag4 = real8 = imag8 = 0.0
        for n in range(n_samples):
            i, q = np.float64(frames[f, 2 * n]), np.float64(frames[f, 2 * n + 1])
            power = i * i + q * q
            sum_i, sum_q, energy = sum_i + i, sum_q + q, energy + power
            shrink = 1 / (power + 1e-300)
            i, q = (i * i - q * q) * shrink, 2 * i * q * shrink
            i, q = i * i - q * q, 2 * i * q
            real4, imag4 = real4 + i, imag4 + q
            real8, imag8 = real8 + i * i - q * q, imag8 + 2 * i * q
        out[f, 0] = (sum_i**2 + sum_q**2) / (energy * n_samples + 1e-300)
        out[f, 1], out[f, 2] = (
            np.hypot(real4, imag4) / n_samples,
            np.hypot(real8, imag8) / n_samples,
        )
