"""Carrier recovery by the M-th power of the symbols (Viterbi and Viterbi, 1983)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit_core.dsp.oscillator import phasor
from amrkit_core.dsp.spectra import TINY, Samples, peak_position, power, smooth


def harmonics(values: Samples, orders: Sequence[int]) -> Samples:
    """Return the symbols with their phases times each order, the outer ones weighing most."""
    energy, phase = np.minimum(power(values), 4), np.angle(values)
    out = np.empty((len(orders), len(values)), np.complex64)
    for row, order in zip(out, orders, strict=True):
        weight = np.sqrt(energy) if order == 1 else energy if order == 2 else energy**2
        angle = phase * np.float32(order)
        row.real, row.imag = weight * np.cos(angle), weight * np.sin(angle)
    return out


def lock_carrier(values: Samples, order: int, *, reach: float = 0.5) -> tuple[Samples, float]:
    """Return symbols with `order`-fold symmetry held still, and the cycles per symbol removed.

    The line of their `order`-th power, sought within `reach` cycles per symbol, gives the
    frequency. Its phase is then followed as closely as its strength allows.
    """
    line, n = harmonics(values, [order])[0], np.arange(len(values))
    size = fft.next_fast_len(2 * len(values))
    spectrum = power(fft.fft(line, size))
    top = int(np.argmax(spectrum * (np.abs(fft.fftfreq(size)) <= reach)))
    frequency = (float(peak_position(spectrum, top)) / size + 0.5) % 1 - 0.5
    line *= phasor(-2 * np.pi * frequency * n)
    total = float(np.mean(power(line))) + TINY
    block = min(64, len(line))
    means = line[: len(line) // block * block].reshape(-1, block).mean(axis=1)
    steady = max(
        float(np.mean(power(means))) / total - 1 / block, spectrum[top] / total / len(n) ** 2
    )
    memory = float(np.clip(25 / (steady + 1e-9), 25, len(line)))
    # Leaving each symbol out of its own estimate keeps noise from looking like a constellation.
    others = smooth(line, memory) - line / (int(memory) | 1)
    coarse = np.unwrap(np.angle(others[::8])).repeat(8)[: len(n)]
    phase = coarse + np.angle(others * phasor(-coarse)) + 2 * np.pi * frequency * n
    return values * phasor(-phase / order), frequency / order


def carrier_offsets(frames: NDArray, order: int, rotation: float, most: float) -> NDArray:
    """Return the carrier offsets, from the strongest line of the frames' `order`-th power."""
    n_samples, size = frames.shape[1], fft.next_fast_len(4 * frames.shape[1])
    line = phasor(order * np.angle(frames)) * phasor(-order * rotation * np.arange(n_samples))
    # Amplitude is raised less than phase is, or a few noisy samples would drown the line.
    spectrum = fft.fft(line * np.abs(frames) ** min(order, 3), size)
    reach = min(int(np.ceil(most * order * size)), size // 2)
    heights = np.abs(spectrum[:, np.arange(-reach - 1, reach + 2) % size])
    peaks = heights[:, 1:-1].argmax(axis=1)
    left, top, right = np.take_along_axis(heights, peaks[:, None] + np.arange(3), axis=1).T
    between = np.clip((right - left) / np.maximum(4 * top - 2 * (left + right), 1e-20), -0.5, 0.5)
    return (peaks - reach + between) / (size * order)


def staggered_carrier(x: Samples, period: float) -> float:
    """Return the carrier of offset QPSK, from its square's lines a symbol rate either side."""
    size = fft.next_fast_len(2 * len(x))
    density, shift = power(fft.fft(x * x, size)), round(size / period)
    # Drift spreads the lines, until the slope of the rest would outweigh them.
    lines = smooth(density, max(3, shift / 400)) / (smooth(density, max(15, shift / 8)) + TINY)
    pair = np.roll(lines, shift) + np.roll(lines, -shift)
    top = int(np.argmax(pair * (np.abs(fft.fftfreq(size)) < 0.2 / period)))
    return ((float(peak_position(pair, top)) / size + 0.5) % 1 - 0.5) / 2
