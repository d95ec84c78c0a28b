"""Fading. Every channel has unit power gain on average, and no frame is renormalised."""

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.oscillator import phasor
from simulate.link import Link, draw
from simulate.noise import gaussian
from simulate.pulses import Clock, raised_cosine, shape

_N_RAYS = 32
_SETTLING = 32  # samples either side of a frame, for the tails of a fractional delay


def doppler_gains(
    doppler: NDArray[np.float64], n_samples: int, rng: np.random.Generator
) -> NDArray[np.complex64]:
    """Return Rayleigh gains ``(n_frames, n_samples)`` with autocorrelation J0(2 pi doppler lag).

    Clarke's model: rays of Gaussian amplitude arrive from all directions. They are summed at
    four times the largest shift (`doppler`, cycles per sample, per frame) and interpolated.
    """
    n_frames = len(doppler)
    clock = Clock.steady(n_frames, n_samples, 0.25 / np.maximum(doppler, 1e-12))
    knots = np.zeros((n_frames, clock.n_symbols), complex)
    for ray in range(_N_RAYS):
        shift = 0.25 * np.cos(np.pi * (ray + rng.random((n_frames, 1))) / _N_RAYS)
        turning = phasor(2 * np.pi * shift * np.arange(clock.n_symbols))
        knots += gaussian((n_frames, 1), rng) * turning
    return shape(knots / np.sqrt(_N_RAYS), clock, raised_cosine, 0.5)


def margin(link: Link) -> int:
    """Return how many more samples `fade` takes than it gives."""
    if link.channel != "multipath":
        return 0
    return int(max(link.path_delays) * np.max(link.samples_per_symbol)) + 2 * _SETTLING


def fade(
    signal: NDArray[np.complex64], clock: Clock, link: Link, rng: np.random.Generator
) -> tuple[NDArray[np.complex64], NDArray[np.complex128]]:
    """Pass frames through the link's channel.

    Returns the frames and one more factor for each, which the caller applies along with the
    noise. On a flat channel that factor is all of the fading.
    """
    n_frames, n_samples = len(signal), signal.shape[1] - margin(link)
    ones = np.ones(n_frames, complex)
    if link.channel == "awgn":
        return signal, ones
    if link.channel == "rayleigh-envelope":
        return signal * np.sqrt(rng.standard_exponential(signal.shape, np.float32)), ones

    shift = 0.001 if link.doppler is None and link.channel == "doppler" else link.doppler
    doppler = draw(shift or 0.0, n_frames, rng)

    def scatter() -> NDArray:
        return doppler_gains(doppler, n_samples, rng) if shift else gaussian((n_frames, 1), rng)

    if link.channel == "multipath":
        powers = 10 ** (np.array(link.path_powers_db) / 10)
        size = 1 << (signal.shape[1] - 1).bit_length()
        spectrum, frequency = np.fft.fft(signal, size), np.fft.fftfreq(size)
        kept = slice(margin(link) - _SETTLING, signal.shape[1] - _SETTLING)
        total = np.zeros((n_frames, n_samples), np.complex64)
        for delay, share in zip(link.path_delays, powers / powers.sum(), strict=True):
            ramp = phasor(-2 * np.pi * frequency * (delay / clock.step[:, None]))
            total += np.sqrt(share) * scatter() * np.fft.ifft(spectrum * ramp)[:, kept]
        return total, ones

    gains = scatter()
    if link.channel == "rician":
        k_factor = draw(link.k_factor, n_frames, rng)[:, None]
        gains = (np.sqrt(k_factor) + gains) / np.sqrt(k_factor + 1)
    return ((signal * gains).astype(np.complex64), ones) if shift else (signal, gains[:, 0])
