"""The symbol rate that a set of frames shares, from the line in their envelope's spectrum."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import median_filter

from amrkit_core.dsp.spectra import peak_position, power, runs, span
from amrkit_core.iq import unit_frames

FEWEST_SYMBOLS = 4
"""In a frame, for their rate to stand apart from the envelope's mean."""
_MOST_EXAMINED = 1 << 21  # samples
_LONGEST = 4096  # samples in one transform
_PADDING = 4


def samples_per_symbol(frames: NDArray[np.complexfloating]) -> float:
    """Return the symbol period of ``(n_frames, n_samples)``; 1 if they are not oversampled.

    Without a line, as among analogue signals, it is the reciprocal of the bandwidth.
    """
    length = min(frames.shape[1], _LONGEST)
    if length < 4 * FEWEST_SYMBOLS:
        return 1.0
    rows = unit_frames(frames[:: frames.size // _MOST_EXAMINED + 1])
    rows = rows[:, : rows.shape[1] // length * length].reshape(-1, length)
    rows = rows - rows.mean(axis=1, keepdims=True)
    neighbours = power(np.vecdot(rows[:, 1:], rows[:, :-1])).mean() / length**2
    if neighbours < (1 + 6 / np.sqrt(len(rows))) / length:  # white: every sample is a symbol
        return 1.0
    spectra = fft.fft(rows)
    density = fft.fftshift(power(spectra).mean(axis=0))
    low, high = span(density - np.quantile(density, 0.1), 0.9)
    width = (high - low) / length
    # The line is clearer without the noise outside the band. Trimming the band also gives
    # square pulses and FSK an envelope.
    apart = np.abs((fft.fftfreq(length) - (low + high - 1) / 2 / length + 1) % 1 - 0.5)
    rate = _line(fft.ifft(spectra * (apart < 0.9 * width + 2 / length)), width / 4)
    if rate is None:
        return 1.0 if width > 0.45 else 1 / width
    if width > 0.55 and rate < 0.49:  # below two samples per symbol, the line is an alias
        rate = 1 - rate
    whole = round(1 / rate)
    return float(whole) if abs(rate - 1 / whole) < 0.2 / length else 1 / rate


def _line(rows: NDArray[np.complex64], lowest: float) -> float | None:
    """Return the fundamental of the lines in ``|x|**2``, in cycles per sample, if there is one."""
    size = _PADDING * rows.shape[1]
    # Square pulses have a flat envelope, but their steps do not.
    series = power(rows), power(np.diff(rows))
    spectra = [power(fft.fft(x - x.mean(axis=1, keepdims=True), size)).mean(axis=0) for x in series]
    reach = 41 + 2 * (rows.shape[1] // 64)
    rises = np.array(
        [s / (median_filter(s, reach, mode="wrap") + 1e-6 * s.mean()) for s in spectra]
    )
    rises = rises[:, : size // 2 + 2] - 1
    rises[:, : _PADDING * FEWEST_SYMBOLS] = 0
    # Six standard errors of a mean of n periodograms, widened for their exponential tail.
    significant = 6 / np.sqrt(len(rows)) + 14 / len(rows)
    rise = rises.max(axis=0)
    searched = rise * (np.arange(len(rise)) >= lowest * size)
    found = runs(searched > max(significant, 0.3 * searched.max()))
    if not len(found):
        return None
    top = found[0, 0] + int(np.argmax(rise[slice(*found[0])]))
    position = float(peak_position(spectra[rises[:, top].argmax()], top))

    def is_line(place: int) -> bool:
        """The slope from the envelope's mean also rises above its median, but has no peak."""
        sides = [place - _PADDING, place + _PADDING]
        least = max(significant, 0.1 * rise[top])
        return any(
            r[place] > least and s[place] > s[sides].max()
            for r, s in zip(rises, spectra, strict=True)
        )

    harmonic = max(k for k in (1, 2, 3, 4) if k == 1 or is_line(round(position / k)))
    return position / size / harmonic
