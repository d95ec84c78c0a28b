"""The cyclic prefix of OFDM, found blind (van de Beek, Sandell and Börjesson, 1997).

A symbol's end repeats one useful length earlier. The product of the samples with themselves at
that lag therefore has a mean, and pulses once a symbol. An echo gives the mean but no pulses.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit_core.dsp.oscillator import phasor
from amrkit_core.dsp.spectra import TINY, Samples, peak_position, pool, power, smooth

MOST_SAMPLES = 1 << 18
_SHORTEST, _LONGEST = 12, 8200  # useful lengths, in cycles of the bandwidth
_FEWEST_SYMBOLS = 6
_FINEST_BINS = 64  # over which the spectrum is flattened
_PREFIXES = 0.025, 0.55  # as shares of the useful length
# Noise exceeds n times its mean power once in exp(n) tries.
_ECHO_NATS, _LIKELY_NATS, _PULSE_NATS, _IF_EXPECTED = 20, 3, 16, 0.5
_MULTIPLES = 6, 4, 3, 2, 1.5
_SPLIT = 1.5  # samples by which the echo of pilots may be off
_REPEATING = 0.7  # the correlation of a training sequence, which no prefix reaches
_POINTS_IN_SYMBOL = 128  # at which the product is kept; four span the shortest prefix
# Of the power at no lag: the most that pilots echo, and the least that a looped waveform does.
_MOST_PILOTS, _LOOPED = 0.1, 0.5
_CANDIDATES, _LINE_BINS, _LINE_REACH = 8, 8, 4
_WEAKER = 0.1  # of the line of its pilots' echo, which a prefix's own line has at least


class Prefix(NamedTuple):
    """The `useful` length and the `period` of a symbol, in samples.

    `pulses` is the product at that lag, turned so that its pulses add up in phase.
    `strength` is the power of their line over the noise's.
    """

    useful: float
    period: float
    pulses: Samples
    strength: float

    def coherence(self, spans: NDArray[np.intp]) -> float:
        """Return 1 if the bursts between these indices keep to one symbol clock, or near 0."""
        totals = np.r_[0, np.cumsum(self.pulses, dtype=complex)]
        sums = np.diff(totals[spans.clip(0, len(self.pulses))])[:, 0]
        return float(abs(sums.sum()) / (np.abs(sums).sum() + TINY))


class _Echoes(NamedTuple):
    """The power at each lag, the same over that of its neighbours, and the samples."""

    powers: NDArray
    rises: NDArray
    samples: Samples

    def prefix_at(self, lag: int, strictness: float) -> Prefix | None:
        return _pulsing(self.samples, lag, float(peak_position(self.powers, lag)), strictness)

    def beyond_pilots(self, lag: float, least: float, slack: float = 0) -> Prefix | None:
        """Return a prefix at a multiple of `lag`: evenly spaced pilots repeat at its fractions."""
        likely = self.powers * (self.rises > _LIKELY_NATS)
        for multiple in _MULTIPLES:
            first = round(multiple * (lag - slack)) - 3
            near = likely[first : round(multiple * (lag + slack)) + 4]
            found = self.prefix_at(first + int(np.argmax(near)), 1) if near.any() else None
            if found and found.strength > least:
                return found
        return None


def _echoes(
    spectrum: NDArray, n_samples: int, bandwidth: float, width: float, shortest: int, longest: int
) -> _Echoes:
    """Lines and narrow neighbours repeat at every lag, so they are held to the usual level."""
    density = power(spectrum)
    local = smooth(density, width)
    usual = np.quantile(local[::16], 1 - min(bandwidth, 1) / 2)
    gains = np.minimum(usual / (local + np.float32(TINY)), 1) * (density < 20 * local)
    powers = power(fft.ifft(density * gains)[: longest + 1])
    rises = powers / (smooth(np.minimum(powers, 8 * np.median(powers)), 40 * shortest) + TINY)
    rises[:shortest] = 0
    return _Echoes(powers, rises, fft.ifft(spectrum * np.sqrt(gains))[:n_samples])


def find_prefix(samples: Samples, bandwidth: float, is_expected: bool = False) -> Prefix | None:
    """Return the prefix of a signal of this bandwidth in cycles per sample, if it shows one.

    Where one `is_expected`, less evidence will do for an echo that stands alone.
    """
    x = samples[:MOST_SAMPLES]
    shortest, longest = (
        int(_SHORTEST / bandwidth),
        min(len(x) // _FEWEST_SYMBOLS, int(_LONGEST / bandwidth)),
    )
    if longest < 2 * shortest:
        return None
    spectrum = fft.fft(x, fft.next_fast_len(len(x) + longest))

    def flattened(width: float) -> _Echoes:
        return _echoes(spectrum, len(x), bandwidth, width, shortest, longest)

    echoes, rises, _ = fine = flattened(_FINEST_BINS)
    others = np.abs(np.arange(len(rises)) - np.argmax(rises)) > shortest
    is_lone = rises[others].max(initial=0) < _ECHO_NATS
    strictness = _IF_EXPECTED if is_expected and is_lone else 1
    untried = echoes * (rises > (_IF_EXPECTED if is_expected else 1) * _ECHO_NATS)
    for rank in range(_CANDIDATES):
        if not untried[lag := int(np.argmax(untried))]:
            return None
        if found := fine.prefix_at(lag, strictness):
            return fine.beyond_pilots(found.useful, _WEAKER * found.strength) or found
        if not rank and lag > 2 * shortest and echoes[lag] < _MOST_PILOTS * echoes[0]:
            # Flattening the ripple that pilots make takes the prefix's echo, and splits their own.
            coarse = flattened(max(_FINEST_BINS, 2 * len(spectrum) / lag))
            if found := coarse.beyond_pilots(lag, 2 * _PULSE_NATS, _SPLIT):
                return found
        if echoes[lag] > _LOOPED * echoes[0] and lag > 8 * shortest:
            untried[lag // 2 :] = 0  # longer echoes only mirror the shorter
        reach = shortest // 4 + lag // 100  # what repeats whole does so at its multiples too
        for repeat in range(lag, len(untried) if lag > 8 * shortest else lag + 1, lag):
            untried[repeat - reach : repeat + reach + 1] = 0
    return None


def _pulsing(x: Samples, lag: int, useful: float, strictness: float) -> Prefix | None:
    product = x[lag:] * x[:-lag].conj()
    product *= np.abs(smooth(product, 1.2 * lag)) < _REPEATING * smooth(np.abs(product), 1.2 * lag)
    step = lag // _POINTS_IN_SYMBOL + 1
    pooled = pool(product, step)
    both = power(fft.fft(step * (pooled - pooled.mean()), fft.next_fast_len(2 * len(pooled))))
    size = step * len(both)
    low, high = (int(size / useful / (1 + share)) for share in _PREFIXES[::-1])
    bins = np.arange(low, high + 2)
    lines = both[bins] + both[-bins]
    top = int(np.argmax(lines))
    floor = 2 * np.median(both[low // 2 : 3 * high]) / np.log(2)
    # Pulses as short as a prefix have lines nearly as strong as any slower. Pilots do not.
    slowest = max(abs(product.sum()) ** 2, both[: low // 2].max(), both[-(low // 2) :].max())
    expected = 2 * slowest * np.sinc(1 - useful * (low + top) / size) ** 2
    if lines[top] <= max(strictness * _PULSE_NATS / 1.6 * floor, expected / 4):
        return None
    if np.count_nonzero(lines > lines[top] / 2) > _LINE_BINS:  # the comb of a radar's pulses
        return None
    near = (
        low + top + np.arange(-_LINE_REACH, _LINE_REACH + 1)
    )  # packets out of step split the line
    rate = float(np.average(near, weights=both[near] + both[-near])) / size
    if rate * useful * (1 + _PREFIXES[0]) > 1:  # a repeated packet
        return None
    turns = phasor(-2 * np.pi * rate * np.arange(len(product)))
    return Prefix(useful, 1 / rate, product * turns, float(lines[top] / (floor + TINY)))
