"""A demodulated envelope or frequency as a series of levels, and the lengths of its runs."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.spectra import TINY, quantile, smooth

_LAGS = np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 3])  # symbols
_WHOLE = 0.85  # the mean cosine of runs that stray by a tenth of a symbol
_MAX_RUNS = 400


class Levels:
    """A series smoothed as much as its own pace allows, and at least over `least` samples."""

    def __init__(self, raw: NDArray, autocovariance: NDArray, least: int) -> None:
        self.correlation = autocovariance[: len(autocovariance) // 2] / (autocovariance[0] + TINY)
        falls = self.correlation[3 : len(raw) // 24 + 5] < 0.72 * self.correlation[3]
        self.width = max(1, int(np.argmax(falls)))
        self.values = smooth(raw, max(least, self.width))

    def edges(self) -> NDArray:
        """Return a series that peaks at each change of level."""
        lag = self.width // 2 + 1
        out = np.zeros_like(self.values)
        out[lag:-lag] = self.values[2 * lag :] - self.values[: -2 * lag]
        return np.square(out, out=out)

    @cached_property
    def runs(self) -> NDArray:
        """The lengths for which it stays high and low, in turn."""
        values = self.values[: _MAX_RUNS * (8 + 3 * self.width)]
        low, high = quantile(values[::3], 0.07), quantile(values[::3], 0.93)
        offset = values - (low + high) / 2
        clear = np.flatnonzero(np.abs(offset) > 0.15 * (high - low))
        turns = np.flatnonzero(np.diff(offset[clear] > 0))
        lengths = np.diff(clear[turns] + clear[turns + 1])[:_MAX_RUNS] / 2
        return lengths if len(lengths) >= 4 else np.full(4, float(len(values)))

    def start_stop_period(self) -> float | None:
        """Return the bit length of characters with one and a half stop bits, which show no line."""
        period = float(np.median(self.runs[self.runs < 1.25 * quantile(self.runs, 0.1)]))
        halves = np.rint(2 * self.runs / period)
        fits = (np.abs(2 * self.runs / period - halves) < 0.2) & (halves > 1) & (halves < 16)
        if fits.sum() < max(0.9 * len(fits), 60) or not 0.15 < np.mean(halves[fits] % 2) < 0.35:
            return None
        return float(2 * self.runs[fits].sum() / halves[fits].sum())

    def whole_rate(self, rates: NDArray) -> float | None:
        """Return the runs' own rate near the lowest of `rates` at which they last whole symbols."""
        fits = np.cos(2 * np.pi * np.outer(rates, self.runs)).mean(axis=1)
        is_whole = (fits > _WHOLE) & (rates * quantile(self.runs, 0.15) > 0.75)
        if len(self.runs) < 40 or not is_whole.any():
            return None
        return float(np.rint(self.runs * rates[is_whole].min()).sum() / self.runs.sum())

    def describe(self, periods: NDArray) -> list[NDArray]:
        """Return how well each symbol period explains this trace."""
        lags = np.rint(periods[:, None] * _LAGS).astype(int)
        counts = (self.runs / periods[:, None]).astype(np.float32)
        pairs = counts[:, 1:] + counts[:, :-1]  # unaffected by pulses that are all too long
        shares = [
            counts < 0.65,
            np.abs(counts - 1) < 0.35,
            np.abs(counts - 2) < 0.35,
            np.cos(2 * np.pi * counts),
            np.cos(2 * np.pi * pairs),
            np.cos(np.pi * pairs),
        ]
        means = [share @ np.full(share.shape[1], 1 / share.shape[1], "f4") for share in shares]
        shortest = np.log(quantile(self.runs, 0.15) / periods).clip(-3, 3)
        return [self.correlation.take(lags, mode="clip"), np.transpose([*means, shortest])]
