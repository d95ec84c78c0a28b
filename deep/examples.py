"""The frames that an encoder learns from, and those held out of its training."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amrkit_core.iq import unit_frames
from amrkit_core.labels import check_labels, hold_out
from deep.inference import cut_windows

WINDOW = 2048
"""Longer training frames are cut into windows of this many samples."""
_HELD_OUT = 2000  # frames at most; they set a 5% false reject rate to within about 0.5%


class Examples(NamedTuple):
    """Frames at unit power. Any after the first `n_training` were given for validation."""

    frames: NDArray[np.complex64]
    classes: NDArray[Any]
    codes: NDArray[np.intp]
    groups: NDArray[Any] | None
    n_training: int

    @classmethod
    def of(
        cls,
        iq: ArrayLike,
        labels: ArrayLike,
        groups: ArrayLike | None,
        validation: tuple[ArrayLike, ArrayLike] | None,
    ) -> Self:
        """Check the arguments of `PrototypeClassifier.fit`."""
        frames = unit_frames(iq)
        classes, codes = np.unique(check_labels(labels, len(frames)), return_inverse=True)
        if len(classes) < 2:
            raise ValueError("training needs frames of at least two classes")
        n_training = len(codes)
        groups = None if groups is None else check_labels(groups, n_training, "groups")
        if validation is not None:
            more = unit_frames(validation[0])
            names = check_labels(validation[1], len(more))
            if more.shape[1] != frames.shape[1] or not np.isin(names, classes).all():
                raise ValueError(
                    "the validation frames must have the training frames' length and classes"
                )
            frames, codes = np.vstack([frames, more]), np.r_[codes, np.searchsorted(classes, names)]
        return cls(frames, classes, codes, groups, n_training)

    @property
    def length(self) -> int:
        """The samples that the encoder sees at once."""
        return min(self.frames.shape[1], WINDOW)

    def split(self, rng: np.random.Generator) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the rows to train on, and those for early stopping and the threshold."""
        n_frames = len(self.codes)
        if self.n_training < n_frames:
            return np.arange(self.n_training), np.arange(self.n_training, n_frames)
        share = min(0.1, _HELD_OUT / n_frames)
        kept, held = hold_out(self.codes, share, groups=self.groups, rng=rng)
        return kept, held if len(held) else kept

    def windows(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.complex64], NDArray[np.intp]]:
        """Return some frames cut to `length`, each piece with its frame's class."""
        windows = cut_windows(self.frames[rows], self.length)[0]
        return windows, np.repeat(self.codes[rows], len(windows) // len(rows))
