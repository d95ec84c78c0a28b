"""What the recogniser sees of a signal without its symbol rate."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.baseband import Baseband
from amrkit.receiver.recognise.cyclic import CyclicFeatures
from amrkit.receiver.recognise.statistics import (
    Features,
    floored_log,
    histogram,
    moments,
    prominence,
    shape_of,
    standardised,
    variance,
)
from amrkit_core.dsp.spectra import (
    TINY,
    delay_product,
    periodograms,
    pool,
    power,
    quantile,
    smooth,
    spectrogram,
    take_band,
)

_LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256])


def waveform_features(cyclic: CyclicFeatures) -> dict[str, Features]:
    return {
        "spectrum": _shape(cyclic),
        "envelope": _envelope(cyclic),
        "frequency": _frequency(cyclic),
        "lines": _lines(cyclic),
        "cyclic prefix": _repeats(cyclic),
        "sidebands": _sidebands(cyclic.baseband),
        "spectral change": _changes(cyclic.baseband),
    }


def _shape(cyclic: CyclicFeatures) -> Features:
    baseband, spectrum = cyclic.baseband, cyclic.powers[0]
    noise = baseband.noise * baseband.passband
    yield np.log([len(baseband.samples), baseband.bandwidth / baseband.rate])
    yield baseband.passband, floored_log(noise, 1e-3), noise
    total = np.append(0, np.cumsum(spectrum, dtype=float)) / (spectrum.sum() + TINY)

    def shares(n_bins: int, reach: float) -> NDArray:
        edges = (0.5 + np.linspace(-reach, reach, n_bins + 1)) * len(spectrum)
        return np.diff(np.interp(edges, np.arange(len(total)), total))

    coarse = floored_log(shares(32, 0.2), 1e-4)
    yield (coarse[16:] + coarse[15::-1]) / 2
    yield pool(np.abs(coarse[16:] - coarse[15::-1]), 4)
    fine = shares(128, 0.125)
    yield floored_log(np.sort(fine)[[6, 25, 64, 100, 116, 123, 126, 127]], 1e-5)
    yield np.abs(fft.rfft(fine)[1:17])  # evenly spaced tones
    yield floored_log(np.sum(spectrum[cyclic.power_rises[0] > 3.2]) / (spectrum.sum() + TINY), 1e-3)


def _envelope(cyclic: CyclicFeatures) -> Features:
    energy, trace = cyclic.baseband.energy, cyclic.envelope
    signal = 1 - cyclic.baseband.noise * cyclic.baseband.passband
    squares = energy * energy
    fourth = float(squares.mean())
    yield histogram(np.sqrt(energy), 0, 2.4, 16)
    yield floored_log([fourth - 1, float(squares @ energy) / len(energy) - 1], 0.003)
    yield np.clip((fourth - 2) / signal**2, -2, 3), np.tanh(fourth - 2)
    yield np.tanh((fourth - 2) * np.sqrt(len(energy)) / 40)
    yield histogram(trace.values, 0, 2.4, 12)
    yield shape_of(trace.values)
    for _ in range(5):
        energy = pool(energy, 4) if len(energy) >= 8 else energy
        yield floored_log(variance(energy), 1e-4)
    yield trace.correlation.take(_LAGS, mode="clip")
    yield np.log([trace.width, len(trace.runs), np.median(trace.runs)])


def _frequency(cyclic: CyclicFeatures) -> Features:
    trace, steps = cyclic.frequency, smooth(cyclic.steps, 3)
    weights = np.minimum(np.abs(steps), 1.5)
    yield histogram(np.abs(np.angle(steps)), 0, 1.2, 12, weights)
    steps = smooth(cyclic.steps, max(3, trace.width))
    angles, weights = np.angle(steps), np.minimum(np.abs(steps), 1.5) ** 2 + np.float32(1e-9)
    angles -= angles @ weights / weights.sum()
    spread = np.sqrt(np.square(angles) @ weights / weights.sum()) + 1e-6
    angles *= np.sign((angles * angles * angles) @ weights) / spread
    yield floored_log(spread, 0.003)
    yield histogram(angles, -2.5, 2.5, 20, weights)
    yield trace.correlation.take(_LAGS, mode="clip")
    yield np.log([trace.width, len(trace.runs), np.median(trace.runs)])
    yield shape_of(trace.values)
    for lag in (2, 8, 32):  # a sweep climbs steadily, and keying jumps
        slope = trace.values[lag:] - trace.values[:-lag]
        yield shape_of(slope)
        yield abs(np.count_nonzero(slope > 0) - np.count_nonzero(slope < 0)) / len(slope)
    yield abs(standardised(trace.values) @ standardised(cyclic.envelope.values)) / len(angles)


def _lines(cyclic: CyclicFeatures) -> Features:
    """Describe the two strongest lines of x, x**2 and x**4, sharp or smeared by drift."""
    for spectrum, rise in zip(cyclic.powers, cyclic.power_rises, strict=True):
        size, total = len(spectrum), spectrum.sum() + TINY
        yield rise.max(), floored_log(np.count_nonzero(rise > 3.2) / size, 1e-4)
        for width in (1, 8, 64):
            pooled = pool(spectrum, min(width, size // 32)) / total
            guard = max(2, len(pooled) // 80)
            first = int(np.argmax(pooled))
            top = pooled[first]
            around = quantile(take_band(pooled, first, 6 * guard + 1, 6 * guard + 1), 0.5)
            pooled[max(first - guard, 0) : first + guard + 1] = 0
            second = int(np.argmax(pooled))
            yield floored_log([top, pooled[second], top / (around + TINY)])
            if width < 64:
                places = np.array([first, second, (first + second) / 2]) / len(pooled) - 0.5
                yield np.sqrt(np.abs(places))
    # A sweep turns these products into a tone, on one side.
    for product, spectrum in zip(cyclic.products, cyclic.delayed, strict=True):
        top, energy = int(np.argmax(spectrum)), np.vdot(product, product).real + TINY
        yield floored_log(np.array([spectrum[top], spectrum[-top]]) / (energy * len(spectrum)))
        yield floored_log(energy / len(product), 0.01)
        values = (
            np.array([np.vdot(product[:-k], product[k:]) for k in (2, 4, 8, 16, 32, 64)]) / energy
        )
        yield values.real, np.abs(values.imag)


def is_featureless(cyclic: CyclicFeatures) -> bool:
    """Return whether a signal passes for Gaussian noise: in its envelope, lines and echoes."""
    energy = cyclic.baseband.energy
    is_gaussian = abs(np.mean(energy * energy) - 2) < 0.03 + 16 / np.sqrt(len(energy))
    return bool(is_gaussian and cyclic.rises[:9].max() < 4 and not has_prefix(cyclic))


def has_prefix(cyclic: CyclicFeatures) -> bool:
    """Return whether a signal repeats at some lag, as noise does about once in a million tries."""
    return _strongest_echo(cyclic)[1] >= 22


def _strongest_echo(cyclic: CyclicFeatures) -> tuple[int, float, float]:
    """Return the lag at which a signal best repeats, and that echo's relative and own power."""
    size = cyclic.size
    spectrum = cyclic.powers[0][size // 2 - size // 9 : size // 2 + size // 9]
    ripple = np.minimum(spectrum / (smooth(spectrum, len(spectrum) / 12) + TINY), 8)
    echoes = power(fft.rfft(ripple - ripple.mean(), size))[: max(len(cyclic.steps) // 3, 34)]
    lag = 32 + int(np.argmax(echoes[32:]))
    return lag, echoes[lag] / (echoes[32:].mean() + TINY), echoes[lag] / len(ripple) ** 2


def _repeats(cyclic: CyclicFeatures) -> Features:
    """Describe the echo of a cyclic prefix, and the regularity with which it comes."""
    baseband, size = cyclic.baseband, cyclic.size
    x = baseband.samples
    lag, *strengths = _strongest_echo(cyclic)
    yield floored_log([*strengths, lag])
    product = delay_product(x, min(lag, len(x) // 2))
    yield abs(product.mean())
    (lines,) = periodograms([product], size, centred=True)
    # A symbol with its prefix lasts from one to one and a half times the lag.
    near = np.arange(int(size / lag / 1.6), size // lag + 2)
    usual = lines[: size // 16].mean() + TINY
    yield floored_log(
        [(lines[near] + lines[-near]).max() / usual, lines.max() / (lines.sum() + TINY)]
    )
    # Symbols that change abruptly splash beyond the band, even with no prefix.
    outside, edge = baseband.spectrum.copy(), int(0.135 * size)
    outside[: edge + 1] = outside[-edge:] = 0
    splash = power(fft.ifft(outside, overwrite_x=True)[: len(x)])
    mean, spread, *_ = moments(splash)
    yield floored_log(spread / (mean**2 + TINY), 0.1)
    yield prominence(periodograms([splash], size, centred=True))[0, 6 : size // 8].max()


def _about_carrier(baseband: Baseband) -> tuple[NDArray, NDArray]:
    """Return the samples turned so that their strongest line is real, and that line's level."""
    x, size = baseband.samples, baseband.size
    top = int(np.argmax(power(baseband.spectrum)))
    carrier = take_band(baseband.spectrum, top, max(7, size // 300), size)
    carrier = fft.ifft(np.roll(carrier, top))[: len(x)]
    level = np.abs(carrier)
    return x * carrier.conj() * (1 / (level + np.float32(1e-9))), level


def _sidebands(baseband: Baseband) -> Features:
    """Describe the modulation in phase with the strongest line, and across it."""
    turned, level = _about_carrier(baseband)
    noise = baseband.noise * baseband.passband / 2
    in_phase = turned.real.copy()
    along, across = variance(in_phase), variance(turned.imag.copy())
    yield floored_log([along, across, along - noise, across - noise, variance(level)], 0.002)
    yield level.mean(), np.tanh(np.log((along + 1e-9) / (across + 1e-9)))
    yield shape_of(in_phase)
    yield np.count_nonzero(in_phase < -0.2) / len(in_phase)


def _changes(baseband: Baseband) -> Features:
    """Describe how the spectrum moves: not at all for noise, tone by tone for an FSK."""
    for size in (16, 64, 256):
        x = baseband.samples[: 128 * size]
        if len(x) < 3 * size:
            x = np.pad(x, (0, 3 * size - len(x)))
        frames = spectrogram(x, size)[:, size * 5 // 16 : size * 11 // 16 + 1]
        yield frames.max(axis=1).sum() / (frames.sum() + TINY)
        mean = frames.mean(axis=0)
        change, norm = frames - mean, mean @ mean + TINY
        yield floored_log(np.vdot(change, change) / (len(change) * norm), 0.01)
        for lag in (2, 4):
            yield np.tanh(np.vdot(change[lag:], change[:-lag]) / (len(change) * norm))
