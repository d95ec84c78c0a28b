"""What the readers of all formats return."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit_core.iq import pair_axis

MAX_FRAMES = 50_000_000
SLICE_BYTES = 1 << 22  # read at a time


@dataclass(frozen=True)
class Source:
    """The labels of every frame in a file, and the means to read some of the frames.

    Attributes
    ----------
    names : list of str
        Of the classes, as the file spells them.
    classes : int ndarray, shape (n_frames,)
        Indices into `names`.
    snr_db : ndarray, shape (n_frames,)
    n_samples : int
    read : callable
        Given rising row numbers, yields those frames in order, several at a time, as stored.
    columns : dict
        Further attributes of `Frames`, one value per frame.
    """

    names: list[str]
    classes: NDArray[Any]
    snr_db: NDArray[Any]
    n_samples: int
    read: Callable[[NDArray[np.intp]], Iterator[NDArray[Any]]]
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)


def frame_length(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """Check the shape and type of a stored array of frames, and return their length."""
    axis = pair_axis(shape, dtype)
    if len(shape) != (2 if axis is None else 3) or min(shape) < 0:
        raise ValueError(
            "its frames must be complex (n_frames, n_samples), or real (n_frames, 2, n_samples) "
            f"or (n_frames, n_samples, 2), not {dtype} of shape {shape}"
        )
    if shape[0] > MAX_FRAMES:
        raise ValueError(f"it claims {shape[0]:,} frames; at most {MAX_FRAMES:,} are read")
    return shape[2] if axis == -2 else shape[1]


def rows_within(rows: NDArray[np.intp], start: int, count: int) -> NDArray[np.intp]:
    """Return those of the rising `rows` that lie in a slice, counted from its `start`."""
    first, last = np.searchsorted(rows, [start, start + count])
    return rows[first:last] - start
