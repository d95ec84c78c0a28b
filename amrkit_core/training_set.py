"""A record of the frames that a model learned from, so that it is never tested on them."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amrkit_core.iq import as_frames
from amrkit_core.state import Array, Maybe, Stored

# Part of the model file's format: sweep rates, in cycles per value squared, of six chirps.
_CHIRP_RATES = np.sqrt([2, 3, 5, 7, 11, 13]) % 1
# Rounding moves a sketch by about 1e-6, and two unrelated ones come this near once in 1e20.
_SAME = 1e-4


def sketch(iq: ArrayLike) -> NDArray[np.float32]:
    """Return six numbers for each frame, which its gain, number type and layout do not change.

    They are the direction of its projection on six chirps.
    """
    frames = as_frames(iq)
    values = frames.reshape(-1, frames.shape[-1]).view(frames.real.dtype)
    n = np.arange(1, values.shape[1] + 1)[:, None]
    chirps = np.cos(2 * np.pi * (n * _CHIRP_RATES % 1 * n % 1)) / len(n)
    projections = (values @ chirps.astype(values.dtype)).astype(float)
    peaks = np.abs(projections).max(axis=1, keepdims=True)
    return (projections / np.where(peaks, peaks, 1)).astype(np.float32)


def repeats(rows: NDArray[np.floating], among: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Return which of `rows`, such as sketches, equal one in `among` but for rounding."""
    from scipy.spatial import KDTree

    return np.isfinite(KDTree(among).query(rows, distance_upper_bound=_SAME)[0])


class TrainingSet(Stored):
    """What a model was trained on.

    Attributes
    ----------
    sketches_ : ndarray, shape (n_frames, 6)
    n_samples_ : int
        Per frame.
    source_ : str or None
        Where the frames came from, if `amrkit train` was told.
    link_ : dict or None
        The settings with which `amrkit train` simulated them.
    """

    STATE: ClassVar[dict[str, Any]] = {
        "sketches": Array("n_frames", len(_CHIRP_RATES)),
        "n_samples": Maybe(int),
        "source": Maybe(str),
        "link": Maybe(dict),
    }
    n_samples_: int | None = None
    source_: str | None = None
    link_: dict[str, Any] | None = None

    @classmethod
    def of(cls, frames: NDArray[Any]) -> Self:
        """Return the record of complex `frames`."""
        record = cls()
        record.sketches_, record.n_samples_ = sketch(frames), frames.shape[-1]
        return record

    @property
    def is_complete(self) -> bool:
        """Whether it lists the frames. That of a model file of format 1 does not."""
        return self.n_samples_ is not None

    def add(self, iq: ArrayLike) -> None:
        """Take note of frames that were enrolled."""
        self.sketches_: NDArray[np.float32] = np.vstack([self.sketches_, sketch(iq)])

    def holds(self, iq: ArrayLike) -> NDArray[np.bool_]:
        """Return which frames are among these."""
        return repeats(sketch(iq), self.sketches_)

    def __str__(self) -> str:
        if not self.is_complete:
            return self.source_ or "frames that its file does not record"
        frames = f"{len(self.sketches_):,} frames of {self.n_samples_:,} samples"
        return f"{frames}, {self.source_}" if self.source_ else frames


def training_set_of(model: Any) -> TrainingSet | None:
    """Return the record that a fitted model keeps. A `Pipeline`'s is that of its first step."""
    while hasattr(model, "steps") and isinstance(model.steps, list):
        model = model.steps[0][1]
    return getattr(model, "training_set_", None)
