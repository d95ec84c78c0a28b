"""The header of NumPy's .npy format, read without trusting its lengths."""

import io
from typing import IO, Any

import numpy as np


def read_array_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Read up to an array's first value. Return its shape, Fortran order and type."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    length = file.read(4)  # later versions may claim a header of 4 GB
    header = file.read(min(int.from_bytes(length, "little"), 1 << 16))
    return np.lib.format.read_array_header_2_0(io.BytesIO(length + header))
