"""Frequency-shift keyed transmitters, over the whole range met on the air."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from amrkit_core.dsp.oscillator import phasor
from simulate.modulations import Modulation
from simulate.modulators import (
    frequency_modulated,
)
from simulate.pulses import (
    SPAN,
    Clock,
    continuous_phase,
    raised_cosine,
    rectangular,
    root_raised_cosine,
    shape,
)
from simulate.scenes.messages import (
    Rng,
    framed,
    line_code,
    log_uniform,
    start_stop,
)
from simulate.scenes.transmission import (
    Size,
    Transmission,
    draw_clock,
    draw_count,
    draw_period,
    low_pass,
)


def _index(modulation: Modulation, rng: Rng) -> float:
    if modulation.index:
        return 0.5 if rng.random() < 0.8 else rng.uniform(0.49, 0.51)
    ranges = [(0.1, 0.46), (0.54, 1.1), (1, 1), (1.1, 4), (4, 70), (0.5, 0.5), (2, 2)]
    if modulation.n_tones > 2:
        shares = [0.25, 0.2, 0.22, 0.13, 0, 0.13, 0.07]
        if modulation.n_tones == 4:
            shares = [0.4, 0.17, 0.2, 0.1, 0, 0.09, 0.04]
        elif modulation.n_tones >= 8:  # the HF modes space their tones by one or two rates
            shares = [0.1, 0.12, 0.48, 0.08, 0, 0.07, 0.15]
        ranges[0] = (0.1 if modulation.n_tones == 4 else 0.16, 0.46)
    elif modulation.bt:
        shares = [0.38, 0.32, 0.12, 0.14, 0.02, 0, 0.02]
    else:
        shares = [0.05, 0.26, 0.12, 0.27, 0.27, 0, 0.03]
    return log_uniform(*ranges[rng.choice(len(ranges), p=shares)], rng)


def keyed_transmission(modulation: Modulation, rng: Rng, size: Size | None) -> Transmission:
    """Return FSK of any index and filter, as a stream or a sensor's packet."""
    n_tones, index = modulation.n_tones, _index(modulation, rng)
    spread = (n_tones - 1) * index
    is_packet = n_tones == 2 and rng.random() < (0.7 if index > 1.2 else 0.35)
    is_land_mobile = n_tones == 4 and 0.16 < index < 0.45 and rng.random() < 0.6
    if is_land_mobile and rng.random() < 0.6:
        index = rng.choice([0.25, 0.27]) * rng.uniform(0.985, 1.015)  # P25's and DMR's
        spread = 3 * index
    width = max(min(1.0, 0.3 + 1.5 * spread), 0.55 * spread)
    period = draw_period(max(2.0, 1.15 * (spread + 1)), width, rng, size)
    period = period if size else min(period, 1000)
    is_short = is_packet or (n_tones >= 8 and rng.random() < 0.3)
    clock = draw_clock(
        period, log_uniform(40, 600, rng) if is_short else draw_count(rng), rng, size, 50
    )
    data = rng.integers(n_tones, size=clock.n_symbols)
    sent = data[SPAN // 2 :]
    if is_packet and rng.random() < 0.45:
        lengths = np.rint(line_code(len(sent) // 2, rng)[0]).astype(int)
        sent[:] = np.resize(np.repeat(np.arange(len(lengths)) % 2, lengths), len(sent))
    elif is_packet or rng.random() < (0.6 if is_land_mobile else 0.25):
        sent[:] = framed(len(sent), n_tones, rng, 0.7 if is_packet else 0.25)
    levels = 2.0 * data - (n_tones - 1)
    if rng.random() < (0.3 if is_packet else 0.1):  # a bare carrier comes first
        levels[: SPAN // 2 + int(len(sent) * log_uniform(0.02, 0.55, rng))] = rng.choice([-1, 0, 1])
    bt = rng.uniform(0.1, 0.45) if rng.random() < 0.62 else rng.choice([0.3, 0.3, 0.5, 0.5, 0.7])
    if not (modulation.bt or (n_tones > 2 and rng.random() < (0.75 if index < 0.5 else 0.3))):
        bt = rng.choice([0, 0, 0, 1.5, 2])
    if is_land_mobile:
        pulse = root_raised_cosine if rng.random() < 0.5 else raised_cosine
        frequency = shape(levels[None], clock, pulse, 0.2)[0].real
        if pulse is raised_cosine and rng.random() < 0.7:  # C4FM's inverse sinc (TIA-102.BAAA)
            droop = np.sinc(np.minimum(fft.rfftfreq(len(frequency)) * period, 0.6))
            frequency = fft.irfft(fft.rfft(frequency) / droop, len(frequency))
        samples = frequency_modulated(index / period / 2 * frequency)
    elif n_tones == 2 and not modulation.index and not is_packet and rng.random() < 0.25:
        halves = Clock(2 * clock.start, 2 * clock.step, clock.n_samples)
        levels_of_halves = 2.0 * start_stop(halves.n_symbols, rng) - 1
        samples = continuous_phase(levels_of_halves[None], halves, index / 2, bt / 2)[0]
        return Transmission(samples, width / period, period)
    else:
        samples = continuous_phase(levels[None], clock, index, bt)[0]
    if modulation.index and not modulation.bt and rng.random() < 0.2:  # as satellites make MSK
        quarter_turns = 1j ** np.cumsum(levels).astype(int)
        samples = shape(quarter_turns[None], clock, root_raised_cosine, rng.choice([0.4, 0.6, 1]))[
            0
        ]
    if index >= 1 and not bt and rng.random() < 0.15:  # one free-running oscillator for each tone
        tone = shape(levels[None], clock, rectangular, 0)[0].real
        samples = phasor(tone * (np.pi * index * clock.times()[0] + 7 * rng.random()))
    if is_packet and rng.random() < 0.5:  # a crystal pulled by a switch, and a narrow aerial
        frequency = np.angle(samples[1:] * samples[:-1].conj())
        frequency = uniform_filter1d(frequency, int(period * rng.uniform(0, 0.4)) + 1)
        settling = np.exp(-np.arange(len(frequency)) / (period * log_uniform(0.5, 30, rng)))
        tilt = 1 + rng.normal(0, 0.12) * frequency / (np.abs(frequency).max() + 1e-9)
        frequency = frequency + rng.normal(0, 0.4) * frequency.std() * settling * (index != 0.5)
        samples = tilt * frequency_modulated(frequency / (2 * np.pi))
    if rng.random() < (0.35 if modulation.index else 0.2):
        cutoff = (spread + 1) / period * rng.uniform(0.3 if modulation.index else 0.4, 0.8)
        samples = low_pass(samples, cutoff, rng.choice([3, 8, 30]))
    return Transmission(samples, width / period, period, is_packet)
