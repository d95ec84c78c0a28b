"""From a baseband and its symbol rate to symbols: equalised points, or the tones of an FSK."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.baseband import Baseband
from amrkit.receiver.clock import Clues
from amrkit.receiver.spectra import TINY, Samples, peak_position, power, smooth
from amrkit.receiver.timing import interpolate, matched_filter, symbol_times, to_symbol_grid
from simulate.modulations import Modulation

_MAX_TONES = 1500
_TAPS = 11  # half a symbol apart


@dataclass(eq=False)
class Points:
    """Symbols of unit power, still turning with the carrier; `noise` is a share of that power."""

    values: Samples
    noise: float
    unequalised: Samples


def recover_points(baseband: Baseband, rate: float, modulation: Modulation | None = None) -> Points:
    """Return the symbols of a linear `modulation`, `rate` of them per baseband sample."""
    grid, period = to_symbol_grid(baseband.spectrum, rate, 0.5)
    grid = grid[: int(len(baseband.samples) * rate * period)]
    n_symbols = max(4, int(len(grid) / period) - 1)
    if modulation and modulation.staggered:
        return _unstagger(grid, period, n_symbols)
    times = symbol_times(power(grid), period, n_symbols)
    halves = interpolate(grid, np.column_stack([times, times + period / 2]).ravel())
    values, taps = halves[::2], np.ones(1)
    is_keyed = modulation is not None and modulation.name == "OOK"  # whose pauses are symbols
    is_on = _transmitting(values) | is_keyed
    if is_on.sum() >= 150 and not is_keyed:
        values, taps = _equalise(halves, is_on)
    else:
        values = values[is_on]
    frequency = fft.fftfreq(64, 0.5)
    response = power(fft.fft(taps, 64) * matched_filter(frequency, 0.5))
    noise = (
        baseband.noise
        * rate
        * 2
        * np.mean(response * (np.abs(frequency) * rate < baseband.passband / 2))
    )
    total = float(np.mean(power(values))) + TINY
    return Points(
        values * np.float32(total**-0.5), min(float(noise) / total, 0.9), halves[::2][is_on]
    )


def _transmitting(values: Samples) -> NDArray[np.bool_]:
    """Return which symbols are not in a pause between packets."""
    level = smooth(power(values), 25)
    is_on = level > 0.3 * level.mean()
    return is_on if is_on.sum() >= 4 else np.ones(len(values), bool)


def _equalise(halves: Samples, is_on: NDArray[np.bool_]) -> tuple[Samples, NDArray]:
    """Return the symbols and taps of the filter whose output is least Gaussian.

    This is the super-exponential method of Shalvi and Weinstein, which needs no carrier.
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


def _unstagger(grid: Samples, period: float, n_symbols: int) -> Points:
    """Return offset QPSK as plain QPSK, using the two lines of its square."""
    n = np.arange(len(grid))
    size = fft.next_fast_len(4 * len(grid))
    lines = power(fft.fft(grid * grid, size))
    shift = round(size / period)
    pair = np.roll(lines, shift) + np.roll(lines, -shift)
    top = int(np.argmax(pair * (np.abs(fft.fftfreq(size)) < 0.3 / period)))
    grid = grid * np.exp(-1j * np.pi * fft.fftfreq(size)[top] * n)
    memory = 100 * period
    upper, lower = (smooth(grid**2 * np.exp(k * 2j * np.pi * n / period), memory) for k in (-1, 1))
    grid = (grid * np.exp(-0.25j * np.unwrap(np.angle(upper * lower)))).astype(np.complex64)
    times = symbol_times(grid.real**2 - grid.imag**2, period, n_symbols)
    values = interpolate(grid, times).real + 1j * interpolate(grid, times + period / 2).imag
    values /= np.float32(np.sqrt(np.mean(power(values))) + TINY)
    return Points(values, 0.0, values)


def harmonic(values: Samples, order: int) -> Samples:
    """Return the symbols with their phases multiplied by `order`, the outer ones weighing most."""
    energy = np.minimum(power(values), 4)
    angle = np.angle(values) * np.float32(order)
    out = np.empty_like(values)
    weight = np.sqrt(energy) if order == 1 else energy if order == 2 else energy**2
    out.real, out.imag = weight * np.cos(angle), weight * np.sin(angle)
    return out


def lock_carrier(values: Samples, order: int, *, reach: float = 0.5) -> tuple[Samples, float]:
    """Return symbols with `order`-fold symmetry held still, and the cycles per symbol removed.

    The line of their `order`-th power, sought within `reach` cycles per symbol, gives the
    frequency. Its phase is then followed as closely as its strength allows.
    """
    line, n = harmonic(values, order), np.arange(len(values))
    size = fft.next_fast_len(2 * len(values))
    spectrum = power(fft.fft(line, size))
    top = int(np.argmax(spectrum * (np.abs(fft.fftfreq(size)) <= reach)))
    frequency = (float(peak_position(spectrum, top)) / size + 0.5) % 1 - 0.5
    line *= _turn(-2 * np.pi * frequency * n)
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
    phase = coarse + np.angle(others * _turn(-coarse)) + 2 * np.pi * frequency * n
    return values * _turn(-phase / order), frequency / order


def _turn(radians: NDArray) -> Samples:
    angle = (radians - 2 * np.pi * np.rint(radians / (2 * np.pi))).astype(np.float32)
    return np.cos(angle) + np.complex64(1j) * np.sin(angle)


def recover_tones(clues: Clues, rate: float) -> tuple[NDArray, NDArray]:
    """Return each symbol's frequency, in cycles per symbol, and the share of power in that tone."""
    x, period = clues.baseband.samples, 1 / rate
    n_symbols = int(np.clip(len(x) * rate - 2, 1, _MAX_TONES))
    used = int((n_symbols + 2) * period)
    width = max(2, min(round(period), len(x)))
    # The frequency is steadiest, and so the sum of its steps is largest, mid-symbol.
    steps = smooth(clues.steps[:used], 0.8 * period)
    pulses = power(steps - steps.mean())
    starts = np.rint(symbol_times(pulses, period, n_symbols) - width / 2 + 0.5).astype(int)
    rows = sliding_window_view(x, width)[starts.clip(0, len(x) - width)]
    energy = power(rows).sum(axis=1)
    is_on = energy >= 0.25 * energy.mean()
    size = fft.next_fast_len(max(16, 3 * width))
    spectra = fft.fftshift(power(fft.fft(rows[is_on], size)), axes=1)
    tops = spectra.argmax(axis=1) + size * np.arange(len(spectra))
    tones = (peak_position(spectra.ravel(), tops) - tops + tops % size - size // 2) / size
    return tones * period, spectra.ravel()[tops] / (width * energy[is_on] + TINY)
