"""Feeds the kernel from any array, a block at a time, on all cores."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit_core.iq import find_fault, frame_error, frame_shape, to_complex
from amrkit_core.threads import in_blocks, n_threads
from cumulants import _kernel
from cumulants._kernel import N_CUMULANTS, SHORT, probes

_BLOCK = 1 << 17  # samples per task where they must be converted, which then stay in cache
_LONG = 1 << 18  # frames longer than this are themselves split
_COMPLEX64 = np.dtype(np.complex64)
_PRECISIONS = np.empty(0, np.float32), np.empty(0, np.float64)

OUT_OF_RANGE = "has values too large or too small for double precision"


def cumulants(
    view: NDArray[Any],
    normalize: bool,
    exact: bool = False,
    center: bool = True,
    strict: bool = True,
) -> NDArray[np.complex128]:
    """Return ``(..., N_CUMULANTS)`` for a result of `view_frames`.

    `exact` forces float64. Unless `strict`, a frame without cumulants gets NaN.
    """
    lone = view.ndim == 1 and view.dtype is _COMPLEX64 and SHORT <= len(view) <= _LONG
    if lone and center and not exact and view.flags.carray:
        values = np.empty(N_CUMULANTS, complex)
        if _kernel.one_frame(view, normalize, values) == 2:
            return values

    shape = frame_shape(view)
    leading, n_samples = shape[:-1], shape[-1]
    n_frames, contiguous = prod(leading), view.flags.c_contiguous
    if len(leading) != 1 and (contiguous or not leading):
        view = view.reshape(n_frames, *view.shape[len(leading) :])
    flat = contiguous or len(leading) <= 1
    out = np.empty((n_frames, 2 * N_CUMULANTS))
    trust = np.empty(n_frames, np.uint8)

    def frame(index: int) -> NDArray[Any]:
        return view[index] if flat else view[np.unravel_index(index, leading)]

    def run(start: int, stop: int) -> None:
        rows = slice(start, stop) if flat else np.unravel_index(np.arange(start, stop), leading)
        frames, part, rating = _floats(view[rows], center), out[start:stop], trust[start:stop]
        if _short_frames(frames, exact or n_samples < SHORT, normalize, part, rating) < 2:
            again = np.flatnonzero(rating < 2)
            better, rated = part[again], rating[again]
            _short_frames(_floats(view[rows][again], center), True, normalize, better, rated)
            part[again], rating[again] = better, rated

    block = max(1, _BLOCK // max(n_samples, SHORT))
    if n_samples > _LONG:
        for index in range(n_frames):
            for double in (exact, True):
                _long_frame(frame(index), double, center, normalize, out[index:], trust[index:])
                if trust[index] == 2:
                    break
    elif n_frames <= block:
        run(0, n_frames)
    else:
        if contiguous and view.dtype.kind == "c":  # nothing to convert: fewer, larger tasks
            block *= min(8, max(1, n_frames // (8 * block * n_threads())))
        in_blocks(run, n_frames, block)
    if not (trust[0] if n_frames == 1 else trust.all()):
        if strict:
            index = int(trust.argmin())
            raise frame_error(index, leading, find_fault(frame(index)) or OUT_OF_RANGE)
        out[trust == 0] = np.nan
    return out.view(complex).reshape(*leading, N_CUMULANTS)


def _floats(view: NDArray[Any], center: bool = True) -> NDArray[Any]:
    """Return interleaved floats. All are marked read-only, so that one compilation serves.

    Without `center` each frame is followed by its negative, which makes every odd moment zero.
    """
    frames = to_complex(view)
    if not center:
        frames = np.concatenate([frames, -frames], axis=-1)
    floats = frames.view(np.float32 if frames.itemsize == 8 else np.float64)
    floats.setflags(write=False)
    return floats if floats.flags.aligned else _floats(frames.copy())


def _short_frames(
    frames: NDArray, exact: bool, normalize: bool, out: NDArray, trust: NDArray
) -> int:
    return _kernel.frame_cumulants(frames, _PRECISIONS[exact], probes(exact), normalize, out, trust)


def _long_frame(
    frame: NDArray, exact: bool, center: bool, normalize: bool, out: NDArray, trust: NDArray
) -> None:
    step = len(frame) // max(256, probes(exact)) | 1
    sample = _floats(frame[::step], center)
    origin = _kernel.origin_of(sample, len(sample) // 2)
    pieces = np.zeros((-(-len(frame) // _LONG), _kernel.SUMS_SIZE))

    def add(start: int, stop: int) -> None:
        _kernel.add_sums(
            _floats(frame[start:stop], center), origin, _PRECISIONS[exact], pieces[start // _LONG]
        )

    in_blocks(add, len(frame), _LONG)
    work = np.empty((_kernel.N_ROWS, 1))
    with np.errstate(all="ignore"):
        _kernel.take_sums(pieces.sum(axis=0), work, 0)
    _kernel.finish_columns(
        work, 1, len(frame) * (1 if center else 2), np.array(origin[2:]), normalize, out, trust
    )
