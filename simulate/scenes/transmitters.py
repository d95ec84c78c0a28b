"""Messages and settings for the modulators, drawn from the whole range met on the air."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import uniform_filter1d

from amrkit_core.dsp.oscillator import phasor
from simulate.link import Link
from simulate.modulations import MODULATIONS, Modulation, square_grid
from simulate.modulators import amplitude_modulated, frequency_modulated, linear, resampled
from simulate.noise import gaussian
from simulate.pulses import (
    SPAN,
    Clock,
    continuous_phase,
    raised_cosine,
    rectangular,
    root_raised_cosine,
    shape,
)
from simulate.scenes.messages import Rng, framed, line_code, log_uniform, programme
from simulate.waveforms import transmit

_LONGEST = 40_000  # samples, unless the symbols are so slow that too few would fit
OBLONG_32QAM = (np.arange(-3, 4, 2)[:, None] / 3 + 1j * np.arange(-7, 8, 2) / 7).ravel()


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


def random_transmission(name: str, rng: Rng) -> Transmission:
    """Return a transmission of the modulation `name`, or of none in the table for "unknown"."""
    if name == "unknown":
        return _stranger(rng)
    modulation = MODULATIONS[name]
    if name == "OOK" and rng.random() < 0.7:
        return _remote_control(rng)
    if modulation.points is not None:
        return _linear(modulation, rng)
    if modulation.n_tones:
        return _keyed_frequency(modulation, rng)
    if modulation.family == "analog":
        return _analogue(name, rng)
    return {"OFDM": _ofdm, "chirp": _chirp, "CW": _carrier}[name](rng)


def low_pass(samples: NDArray, cutoff: float, order: float, centre: float = 0.0) -> NDArray:
    """Return `samples` through a zero-phase filter with a Butterworth magnitude."""
    size, order = fft.next_fast_len(len(samples)), float(order)
    apart = np.abs((fft.fftfreq(size).astype(np.float32) - centre + 0.5) % 1 - 0.5)
    gain = 1 / np.sqrt(1 + np.minimum(apart / cutoff, 1e6 ** (1 / order)) ** (2 * order))
    return fft.ifft(fft.fft(samples.astype(np.complex64), size) * gain.astype(np.float32))[
        : len(samples)
    ]


def _clock(period: float, n_symbols: float, rng: Rng, fewest: int = 100) -> Clock:
    n_samples = min(period * n_symbols, max(_LONGEST, fewest * period))
    return Clock.steady(1, int(n_samples), period, rng.random())


def _period(low: float, rng: Rng) -> float:
    period = low * (log_uniform(1, 8, rng) if rng.random() < 0.9 else log_uniform(8, 60, rng))
    period = log_uniform(100, 1000, rng) if rng.random() < 0.015 and low < 80 else period
    return float(np.ceil(period)) if rng.random() < 0.3 else period


def _count(rng: Rng) -> float:
    return log_uniform(800, 9000, rng) if rng.random() < 0.6 else log_uniform(80, 800, rng)


def _linear(modulation: Modulation, rng: Rng) -> Transmission:
    assert modulation.points is not None
    points: NDArray = modulation.points
    period = _period(2, rng)
    if modulation.name == "32QAM" and rng.random() < 0.15:
        points = OBLONG_32QAM
    if "APSK" in modulation.name:  # the ratios of the rings depend on the code rate
        points = points * np.abs(points) ** rng.uniform(-0.1, 0.1)
    if modulation.name == "PAM4" and rng.random() < 0.12:
        points = np.array([0, 1, 2, 3], complex)
    clock = _clock(period, _count(rng), rng)
    data = rng.integers(len(points), size=clock.n_symbols)
    if len(points) <= 8 and rng.random() < 0.4:
        idle = 0.95 if modulation.name == "BPSK" else 0.25
        data[SPAN // 2 :] = framed(len(data) - SPAN // 2, len(points), rng, idle)
    symbols = (points[data] * np.exp(1j * modulation.rotation * np.arange(len(data))))[None]
    kind = rng.random()
    is_square = kind < (0.5 if modulation.name == "OOK" else 0.22)
    pulse = rectangular if is_square else raised_cosine if kind > 0.93 else root_raised_cosine
    roll_off = round(rng.uniform(0.1, 0.55) if rng.random() < 0.85 else rng.uniform(0.5, 1), 2)
    samples = linear(symbols, clock, pulse, roll_off, modulation.staggered)[0]
    if is_square and rng.random() < 0.6:
        samples = low_pass(samples, log_uniform(0.45, 2.5, rng) / period, rng.choice([1, 2, 4, 12]))
    if rng.random() < (0.25 if len(points) <= 8 else 0.04):  # an amplifier near saturation
        knee = rng.uniform(0.6, 2) if len(points) <= 8 else rng.uniform(1.7, 3)
        samples = samples / (1 + (np.abs(samples) / (knee * samples.std())) ** 4) ** 0.25
    return Transmission(samples, 1 / period, period)


def _key(lengths: NDArray, period: float, skew: float, rng: Rng) -> NDArray[np.float32]:
    """Return 1 and 0 in turn for `lengths` chips, with pulses `skew` chips too long and jitter."""
    edges = np.cumsum(lengths) + rng.normal(0, log_uniform(0.002, 0.04, rng), len(lengths))
    edges[::2] += skew
    counts = np.diff(np.maximum.accumulate(np.rint(edges * period)), prepend=0).astype(int)
    return np.repeat(np.resize(np.array([1, 0], np.float32), len(counts)), counts)


def _remote_control(rng: Rng) -> Transmission:
    period = log_uniform(10, 400, rng) if rng.random() < 0.8 else log_uniform(1, 1000, rng)
    lengths, on_grid = line_code(int(log_uniform(12, 130, rng)), rng)
    if rng.random() < 0.5:
        lengths[-1] += rng.integers(3, 32)
        lengths = np.tile(lengths, rng.integers(2, 7))
    lengths = lengths[np.cumsum(lengths) < max(60_000 / period, 90)]
    skew = rng.uniform(-0.3, 0.2) * (rng.random() < 0.6)
    fine = 4 if period < 6 else 1
    key = _key(lengths, period * fine, skew, rng)
    key = key[: len(key) // fine * fine].reshape(-1, fine).mean(axis=1)
    n = np.arange(len(key), dtype=np.float32)
    since = (n - np.maximum.accumulate(n * (key == 0))) / period  # chips since it was switched on
    amplitude = key * (1 + rng.uniform(-0.4, 0.6) * rng.random() ** 2 * np.exp(-3 * since))
    for _ in range(2):
        amplitude = uniform_filter1d(amplitude, int(period * log_uniform(0.005, 0.35, rng)) + 1)
    if rng.random() < 0.25:  # the oscillator runs on, and leaks
        amplitude += log_uniform(0.01, 0.3, rng)
    frequency = np.zeros(len(key))
    if period > 10 and rng.random() < 0.55:  # the load pulls it while it is on
        pull = min(log_uniform(0.05, 30, rng) / period, 0.08) * rng.choice([-1, 1])
        frequency += pull * np.exp(-since / log_uniform(0.05, 4, rng)) * (key > 0)
        if rng.random() < 0.4:  # and it warms while the pulses are dense
            warmth = uniform_filter1d(key, int(period * log_uniform(2, 40, rng)))
            frequency += rng.normal(0, 0.7) * pull * (warmth - warmth.mean())
    if rng.random() < 0.45:  # it restarts at any phase
        frequency[1:][np.diff(key) > 0.5] += rng.random(np.count_nonzero(np.diff(key) > 0.5))
    samples = amplitude * frequency_modulated(frequency)
    bandwidth = min(1.0, 1 / period + float(np.std(frequency[np.abs(frequency) < 0.15])))
    return Transmission(samples, bandwidth, period if on_grid else None, True)


def _index(modulation: Modulation, rng: Rng) -> float:
    if modulation.index:
        return 0.5 if rng.random() < 0.8 else rng.uniform(0.49, 0.51)
    ranges = [(0.1, 0.46), (0.54, 1.1), (1, 1), (1.1, 4), (4, 70), (0.5, 0.5), (2, 2)]
    if modulation.n_tones > 2:
        shares = [0.25, 0.2, 0.22, 0.13, 0, 0.13, 0.07]
        if modulation.n_tones == 4:
            shares = [0.4, 0.17, 0.2, 0.1, 0, 0.09, 0.04]
        ranges[0] = (0.16, 0.42)
    elif modulation.bt:
        shares = [0.38, 0.32, 0.12, 0.14, 0.02, 0, 0.02]
    else:
        shares = [0.05, 0.26, 0.12, 0.27, 0.27, 0, 0.03]
    return log_uniform(*ranges[rng.choice(len(ranges), p=shares)], rng)


def _keyed_frequency(modulation: Modulation, rng: Rng) -> Transmission:
    n_tones, index = modulation.n_tones, _index(modulation, rng)
    spread = (n_tones - 1) * index
    is_packet = n_tones == 2 and rng.random() < (0.7 if index > 1.2 else 0.35)
    is_land_mobile = n_tones == 4 and index < 0.45 and rng.random() < 0.65
    period = min(_period(max(2.0, 1.15 * (spread + 1)), rng), 1000)
    clock = _clock(period, log_uniform(40, 600, rng) if is_packet else _count(rng), rng, 50)
    data = rng.integers(n_tones, size=clock.n_symbols)
    sent = data[SPAN // 2 :]
    if is_packet and rng.random() < 0.45:
        lengths = np.rint(line_code(len(sent) // 2, rng)[0]).astype(int)
        sent[:] = np.resize(np.repeat(np.arange(len(lengths)) % 2, lengths), len(sent))
    elif is_packet or rng.random() < (0.6 if is_land_mobile else 0.25):
        sent[:] = framed(len(sent), n_tones, rng, 0.7 if is_packet else 0.25)
    levels = 2.0 * data - (n_tones - 1)
    if rng.random() < (0.3 if is_packet else 0.05):  # a bare carrier comes first
        levels[: SPAN // 2 + int(len(sent) * rng.uniform(0.02, 0.25))] = rng.choice([-1, 0, 1])
    bt = rng.choice([0.11, 0.13, 0.15, 0.2, 0.25, 0.3, 0.3, 0.35, 0.4, 0.5, 0.5, 0.7])
    if not (modulation.bt or (n_tones > 2 and rng.random() < 0.35)):
        bt = rng.choice([0, 0, 0, 1.5])
    if is_land_mobile:
        pulse = root_raised_cosine if rng.random() < 0.6 else raised_cosine
        frequency = shape(levels[None], clock, pulse, 0.2)[0].real
        samples = frequency_modulated(index / period / 2 * frequency)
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
        tilt = 1 + rng.normal(0, 0.12) * frequency / np.abs(frequency).max()
        frequency = frequency + rng.normal(0, 0.4) * frequency.std() * settling * (index != 0.5)
        samples = tilt * frequency_modulated(frequency / (2 * np.pi))
    if rng.random() < (0.35 if modulation.index else 0.2):
        cutoff = (spread + 1) / period * rng.uniform(0.3 if modulation.index else 0.4, 0.8)
        samples = low_pass(samples, cutoff, rng.choice([3, 8, 30]))
    width = max(min(1.0, 0.3 + 1.5 * spread), 0.55 * spread)
    return Transmission(samples, width / period, period, is_packet)


def _analogue(name: str, rng: Rng) -> Transmission:
    deviation = log_uniform(0.08, 2, rng) if rng.random() < 0.7 else log_uniform(1, 10, rng)
    width = {"AM-DSB": 0.8, "AM-SSB": 0.4, "FM": 0.6 + 1.2 * deviation}[name]
    period = max(1.1, 1.6 * width) * log_uniform(1, 8, rng)
    clock = _clock(period, log_uniform(1000, 16000, rng), rng, 300)
    message = programme(
        clock.n_symbols, rng, allow_noise=name == "AM-DSB" or (name == "FM" and deviation > 0.5)
    )
    samples = resampled(message[None], clock)[0]
    if name == "FM":
        audio = np.tanh(samples.real * log_uniform(0.3, 3, rng))
        samples = frequency_modulated(deviation / period * audio / audio.max())
    elif name == "AM-DSB":
        depth = rng.uniform(0.3, 1) if rng.random() < 0.75 else log_uniform(1, 100, rng)
        samples = amplitude_modulated(samples.real, depth) + 0j
    else:
        samples *= phasor(-2 * np.pi * 0.15 / period * np.arange(len(samples)))
    return Transmission(samples, width / period)


def _parallel_tones(rng: Rng) -> Transmission:
    """Return the multi-carrier signal of an HF modem: shaped PSK carriers, side by side."""
    n_carriers, spacing = int(rng.integers(8, 25)), rng.uniform(1.2, 1.6)
    period = n_carriers * spacing * log_uniform(1.3, 6, rng)
    clock = _clock(period, log_uniform(40, 300, rng), rng, 40)
    symbols = 1j ** rng.integers(4, size=(n_carriers, clock.n_symbols))
    if rng.random() < 0.5:
        symbols[n_carriers // 2] = 2 * 1j ** (np.arange(clock.n_symbols) // 2 * 2)
    clocks = Clock.steady(n_carriers, clock.n_samples, period)
    places = spacing * (np.arange(n_carriers)[:, None] - n_carriers / 2)
    carriers = shape(symbols, clocks, root_raised_cosine, 0.5) * phasor(
        2 * np.pi * places * clock.times()
    )
    return Transmission(carriers.sum(axis=0), n_carriers * spacing / period)


def _ofdm(rng: Rng) -> Transmission:
    if rng.random() < 0.08:
        return _parallel_tones(rng)
    size = int(rng.choice([16, 32, 64, 64, 64, 128, 128, 256, 256, 512, 1024, 2048]))
    prefix = rng.choice(
        [0, 1 / 16, 1 / 8, 1 / 4, rng.uniform(0.03, 0.5)], p=[0.1, 0.1, 0.2, 0.4, 0.2]
    )
    period = 1.0 if rng.random() < 0.15 else log_uniform(1, 12, rng)
    clock = _clock(period, max(_count(rng), 6 * size), rng, 4 * size)
    link = Link(n_subcarriers=size, cyclic_prefix=float(prefix))
    samples = transmit(MODULATIONS["OFDM"], clock, link, rng)[0]
    if prefix and rng.random() < 0.35:  # packets, each with a repeated training symbol and a pause
        symbol, every = int(size * period), int(size * period * rng.uniform(10, 60))
        training = np.resize(samples[: symbol // rng.choice([1, 2, 4])], 2 * symbol)
        pause = int(symbol * rng.uniform(0, 3))
        for start in range(0, len(samples) - 2 * symbol, every):
            samples[start : start + 2 * symbol] = training
            samples[max(start - pause, 0) : start] *= rng.choice([0, 0, 0.3, 0.6])
    if prefix and rng.random() < 0.25:
        for place in rng.uniform(-0.4, 0.4, rng.integers(1, 6)):
            samples += phasor(2 * np.pi * place * clock.times()[0]) * (1.4 / np.sqrt(size))
    if rng.random() < 0.25:  # the droop of a converter's filter
        samples = low_pass(samples, rng.uniform(0.2, 0.45) / period, rng.choice([1, 2, 3]))
    return Transmission(samples, 0.82 / period)


def _chirp(rng: Rng) -> Transmission:
    length, period = log_uniform(16, 2048, rng), log_uniform(1.2, 16, rng)
    clock = _clock(period, max(_count(rng), 1.5 * length), rng, int(1.2 * length))
    sweep, progress = np.divmod(clock.times()[0] / length + rng.random(), 1)
    sweep, kind = sweep.astype(int), rng.random()
    if kind < 0.4:  # data in the starting frequency
        shifts = rng.random(sweep[-1] + 1)
        shifts[: rng.integers(9) * (len(shifts) > 12)] = 0
        progress = (progress + shifts[sweep]) % 1
    elif kind < 0.65:  # up and down, in turn or by the data
        down = rng.integers(2, size=sweep[-1] + 1)[sweep] if kind < 0.55 else sweep % 2
        progress = np.where(down, 1 - progress, progress)
    samples = frequency_modulated((progress - 0.5) / period)
    if kind > 0.9 and sweep[-1] > 6:  # a pulsed radar
        samples *= sweep % rng.integers(2, 4) == 0
    if rng.random() < 0.25:
        samples = low_pass(samples, rng.uniform(0.3, 0.55) / period, 12)
    return Transmission(samples, 1 / period)


def _carrier(rng: Rng) -> Transmission:
    n_samples = int(log_uniform(1000, _LONGEST, rng))
    return Transmission(np.ones(n_samples, np.complex64), log_uniform(100, 1000, rng) / n_samples)


def _stranger(rng: Rng) -> Transmission:
    """Return something outside the table, so that the recogniser learns to say so."""
    kind = rng.random()
    if kind < 0.25:
        many = Modulation("many tones", "FSK", n_tones=int(rng.choice([16, 16, 32, 64])))
        return replace(_keyed_frequency(many, rng), samples_per_symbol=None)
    if kind < 0.55:
        choices = (
            np.exp(2j * np.pi * np.arange(rng.choice([3, 5, 6, 16])) / rng.choice([3, 5, 6, 16])),
            gaussian((int(rng.integers(3, 12)),), rng),
            np.arange(-7, 8, 2),
            np.append(square_grid(2), 0),
        )
        points = np.asarray(choices[rng.choice(4, p=[0.2, 0.6, 0.1, 0.1])], complex)
        return _linear(Modulation.from_points("odd", np.append(points, points[0] * 1.001)), rng)
    names = rng.choice(["BPSK", "QPSK", "2FSK", "4FSK", "FM", "OOK", "chirp", "GMSK"], 2, False)
    first, second = (random_transmission(name, rng) for name in names)
    a, b = first.samples, np.resize(second.samples, len(first.samples))
    if kind < 0.75:
        return Transmission(a * b, min(1.0, first.bandwidth + second.bandwidth))
    for _ in range(20):  # two signals on one channel confuse only if their bandwidths are alike
        if 0.5 < second.bandwidth / first.bandwidth < 2:
            break
        second = random_transmission(names[1], rng) if rng.random() < 0.3 else second
    b = np.resize(second.samples, len(a))
    return Transmission(a / a.std() + b / b.std(), max(first.bandwidth, second.bandwidth))
