"""Takes echoes and a carrier offset out of the frames that clearly have them.

Each step rests on a test, so a frame from a flat, still channel nearly always passes unchanged.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from amrkit_core.dsp.equaliser import delayed, super_exponential
from amrkit_core.dsp.oscillator import phasor
from amrkit_core.dsp.spectra import TINY, Samples, peak_position, power
from amrkit_core.iq import as_frames, unit_frames
from amrkit_core.kernels import kernel
from amrkit_core.threads import in_blocks
from simulate.noise import gaussian

_BLOCK = 1 << 16  # samples per task
_N_LAGS, _COLOURED = 6, 17  # Box and Pierce's statistic passes this in one white frame of 1,000
_MOST_TAPS, _SYMBOLS_PER_TAP = 13, 32
_LOADING, _N_STEPS, _PACE = 1e-4, 20, 0.5
_CHANCE_GAIN = 1.0  # in kurtosis, for each tap per symbol: what fitting noise alone brings
_ORDERS = (4, 8)
_REACH = 0.45  # cycles per symbol; the fourth power of pi/4-DQPSK has its own line at one half
_CLEAR_LINE, _CLEAR_LEAD = 7, 2.5  # nats: over the highest of noise's lines, and over that at 0 Hz


class Restored(NamedTuple):
    """Frames ``(n_frames, n_symbols)``, and the nats by which each showed echoes beyond doubt."""

    frames: NDArray[Any]
    echoes: NDArray[np.float64]


def restored(iq: ArrayLike, *, derotate: bool) -> Restored:
    """Return frames without their echoes, and without their offsets if `derotate`."""
    frames = as_frames(iq)
    frames = frames.reshape(-1, frames.shape[-1])
    out, echoes = np.empty_like(frames), np.empty(len(frames))
    n_taps = min(frames.shape[1] // _SYMBOLS_PER_TAP - 1 | 1, _MOST_TAPS)

    def run(start: int, stop: int) -> None:
        part, unit = out[start:stop], unit_frames(frames[start:stop])
        part[:] = frames[start:stop]
        echoes[start:stop] = np.maximum(_colour(unit.view(np.float32)) - _COLOURED, 0)
        if n_taps >= 3:
            for k in np.flatnonzero(echoes[start:stop]):
                unit[k] = _equalised(unit[k], n_taps)
                part[k] = unit[k] * np.sqrt(np.mean(power(part[k].astype(complex))))
        if derotate:
            offsets = _offsets(unit)
            moved = np.flatnonzero(offsets)
            turns = phasor(-2 * np.pi * offsets[moved, None] * np.arange(frames.shape[1]))
            # The fourth power leaves quarter turns open, which would make QPSK of BPSK.
            squares, quarters = (
                (unit[moved] * turns) ** 2,
                phasor(np.pi / 2 * np.arange(frames.shape[1])),
            )
            turns[power(squares @ quarters**2) > 3 * _CLEAR_LINE * power(squares).sum(axis=1)] *= (
                quarters
            )
            part[moved] *= turns

    in_blocks(run, len(frames), max(1, _BLOCK // frames.shape[1]))
    return Restored(out, echoes)


def degraded(frames: NDArray[Any], rng: np.random.Generator) -> Samples:
    """Return frames with random echoes, offsets and more noise, each in some of them."""
    unit = unit_frames(frames)
    n_frames, n_symbols = unit.shape
    has_echoes, has_offset, has_noise = rng.random((3, n_frames, 1)) < np.reshape(
        [0.35, 0.7, 0.3], (3, 1, 1)
    )
    taps = gaussian((n_frames, 4), rng) * has_echoes * 10 ** -rng.random((n_frames, 1))
    taps[:, 0] += 0.7
    unit = unit_frames(fft.ifft(fft.fft(unit) * fft.fft(taps, n_symbols)))
    offsets = (
        has_offset
        * rng.choice([-0.5, 0.5], (n_frames, 1))
        * n_symbols ** -rng.uniform(0, 1.15, (n_frames, 1))
    )
    noise = has_noise * 10 ** rng.uniform(-0.5, 0.7, (n_frames, 1)) * gaussian(unit.shape, rng)
    return unit_frames(unit * phasor(2 * np.pi * offsets * np.arange(n_symbols)) + noise)


@kernel
def _colour(frames: NDArray) -> NDArray:
    """Return each frame's length times the sum of its first squared autocorrelations."""
    out, n_symbols = np.zeros(len(frames)), frames.shape[1] // 2
    real, imag = np.empty(n_symbols, np.float32), np.empty(n_symbols, np.float32)
    for f, frame in enumerate(frames):
        mean_i = mean_q = np.float32(0)
        for n in range(n_symbols):
            real[n], imag[n] = frame[2 * n], frame[2 * n + 1]
            mean_i, mean_q = mean_i + real[n], mean_q + imag[n]
        real -= mean_i / n_symbols
        imag -= mean_q / n_symbols
        energy = 1e-30
        for lag in range(_N_LAGS + 1):
            along = across = np.float32(0)
            later_i, later_q = real[lag:], imag[lag:]
            for n in range(n_symbols - lag):
                along += real[n] * later_i[n] + imag[n] * later_q[n]
                across += real[n] * later_q[n] - imag[n] * later_i[n]
            if lag:
                out[f] += n_symbols * ((along / energy) ** 2 + (across / energy) ** 2)
            else:
                energy += float(along)
    return out


