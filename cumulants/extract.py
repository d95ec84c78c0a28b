"""Cumulants of frames and of constellations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amrkit_core.iq import view_frames
from cumulants import _cpu
from cumulants._kernel import ORDERS

CUMULANT_NAMES = tuple(f"C{p}{q}" for p, q in ORDERS)


def columns_of(names: str | Sequence[str] | None) -> list[int]:
    """Return the places of `names` in CUMULANT_NAMES; None means all."""
    chosen = CUMULANT_NAMES if names is None else [names] if isinstance(names, str) else names
    for name in chosen:
        if str(name).upper() not in CUMULANT_NAMES:
            raise ValueError(f"unknown cumulant {name!r}; choose from {', '.join(CUMULANT_NAMES)}")
    return [CUMULANT_NAMES.index(name.upper()) for name in chosen]


def extract_cumulants(
    iq: Any, names: str | Sequence[str] | None = None, normalize: bool = True
) -> Any:
    """Return the cumulants of each frame, up to the eighth order.

    Cpq is the joint cumulant of p - q copies of x and q copies of its conjugate, taken exactly
    over the frame's samples: the mean is removed and odd moments are included. The error is
    below 1e-4 times (1 + the magnitude).

    Parameters
    ----------
    iq : array_like
        Complex ``(..., n_samples)``, or real I and Q as ``(..., 2, n)`` or ``(..., n, 2)``.
        A CUDA tensor or array stays on its device.
    names : sequence of str, optional
        Which of `CUMULANT_NAMES` to return, in that order. By default all 14.
    normalize : bool
        Divide Cpq by ``C21 ** (p / 2)``, so that gain does not matter.

    Returns
    -------
    complex128 array, shape (..., n_names)

    Raises
    ------
    ValueError
        Naming the first frame that is empty or constant, or holds NaN or infinity.

    Examples
    --------
    >>> extract_cumulants([1, 1j, -1, -1j], ["C40", "C42", "C63"]).real.round(6)
    array([ 1., -1.,  4.])
    """
    if not isinstance(iq, np.ndarray) and _on_gpu(iq):
        from cumulants import _cuda

        return _cuda.cumulants(iq, columns_of(names), bool(normalize))
    columns = None if names is None else columns_of(names)
    values = _cpu.cumulants(view_frames(iq), bool(normalize))
    return values if columns is None else values[..., columns]


def _on_gpu(iq: Any) -> bool:
    marks = ("is_cuda", "__cuda_ndarray__", "__cuda_array_interface__")
    return any(getattr(iq, mark, False) for mark in marks)


def theoretical_cumulants(
    points: ArrayLike,
    names: str | Sequence[str] | None = None,
    normalize: bool = True,
    *,
    snr_db: float = np.inf,
) -> NDArray[np.complex128]:
    """Return the cumulants of a constellation of equally likely `points`, in double precision.

    Circular Gaussian noise at `snr_db` below the points' mean power adds to C21 alone.

    Examples
    --------
    >>> theoretical_cumulants([-3, -1, 1, 3], ["C42", "C63"]).real.round(4)
    array([-1.36,  8.32])
    """
    values = np.asarray(points)
    if values.dtype.kind not in "cfiu" or values.ndim != 1:
        raise ValueError(
            "points must be a flat list of numbers; simulate.constellation(name) gives those of "
            "a named modulation"
        )
    values = values.astype(complex)
    result = _cpu.cumulants(view_frames(values), normalize=False, exact=True)
    result[1] += np.mean(np.abs(values) ** 2) * 10 ** (-snr_db / 10)
    if normalize:
        result /= result[1].real ** np.array([p / 2 for p, _ in ORDERS])
    return result[columns_of(names)]
