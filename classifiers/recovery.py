"""Timing recovery as a scikit-learn transformer, for oversampled frames."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from amrkit_core.dsp.spectra import power
from amrkit_core.dsp.symbol_rate import FEWEST_SYMBOLS, samples_per_symbol
from amrkit_core.dsp.timing import interpolate, symbol_times, to_symbol_grid
from amrkit_core.iq import as_frames
from amrkit_core.state import Stored
from amrkit_core.threads import in_blocks
from amrkit_core.training_set import TrainingSet

_BLOCK = 1 << 16  # samples per task


class SymbolRecovery(Stored, TransformerMixin, BaseEstimator):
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

    STATE: ClassVar[dict[str, Any]] = {"samples_per_symbol": float, "training_set": TrainingSet}

    def __init__(self, samples_per_symbol: float | None = None) -> None:
        self.samples_per_symbol = samples_per_symbol

    def fit(self, iq: ArrayLike, labels: Any = None) -> Self:
        """Settle the symbol rate, which all frames share."""
        frames, period = as_frames(iq), self.samples_per_symbol
        frames = frames.reshape(-1, frames.shape[-1])
        if period is None:
            period = samples_per_symbol(frames)
        elif isinstance(period, bool) or not isinstance(period, Real) or not 1 <= period < np.inf:
            raise ValueError(f"samples_per_symbol must be a number from 1 up, not {period!r}")
        self.samples_per_symbol_, self.training_set_ = float(period), TrainingSet.of(frames)
        return self

    def transform(self, iq: ArrayLike) -> NDArray[Any]:
        """Return ``(..., n_symbols)`` for frames of shape ``(..., n_samples)``."""
        check_is_fitted(self)
        frames, period = as_frames(iq), self.samples_per_symbol_
        if period == 1:
            return frames
        n_samples = frames.shape[-1]
        n_symbols = int(n_samples / period)
        if n_symbols < FEWEST_SYMBOLS:
            raise ValueError(
                f"frames of {n_samples} samples hold fewer than {FEWEST_SYMBOLS} symbols "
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
