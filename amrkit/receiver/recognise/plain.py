"""Waveforms so plain that a fit names them: a carrier, a bare pulse, and one linear sweep."""

import numpy as np

from amrkit.receiver.baseband import Baseband, Piece
from amrkit.receiver.recognise.observation import UNKNOWN
from amrkit_core.dsp.oscillator import phasor

_SURE = 0.99
# Duration times bandwidth: with room for no modulation, and for no strange one.
_BARE_CYCLES, _PULSE_CYCLES = 4, 8
_CLEAR_PULSE = 30  # SNR
# Shares of the power: the noise that could hide shallow AM or break a sweep's phase, and ripple.
_CLEAR_CARRIER, _CLEAR_SWEEP, _PURITY = 0.01, 0.06, 2e-4
_FASTEST_DRIFT = 5e-8  # cycles per sample squared; a faster sweep is a chirp


def settle_plain(chances: dict[str, float], piece: Piece) -> dict[str, float] | None:
    """Return `chances` anew if the piece is one of those."""
    baseband = piece.baseband
    cycles, is_clear = (piece.stop - piece.start) * baseband.bandwidth, baseband.snr > _CLEAR_PULSE
    plain = "CW" if is_clear and cycles < _BARE_CYCLES else _one_sinusoid(baseband)
    if plain in chances:
        return {name: (1 - _SURE) * p + _SURE * (name == plain) for name, p in chances.items()}
    if "CW" in chances and is_clear and cycles < _PULSE_CYCLES:
        return chances | {"CW": chances["CW"] + chances.get(UNKNOWN, 0), UNKNOWN: 0.0}
    return None


def _one_sinusoid(baseband: Baseband) -> str | None:
    """Return "CW" or "chirp" if a sinusoid of evenly moving frequency leaves only the noise."""
    noise, x = baseband.noise * baseband.passband, baseband.samples
    x = x[len(x) // 10 : len(x) - len(x) // 10]  # a burst's own start and end are no modulation
    if noise > _CLEAR_SWEEP or len(x) < 32 or np.abs(x).var() > noise + 10 * _PURITY:
        return None
    times, phase = np.linspace(-1, 1, len(x)), np.unwrap(np.angle(x).astype(float))

    def fits(polynomial: np.ndarray, ripple: float) -> bool:
        return bool(np.var(x * phasor(-np.polyval(polynomial, times))) < 1.2 * noise + ripple)

    sweep = np.polyfit(times, phase, 2)
    cycles = 4 / np.pi * abs(sweep[0])  # the frequency covered, times the duration
    if cycles * (baseband.rate / len(x)) ** 2 > _FASTEST_DRIFT:
        if cycles > _PULSE_CYCLES:  # the filter cuts the ends of its spectrum, which makes ripple
            return "chirp" if fits(sweep, 10 * _PURITY) else None
        sweep = np.polyfit(times, phase, 1)
    return "CW" if noise < _CLEAR_CARRIER and fits(sweep, _PURITY) else None
