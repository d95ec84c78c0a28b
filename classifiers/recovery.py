"""Timing recovery as a scikit-learn transformer, for oversampled frames."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft
from scipy.ndimage import median_filter
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from amrkit_core.dsp.spectra import peak_position, power, runs, span
from amrkit_core.dsp.timing import interpolate, symbol_times, to_symbol_grid
from amrkit_core.iq import as_frames, unit_frames
from amrkit_core.threads import in_blocks

_BLOCK = 1 << 16  # samples per task
_MOST_EXAMINED = 1 << 21
_FEWEST_SYMBOLS = 4


class SymbolRecovery(TransformerMixin, BaseEstimator):
    """Oversampled frames to one sample per symbol, by a matched filter and blind timing.

    The filter is a root-raised cosine of roll-off 0.35, and each frame gets its own timing.
    The carrier is left as it is, and so is the signal's amplitude, for root-raised-cosine pulses.

    Parameters
    ----------
    samples_per_symbol : float, optional
        By default `fit` estimates it. At 1, frames pass through unchanged.

    Attributes
    ----------
    samples_per_symbol_ : float

    Examples
    --------
    >>> from simulate import generate
    >>> iq = generate("QPSK", n_frames=20, n_samples=1024, samples_per_symbol=8, rng=0).iq
    >>> SymbolRecovery().fit_transform(iq).shape
    (20, 128)
    """

    def __init__(self, samples_per_symbol: float | None = None) -> None:
        self.samples_per_symbol = samples_per_symbol

    def fit(self, iq: ArrayLike, labels: Any = None) -> Self:
        """Settle the symbol rate, which all frames share."""
        frames, period = as_frames(iq), self.samples_per_symbol
        frames = frames.reshape(-1, frames.shape[-1])
        if period is None:
            period = estimate_period(unit_frames(frames[:: frames.size // _MOST_EXAMINED + 1]))
        elif isinstance(period, bool) or not isinstance(period, Real) or not 1 <= period < np.inf:
            raise ValueError(f"samples_per_symbol must be a number from 1 up, not {period!r}")
        self.samples_per_symbol_ = float(period)
        return self

    def transform(self, iq: ArrayLike) -> NDArray[Any]:
        """Return ``(..., n_symbols)`` for frames of shape ``(..., n_samples)``."""
        check_is_fitted(self)
        frames, period = as_frames(iq), self.samples_per_symbol_
        if period == 1:
            return frames
        n_samples = frames.shape[-1]
        n_symbols = int(n_samples / period)
        if n_symbols < _FEWEST_SYMBOLS:
            raise ValueError(
                f"frames of {n_samples} samples hold fewer than {_FEWEST_SYMBOLS} symbols "
                f"at {period:g} samples per symbol"
            )
        rows = frames.reshape(-1, n_samples)
        out = np.empty((len(rows), n_symbols), rows.dtype)
        size = fft.next_fast_len(n_samples + int(4 * period))  # the filter must not wrap round

        def recover(start: int, stop: int) -> None:
            peaks = np.abs(rows[start:stop]).max(axis=1, keepdims=True)
            scaled = (rows[start:stop] / peaks).astype(np.complex64, copy=False)
            grid, step = to_symbol_grid(fft.fft(scaled, size), 1 / period)
            times = symbol_times(power(grid[:, : round(n_symbols * step)]), step, n_symbols)
            out[start:stop] = interpolate(grid, times) * peaks

        in_blocks(recover, len(rows), max(1, _BLOCK // n_samples))
        return out.reshape(*frames.shape[:-1], n_symbols)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.no_validation = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def estimate_period(frames: NDArray[np.complex64]) -> float:
    """Return the samples per symbol that frames of unit power share; 1 if not oversampled."""
    length = min(frames.shape[1], 4096)
    if length < 4 * _FEWEST_SYMBOLS:
        return 1.0
    rows = frames[:, : frames.shape[1] // length * length].reshape(-1, length)
    rows = rows - rows.mean(axis=1, keepdims=True)
    spectra = fft.fft(rows)
    density = fft.fftshift(power(spectra).mean(axis=0))
    neighbours = power(np.vecdot(rows[:, 1:], rows[:, :-1])).mean() / length**2
    if neighbours < (1 + 6 / np.sqrt(len(rows))) / length:  # white: every sample is a symbol
        return 1.0
    floor = np.quantile(density, 0.1)
    low, high = span(density - floor, 0.9)
    width = (high - low) / length
    # The envelope's line is clearer without the noise outside the band. Trimming the band also
    # gives square pulses and FSK an envelope.
    apart = np.abs((fft.fftfreq(length) - (low + high - 1) / 2 / length + 1) % 1 - 0.5)
    envelopes = power(fft.ifft(spectra * (apart < 0.9 * width + 2 / length)))
    envelopes -= envelopes.mean(axis=1, keepdims=True)
    lines = power(fft.fft(envelopes, 4 * length)).mean(axis=0)
    rise = lines / (
        median_filter(lines, 41 + 2 * (length // 64), mode="wrap") + 1e-6 * lines.mean()
    )
    rise = rise[: 2 * length + 2] - 1
    rise[: max(4 * _FEWEST_SYMBOLS, int(width * length))] = 0
    found = runs(rise > max(6 / np.sqrt(len(rows)) + 14 / len(rows), 0.3 * rise.max()))
    if not len(found):
        return 1.0 if width > 0.45 else 1 / width
    top = found[0, 0] + int(np.argmax(rise[slice(*found[0])]))
    rate = float(peak_position(lines, top)) / (4 * length)
    if width > 0.55 and rate < 0.49:  # below two samples per symbol, the line is an alias
        rate = 1 - rate
    whole = round(1 / rate)
    return float(whole) if abs(rate - 1 / whole) < 0.2 / length else 1 / rate
