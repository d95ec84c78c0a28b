"""A receiver's front end, drawn at random: its passband, its noise and its faults."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from simulate.impairments import distort
from simulate.link import Link
from simulate.modulators import Samples
from simulate.scenes.messages import Rng, log_uniform
from simulate.scenes.recording import eight_bit, interfere, white_noise

_GRID = np.linspace(-0.5, 0.5, 4097)


@dataclass(frozen=True)
class FrontEnd:
    """The curves are powers at 4,097 frequencies from -0.5 to 0.5 cycles per sample.

    Attributes
    ----------
    band : (float, float)
        Where signals can be heard.
    noise : ndarray
        The density of the noise that comes in with them: flat, or an FM receiver's hiss.
    gain : ndarray
        Of the filters that both pass through.
    floor : float
        The density of the noise that is added after those.
    """

    band: tuple[float, float]
    noise: NDArray[np.float64]
    gain: NDArray[np.float64]
    floor: float

    @classmethod
    def ideal(cls) -> Self:
        """Return a front end with white noise of unit density, and no filter."""
        return cls((-0.48, 0.48), np.ones_like(_GRID), np.ones_like(_GRID), 0.0)

    @classmethod
    def random(cls, rng: Rng) -> Self:
        """Return a flat front end, one with an anti-alias filter, or an audio or channel filter."""
        kind, noise = rng.random(), np.ones_like(_GRID)
        centre, cutoff, order, floor = 0.0, 1.0, 4.0, 0.0
        if kind < 0.25:
            cutoff, order = rng.uniform(0.33, 0.48), rng.choice([1, 2, 4, 10, 30])
            floor = log_uniform(1e-5, 0.3, rng)
        elif kind < 0.55:
            cutoff, order = log_uniform(0.03, 0.42, rng), rng.choice([3, 6, 12, 30, 80])
            floor = log_uniform(1e-8, 0.1, rng)
            if rng.random() < 0.65:  # real audio, whose 0 Hz lies at the lower edge
                centre = cutoff * rng.uniform(0.9, 1.35) - 0.5
                if rng.random() < 0.3:  # hiss rises with frequency, or de-emphasis overdoes it
                    noise = (0.1 + (_GRID + 0.5) / (centre + 0.5)) ** rng.choice([2, 2, 1, -1])
            elif rng.random() < 0.3:
                centre = rng.uniform(-1, 1) * (0.5 - cutoff)
        gain = 1 / (
            1 + np.minimum(np.abs(_GRID - centre) / cutoff, 1e9 ** (1 / order)) ** (2 * order)
        )
        if rng.random() < 0.4:
            knots = rng.normal(0, log_uniform(0.1, 2, rng), rng.integers(2, 12))
            ripple = np.interp(
                _GRID, centre + min(cutoff, 0.5) * np.linspace(-1, 1, len(knots)), knots
            )
            gain *= 10 ** (ripple / 10)
        if rng.random() < 0.15:  # flicker noise about 0 Hz
            noise = noise + log_uniform(0.5, 30, rng) / (
                1 + (_GRID / log_uniform(3e-4, 0.01, rng)) ** 2
            )
        reach = min(cutoff, 0.49)
        return cls((max(centre - reach, -0.49), min(centre + reach, 0.49)), noise, gain, floor)

    def noise_at(self, frequency: float) -> float:
        """Return the density of the noise that a signal at `frequency` comes in with."""
        return float(np.interp(frequency, _GRID, self.noise + self.floor / self.gain))

    def gain_at(self, frequency: float) -> float:
        """Return the filters' power gain."""
        return float(np.interp(frequency, _GRID, self.gain))

    def hear(self, spectrum: Samples, rng: Rng, has_noise: bool = True) -> Samples:
        """Return the samples for signals with this orthonormal `spectrum`."""
        if has_noise:
            spectrum = spectrum + white_noise(len(spectrum), rng) * _root(
                self.noise + self.floor / self.gain, len(spectrum)
            )
        return fft.ifft(spectrum * _root(self.gain, len(spectrum)), norm="ortho", overwrite_x=True)


def _root(curve: NDArray[np.float64], n_samples: int) -> NDArray[np.float32]:
    """Return the square root of a curve at each bin of an FFT."""
    places = (fft.fftfreq(n_samples).astype(np.float32) * 4096 + 2048.5).astype(np.intp)
    return np.sqrt(curve).astype(np.float32)[places]


def spoil(iq: Samples, rng: Rng, *, images: bool = True) -> Samples:
    """Return `iq`, whose noise has about unit power, with the faults of a mixer and a converter.

    Those are clicks, steps of gain, a squelch, an IQ image, DC, and 8 bits that may clip.
    """
    if rng.random() < 0.1:
        interfere(iq, rng, 1.0, spurs=False)
    if rng.random() < 0.12:
        for start in rng.integers(len(iq), size=rng.integers(1, 4)):
            iq[start:] *= np.float32(10 ** (rng.uniform(-8, 8) / 20))
    rms = float(np.sqrt(np.mean(np.abs(iq[::7]) ** 2))) + 1e-9
    imbalance = 0.02 * images * log_uniform(0.1, 2, rng)
    mixer = Link(
        iq_gain_db=rng.normal(0, 8.7 * imbalance),
        iq_phase=rng.normal(0, imbalance),
        dc=log_uniform(0.01, 3, rng) * min(rms, 3) * (rng.random() < 0.5),
    )
    distort(iq[None], mixer, rng)
    peak = float(np.abs(iq[::7]).max())
    if rng.random() < 0.2 and peak < 1000:
        overdrive = log_uniform(0.3, 10 if peak > 4 * rms else 1.5, rng)  # a sensor nearby clips
        gain = float(np.clip(overdrive / (peak + 1e-9), 0.008, 0.25))
        return eight_bit(iq, gain) / np.float32(gain)
    return iq
