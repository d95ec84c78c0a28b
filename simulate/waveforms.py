"""Frames of each modulation at unit power: a random message, and a link's settings, modulated."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.oscillator import phasor
from amrkit_core.kernels import kernel
from simulate import modulators
from simulate.link import Link, draw
from simulate.modulations import MODULATIONS, Modulation
from simulate.pulses import (
    Clock,
    continuous_phase,
    raised_cosine,
    rectangular,
    root_raised_cosine,
)
from simulate.speech import speech

Samples = NDArray[np.complex64]
Rng = np.random.Generator

_BLOCK = 1 << 14  # symbols drawn at a time, whose bits then stay in cache


def draw_clock(link: Link, n_frames: int, n_samples: int, rng: Rng) -> Clock:
    """Return each frame's sampling instants, with the link's timing and clock offsets."""
    timing = link.timing_offset
    if timing is None:
        timing = 0.0 if link.samples_per_symbol == 1 else (0.0, 1.0)
    period = draw(link.samples_per_symbol, n_frames, rng)
    period /= 1 + 1e-6 * draw(link.clock_offset, n_frames, rng)
    return Clock.steady(n_frames, n_samples, period, draw(timing, n_frames, rng))


def transmit(modulation: Modulation, clock: Clock, link: Link, rng: Rng) -> Samples:
    """Return frames of `modulation` carrying a random message, ``(n_frames, n_samples)``."""
    if modulation.points is not None:
        return _linear(modulation, clock, link, rng)
    if modulation.n_tones:
        return _fsk(modulation, clock, link, rng)
    return _OTHERS[modulation.name](clock, link, rng)


def random_symbols(modulation: Modulation, n_frames: int, n_symbols: int, rng: Rng) -> Samples:
    """Return equally likely symbols of a linear modulation, ``(n_frames, n_symbols)``."""
    assert modulation.points is not None
    points = modulation.points.astype(np.complex64)
    out = np.empty((n_frames, n_symbols), np.complex64)
    for start in range(0, out.size, _BLOCK):
        part = out.reshape(-1)[start : start + _BLOCK].view(np.uint64)
        bits = rng.integers(1 << 64, size=-(-part.size // 2), dtype=np.uint64).view(np.uint32)
        _pick(points.view(np.uint64), bits, part)
    if modulation.rotation:
        out *= phasor(modulation.rotation * np.arange(n_symbols))
    return out


@kernel
def _pick(points: NDArray, bits: NDArray, out: NDArray) -> None:
    for k in range(out.size):
        out[k] = points[(np.uint64(bits[k]) * np.uint64(points.size)) >> np.uint64(32)]


def _linear(modulation: Modulation, clock: Clock, link: Link, rng: Rng) -> Samples:
    n_frames = len(clock.start)
    if link.at_symbol_rate:
        return random_symbols(modulation, n_frames, clock.n_samples, rng)
    symbols = random_symbols(modulation, n_frames, clock.n_symbols, rng)
    roll_off = draw(link.roll_off, n_frames, rng)
    if link.samples_per_symbol == 1 and link.pulse == "rrc":
        # A matched filter's output, sampled at the wrong instants.
        mistimed = modulators.linear(symbols, clock, raised_cosine, roll_off)
        return _unit_power(mistimed) * np.float32(np.sqrt(np.mean(np.abs(symbols) ** 2)))
    pulse = root_raised_cosine if link.pulse == "rrc" else rectangular
    staggered = modulation.staggered and link.samples_per_symbol != 1
    return modulators.linear(symbols, clock, pulse, roll_off, staggered)


def _fsk(modulation: Modulation, clock: Clock, link: Link, rng: Rng) -> Samples:
    n_frames, n_tones = len(clock.start), modulation.n_tones
    room = float(np.min(link.samples_per_symbol))
    index = modulation.index or link.index or min(1.0, room / n_tones)
    if np.max(index) * (n_tones - 1) >= room:
        raise ValueError(
            f"{modulation.name} of index {np.max(index):g} needs more than "
            f"{np.max(index) * (n_tones - 1):g} samples per symbol, or its tones alias"
        )
    bt = (link.bt or modulation.bt) if modulation.bt else 0.0
    levels = 2 * rng.integers(n_tones, size=(n_frames, clock.n_symbols)) - (n_tones - 1)
    return continuous_phase(levels, clock, draw(index, n_frames, rng), draw(bt, n_frames, rng))


def _unit_power(samples: NDArray) -> Samples:
    power = np.mean(samples.real**2 + samples.imag**2, axis=1, keepdims=True)
    return (samples / np.sqrt(power)).astype(np.complex64, copy=False)


def _voice(clock: Clock, rng: Rng) -> Samples:
    return modulators.resampled(speech(len(clock.start), clock.n_symbols, rng), clock)


def _am(clock: Clock, link: Link, rng: Rng) -> Samples:
    depth = draw(link.am_depth, len(clock.start), rng)[:, None]
    return _unit_power(modulators.amplitude_modulated(_voice(clock, rng).real, depth))


def _ssb(clock: Clock, link: Link, rng: Rng) -> Samples:
    return _unit_power(_voice(clock, rng))


def _fm(clock: Clock, link: Link, rng: Rng) -> Samples:
    deviation = draw(link.fm_deviation, len(clock.start), rng) * clock.step
    return modulators.frequency_modulated(deviation[:, None] * _voice(clock, rng).real)


def _ofdm(clock: Clock, link: Link, rng: Rng) -> Samples:
    n_frames, size = len(clock.start), link.n_subcarriers
    prefix, half = round(link.cyclic_prefix * size), size * 13 // 32
    n_blocks = clock.n_symbols // (size + prefix) + 2
    carriers = np.zeros((n_frames * n_blocks, size), np.complex64)
    used = np.r_[1 : half + 1, size - half : size]
    carriers[:, used] = random_symbols(MODULATIONS["16QAM"], len(carriers), len(used), rng)
    chips = modulators.ofdm_chips(carriers, prefix, len(used)).reshape(n_frames, -1)
    anywhere = replace(clock, start=clock.start + rng.integers(size + prefix, size=n_frames))
    return modulators.resampled(chips, anywhere)


def _chirp(clock: Clock, link: Link, rng: Rng) -> Samples:
    length = draw(link.chirp_length, len(clock.start), rng)[:, None]
    progress = (clock.times() / length + rng.random(length.shape)) % 1
    direction = rng.choice([-1, 1], length.shape)
    return phasor(direction * np.pi * length * progress * (progress - 1))


def _cw(clock: Clock, link: Link, rng: Rng) -> Samples:
    return np.ones((len(clock.start), clock.n_samples), np.complex64)


_OTHERS: dict[str, Callable[[Clock, Link, Rng], Samples]] = {
    "AM-DSB": _am,
    "AM-SSB": _ssb,
    "FM": _fm,
    "OFDM": _ofdm,
    "chirp": _chirp,
    "CW": _cw,
}
