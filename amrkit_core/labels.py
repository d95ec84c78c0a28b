"""Labels: their check, the mark of a rejection, and the hold-out split."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

UNKNOWN = "unknown"


def check_labels(labels: ArrayLike | None, n_rows: int, name: str = "labels") -> NDArray[Any]:
    """Return one string or number per row, as an array of shape ``(n_rows,)``."""
    array = np.asarray(labels)
    if array.dtype.kind in "OT":  # as pandas gives them
        items = array.ravel().tolist()
        if len({isinstance(item, str) for item in items}) > 1:
            raise ValueError(f"{name} must be all strings or all numbers, with none missing")
        array = np.array(items).reshape(array.shape)
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8")
    if array.dtype.kind not in "Uiufb":
        raise ValueError(f"{name} must be strings or numbers, with none missing")
    if array.size != n_rows:
        raise ValueError(f"there are {n_rows:,} frames but {array.size:,} {name}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{name} hold NaN or infinity")
    return array.reshape(n_rows)


def mark_unknown(labels: NDArray[Any], rejected: ArrayLike) -> NDArray[Any]:
    """Return `labels` with "unknown" where `rejected`, or -1 if the labels are numbers."""
    if labels.dtype.kind == "U":
        return np.where(rejected, UNKNOWN, labels)
    signed = labels.astype(np.int64) if labels.dtype.kind in "ub" else labels
    return np.where(rejected, -1, signed)


def hold_out(
    labels: ArrayLike,
    fraction: float,
    *,
    groups: ArrayLike | None = None,
    rng: int | np.random.Generator | None = None,
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Split rows at random, holding out about `fraction` of every class.

    Parameters
    ----------
    labels : array_like, shape (n_rows,)
        The strata: classes, or codes for pairs such as class and SNR.
    fraction : float
        Between 0 and 1.
    groups : array_like, shape (n_rows,), optional
        Rows with equal values stay on one side, even across classes.
    rng : int or Generator, optional

    Returns
    -------
    kept, held : ndarray
        Sorted row numbers. Every class keeps at least one row, so `held` may lack a class.
    """
    if not 0 < fraction < 1:
        raise ValueError(f"the held-out fraction must lie between 0 and 1, not {fraction!r}")
    codes = np.unique(np.ravel(labels), return_inverse=True)[1]
    units = np.arange(len(codes))
    if groups is not None:
        units = np.unique(check_labels(groups, len(codes), "groups"), return_inverse=True)[1]
    units = np.random.default_rng(rng).permutation(units.max() + 1)[units]
    sizes = np.bincount(codes)

    # A group that is some class's last in the random order is never held out.
    last = np.zeros(len(sizes), np.intp)
    np.maximum.at(last, codes, units)
    free = np.ones(units.max() + 1, bool)
    free[last] = False

    # A group goes when its middle falls within the quota, on average over the classes it holds.
    pairs, counts = np.unique(codes * len(free) + units, return_counts=True)
    code, unit = np.divmod(pairs, len(free))
    middle = counts.cumsum() - counts / 2 - (sizes.cumsum() - sizes)[code]
    position = np.bincount(unit, counts * middle / sizes[code]) / np.bincount(unit, counts)
    chosen = free & (position <= fraction)
    if not chosen.any() and free.any():
        chosen[free.argmax()] = True
    return np.flatnonzero(~chosen[units]), np.flatnonzero(chosen[units])
