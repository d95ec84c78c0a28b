"""The blind equaliser: the super-exponential method of Shalvi and Weinstein (1993).

It seeks the filter whose output is least Gaussian, so it needs neither carrier nor constellation.
"""

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.spectra import TINY, Samples, power
from amrkit_core.kernels import kernel

_TAPS = 11  # half a symbol apart
_REAL, _KEPT_REALNESS = 0.3, 0.9
_LOADING = 0.004  # of the signal's power, which keeps the taps small where there is no signal


def equalise(halves: Samples, is_on: NDArray[np.bool_]) -> tuple[Samples, NDArray]:
    """Return the symbols and taps, given two samples per symbol and which symbols were sent."""
    n_taps = _TAPS if is_on.sum() > 500 else 5
    halves = halves / np.float32(np.sqrt(np.mean(power(halves[::2][is_on]))) + TINY)
    rows = delayed(halves.astype(np.complex64), 2 * np.flatnonzero(is_on), n_taps)
    values, taps = super_exponential(rows, _LOADING, n_taps // 2, 5, 1.0, False)
    plain = halves[::2][is_on]
    # Two delays of a real constellation, mixed in quadrature, also have a steadier envelope.
    is_mixed = _realness(plain) > max(_REAL, _realness(values) / _KEPT_REALNESS)
    if power(values).var() < power(plain).var() and not is_mixed:
        return values, taps
    return plain, np.ones(1)


def _realness(values: Samples) -> float:
    """Return 1 for symbols on one line, however fast it turns, and about 0 for round ones."""
    squares = values * values
    return float(abs(np.vdot(squares[:-1], squares[1:]))) / len(values)


@kernel
def delayed(samples: NDArray, times: NDArray, n_taps: int) -> NDArray:
    """Return I and Q ``(2, n_taps, len(times))`` of the samples around each time."""
    rows = np.zeros((2, n_taps, len(times)), np.float32)
    for tap in range(n_taps):
        for n, time in enumerate(times):
            place = time + tap - n_taps // 2
            if 0 <= place < len(samples):
                rows[0, tap, n], rows[1, tap, n] = samples[place].real, samples[place].imag
    return rows


@kernel
def _correlation(real: NDArray, imag: NDArray, other_real: NDArray, other_imag: NDArray) -> complex:
    """Return the mean of the conjugate of one series times the other."""
    along = across = np.float32(0)
    for n in range(len(real)):
        along += real[n] * other_real[n] + imag[n] * other_imag[n]
        across += real[n] * other_imag[n] - imag[n] * other_real[n]
    return complex(along, across) / len(real)


@kernel
def super_exponential(
    rows: NDArray, loading: float, first_tap: int, n_steps: int, pace: float, may_be_real: bool
) -> tuple[NDArray, NDArray]:
    """Return the output, at unit power, and the taps for `rows` from `delayed`.

    It starts from one tap. Each step goes the share `pace` of the way to
    ``R^-1 E[x* (2 y + E[y^2] y* - y |y|^2)]``. The middle term, for constellations that
    `may_be_real` such as BPSK, keeps two delays from being mixed in quadrature.
    """
    n_taps, n_symbols = rows.shape[1:]
    covariance = loading * np.eye(n_taps, dtype=np.complex128)
    for a in range(n_taps):
        for b in range(a + 1):
            covariance[a, b] += _correlation(rows[0, a], rows[1, a], rows[0, b], rows[1, b])
            covariance[b, a] = covariance[a, b].conjugate()
    inverse = np.linalg.inv(covariance)
    taps, pull = np.zeros(n_taps, np.complex128), np.empty(n_taps, np.complex128)
    taps[first_tap] = 1
    real, imag = np.empty(n_symbols, np.float32), np.empty(n_symbols, np.float32)
    for step in range(n_steps + 1):
        real[:], imag[:] = 0, 0
        for tap in range(n_taps):
            c, s, i, q = (
                np.float32(taps[tap].real),
                np.float32(taps[tap].imag),
                rows[0, tap],
                rows[1, tap],
            )
            for n in range(n_symbols):
                real[n] += c * i[n] - s * q[n]
                imag[n] += c * q[n] + s * i[n]
        scale = np.float32(1 / np.sqrt(_correlation(real, imag, real, imag).real + 1e-30))
        real *= scale
        imag *= scale
        taps *= scale
        if step == n_steps:
            break
        square = _correlation(real, -imag, real, imag) * may_be_real
        c, s = np.float32(square.real), np.float32(square.imag)
        for n in range(n_symbols):
            x, y = real[n], imag[n]
            weight = np.float32(2) - min(x * x + y * y, np.float32(4))
            real[n], imag[n] = x * weight + c * x + s * y, y * weight + s * x - c * y
        for tap in range(n_taps):
            pull[tap] = _correlation(rows[0, tap], rows[1, tap], real, imag)
        wanted = (inverse * pull).sum(axis=1)
        size = np.sqrt((wanted.conj() * pull).sum().real) + 1e-30
        taps += pace * (wanted / size - taps)
    return (real + 1j * imag).astype(np.complex64), taps
