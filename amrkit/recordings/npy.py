"""NumPy's .npy files, read in pieces and never unpickled."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from amrkit_core.npy import read_array_header

from .encoding import Encoding, to_samples
from .recording import Layout, Recording, time_axis


def open_npy(path: Path, channel: int | None) -> Recording:
    """Open an array of any shape that `Recording.from_samples` takes."""
    with path.open("rb") as file:
        encoding, length, planar = describe_npy(file, channel)
        start = file.tell()
    available = path.stat().st_size - start
    if not planar:
        return Layout(path, encoding, [(start, min(length, available))]).recording()

    half = length // 2
    present = max(0, min(half, available - half))
    single = Encoding(encoding.component, False)
    i, q = (Layout(path, single, [(offset, present)]) for offset in (start, start + half))

    def chunks() -> Iterator[NDArray[Any]]:
        for pair in zip(i.chunks(), q.chunks(), strict=True):
            yield to_samples(np.stack(pair, axis=1)) if channel is None else pair[channel]

    return Recording.encoded(chunks, encoding, single.count(q.spans))


def describe_npy(file: IO[bytes], channel: int | None) -> tuple[Encoding, int, bool]:
    """Read the header. Return the encoding, the bytes, and whether all of I precedes all of Q."""
    shape, fortran_order, dtype = read_array_header(file)
    axis = time_axis(shape, dtype)
    n_channels = math.prod(shape) // shape[axis]
    planar = n_channels == 2 and (2 in shape[:axis]) != fortran_order
    encoding = Encoding(np.empty(0, dtype).real.dtype, dtype.kind == "c", n_channels, channel)
    return encoding, math.prod(shape) * dtype.itemsize, planar
