"""The symbol rate and the carrier of a signal whose name is known."""

import numpy as np
from scipy import fft

from amrkit.receiver.baseband import Baseband
from amrkit.receiver.recognise.observation import Observation
from amrkit.receiver.recognise.ranker import RateRanker
from amrkit_core.dsp.oscillator import phasor
from amrkit_core.dsp.spectra import (
    Samples,
    peak_position,
    pool,
    power,
    quantile,
    smooth,
    spectrogram,
)
from simulate.modulations import Modulation

_NO_CLOCK = -2.5  # log-odds of the best candidate
_NO_FAINT_CLOCK = -1.0  # the same, under which a doubtful signal's candidate is often noise
_MOST_CHIPS = 4.5  # in the shorter runs of on-off keying
_SAME_RATE, _SAME_BITS = 2e-5, 0.02
_BEAT_SEGMENT = 1024  # samples, within which a drift does not smear a line
_SHARP = 0.25  # of the power, which a steady carrier has in one bin


def symbol_rate(
    seen: Observation, ranker: RateRanker, modulation: Modulation, is_sure: bool
) -> float | None:
    """Return the symbols per baseband sample, or None if no clock shows."""
    odds = ranker.log_odds(seen.evidence, modulation.name)
    if modulation.name == "OOK":  # a clipped carrier ripples, far faster than it is keyed
        chips = seen.rates * quantile(seen.cyclic.envelope.runs, 0.15)
        odds = np.where((chips < _MOST_CHIPS) | (chips.min() >= _MOST_CHIPS), odds, -np.inf)
    is_faint = modulation.n_tones and not (modulation.index or is_sure)
    least = _NO_FAINT_CLOCK if is_faint else _NO_CLOCK
    rate = float(seen.rates[np.argmax(odds)]) if odds.max() > least else None
    if modulation.staggered and (beat := staggered_rate(seen.cyclic.baseband.samples)):
        return rate if abs(beat - (rate or 0)) < _SAME_RATE * beat else beat
    if modulation.name == "OOK" and odds.max() < _NO_FAINT_CLOCK:
        return seen.cyclic.envelope.whole_rate(np.array([rate]) if rate else seen.rates) or rate
    if modulation.n_tones == 2 and (period := seen.cyclic.frequency.start_stop_period()):
        # The characters' own rate has harmonics on either side of the bit rate.
        return rate if abs((rate or 0) * period - 1) < _SAME_BITS else 1 / period
    return rate


def line_frequency(baseband: Baseband) -> float:
    """Return the cycles per baseband sample of a steady carrier, or 0 if there is none."""
    spectrum = power(baseband.spectrum)
    top = int(np.argmax(spectrum))
    if spectrum[top] < _SHARP * len(baseband.samples) ** 2:
        return 0.0
    return (float(peak_position(spectrum, top)) / baseband.size + 0.5) % 1 - 0.5


def staggered_rate(x: Samples) -> float | None:
    """Return the symbol rate of offset QPSK, also if its carrier drifts, or None.

    Its square has a line one rate above twice the carrier, and one below. Drift smears both alike,
    so their beat stays a pure tone.
    """
    if len(x) < 8 * _BEAT_SEGMENT:
        return None
    squared = x * x
    density = spectrogram(squared, _BEAT_SEGMENT).mean(axis=0)
    rises, middle = density / smooth(density, 41), _BEAT_SEGMENT // 2
    upper, lower = middle + np.argmax(rises[middle:]), np.argmax(rises[:middle])
    if min(rises[upper], rises[lower]) < 1 + 8 * np.sqrt(_BEAT_SEGMENT / len(x)):
        return None
    turns, size = -2 * np.pi / _BEAT_SEGMENT * np.arange(len(x)), _BEAT_SEGMENT // 16
    above, below = (pool(squared * phasor(turns * (k - middle)), size) for k in (upper, lower))
    beat = fft.fftshift(power(fft.fft(above * below.conj(), 4 * len(above))))
    rest = (float(peak_position(beat, int(np.argmax(beat)))) / len(beat) - 0.5) / size
    return float((upper - lower) / _BEAT_SEGMENT + rest) / 2
