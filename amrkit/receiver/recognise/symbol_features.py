"""What the recogniser sees of a signal's symbols, read both as points and as tones."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.recognise.cyclic import CyclicFeatures
from amrkit.receiver.recognise.statistics import (
    Features,
    floored_log,
    histogram,
    moments,
    shape_of,
    standardised,
    variance,
)
from amrkit.receiver.recognise.symbols import Points, recover_tones
from amrkit_core.dsp.carrier import harmonics, lock_carrier
from amrkit_core.dsp.spectra import (
    TINY,
    Samples,
    periodograms,
    pool,
    power,
    smooth,
)
from cumulants import extract_cumulants

_CUMULANTS = ("C20", "C40", "C41", "C42", "C60", "C61", "C63", "C80")
_ORDERS = (1, 2, 4, 8, 12, 16)


def symbol_features(cyclic: CyclicFeatures, rate: float, points: Points) -> dict[str, Features]:
    return {
        "line spacing": _spacings(cyclic, rate),
        "constellation": _points(points),
        "tones": _tones(*recover_tones(cyclic.baseband.samples, rate)),
    }


def line_pairs(spectrum: NDArray, rate: float) -> tuple[NDArray, float]:
    """Return the autocorrelation of a spectrum's lines, and the lag in it that is `rate`."""
    width = max(2, len(spectrum) // 1024)
    pooled = pool(spectrum, width)
    lines = np.maximum(pooled - 2 * np.exp(smooth(np.log(pooled + TINY), 33)), 0).astype(float)
    pairs = fft.irfft(power(fft.rfft(lines, 2 * fft.next_fast_len(len(lines), True))))[: len(lines)]
    return pairs / (pairs[0] + TINY), rate * len(spectrum) / width


def _spacings(cyclic: CyclicFeatures, rate: float) -> Features:
    """Describe how far lines, even smeared ones, come in pairs spaced by the symbol rate.

    Those of x**2 do only at an index of one half, which tells MSK from other FSKs.
    """
    for spectrum in cyclic.powers:
        pairs, step = line_pairs(spectrum, rate)
        for multiple in (0.5, 1, 2):
            yield pairs.take(round(multiple * step) + np.arange(-1, 2), mode="clip").max()
        nearest = int(step / 3) + 4
        best = nearest + int(np.argmax(np.append(pairs[nearest:], 0)))
        yield floored_log(abs(best / step - 1), 0.01), pairs.take(best, mode="clip")


def _points(points: Points) -> Features:
    values, signal = points.values, 1 - points.noise
    energy, n = power(values), len(values)
    radius = np.sqrt(energy)
    yield np.log(n), floored_log(points.noise, 1e-3)
    yield histogram(radius, 0, 2, 24)
    fourth = energy @ energy / n - 2
    sixth = energy**2 @ energy / n - 9 * fourth - 6
    yield (
        np.clip([fourth, fourth / signal**2], -1.3, 0.3),
        np.clip([sixth, sixth / signal**3], -1, 5),
    )
    mean, spread, *_ = moments(power(points.unequalised))
    yield floored_log([fourth + 1, spread / (mean**2 + TINY)], 0.003)
    # Magnified where the orders of QAM lie, and weighed by how well this many symbols fix it.
    excess = (fourth / signal**2 + 0.66) * np.sqrt(n) * signal**2
    yield np.tanh(excess / 3), np.tanh(12 * (fourth / signal**2 + 0.68))
    yield from _harmonics(values, signal)
    locked = lock_carrier(values, 4)[0]
    if locked.std() > 1e-4:
        found = np.abs(extract_cumulants(locked, _CUMULANTS))
    else:
        found = np.zeros(len(_CUMULANTS))
    yield np.log1p(found), np.log1p(found / signal ** np.array([1, 2, 2, 2, 3, 3, 3, 4]))
    rings = (radius * 5 - 1).clip(0, 7).astype(np.intp)
    angle, counts = np.angle(locked), np.bincount(rings, minlength=8) + 8
    for order in (4, 8, 12):
        yield np.bincount(rings, np.cos(order * angle), 8) / counts
    # A square grid shows as a comb in I and Q: these are its teeth for 16, 32, 64 and 256 points.
    axes = (locked[:2048] * np.complex64(np.exp(0.25j * np.pi) / np.sqrt(signal))).view(np.float32)
    for mean_square in (2, 10, 20, 42, 170):
        yield np.mean(np.cos(np.float32(np.pi * np.sqrt(mean_square)) * axes))
    axes = (locked[:2048] / np.float32(np.sqrt(signal))).view(np.float32)
    yield np.mean(np.cos(np.float32(np.pi * np.sqrt(20)) * axes))


def _harmonics(values: Samples, signal: float) -> Features:
    """Describe the lines in the symbols' powers: over all of them, in blocks, and step by step."""
    n, lines = len(values), harmonics(values, _ORDERS)
    size, block = fft.next_fast_len(2 * n), min(48, n)
    energies = np.vecdot(lines, lines).real + TINY
    spectra = periodograms(list(lines), size)
    tops = spectra.argmax(axis=1)
    heights, places = spectra[np.arange(len(tops)), tops] / energies, np.minimum(tops, size - tops)
    blocks = lines[:, : n // block * block].reshape(len(lines), -1, block)
    pieces = power(fft.fft(blocks, 2 * block)).sum(axis=1)
    steps = np.vecdot(lines[:, :-1], lines[:, 1:]) / energies
    rises = floored_log(pieces.max(axis=1) / (pieces.mean(axis=1) + TINY) - 1, 0.1)
    for k, height in enumerate(heights):
        yield np.log(height + 1), np.sqrt(height / n), places[k] / size
        if _ORDERS[k] == 4:
            strength = np.sqrt(max(height - 1, 0) * energies[k]) / n / signal**2
            yield min(strength, 1.2), np.tanh(6 * (strength - 0.6)), np.tanh(height / 12)
        yield rises[k], steps[k].real, abs(steps[k])


def _tones(tones: NDArray, purity: NDArray) -> Features:
    ranks = np.array([0.02, 0.98]) * (len(tones) - 1)
    tones = tones.clip(*np.interp(ranks, np.arange(len(tones)), np.sort(tones)))
    spread = variance(tones) ** 0.5
    standard = standardised(tones).astype(np.float32)
    yield floored_log(spread, 0.02), min(spread, 0.6), purity.mean(), variance(purity) ** 0.5
    yield histogram(np.abs(standard), 0, 2.25, 15)
    yield shape_of(standard)
    yield [standard[lag:] @ standard[:-lag] / max(len(tones) - lag, 1) for lag in (1, 2)]
    # Evenly spaced tones make the distribution periodic; the period tells how many there are.
    counts = np.bincount((standard.clip(-3.9, 3.9) * 16 + 64).astype(np.intp), minlength=128)
    comb = np.abs(fft.rfft(counts, 512)) / len(tones)
    yield comb[8:168].reshape(-1, 8).max(axis=1)
