"""What a receiver's mixer adds: an offset at 0 Hz, and an image of every signal."""

import numpy as np
from scipy import fft

from amrkit_core.dsp.spectra import TINY, Samples, power

_PIECES = 64
_PIECE = 2048  # samples at most
_IMAGE_FRAMES, _IMAGE_BINS = 24, 1024
_ONE_SIDED = 30  # a bin's power over its mirror's, from which the mirror may hold its image
_SIGMAS = 6


def receiver_offset(samples: Samples) -> np.complex64:
    """Return the mean of the quieter half of the samples, which no burst at 0 Hz then sways."""
    step = max(1, len(samples) // _PIECES)
    pieces = samples[: len(samples) // step * step].reshape(-1, step)[:, :_PIECE]
    energy = np.vecdot(pieces, pieces).real
    is_quiet = (energy > 0) & (
        energy <= 2 * np.median(energy[energy > 0] if energy.any() else energy)
    )
    return np.complex64(pieces[is_quiet].mean() if is_quiet.any() else 0)


def image_gain(samples: Samples) -> complex:
    """Return the g for which `samples` are ``x + g * conj(x)``, or 0 if no image shows.

    An image correlates with the conjugate of its twin: ``X(-f) = g * conj(X(f))``. The estimate
    is weighted least squares over the bins that are far stronger than their mirrors, so that
    real signals such as AM, and true stations at a mirror frequency, do not sway it.
    """
    size = min(_IMAGE_BINS, 1 << max(len(samples) // _IMAGE_FRAMES, 16).bit_length() - 1)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    if len(frames) < _IMAGE_FRAMES:
        return 0
    loudest = np.argsort(np.vecdot(frames[:, ::8], frames[:, ::8]).real)[-_IMAGE_FRAMES:]
    spectra = fft.fft(frames[loudest] * np.kaiser(size, 12).astype(np.float32))
    mirrors = np.roll(spectra[:, ::-1], 1, axis=1)
    own, opposite = power(spectra).mean(axis=0), power(mirrors).mean(axis=0)
    weights = (own > _ONE_SIDED * opposite) / (opposite + 1e-9 * own + TINY)
    information = float(weights @ own)
    if not information:
        return 0
    gain = complex(weights @ np.mean(spectra * mirrors, axis=0)) / information
    # Neighbouring bins of this window are far from independent: about three count as one.
    return gain if abs(gain) ** 2 * information * _IMAGE_FRAMES / 3 > _SIGMAS**2 else 0
