"""What a transmitter sends, and how its symbol period and length are drawn."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from simulate.pulses import (
    Clock,
)
from simulate.scenes.messages import (
    Rng,
    log_uniform,
)

LONGEST = 40_000
"""Samples in a transmission of no set size, unless so few symbols would then fit."""


@dataclass(frozen=True)
class Transmission:
    """Samples centred on 0 Hz.

    Attributes
    ----------
    samples : ndarray
    bandwidth : float
        Nominal, in cycles per sample.
    samples_per_symbol : float or None
    is_packet : bool
        Whether it is a sensor's or remote control's short message.
    """

    samples: NDArray
    bandwidth: float
    samples_per_symbol: float | None = None
    is_packet: bool = False


class Size(NamedTuple):
    """The nominal bandwidth, in cycles per sample, and the length that a scene has room for."""

    bandwidth: float
    n_samples: int


def draw_period(least: float, width: float, rng: Rng, size: Size | None) -> float:
    """Return the samples per symbol of a signal whose bandwidth is `width` symbol rates."""
    if size:
        return width / size.bandwidth
    period = least * (log_uniform(1, 8, rng) if rng.random() < 0.9 else log_uniform(8, 60, rng))
    period = log_uniform(100, 1000, rng) if rng.random() < 0.015 and least < 80 else period
    return float(np.ceil(period)) if rng.random() < 0.3 else period


def draw_count(rng: Rng) -> float:
    """Return a number of symbols."""
    return log_uniform(800, 9000, rng) if rng.random() < 0.55 else log_uniform(70, 800, rng)


def draw_clock(
    period: float, n_symbols: float, rng: Rng, size: Size | None, fewest: int = 100
) -> Clock:
    """Return the clock of one transmission, as long as `size` or else about `n_symbols`."""
    n_samples = size.n_samples if size else min(period * n_symbols, max(LONGEST, fewest * period))
    return Clock.steady(1, int(n_samples), period, rng.random())


def low_pass(samples: NDArray, cutoff: float, order: float, centre: float = 0.0) -> NDArray:
    """Return `samples` through a zero-phase filter with a Butterworth magnitude."""
    size, order = fft.next_fast_len(len(samples)), float(order)
    apart = np.abs((fft.fftfreq(size).astype(np.float32) - centre + 0.5) % 1 - 0.5)
    gain = 1 / np.sqrt(1 + np.minimum(apart / cutoff, 1e6 ** (1 / order)) ** (2 * order))
    return fft.ifft(fft.fft(samples.astype(np.complex64), size) * gain.astype(np.float32))[
        : len(samples)
    ]
