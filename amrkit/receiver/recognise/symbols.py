"""From a baseband and its symbol rate to symbols: equalised points, or the tones of an FSK."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.baseband import Baseband
from amrkit_core.dsp.carrier import staggered_carrier
from amrkit_core.dsp.equaliser import equalise
from amrkit_core.dsp.oscillator import phasor
from amrkit_core.dsp.spectra import (
    TINY,
    Samples,
    delay_product,
    peak_position,
    power,
    smooth,
)
from amrkit_core.dsp.timing import interpolate, matched_filter, symbol_times, to_symbol_grid
from simulate.modulations import Modulation

_MAX_TONES = 1500


@dataclass(eq=False)
class Points:
    """Symbols of unit power, still turning with the carrier; `noise` is a share of that power."""

    values: Samples
    noise: float
    unequalised: Samples


def recover_points(baseband: Baseband, rate: float, modulation: Modulation | None = None) -> Points:
    """Return the symbols of a linear `modulation`, `rate` of them per baseband sample."""
    is_staggered = bool(modulation and modulation.staggered)  # no equaliser will trim its filter
    grid, period = to_symbol_grid(baseband.spectrum, rate, 0.35 if is_staggered else 0.5)
    grid = grid[: int(len(baseband.samples) * rate * period)]
    n_symbols = max(4, int(len(grid) / period) - 1)
    if is_staggered:
        return _unstagger(grid, period, n_symbols)
    times = symbol_times(power(grid), period, n_symbols)
    halves = interpolate(grid, np.column_stack([times, times + period / 2]).ravel())
    values, taps = halves[::2], np.ones(1)
    is_keyed = modulation is not None and modulation.name == "OOK"  # whose pauses are symbols
    is_on = _transmitting(values) | is_keyed
    if is_on.sum() >= 150 and not is_keyed:
        values, taps = equalise(halves, is_on)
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


def _unstagger(grid: Samples, period: float, n_symbols: int) -> Points:
    """Return offset QPSK as plain QPSK, using the two lines of its square."""
    n = np.arange(len(grid))
    grid = grid * phasor(-2 * np.pi * staggered_carrier(grid, period) * n)
    memory = 300 * period
    upper, lower = (smooth(grid**2 * np.exp(k * 2j * np.pi * n / period), memory) for k in (-1, 1))
    grid = (grid * np.exp(-0.25j * np.unwrap(np.angle(upper * lower)))).astype(np.complex64)
    times = symbol_times(grid.real**2 - grid.imag**2, period, n_symbols)
    values = interpolate(grid, times).real + 1j * interpolate(grid, times + period / 2).imag
    values /= np.float32(np.sqrt(np.mean(power(values))) + TINY)
    return Points(values, 0.0, values)


def recover_tones(x: Samples, rate: float) -> tuple[NDArray, NDArray]:
    """Return each symbol's frequency, in cycles per symbol, and the share of power in that tone."""
    period = 1 / rate
    n_symbols = int(np.clip(len(x) * rate - 2, 1, _MAX_TONES))
    used = int((n_symbols + 2) * period)
    width = max(2, min(round(period), len(x)))
    # The frequency is steadiest, and so the sum of its steps is largest, mid-symbol.
    steps = smooth(delay_product(x[: used + 1], 1)[:used], 0.8 * period)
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
