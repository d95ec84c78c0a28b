"""Transmitters of speech and music, of sweeps, and of a bare carrier."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from amrkit_core.dsp.oscillator import phasor
from simulate.modulators import (
    amplitude_modulated,
    frequency_modulated,
    resampled,
)
from simulate.scenes.messages import (
    Rng,
    log_uniform,
    picture,
    programme,
    stereo_multiplex,
)
from simulate.scenes.transmission import (
    LONGEST,
    Size,
    Transmission,
    draw_clock,
    draw_count,
    low_pass,
)


def analogue_transmission(name: str, rng: Rng, size: Size | None) -> Transmission:
    """Return AM, SSB or FM. The audio's sample rate takes the place of a symbol rate."""
    if name == "FM" and rng.random() < 0.25:
        return _broadcast(rng, size)
    deviation = log_uniform(0.08, 2, rng) if rng.random() < 0.7 else log_uniform(1, 10, rng)
    width = {"AM-DSB": 0.8, "AM-SSB": 0.4, "FM": 0.6 + 1.2 * deviation}[name]
    period = width / size.bandwidth if size else max(1.1, 1.6 * width) * log_uniform(1, 8, rng)
    clock = draw_clock(period, log_uniform(1000, 24_000, rng), rng, size, 300)
    message = programme(clock.n_symbols, rng, allow_noise=name != "AM-SSB")
    if name != "AM-SSB" and rng.random() < (0.04 if size else 0.16):  # a test tone
        tone = phasor(2 * np.pi * rng.uniform(0.1, 0.4) * np.arange(clock.n_symbols))
        message = tone.astype(complex)
    elif name == "FM" and rng.random() < 0.12:
        message, deviation = picture(clock.n_symbols, rng).astype(complex), deviation / 2
    samples = resampled(message[None], clock)[0]
    if name == "FM":
        audio = np.tanh(samples.real * log_uniform(0.3, 3, rng))
        audio /= np.abs(audio).max() + 1e-9
        if rng.random() < 0.3:  # a tone below the speech opens the receiver's squelch
            audio += 0.16 * phasor(2 * np.pi * rng.uniform(0.008, 0.03) * clock.times()[0]).real
        samples = frequency_modulated(deviation / period * audio)
    elif name == "AM-DSB":
        depth = rng.uniform(0.2, 1) if rng.random() < 0.8 else log_uniform(1, 100, rng)
        samples = amplitude_modulated(samples.real, depth) + 0j
    else:
        samples *= phasor(-2 * np.pi * 0.15 / period * np.arange(len(samples)))
    return Transmission(samples, width / period)


def _broadcast(rng: Rng, size: Size | None) -> Transmission:
    """Return stereo FM, in units of an audio sample rate of 36 kHz (ITU-R BS.450)."""
    width, deviation = 4.0, 75 / 36
    period = width / size.bandwidth if size else log_uniform(6.5, 40, rng)
    clock = draw_clock(period, log_uniform(500, 4000, rng), rng, size, 300)
    multiplex = stereo_multiplex(clock, rng)
    return Transmission(frequency_modulated(deviation / period * multiplex), width / period)


def chirp_transmission(rng: Rng, size: Size | None) -> Transmission:
    """Return linear sweeps: LoRa's, a sounder's or a radar's."""
    length = log_uniform(16, 4096, rng)
    period = 1 / size.bandwidth if size else log_uniform(1.2, 16, rng)
    length = min(length, size.n_samples / period) if size else length
    clock = draw_clock(period, max(draw_count(rng), 1.5 * length), rng, size, int(1.2 * length))
    sweep, progress = np.divmod(clock.times()[0] / length + rng.random(), 1)
    sweep, kind = sweep.astype(int), rng.random()
    if kind < 0.5:  # data in the starting frequency
        shifts = rng.random(sweep[-1] + 1)
        shifts[: rng.integers(12) * (len(shifts) > 12)] = 0
        progress = (progress + shifts[sweep]) % 1
    elif kind < 0.7:  # up and down, in turn or by the data
        down = rng.integers(2, size=sweep[-1] + 1)[sweep] if kind < 0.6 else sweep % 2
        progress = np.where(down, 1 - progress, progress)
    samples = frequency_modulated((progress - 0.5) / period)
    if rng.random() < 0.25:
        samples = low_pass(samples, rng.uniform(0.3, 0.55) / period, 12)
    return Transmission(samples, 1 / period)


def bare_carrier(rng: Rng, size: Size | None) -> Transmission:
    """Return a carrier. Its nominal bandwidth is that in which its SNR is given."""
    n_samples = size.n_samples if size else int(log_uniform(1000, LONGEST, rng))
    bandwidth = min(log_uniform(100, 1000, rng) / n_samples, size.bandwidth if size else 1)
    return Transmission(np.ones(n_samples, np.complex64), bandwidth)


def radar_pulse(name: str, bandwidth: float, rng: Rng) -> Transmission:
    """Return one pulse: swept for "chirp", phase-coded for "BPSK", and otherwise plain."""
    period = None
    if name == "chirp":
        n_samples = int(log_uniform(25, 1000, rng) / bandwidth)
        samples = frequency_modulated(
            np.linspace(-0.5, 0.5, n_samples) * bandwidth * rng.choice([-1, 1])
        )
    elif name == "BPSK":
        chips, period = (
            2.0 * rng.integers(2, size=rng.choice([7, 11, 13, 13, 31, 63])) - 1,
            1 / bandwidth,
        )
        chips[[1, -2]] = -chips[[0, -1]]
        samples = chips[(np.arange(int(len(chips) * period)) / period).astype(int)] + 0j
    else:
        samples = np.ones(max(2, int(1 / bandwidth)), np.complex64)
    rise = int(log_uniform(0.03, 0.3, rng) / bandwidth) + 1
    return Transmission(uniform_filter1d(np.pad(samples, rise), rise), bandwidth, period)
