"""What a channel and two oscillators do to one transmission."""

from typing import Any

import numpy as np
from scipy import fft

from amrkit_core.dsp.oscillator import phasor
from simulate.channels import fade, margin
from simulate.impairments import detune
from simulate.link import Link
from simulate.modulators import Samples
from simulate.pulses import (
    Clock,
)
from simulate.scenes.messages import (
    Rng,
    log_uniform,
)
from simulate.scenes.transmission import (
    Transmission,
)


def propagate(sent: Transmission, offset: float, rng: Rng) -> Samples:
    """Return a transmission after its channel and the faults of both oscillators."""
    samples = sent.samples.astype(np.complex64)[None]
    if rng.random() < 0.5:
        samples = samples.conj()
    n_samples, period = samples.shape[1], max(1.0, 1 / sent.bandwidth)
    links = []
    if period < 40 and rng.random() < 0.4:
        delays = (0, rng.uniform(0.05, 0.7), rng.uniform(0.3, 1.8))
        powers = (0, rng.uniform(-24, -9), rng.uniform(-30, -14))
        paths: dict[str, Any] = {"path_delays": delays, "path_powers_db": powers}
        links.append(Link(channel="multipath", samples_per_symbol=period, **paths))
    n_cycles = n_samples / period
    if rng.random() < 0.07 and 200 < n_cycles < 30_000 and period < 60:  # an HF path (Watterson)
        paths = {
            "path_delays": (0, log_uniform(0.03, 1.5, rng)),
            "path_powers_db": (0, rng.uniform(-9, 0)),
        }
        spread = min(log_uniform(1, 40, rng) / n_samples, 0.012 / period)
        links = [Link(channel="multipath", samples_per_symbol=period, doppler=spread, **paths)]
    elif rng.random() < 0.15:
        shift = min(log_uniform(0.2, 6, rng) / n_samples, 0.01)
        links.append(Link(channel="rician", k_factor=log_uniform(4, 100, rng), doppler=shift))
    for link in links:
        padded = np.pad(samples, ((0, 0), (max(margin(link) - 32, 0), min(margin(link), 32))))
        samples = fade(padded, Clock.steady(1, n_samples, period), link, rng)[0]
    if sent.samples_per_symbol and rng.random() < 0.09:
        samples = _through_audio(samples, period, rng)
    if sent.samples_per_symbol and not sent.is_packet and rng.random() < 0.06:
        samples *= _time_slots(n_samples, sent.samples_per_symbol, rng)
    if rng.random() < (0.2 if sent.is_packet else 0.03):  # a battery sags, or a gain settles
        samples *= np.exp(np.linspace(0, rng.normal(-0.3, 0.4), n_samples), dtype=np.float32)
    sweep = sent.bandwidth * log_uniform(1e-4, 0.2 if sent.is_packet else 0.08, rng)
    jitter = log_uniform(0.002, 0.2 if sent.is_packet else 0.04, rng) * np.sqrt(sent.bandwidth)
    oscillators = Link(
        carrier_offset=offset,
        carrier_drift=min(sweep / n_samples, 0.01) * rng.choice([-1, 0, 0, 0, 0, 1]),
        phase_noise=jitter * (rng.random() < 0.4),
    )
    detune(samples, oscillators, rng)
    if rng.random() < 0.12:  # a carrier that wanders, as an untracked satellite's does
        knots = rng.normal(0, sent.bandwidth * log_uniform(2e-4, 8e-3, rng), rng.integers(3, 12))
        wander = np.interp(np.linspace(0, len(knots) - 1, n_samples), np.arange(len(knots)), knots)
        samples *= phasor(2 * np.pi * np.cumsum(wander))
    return samples[0]


def _through_audio(samples: Samples, period: float, rng: Rng) -> Samples:
    """Return a signal as a subcarrier in an audio chain, with its emphasis and coupling capacitor.

    A subcarrier so low that the spectrum reaches 0 Hz has its lower skirt folded back.
    """
    frequency = fft.fftfreq(samples.shape[1]) * period
    gain = 10 ** (rng.normal(0, 5) * np.clip(frequency, -1, 1) / 20) + 0j
    if period > 3 and rng.random() < 0.6:
        subcarrier = rng.uniform(0.6, min(1.4, period / 4))
        turns = 2 * subcarrier / period * np.arange(samples.shape[1]) + rng.random()
        samples = samples + samples.conj() * phasor(-2 * np.pi * turns)
        audio = 1j * np.maximum(frequency + subcarrier, 0) / log_uniform(0.02, 0.4, rng)
        gain *= (audio / (1 + audio)) ** rng.integers(1, 3)
        gain /= np.sqrt(1 + (frequency / rng.uniform(0.45, 1.2)) ** 8)
    return fft.ifft(fft.fft(samples) * gain.astype(np.complex64))


def _time_slots(n_samples: int, period: float, rng: Rng) -> Samples:
    """Return the gain of back-to-back slots, each with its own power and phase, and a guard."""
    slot, within = np.divmod(np.arange(n_samples) / period, rng.uniform(120, 600))
    slot = slot.astype(np.intp)
    nepers = rng.normal(0, rng.uniform(0, 0.4), slot[-1] + 1)
    gains = np.exp(nepers + 2j * np.pi * rng.random(len(nepers)) * (rng.random() < 0.5))
    return (gains[slot] * np.where(within < rng.uniform(0, 8), rng.random() ** 2, 1)).astype(
        np.complex64
    )
