"""The blind equaliser."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from amrkit_core.dsp.spectra import TINY, Samples, power

_TAPS = 11  # half a symbol apart


def equalise(halves: Samples, is_on: NDArray[np.bool_]) -> tuple[Samples, NDArray]:
    """Return the symbols and taps of the filter whose output is least Gaussian.

    This is the super-exponential method of Shalvi and Weinstein, which needs no carrier.
    `halves` has two samples per symbol, and `is_on` marks the symbols that were sent.
    """
    n_taps = _TAPS if is_on.sum() > 500 else 5
    halves = halves / np.float32(np.sqrt(np.mean(power(halves[::2][is_on]))) + TINY)
    rows = sliding_window_view(np.pad(halves, n_taps // 2), n_taps)[::2][is_on]
    adjoint = rows.conj().T / np.float32(len(rows))
    inverse = np.linalg.inv(adjoint @ rows + 0.004 * np.eye(n_taps)).astype(np.complex64)
    plain = values = rows[:, n_taps // 2]
    for _ in range(5):
        taps = inverse @ (adjoint @ (values * (2 - np.minimum(power(values), 4))))
        values = rows @ taps
        scale = np.float32(np.sqrt(np.mean(power(values))) + TINY)
        values, taps = values / scale, taps / scale
    if power(values).var() < power(plain).var():
        return values, taps
    return plain, np.ones(1)
