"""OFDM and parallel-tone transmitters, fully or partly loaded."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit_core.dsp.oscillator import phasor
from simulate.modulations import MODULATIONS
from simulate.modulators import (
    linear,
    ofdm_chips,
    resampled,
)
from simulate.pulses import (
    root_raised_cosine,
)
from simulate.scenes.messages import (
    Rng,
    log_uniform,
)
from simulate.scenes.transmission import (
    Size,
    Transmission,
    draw_clock,
    draw_count,
    low_pass,
)

_USED = 0.82  # of the carriers
_BLOCK = 12  # carriers that are given to one user together


def multicarrier_transmission(rng: Rng, size: Size | None) -> Transmission:
    """Return OFDM as a stream or in packets, with pilots, idle resource blocks or DFT spreading."""
    if rng.random() < 0.08:
        return _parallel_tones(rng, size)
    n_carriers = int(rng.choice([16, 32, 64, 64, 64, 128, 128, 256, 256, 512, 1024, 1024, 2048]))
    shares = [0, 1 / 14, 1 / 8, 1 / 4, rng.uniform(0.03, 0.5)]
    prefix = rng.choice(shares, p=[0.17, 0.18, 0.13, 0.34, 0.18])
    period = (
        _USED / size.bandwidth if size else 1.0 if rng.random() < 0.15 else log_uniform(1, 12, rng)
    )
    while size and n_carriers > max(16, size.n_samples / period / 4):
        n_carriers //= 2
    clock = draw_clock(period, max(draw_count(rng), 5 * n_carriers), rng, size, 4 * n_carriers)
    n_prefix = round(prefix * n_carriers)
    carriers = _resource_grid(clock.n_symbols // (n_carriers + n_prefix) + 2, n_carriers, rng)
    chips = ofdm_chips(carriers, n_prefix, _USED * n_carriers).reshape(1, -1)
    samples = resampled(chips[:, rng.integers(n_carriers) :], clock)[0]
    if prefix and rng.random() < 0.35:  # packets, each with a repeated training symbol and a pause
        symbol, every = int(n_carriers * period), int(n_carriers * period * rng.uniform(10, 60))
        training = np.resize(samples[: symbol // rng.choice([1, 2, 4])], 2 * symbol)
        pause = int(symbol * rng.uniform(0, 3) * (size is None))
        for start in range(0, len(samples) - 2 * symbol, every):
            samples[start : start + 2 * symbol] = training
            samples[max(start - pause, 0) : start] *= rng.choice([0, 0, 0.3, 0.6])
    if prefix and rng.random() < 0.2:
        for place in rng.uniform(-0.4, 0.4, rng.integers(1, 6)):
            samples += phasor(2 * np.pi * place * clock.times()[0]) * (1.4 / np.sqrt(n_carriers))
    if rng.random() < 0.25:  # the droop of a converter's filter
        samples = low_pass(samples, rng.uniform(0.2, 0.45) / period, rng.choice([1, 2, 3]))
    return Transmission(samples, _USED / period)


def _resource_grid(n_symbols: int, n_carriers: int, rng: Rng) -> NDArray[np.complex64]:
    """Return each symbol's carriers, in FFT order."""
    points = MODULATIONS[rng.choice(["QPSK", "16QAM", "64QAM"])].points
    assert points is not None
    half = int(_USED * n_carriers / 2)
    grid = points.astype(np.complex64)[rng.integers(len(points), size=(n_symbols, 2 * half))]
    kind = rng.random()
    if kind < 0.15:
        grid = fft.fft(grid, norm="ortho")
    elif kind < 0.5 and n_carriers >= 128:  # as in LTE: pilots always, and data where scheduled
        slot, span = int(rng.choice([7, 14, 28])), _BLOCK * int(rng.choice([1, 2, 4, 8]))
        is_given = rng.random((n_symbols // slot + 1, 2 * half // span + 1)) < log_uniform(
            0.02, 0.9, rng
        )
        is_used = is_given.repeat(slot, 0).repeat(span, 1)[:n_symbols, : 2 * half]
        is_used[::7, ::6] = is_used[4::7, 3::6] = True
        is_used[::14] |= rng.random(2 * half) < rng.choice([0.15, 1])  # control channels
        is_used[5::70, max(half - 36, 0) : half + 36] = True
        if rng.random() < 0.4:  # time division: the other direction has its share of each frame
            is_used[np.arange(n_symbols) % 70 >= rng.integers(20, 60)] = False
        grid *= is_used
    carriers = np.zeros((n_symbols, n_carriers), np.complex64)
    carriers[:, np.r_[-half:0, 1 : half + 1]] = grid
    return carriers


def _parallel_tones(rng: Rng, size: Size | None) -> Transmission:
    """Return the multi-carrier signal of an HF modem: shaped PSK carriers, side by side."""
    n_carriers, spacing = int(rng.integers(8, 25)), rng.uniform(1.1, 1.6)
    period = n_carriers * spacing * (1 / size.bandwidth if size else log_uniform(1.3, 6, rng))
    clock = draw_clock(period, log_uniform(40, 300, rng), rng, size, 40)
    symbols = 1j ** rng.integers(4, size=(n_carriers, clock.n_symbols))
    if rng.random() < 0.5:
        symbols[n_carriers // 2] = 2 * 1j ** (np.arange(clock.n_symbols) // 2 * 2)
    places = spacing * (np.arange(n_carriers) - (n_carriers - 1) / 2)
    samples = sum(
        linear(row[None], clock, root_raised_cosine, 0.5)[0]
        * phasor(2 * np.pi * place * clock.times()[0])
        for row, place in zip(symbols, places, strict=True)
    )
    return Transmission(np.asarray(samples), n_carriers * spacing / period)