def _flatness(frame: Samples) -> float:
    """Return -C42 of a frame of unit power: 0 for Gaussian noise, and more for clean symbols."""
    energy = power(frame)
    return float(2 + abs(frame @ frame / len(frame)) ** 2 - energy @ energy / len(frame))


def _equalised(frame: Samples, n_taps: int) -> Samples:
    """Return the equalised frame, if that is less Gaussian than chance would make it."""
    rows = delayed(frame, np.arange(len(frame)), n_taps)
    values = super_exponential(rows, _LOADING, n_taps // 2, _N_STEPS, _PACE, True)[0]
    # Its ends lack their neighbours, so symbols from further in stand for them.
    edge = n_taps // 4
    values[:edge], values[len(values) - edge :] = (
        values[edge : 2 * edge],
        values[len(values) - 2 * edge : len(values) - edge],
    )
    is_better = _flatness(values) - _flatness(frame) > _CHANCE_GAIN * n_taps / len(frame)
    return values if is_better else frame


def _offsets(frames: Samples) -> NDArray:
    """Return the offset that a line in each frame's fourth or else eighth power shows, or 0."""
    n_symbols = frames.shape[1]
    size = fft.next_fast_len(2 * n_symbols)
    frequencies = fft.fftfreq(size)
    offsets, undecided = np.zeros(len(frames)), np.arange(len(frames))
    for order in _ORDERS:
        lines = _harmonics(frames[undecided], order)
        is_still = _is_still(lines)
        undecided = undecided[~is_still]
        spectra = power(fft.fft(lines[~is_still], size))
        spectra[:, np.abs(frequencies) > _REACH] = TINY
        tops = spectra.argmax(axis=1)
        places = tops + size * np.arange(len(tops))
        heights = spectra.ravel()[places]
        has_line = heights > np.log(n_symbols) + _CLEAR_LINE
        if len(tops):
            found = frequencies[tops] + (peak_position(spectra.ravel(), places) - places) / size
            offsets[undecided] = (
                found / order * (has_line & (heights > spectra[:, 0] + _CLEAR_LEAD))
            )
        undecided = undecided[~has_line]
    return offsets


def _is_still(lines: Samples) -> NDArray[np.bool_]:
    """Return where there is a clear line at 0 Hz, with the same phase in both halves."""
    half = lines.shape[1] // 2
    first, second = lines[:, :half].sum(axis=1), lines[:, half:].sum(axis=1)
    return (power(first + second) > 3 * _CLEAR_LINE) & (power(first - second) < _CLEAR_LEAD)


@kernel
def _harmonics(frames: NDArray, order: int) -> NDArray:
    """Return the frames with their phases multiplied by 4 or 8, at unit energy."""
    out = np.empty_like(frames)
    for f in range(len(frames)):
        source, target, total = (
            frames[f].view(np.float32),
            out[f].view(np.float32),
            np.float32(1e-30),
        )
        for n in range(frames.shape[1]):
            i, q = source[2 * n], source[2 * n + 1]
            energy = i * i + q * q + np.float32(1e-12)
            i, q = (i * i - q * q) / energy, 2 * i * q / energy
            i, q = i * i - q * q, np.float32(2) * i * q
            if order == 8:
                i, q = i * i - q * q, np.float32(2) * i * q
            weight = min(energy, np.float32(3))
            weight *= weight if order == 4 else np.float32(1)
            target[2 * n], target[2 * n + 1] = weight * i, weight * q
            total += weight * weight
        target *= np.float32(1) / np.sqrt(total)
    return out
