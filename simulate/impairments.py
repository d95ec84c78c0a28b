"""Faults of the oscillators, which act on the signal, and of the receiver, which act on all."""

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.oscillator import phasor
from simulate.link import Link, draw


def detune(signal: NDArray[np.complex64], link: Link, rng: np.random.Generator) -> None:
    """Apply carrier offset, drift and phase noise to ``(n_frames, n_samples)``, in place."""
    if not (link.carrier_offset or link.carrier_drift or link.phase_noise):
        return
    n_frames, n = len(signal), np.arange(signal.shape[1])
    offset = draw(link.carrier_offset, n_frames, rng)[:, None]
    drift = draw(link.carrier_drift, n_frames, rng)[:, None]
    phase = 2 * np.pi * (offset + drift / 2 * n) * n
    if link.phase_noise:
        steps = rng.standard_normal(signal.shape) * draw(link.phase_noise, n_frames, rng)[:, None]
        phase += steps.cumsum(axis=1)
    signal *= phasor(phase)


def distort(iq: NDArray[np.complex64], link: Link, rng: np.random.Generator) -> None:
    """Apply IQ imbalance, DC and clipping to ``(n_frames, n_samples)``, in place."""
    n_frames = len(iq)
    if link.iq_gain_db or link.iq_phase:
        gain = 10 ** (draw(link.iq_gain_db, n_frames, rng)[:, None] / 20)
        skew = draw(link.iq_phase, n_frames, rng)[:, None]
        iq.imag = gain * (iq.imag * np.cos(skew) - iq.real * np.sin(skew))
        iq *= np.sqrt(2 / (1 + gain**2))  # keeps the power of a circular signal
    if link.dc:
        iq += (draw(link.dc, n_frames, rng) * np.exp(2j * np.pi * rng.random(n_frames)))[:, None]
    if link.clipping:
        parts = iq.view(np.float32)
        rms = np.sqrt(2 * np.mean(parts**2, axis=1))
        level = (draw(link.clipping, n_frames, rng) * rms).astype(np.float32)[:, None]
        np.clip(parts, -level, level, out=parts)
