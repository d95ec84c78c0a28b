"""The matched filter and timing recovery, for batches of frames at a known symbol rate."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit_core.dsp.oscillator import phasor
from amrkit_core.dsp.spectra import power, smooth

STEP = 4
"""Samples per symbol at which timing is recovered."""
_MEMORY = 400  # symbols over which the timing is averaged
_BLOCK = 16
_SQUARE_REACH = 1.9  # symbol rates: a square pulse's main lobe and first sidelobes


def matched_filter(frequency: NDArray, roll_off: float = 0.35) -> NDArray[np.float32]:
    """Return a root-raised-cosine filter's gain at `frequency`, in cycles per symbol."""
    edge = np.clip((np.abs(frequency) - (1 - roll_off) / 2) / roll_off, 0, 1)
    return np.cos(np.pi / 2 * edge.astype(np.float32))


def to_symbol_grid(
    spectra: NDArray, rate: float, roll_off: float | None = 0.35
) -> tuple[NDArray, float]:
    """Filter frames, given as their transforms, and resample them to about `STEP` per symbol.

    Returns the frames and their exact samples per symbol. No `roll_off` means square pulses.
    """
    size = spectra.shape[-1]
    length = fft.next_fast_len(round(STEP * rate * size))
    edge = _SQUARE_REACH if roll_off is None else (1 + roll_off) / 2
    reach = min(int(edge * rate * size), (size - 1) // 2)
    bins = np.arange(-reach, reach + 1)
    out = np.zeros((*spectra.shape[:-1], length), np.complex64)
    frequency = bins / (rate * size)
    gains = (
        np.sinc(frequency.astype(np.float32))
        if roll_off is None
        else matched_filter(frequency, roll_off)
    )
    out[..., bins] = spectra[..., bins] * gains
    return fft.ifft(out, overwrite_x=True) * np.float32(length / size), length / (rate * size)


def symbol_times(pulses: NDArray, period: float, n_symbols: int) -> NDArray[np.float64]:
    """Return the instants ``(..., n_symbols)`` at which `pulses` peaks, about once a `period`.

    The phase of the line at the symbol rate (Oerder and Meyr) is followed along the frame, so
    a clock that is slightly off does no harm.
    """
    n = pulses.shape[-1]
    block = min(n, round(_BLOCK * period))
    n_blocks = n // block if n >= _MEMORY * period else 1
    block = block if n_blocks > 1 else n
    centred = pulses[..., : n_blocks * block] - pulses.mean(axis=-1, keepdims=True)
    basis = phasor(-2 * np.pi / period * np.arange(block)).view(np.float32).reshape(-1, 2)
    line = (centred.reshape(-1, block) @ basis).astype(float).view(complex)
    line = line.reshape(*pulses.shape[:-1], n_blocks)
    line *= np.exp(-2j * np.pi * block / period * np.arange(n_blocks))
    nominal = np.arange(n_symbols) * period
    if n_blocks == 1:
        return nominal + (-np.angle(line) / (2 * np.pi) % 1) * period
    # A weak line needs a longer memory than a strong one.
    strength = power(line.mean(axis=-1)).mean() / (power(np.diff(line)).mean() / 2 + 1e-30)
    memory = np.clip(30 / (strength + 1e-9), _MEMORY / _BLOCK, 8 * _MEMORY / _BLOCK)
    delay = np.unwrap(-np.angle(smooth(line, min(memory, n_blocks)))) / (2 * np.pi)
    delay -= np.floor(delay[..., :1])
    return nominal + period * delay[..., np.minimum(nominal // block, n_blocks - 1).astype(int)]


def interpolate(frames: NDArray, times: NDArray) -> NDArray[np.complex64]:
    """Return `frames` ``(..., n)`` at fractional `times` ``(..., m)``, by cubic interpolation."""
    n = frames.shape[-1]
    whole = np.floor(times)
    t = (times - whole).astype(np.float32)
    first = n * np.arange(frames.size // n).reshape(*frames.shape[:-1], 1)
    index = whole.astype(np.intp)
    a, b, c, d = (frames.take(first + np.clip(index + k, 0, n - 1)) for k in (-1, 0, 1, 2))
    outer, inner = t * (t - 1) / 6, (t + 1) * (t - 2) / 2
    return (d * (t + 1) - a * (t - 2)) * outer + (b * (t - 1) - c * t) * inner
