"""A numerically controlled oscillator."""

import numpy as np
from numpy.typing import NDArray


def phasor(radians: NDArray[np.floating]) -> NDArray[np.complex64]:
    """Return ``exp(1j * radians)`` in single precision, however large the angles."""
    angle = (radians - 2 * np.pi * np.rint(radians / (2 * np.pi))).astype(np.float32)
    out = np.empty(angle.shape, np.complex64)
    out.real, out.imag = np.cos(angle), np.sin(angle)
    return out
