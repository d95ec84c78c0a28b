"""What real transmitters send: framed data, line codes and programme audio."""

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.oscillator import phasor
from simulate.modulators import resampled
from simulate.noise import gaussian
from simulate.pulses import Clock
from simulate.speech import speech

Rng = np.random.Generator

_LONGEST_PROGRAMME = 1 << 16  # audio samples, after which it repeats


def log_uniform(low: float, high: float, rng: Rng) -> float:
    """Return a number whose logarithm is uniform between those of `low` and `high`."""
    return float(low * (high / low) ** rng.random())


def framed(n_symbols: int, n_levels: int, rng: Rng, idle: float = 0.4) -> NDArray[np.int64]:
    """Return symbols below `n_levels` that are not scrambled.

    Up to `idle` of them are a periodic preamble, and the rest may have blank or repeated fields.
    """
    data = rng.integers(n_levels, size=n_symbols)
    kind = rng.random()
    if kind < 0.3:
        is_blank = rng.random(n_symbols // 8 + 1) < rng.uniform(0.1, 0.5 if n_levels > 2 else 0.3)
        data[is_blank.repeat(8)[:n_symbols]] = rng.integers(n_levels)
    elif kind < 0.55:  # text: words from a small alphabet, some far commoner than others
        words = rng.integers(n_levels, size=(rng.integers(8, 30), rng.choice([4, 7, 8])))
        words[:, 0] = words[0, 0]
        data = words[(len(words) * rng.random(n_symbols) ** 2).astype(int)].ravel()[:n_symbols]
    if rng.random() < 0.35:  # an idle frame over and over, or one message repeated
        frame = (
            max(48, n_symbols // rng.integers(2, 8))
            if rng.random() < 0.5
            else rng.integers(64, 300)
        )
        is_new = rng.random(n_symbols) < rng.choice([0, 0.05, 0.2])
        data = np.where(is_new, data, np.resize(data[:frame], n_symbols))
    top = n_levels - 1 if n_levels != 4 or rng.random() < 0.5 else 2
    patterns = (
        [0, top],
        [0, top],
        [0, 0, top, top],
        [0] * 7 + [top],
        rng.integers(n_levels, size=8),
    )
    length = int(n_symbols * idle * rng.random() ** 1.5)
    data[:length] = np.resize(patterns[rng.integers(len(patterns))], length)
    return data


def line_code(n_bits: int, rng: Rng) -> tuple[NDArray[np.float64], bool]:
    """Return a remote control's packet as the lengths of its runs, in chips, starting with on.

    The second value says whether all lengths are whole chips, so that there is a chip rate.
    """
    bits = rng.random(n_bits) < rng.uniform(0.25, 0.75)
    kind = rng.choice(["width", "position", "manchester", "plain"], p=[0.33, 0.27, 0.27, 0.13])
    on_grid = kind in ("manchester", "plain") or rng.random() < 0.75
    if kind == "width":
        long = rng.choice([2, 2, 3, 3, 4]) if on_grid else rng.uniform(1.7, 3.6)
        on = np.where(bits, long, 1.0)
        off = long + 1 - on if rng.random() < 0.7 else np.full(n_bits, rng.choice([1.0, 2.0]))
        lengths = np.column_stack([on, off]).ravel()
    elif kind == "position":
        gaps = np.array([(1, 2), (1, 3), (2, 4), (2, 4), (4, 8), (1, 5), (3, 7)][rng.integers(7)])
        gaps = gaps * (1 if on_grid else rng.uniform(1.0, 1.4))
        lengths = np.column_stack([np.ones(n_bits), gaps[bits.astype(int)]]).ravel()
    else:
        if kind == "manchester":
            bits[: rng.integers(n_bits // 3)] = True
            chips = np.column_stack([bits, ~bits]).ravel()
        else:
            chips = framed(2 * n_bits, 2, rng) > 0
        edges = np.flatnonzero(np.diff(np.r_[False, True, chips, False]))
        lengths = np.append(np.diff(edges), 1.0)
    if rng.random() < 0.3:
        lengths = np.r_[np.full(2 * rng.integers(2, 12), rng.choice([1.0, 1.0, 2.0, 3.0])), lengths]
    if rng.random() < 0.35:
        lengths = np.r_[rng.integers(1, 20), rng.integers(2, 16), lengths]
    return lengths, bool(on_grid)


def programme(n_samples: int, rng: Rng, *, allow_noise: bool = True) -> NDArray[np.complex128]:
    """Return the analytic signal of speech, music or noise, with a peak of 1."""
    if n_samples > _LONGEST_PROGRAMME:
        return np.resize(programme(_LONGEST_PROGRAMME, rng, allow_noise=allow_noise), n_samples)
    kind, t = rng.random(), np.arange(n_samples)
    frequency = np.fft.fftfreq(n_samples)
    if kind < 0.25 and allow_noise:
        edge = 1 / (1 + (frequency / 0.3) ** rng.choice([6, 12, 20, 60]))
        audio = np.fft.ifft(gaussian((n_samples,), rng) * edge * (frequency > 0))
    elif 0.25 <= kind < 0.4:
        audio = np.zeros(n_samples, complex)
        for _ in range(rng.integers(1 if allow_noise else 4, 8)):
            swell = 1 + rng.random() * np.sin(t * log_uniform(3e-4, 5e-3, rng) + 7 * rng.random())
            tone = phasor(2 * np.pi * (log_uniform(0.02, 0.4, rng) * t + rng.random()))
            audio += rng.uniform(0.2, 1) * tone * (swell if kind > 0.3 or not allow_noise else 1)
    else:
        hold = rng.choice([1, 1, 2])  # vowels held longer, at a lower pitch
        audio = speech(1, n_samples // hold + 1, rng)[0]
        audio = np.fft.ifft(np.fft.fft(audio), hold * len(audio))[:n_samples]
        if rng.random() < 0.7:  # a duller or brighter voice
            tilt = (0.03 + np.abs(frequency)) ** rng.uniform(-3.5, 0.7)
            audio = np.fft.ifft(np.fft.fft(audio) * tilt)
        if rng.random() < 0.6:  # a talker whose formants keep to their places, with valleys between
            formants_db = np.interp(frequency, np.linspace(0, 0.45, 9), rng.normal(0, 9, 9))
            audio = np.fft.ifft(np.fft.fft(audio) * 10 ** (formants_db / 20))
        if rng.random() < 0.6:  # pauses between words, and to draw breath
            knots = np.arange(0, n_samples + 600, 600)
            is_spoken = (rng.random(len(knots)) < 0.75) & (rng.random(len(knots)) < 0.85).repeat(4)[
                : len(knots)
            ]
            is_spoken[rng.integers(len(knots))] = True
            loudness = np.where(is_spoken, 1, log_uniform(0.001, 0.1, rng))
            audio = audio * np.interp(t, knots, loudness)
    return audio / np.abs(audio.real).max()


def picture(n_samples: int, rng: Rng) -> NDArray[np.float64]:
    """Return scanned lines between -1 and 1, as of fax or slow-scan television.

    Each starts with a sync pulse, and has flat areas, slopes and edges much like the line before.
    """
    width, n_areas = int(log_uniform(150, 1500, rng)), int(log_uniform(4, 40, rng))
    n_lines, place = n_samples // width + 1, np.linspace(0, 1, width)
    lines = np.empty((n_lines, width))
    for first in range(0, n_lines, n_like := int(rng.integers(1, 12))):
        area = np.searchsorted(np.sort(rng.random(n_areas)), place)
        greys = rng.uniform(-0.4, 1, n_areas + 1)
        greys = np.where(
            rng.random(n_areas + 1) < rng.random(), rng.choice([-0.4, 1], n_areas + 1), greys
        )
        lines[first : first + n_like] = greys[area] + rng.normal(0, 0.3) * (place - 0.5)
    lines += rng.normal(0, log_uniform(0.005, 0.15, rng), lines.shape)
    lines[:, : max(width // 60, 2)] = -1
    return lines.ravel()[:n_samples].clip(-1, 1)


def morse(n_dots: int, rng: Rng) -> NDArray[np.float64]:
    """Return the lengths of marks and spaces in turn, in dots (ITU-R M.1677), for `n_dots`."""
    n_marks = n_dots // 2 + 1
    spaces = rng.choice([1.0, 3.0, 7.0], n_marks, p=[0.67, 0.26, 0.07])
    return np.column_stack([rng.choice([1.0, 3.0], n_marks), spaces]).ravel()


def start_stop(n_halves: int, rng: Rng) -> NDArray[np.int64]:
    """Return a teleprinter's characters in half bits: a start bit, data, and 1 to 2 stop bits."""
    n_data, n_stop = rng.choice([5, 5, 7, 8]), rng.choice([2, 3, 3, 4])
    data = rng.integers(2, size=(n_halves // 14 + 1, n_data)).repeat(2, axis=1)
    characters = np.pad(data, ((0, 0), (2, n_stop)), constant_values=((0, 0), (0, 1)))
    return characters.ravel()[:n_halves]


def stereo_multiplex(clock: Clock, rng: Rng) -> NDArray[np.float32]:
    """Return sum, pilot, difference and RDS with a peak near 1; `clock` counts at 36 kHz."""

    def channel() -> NDArray[np.float32]:
        n_samples = clock.n_symbols
        audio = programme(n_samples, rng)
        if rng.random() < 0.5:  # speech, or music without treble
            audio = np.fft.ifft(np.fft.fft(audio[: n_samples // 4 + 1]), 4 * (n_samples // 4 + 1))
        limited = np.tanh(audio.real / (audio.real.std() + 1e-9) * log_uniform(0.2, 1.5, rng))
        return resampled(limited[None] / np.abs(limited).max(), clock)[0].real

    times = clock.times()[0]
    pilot = phasor(2 * np.pi * 19 / 36 * times)
    bits = rng.choice([-1, 1], clock.n_symbols)[(times * 1.1875 / 36).astype(int)]
    rds = bits * phasor(2 * np.pi * 1.1875 / 36 * times).imag * (pilot**3).imag
    difference = rng.uniform(0, 0.35) * channel() * (pilot**2).imag if rng.random() < 0.7 else 0
    return rng.uniform(0.3, 0.85) * channel() + difference + 0.09 * pilot.imag + 0.04 * rds
