"""The depth of AM, the deviation of FM, and a steady tone on either."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import median_filter

from amrkit.receiver.baseband import Baseband, extract
from amrkit.receiver.measure.subject import Parameters, Subject, measures
from amrkit_core.dsp.oscillator import phasor
from amrkit_core.dsp.spectra import TINY, peak_position, pool, power, smooth

_EDGE = 64  # samples at each end, where a burst starts and stops
_LINE = 40  # times its neighbourhood's power
_ALL_TONE = 0.9  # of the modulation's power
_NOISE_IN_PEAK = 0.035  # of a peak: the error's deviation, from which the peak is not measured
_WITHIN_FILTER = 0.8  # of the way to its edge
_WIDENINGS = 2, 4  # of the recogniser's filter, which the peaks of FM swing past
_STEADY = 0.8  # the share of a line's amplitude that adds up in phase over all of the piece


@measures("depth", "deviation_hz", "tone_hz")
def modulation(subject: Subject) -> Parameters:
    """Return the peak modulation over the piece that was analysed, and any steady tone."""
    name, baseband = subject.modulation.name, subject.baseband
    if name not in ("AM-DSB", "FM") or len(baseband.samples) < 512:
        return {}
    found = _peak_and_tone(baseband, name, subject.hertz)
    if not (around := subject.piece.surroundings):
        return found
    for widening in _WIDENINGS:
        if "deviation_hz" not in found and (
            wider := extract(around.samples, around.band, widening)
        ):
            found |= _peak_and_tone(
                wider, name, subject.sample_rate * wider.rate / around.decimation
            )
    return found


def _peak_and_tone(baseband: Baseband, name: str, hertz: float) -> Parameters:
    x = baseband.samples[_EDGE:-_EDGE]
    x = x[: fft.prev_fast_len(len(x), real=True)]
    frequency = fft.rfftfreq(len(x))
    is_heard = frequency < baseband.passband / 2
    if name == "FM":
        audio = np.angle(np.r_[x[1:] * x[:-1].conj(), 1]) / (2 * np.pi)
        noise = baseband.noise / 2 / (1 - baseband.noise * baseband.passband) * frequency**2
    else:
        turned = x * phasor(
            -2 * np.pi * np.argmax(power(baseband.spectrum)) / baseband.size * np.arange(len(x))
        )
        carrier = smooth(smooth(turned, len(x) / 8), len(x) / 8)
        audio, noise = (
            (turned / carrier).real,
            np.full(len(frequency), baseband.noise / 2 / (power(carrier).mean() + TINY)),
        )
        if power(carrier).mean() < 0.2:  # it is suppressed
            return {}
    spectrum = fft.rfft(audio - audio.mean()) * is_heard
    density = power(spectrum) / len(x)
    excess = np.maximum(smooth(density, 33) - 1.8 * noise, 0)
    gains = excess / (excess + 0.3 * noise + TINY)  # Wiener's own filter would lower the peaks
    peak = float(np.abs(fft.irfft(spectrum * gains, len(x))).max())
    error = np.sum(noise * gains**2) + max(
        np.sum((density - noise * is_heard) * (1 - gains) ** 2), 0
    )
    is_measured = np.sqrt(2 * error / len(x)) < _NOISE_IN_PEAK * peak
    if name == "FM":  # swings to the edge of the receiver's filter have been cut short
        is_measured &= peak < _WITHIN_FILTER * baseband.passband / 2
    found: Parameters = {}
    if tone := _steady_tone(audio - audio.mean(), is_heard):
        found["tone_hz"] = tone[0] * hertz
        if tone[1] ** 2 / 2 > _ALL_TONE * 2 * np.sum(np.maximum(density - noise, 0) * gains) / len(
            x
        ):
            peak = tone[1]
            is_measured = name != "FM" or peak + 2 * tone[0] < baseband.passband / 2
    if is_measured:
        found |= {"deviation_hz": peak * hertz} if name == "FM" else {"depth": peak}
    return found


def _steady_tone(audio: NDArray, is_heard: NDArray[np.bool_]) -> tuple[float, float] | None:
    """Return the frequency and amplitude of the most prominent line that lasts throughout."""
    density = power(fft.rfft(audio * np.hanning(len(audio)).astype(np.float32))) * is_heard
    local = np.repeat(median_filter(pool(density, 4), 15, mode="mirror"), 4)
    rises = density[: len(local)] / (local + 1e-4 * density.max() + TINY)
    rises[:6] = 0
    for _ in range(3):
        if rises[top := int(np.argmax(rises))] < _LINE:
            return None
        frequency = float(peak_position(density, top)) / len(audio)
        parts = pool(
            audio * phasor(-2 * np.pi * frequency * np.arange(len(audio))), len(audio) // 8
        )
        if (
            abs(parts.mean()) > _STEADY * np.sqrt(power(parts).mean())
            and np.abs(parts).min() > np.abs(parts).max() / 2
        ):
            return frequency, 2 * float(np.abs(parts).mean())
        rises[top - 3 : top + 4] = 0
    return None
