"""Evidence of a symbol rate: spectral lines of several nonlinearities, and run lengths.

No one nonlinearity serves every modulation, so each proposes candidates, and every candidate
is described by all of them for the recogniser to rank.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.baseband import Baseband
from amrkit.receiver.recognise.levels import Levels
from amrkit.receiver.recognise.statistics import prominence, variance
from amrkit_core.dsp.spectra import (
    TINY,
    delay_product,
    peak_position,
    periodograms,
    power,
    quantile,
)
from amrkit_core.kernels import kernel

_DELAYS = (2, 5, 12)
_MULTIPLES = np.array([1, 2, 3, 1 / 2, 1 / 3, 1.5])
_MAX_CANDIDATES = 32


class CyclicFeatures:
    """The nonlinear spectra of one signal.

    Attributes
    ----------
    spectra, rises : ndarray, shape (13, size / 2 + 1)
        Indexed by rate in bins of its transform, and their `prominence`.
    powers, power_rises : ndarray, shape (3, size)
        Of x, x**2 and x**4, with 0 Hz in the middle.
    products, delayed
        Delay products less their means, and their periodograms.
    """

    def __init__(self, baseband: Baseband) -> None:
        x, self.size = baseband.samples, baseband.size
        self.baseband, self.steps = baseband, delay_product(x, 1)
        self.spectra = np.empty((13, self.size // 2 + 1), np.float32)
        self.rises = np.empty_like(self.spectra)
        self._demodulate()
        self.products = [delay_product(x, delay) for delay in _DELAYS]
        for product in self.products:
            product -= product.sum() / len(x)
        squared = x * x
        self.delayed, square = np.split(periodograms([*self.products, squared], self.size), [3])
        for both, folded in zip(self.delayed, self.spectra[6:9], strict=True):
            folded[0] = 2 * both[0]
            np.add(both[1 : len(folded)], both[: -len(folded) : -1], out=folded[1:])
        self.rises[:9] = prominence(self.spectra[:9])

        squared *= squared
        squared *= 1 / (baseband.energy + np.float32(0.3))  # tames the peaks of noise
        powers = power(baseband.spectrum), square[0], power(fft.fft(squared, self.size))
        self.powers = fft.fftshift(powers, axes=1)
        self.power_rises = prominence(self.powers)
        self._fold_powers()
        self.lowest = max(3, round(8 * self.size / len(x)))
        self.rises[:, : self.lowest] = 0

    def _demodulate(self) -> None:
        """Find the envelope and the frequency, and the spectra that come from them."""
        magnitude = np.sqrt(self.baseband.energy)
        limited = self.steps.imag / (np.abs(self.steps) + np.float32(0.3))
        self.spectra[4:6] = periodograms([magnitude, limited], self.size, centred=True)
        autocovariances = fft.irfft(self.spectra[4:6])
        self.envelope = Levels(magnitude, autocovariances[0], 1)
        self.frequency = Levels(limited, autocovariances[1], 2)
        self.frequency.values -= self.frequency.values.mean()
        series = [
            self.baseband.energy,
            self.envelope.edges(),
            self.frequency.edges(),
            np.square(self.frequency.values),
        ]
        self.spectra[:4] = periodograms(series, self.size, centred=True)

    def _fold_powers(self) -> None:
        """Index the lines of the signal's powers by rate."""
        pairs = (self.powers, self.spectra), (self.power_rises, self.rises)
        for k, (spectrum, rise) in enumerate(zip(self.powers, self.power_rises, strict=True)):
            # Lines come in rows spaced by the rate: look outwards from the strongest.
            top = int(np.argmax(spectrum * (rise > min(3.0, rise.max() - 0.01))))
            for sources, targets in pairs:
                _greater_side(sources[k], top, targets[9 + k])
        # The two lines in the square of offset QPSK lie one rate either side of twice the
        # carrier, which the fourth power places even where they are too faint to.
        middle = self.size // 2
        carrier = int(np.argmax(self.power_rises[2][middle - middle // 4 : middle + middle // 4]))
        for sources, targets in pairs:
            _both_sides(sources[1], (2 * middle + carrier - middle // 4 + 1) // 2, targets[12])

    def candidates(self) -> NDArray[np.float64]:
        """Return likely symbol rates, in cycles per baseband sample."""
        scored: list[tuple[float, Any]] = []
        best = _best_lines(self.spectra, self.rises, max(4, self.size // 256))
        flat = best + self.rises.shape[1] * np.arange(len(best))[:, None]
        all_bins = (peak_position(self.spectra.ravel(), flat) - flat + best).tolist()
        all_scores = (self.rises.take(flat) - [0, 0.5, 1, 0]).tolist()
        for row, (scores, bins) in enumerate(zip(all_scores, all_bins, strict=True)):
            spectrum, rise = self.spectra[row], self.rises[row]
            scored += zip(scores, bins, strict=True)
            if row == 10:
                scored += [(scores[1], bins[1] / 2), (scores[3], bins[3] / 2)]
            if row in (4, 5, 9):  # a preamble of alternate symbols
                scored += [(scores[0] - 1, 2 * bins[0]), (scores[3] - 1, 2 * bins[3])]
            if row in (1, 2, 10):
                scored += [(scores[0] - 1, bins[0] / 2), (scores[0] - 2, bins[0] / 3)]
            if row in (1, 2, 6, 8):  # sharp edges give many harmonics, of which this is the first
                first = int(np.argmax(rise > max(3.0, 0.6 * scores[0])))
                first += int(np.argmax(rise[first : first + 4]))
                scored.append((rise[first], peak_position(spectrum, first)))
        for row, levels in ((1, self.envelope), (2, self.frequency)):
            shortest = levels.runs[levels.runs <= 1.5 * quantile(levels.runs, 0.15)].mean()
            low, high = (int(self.size / shortest * k) for k in (0.72, 1.3))
            if self.lowest <= high < self.size // 2:
                best = low + int(np.argmax(self.spectra[row, low : high + 1]))
                scored.append((6, peak_position(self.spectra[row], best)))
        scores, positions = np.array(scored, float).T
        positions = positions[np.lexsort((-positions, -scores))]
        kept = _distinct(positions[(self.lowest <= positions) & (positions < 0.49 * self.size)])
        return kept / self.size if len(kept) else np.array([0.23])

    def describe(self, rates: NDArray) -> NDArray[np.float32]:
        """Return the evidence for each of `rates`, ``(n_rates, n_features)``."""
        bins = np.rint(rates[:, None] * _MULTIPLES * self.size).astype(int)
        near = bins[..., None] + [-1, 0, 1]
        rises = self.rises.take(near, axis=1, mode="clip").max(axis=-1) * (bins < self.size // 2)
        heights = self.spectra.take(near[:, 0], axis=1, mode="clip").max(axis=-1)
        shares = heights / (self.spectra.sum(axis=1, keepdims=True) + TINY)
        n, baseband = len(self.baseband.samples), self.baseband
        overall = [
            np.log(n),
            np.log(baseband.snr).clip(-2, 8),
            np.log(variance(baseband.energy) + 1e-3),
        ]
        overall += [*np.log([self.envelope.width, self.frequency.width]), *self.rises.max(axis=1)]
        columns = [
            np.moveaxis(rises, 0, 1).reshape(len(rates), -1).clip(1),
            np.log(shares.T + 1e-5),
            np.column_stack([np.log(rates), 10 * rates, np.log(rates * n)]),
            *self.envelope.describe(1 / rates),
            *self.frequency.describe(1 / rates),
            np.tile(overall, (len(rates), 1)),
        ]
        return np.hstack(columns, dtype=np.float32)


@kernel
def _distinct(positions: NDArray) -> NDArray:
    """Return the first `positions`, in bins, that are not close to an earlier one."""
    kept, count = np.empty(_MAX_CANDIDATES), 0
    for position in positions:
        is_new = count < _MAX_CANDIDATES
        for old in kept[:count]:
            is_new = is_new and abs(position - old) > min(0.008 * old, 6)
        if is_new:
            kept[count], count = position, count + 1
    return kept[:count]


@kernel
def _best_lines(spectra: NDArray, rises: NDArray, block: int) -> NDArray:
    """Return the bins of each row's three most prominent lines, and of its strongest clear one.

    Each `block` of bins has one line at most.
    """
    best = np.zeros((len(rises), 4), np.intp)
    for row in range(len(rises)):
        rise, heights, strongest = rises[row], np.full(3, -np.inf), -1.0
        for first in range(0, len(rise) - block + 1, block):
            peak = first + np.argmax(rise[first : first + block])
            strength = spectra[row, peak] if rise[peak] > 2.5 else 0.0
            if strength > strongest:
                strongest, best[row, 3] = strength, peak
            for rank in range(2, -1, -1):
                if rise[peak] > heights[rank]:
                    if rank < 2:
                        heights[rank + 1], best[row, rank + 1] = heights[rank], best[row, rank]
                    heights[rank], best[row, rank] = rise[peak], peak
    return best


@kernel
def _greater_side(spectrum: NDArray, centre: int, out: NDArray) -> None:
    """Fill `out` with the greater of the two bins at each distance from `centre`."""
    for k in range(len(out)):  # negative indices wrap
        out[k] = max(spectrum[centre + k - len(spectrum)], spectrum[centre - k])


@kernel
def _both_sides(spectrum: NDArray, centre: int, out: NDArray) -> None:
    """Fill `out` with 0.6 of the sum of the lines at each distance either side of `centre`."""
    for k in range(len(out)):
        total = 0.0
        for place in centre + k, centre - k:
            if 0 <= place < len(spectrum):
                total += max(spectrum[place], spectrum[max(place - 1, 0)])
        out[k] = 0.6 * total
