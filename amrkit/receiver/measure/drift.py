"""How fast a signal's frequency moves."""

from itertools import takewhile

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from amrkit.receiver.measure.subject import PRECISION, Parameters, Subject, measures
from amrkit.receiver.measure.tones import fit_comb
from amrkit.receiver.recognise.symbols import recover_tones
from amrkit_core.dsp.spectra import peak_position, power

_SEGMENTS = 8  # of a piece
_SHORTEST = 128, 12  # baseband samples in each: of a modulated signal, and of a bare carrier
_LINE_POWERS = {"CW": 1, "AM-DSB": 1, "OOK": 1, "4ASK": 1, "BPSK": 2, "PAM4": 2, "PAM8": 2}
_LINE_POWERS |= dict.fromkeys(("QPSK", "OQPSK", "16QAM", "64QAM", "256QAM"), 4)
_SUGGESTIVE = 0.6  # the relative error of a slope that is worth a closer look
_ROUNDING = 0.02  # of a bin: the bias of an interpolated peak, which can pass for a slope


@measures("drift_hz_per_s")
def drift(subject: Subject) -> Parameters:
    """Return the slope through its pieces' frequencies or, failing that, within one piece."""
    times, frequencies = np.reshape(subject.course, (-1, 2)).T
    slope = _slope(times, frequencies, 0) if len(times) >= 5 else None
    if slope is None and subject.modulation.name != "chirp":
        slope = _within_piece(subject)
    return {} if slope is None else {"drift_hz_per_s": slope * subject.sample_rate**2}


def _within_piece(subject: Subject) -> float | None:
    """Follow the tones of FSK, the line of a power of the signal, or else its centroid."""
    piece, baseband = subject.piece, subject.baseband
    if (length := len(baseband.samples) // _SEGMENTS) < _SHORTEST[subject.modulation.name == "CW"]:
        return None
    segments = baseband.samples[: _SEGMENTS * length].reshape(_SEGMENTS, -1)

    def slope_of(
        frequencies: ArrayLike, used: float = length, scatter: float = 0, error: float = PRECISION
    ) -> float | None:
        """Return the slope of one frequency from the first `used` samples of each segment."""
        times = piece.start + (np.arange(_SEGMENTS) * length + used / 2) / baseband.rate
        tuning = 0 if piece.retuning is None else np.interp(times, *piece.retuning)
        own = np.multiply(frequencies, baseband.rate)
        return _slope(times, tuning + own, scatter * baseband.rate, error)

    centroids = np.angle(np.vecdot(segments[:, :-1], segments[:, 1:])) / (2 * np.pi)
    rate, n_tones = subject.verdict.rate, subject.modulation.n_tones
    if rate and n_tones and slope_of(centroids, error=_SUGGESTIVE):
        tried = (fit_comb(recover_tones(segment, rate)[0], n_tones) for segment in segments)
        if len(combs := list(takewhile(bool, tried))) == _SEGMENTS:
            carriers = [comb.carrier for comb in combs if comb]
            if slope := slope_of([rate * c.mean() for c in carriers], len(carriers[0]) / rate):
                return slope
    if order := _LINE_POWERS.get(subject.modulation.name):
        size, raised = fft.next_fast_len(2 * length), segments
        for _ in range(order.bit_length() - 1):
            raised = np.square(raised)
        spectra = power(fft.fft(raised * np.hanning(length).astype(np.float32), size))
        tops = spectra.argmax(axis=1) + size * np.arange(_SEGMENTS)
        lines = ((peak_position(spectra.ravel(), tops) / size + 0.5) % 1 - 0.5) / order
        if slope := slope_of(lines, scatter=_ROUNDING / length / order):
            return slope
    return slope_of(centroids) if piece.retuning is not None or not order else None


def _slope(
    times: NDArray, frequencies: NDArray, least_scatter: float, precision: float = PRECISION
) -> float | None:
    """Return the slope of a straight line, if the points fix it."""
    times, frequencies = times - times.mean(), frequencies - frequencies.mean()
    slope = float(times @ frequencies / (times @ times))
    scatter = max(float(np.std(frequencies - slope * times, ddof=2)), least_scatter)
    return slope if scatter < precision * abs(slope) * np.linalg.norm(times) else None
