"""A synthetic voice, the message of the analogue modulations."""

import numpy as np
from numpy.typing import NDArray

_RATE = 8000.0  # Hz; the frequencies below assume telephone audio
_SYLLABLE = 1024  # samples


def speech(n_frames: int, n_samples: int, rng: np.random.Generator) -> NDArray[np.complex128]:
    """Return the analytic signal of speech-like audio, ``(n_frames, n_samples)``.

    Glottal pulses of wandering pitch, or breath noise, excite three formants that change with
    each syllable. The band is 300 to 3,400 Hz at 8,000 samples a second. The real part is the
    audio; its peak is 1 over a few syllables.
    """
    share = min(n_frames, 2 * _SYLLABLE // n_samples)
    if share > 1:  # short frames are cut one after another from a longer utterance
        return _utter(-(-n_frames // share), share * n_samples, rng).reshape(-1, n_samples)[
            :n_frames
        ]
    return _utter(n_frames, n_samples, rng)


def _utter(n_frames: int, n_samples: int, rng: np.random.Generator) -> NDArray[np.complex128]:
    n_syllables = n_samples // _SYLLABLE + 3
    size = (n_frames, n_syllables, 1)
    t = np.arange(2 * _SYLLABLE)
    pitch = rng.uniform(90, 250, (n_frames, 1, 1)) * rng.uniform(0.85, 1.15, size)
    glide = 1 + rng.uniform(-0.15, 0.15, size) * t / len(t)
    glottis = np.diff(np.floor(pitch * glide * t / _RATE + rng.random(size)), append=0).clip(0)
    breath = np.where(rng.random(size) < 0.2, 0.05, 0.01)
    voiced = glottis * (breath < 0.05)
    source = voiced + breath * rng.standard_normal(glottis.shape)

    hertz = np.fft.rfftfreq(len(t), 1 / _RATE)
    response = np.clip((hertz - 250) / 100, 0, 1) * np.clip((3400 - hertz) / 200, 0, 1) + 0j
    resonances = np.zeros((n_frames, n_syllables, len(hertz)), complex)
    for low, high, weight in ((350, 850, 1.0), (900, 2200, 0.5), (2300, 3100, 0.25)):
        centre, width = rng.uniform(low, high, size), rng.uniform(50, 120, size)
        resonances += weight / (1 + 1j * (hertz - centre) / width)
    syllables = np.fft.ifft(np.fft.rfft(source) * response * resonances, len(t))
    syllables *= np.sin(np.pi * t / len(t)) ** 2 * rng.uniform(0.15, 1, size)

    voice = (syllables[:, :-1, _SYLLABLE:] + syllables[:, 1:, :_SYLLABLE]).reshape(n_frames, -1)
    voice /= np.abs(voice.real).max(axis=1, keepdims=True)
    kept = rng.integers(_SYLLABLE, size=(n_frames, 1)) + np.arange(n_samples)
    return np.take_along_axis(voice, kept, axis=1)
