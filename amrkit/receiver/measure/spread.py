"""Signals that fill their band evenly: OFDM's symbols, and a chirp's sweep."""

import numpy as np
from scipy import fft

from amrkit.receiver.measure.subject import Parameters, Subject, measures
from amrkit_core.dsp.prefix import find_prefix
from amrkit_core.dsp.spectra import Samples, delay_product, peak_position, power, smooth

_FACTORS = range(5, 13)  # LoRa's
_POWER_OF_TWO = 0.15  # octaves, within which a sweep's time-bandwidth product is one


@measures("subcarrier_spacing_hz", "cyclic_prefix")
def multicarrier(subject: Subject) -> Parameters:
    """Return the spacing, which is one over the useful length, and the prefix's share of that."""
    whole = subject.piece.surroundings
    if subject.modulation.name != "OFDM" or not whole:
        return {}
    if not (prefix := find_prefix(whole.samples, whole.bandwidth, is_expected=True)):
        return {}
    return {
        "subcarrier_spacing_hz": subject.sample_rate / whole.decimation / prefix.useful,
        "cyclic_prefix": prefix.period / prefix.useful - 1,
    }


@measures("spreading_factor", "sweep_hz", "sweep_s")
def sweep(subject: Subject) -> Parameters:
    """Return a linear sweep's span and time, from its slope and the edges of its spectrum."""
    if subject.modulation.name != "chirp":
        return {}
    baseband = subject.baseband
    slope = _slope(baseband.samples)
    if not slope:
        return {}
    # The spectrum is smooth over the root of the slope, and has a quarter of its level at the ends.
    density = fft.fftshift(power(baseband.spectrum)) / len(baseband.samples)
    level = smooth(density, max(0.3 * slope**0.5, 5 * slope) * baseband.size) - baseband.noise
    usual = np.median(level[level > level.max() / 5])
    inside = np.flatnonzero(level > usual / 4)
    span = (inside[-1] - inside[0] + 1) / baseband.size - 2.5 * slope
    if span <= 0:
        return {}
    octaves, found = np.log2(span**2 / slope), {}
    if (
        len(baseband.samples) > 1.8 * span / slope
        and round(octaves) in _FACTORS
        and abs(octaves - round(octaves)) < _POWER_OF_TWO
    ):
        found["spreading_factor"] = round(octaves)
    return found | {"sweep_hz": span * subject.hertz, "sweep_s": span / slope / subject.hertz}


def _slope(x: Samples) -> float:
    """Return the rate of sweep in cycles per sample squared, whichever its direction.

    The product of a sweep with itself a delay earlier is a tone, at the slope times that delay.
    Each estimate sets a longer delay for the next. Data turn the tone's phase from sweep to sweep,
    so the power near it is averaged.
    """
    slope, size = 0.0, fft.next_fast_len(2 * len(x))
    for _ in range(3):
        delay = int(np.clip(0.04 / slope, 2, len(x) // 3)) if slope else min(8, len(x) // 8)
        both = power(fft.fft(delay_product(x, delay), size))
        spectrum = both[: size // 2] + np.r_[both[0], both[: -size // 2 : -1]][: size // 2]
        if slope:
            spectrum = smooth(spectrum, 6 * slope * size)
            spectrum[np.abs(np.arange(len(spectrum)) / (slope * delay * size) - 1) > 0.6] = 0
        spectrum[0] = 0
        slope = float(peak_position(spectrum, int(np.argmax(spectrum)))) / size / delay
        if not slope > 0:
            return 0.0
    return slope
