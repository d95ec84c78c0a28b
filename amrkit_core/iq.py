"""The one check of I/Q input."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

_CHECK_BLOCK = 1 << 18  # samples examined at a time, so that checks need little memory


def view_frames(iq: ArrayLike) -> NDArray[Any]:
    """Return complex ``(..., n_samples)`` or real ``(..., n_samples, 2)``, without copying."""
    if isinstance(iq, np.ma.MaskedArray) and np.ma.is_masked(iq):
        raise ValueError("iq has masked samples; fill or remove them first")
    try:
        array = np.asarray(iq)
    except ValueError:
        raise ValueError("iq is ragged: all frames must have the same length") from None
    return array.swapaxes(-1, -2) if pair_axis(array.shape, array.dtype) == -2 else array


def pair_axis(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int | None:
    """Check an array's shape and type. Return the axis of I and Q, or None if it is complex."""
    if dtype.kind not in "cfiu":
        raise ValueError(f"iq must be a dense array of numbers, not of type {dtype}")
    if 0 in shape:
        if len(shape) == 1 or shape[0]:
            raise ValueError(f"frame 0 is empty: iq has shape {shape}")
        raise ValueError(f"iq is empty: it has shape {shape}, so no frames")
    if dtype.kind == "c" and shape:
        return None
    if shape[-2:] == (2, 2):
        raise ValueError(
            f"iq of shape {shape} could hold I and Q on either of its last two axes; "
            "pass complex samples"
        )
    if len(shape) >= 2 and 2 in shape[-2:]:
        return -1 if shape[-1] == 2 else -2
    raise ValueError(
        "iq must be complex (..., n_samples), or real I and Q shaped (..., 2, n_samples) or "
        f"(..., n_samples, 2), not {dtype} of shape {shape}; for real-valued samples pass iq + 0j"
    )


def frame_shape(view: NDArray[Any]) -> tuple[int, ...]:
    """Return ``(..., n_samples)`` for a result of `view_frames`."""
    return view.shape if view.dtype.kind == "c" else view.shape[:-1]


def to_complex(view: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Return part of a result of `view_frames` as a contiguous complex array.

    The precision is single where that loses nothing. Unsigned integers are centred.
    """
    if dtype is None:
        single = np.can_cast(view.dtype, np.complex64)
        dtype = np.complex64 if single else np.complex128
    if view.dtype.kind == "c":
        return np.ascontiguousarray(view, dtype)
    out = np.empty(view.shape[:-1], dtype)
    if view.strides[-1] == view.itemsize:
        out.view(out.real.dtype).reshape(view.shape)[...] = view
    else:
        out.real, out.imag = view[..., 0], view[..., 1]
    if view.dtype.kind == "u" and view.itemsize <= 4:
        out -= np.iinfo(view.dtype).max / 2 * (1 + 1j)
    return out


def frame_error(index: int, leading: tuple[int, ...], fault: str) -> ValueError:
    """Return the error for the frame at flat `index` of a batch with `leading` axes."""
    position = tuple(int(i) for i in np.unravel_index(index, leading or (1,)))
    return ValueError(f"frame {position[0] if len(position) == 1 else position} {fault}")


def find_fault(frame: NDArray[Any]) -> str | None:
    """Say what is wrong with one frame of a result of `view_frames`, if anything."""
    varies = False
    for start in range(0, len(frame), _CHECK_BLOCK):
        piece = frame[start : start + _CHECK_BLOCK]
        finite = np.isfinite(piece)
        if not finite.all():
            where = tuple(np.argwhere(~finite)[0])
            value = "NaN" if np.isnan(piece[where]) else "infinity"
            return f"holds {value} at sample {start + where[0]}"
        varies = varies or bool((piece != frame[0]).any())
    return None if varies else "is constant, so it holds no modulation"


def as_frames(iq: ArrayLike) -> NDArray[Any]:
    """Return checked complex frames of shape ``(..., n_samples)``.

    Parameters
    ----------
    iq : array_like
        Complex ``(..., n_samples)``, or real I and Q as ``(..., 2, n)`` or ``(..., n, 2)``.

    Raises
    ------
    ValueError
        Naming the first frame that is empty or constant, or holds NaN or infinity.
    """
    frames = to_complex(view_frames(iq))
    rows = frames.reshape(-1, frames.shape[-1])
    with np.errstate(all="ignore"):
        suspects = ~np.isfinite(rows.sum(axis=1)) | (rows[:, :8] == rows[:, :1]).all(axis=1)
    for index in np.flatnonzero(suspects):
        if fault := find_fault(rows[index]):
            raise frame_error(int(index), frames.shape[:-1], fault)
    return frames


def unit_frames(iq: ArrayLike) -> NDArray[np.complex64]:
    """Return `as_frames` as complex64 ``(n_frames, n_samples)``, each frame of unit power."""
    frames = as_frames(iq)
    rows = frames.reshape(-1, frames.shape[-1])
    parts = rows.view(rows.real.dtype)
    out = np.empty(parts.shape, np.float32)
    step = max(1, _CHECK_BLOCK // rows.shape[1])
    for start in range(0, len(rows), step):
        block = parts[start : start + step]
        block = block / np.abs(block).max(axis=1, keepdims=True)  # squares cannot now overflow
        power = 2 * np.square(block).mean(axis=1, keepdims=True)
        np.divide(block, np.sqrt(power), out=out[start : start + step], casting="same_kind")
    return out.view(np.complex64)
