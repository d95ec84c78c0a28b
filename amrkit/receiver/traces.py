"""The traces that show best what a signal is, for a picture or a page to draw."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.signals import Signal
from amrkit_core.dsp.spectra import TINY, delay_product, power, smooth
from amrkit_core.dsp.timing import interpolate, symbol_times

_MOST_POINTS, _EYES, _SHOWN_SYMBOLS = 3000, 150, 64
_LONGEST_LAG = 1 << 16  # samples


class Trace(NamedTuple):
    """One picture.

    Attributes
    ----------
    kind : str
        "constellation", "eye", "tones", "pulses", "prefix correlation", "frequency" or "envelope".
    x : ndarray, shape (n,)
    y : ndarray, shape (n,) or (n_lines, n)
    x_unit, y_unit : str
        "s", "Hz", or words.
    style : {"dots", "lines", "area"}
    """

    kind: str
    x: NDArray
    y: NDArray
    x_unit: str
    y_unit: str
    style: str = "lines"


def traces(signal: Signal, sample_rate: float | None) -> Iterator[Trace]:
    """Yield the pictures that suit a signal with its samples, the most telling first."""
    x = signal.baseband
    if signal.symbols is not None and len(signal.symbols) and signal.waveform != "OOK":
        points = signal.symbols[:_MOST_POINTS]
        yield Trace("constellation", points.real, points.imag, "I", "Q", "dots")
    if x is None or len(x) < 16:
        return
    rate = signal.baseband_rate * (sample_rate or 1)
    seconds, hertz = ("s", "Hz") if sample_rate else ("samples", "cycles per sample")
    period = signal.samples_per_symbol and signal.samples_per_symbol * signal.baseband_rate
    width = min((period or 0) / 2, len(x) / 4)
    shown = slice(1, min(int(_SHOWN_SYMBOLS * period) if period else _MOST_POINTS, len(x) - 1))
    thinned = slice(shown.start, shown.stop, shown.stop // _MOST_POINTS + 1)
    times = np.arange(len(x))[thinned] / rate
    if signal.waveform == "OFDM":
        spacing = signal.parameters.get("subcarrier_spacing_hz")
        longest = min(int(2.2 * rate / spacing) if spacing else _LONGEST_LAG, len(x) // 2)
        echoes = np.abs(fft.ifft(power(fft.fft(x, 2 * len(x)))))
        first, step = min(16, longest // 4), longest // _MOST_POINTS + 1
        peaks = np.maximum.reduceat(echoes[first:longest], np.arange(0, longest - first, step))
        yield Trace(
            "prefix correlation",
            (first + step * np.arange(len(peaks))) / rate,
            peaks / (echoes[0] + TINY),
            seconds,
            "",
        )
    elif signal.family in ("ASK", "PSK", "QAM") or signal.waveform in ("AM-DSB", "AM-SSB", "CW"):
        envelope = smooth(np.abs(x), width / 2)
        envelope = envelope / (envelope.max() + TINY)
        yield Trace(
            "pulses" if signal.waveform == "OOK" else "envelope",
            times,
            envelope[thinned],
            seconds,
            "",
        )
        if period and signal.family == "ASK":
            yield from _eye(envelope, period, "")
    else:
        steps = smooth(delay_product(x, 1), max(width, 3))
        frequency, reach = (
            np.angle(steps) / (2 * np.pi) * rate,
            0.65 * signal.bandwidth * (sample_rate or 1),
        )
        if signal.family == "FSK":
            counts, edges = np.histogram(frequency, 100, (-reach, reach), weights=np.abs(steps))
            yield Trace(
                "tones",
                (edges[1:] + edges[:-1]) / 2,
                counts / (counts.max() + TINY),
                hertz,
                "",
                "area",
            )
        if period:
            yield from _eye(frequency.clip(-reach, reach), period, hertz)
        yield Trace("frequency", times, frequency[thinned].clip(-reach, reach), seconds, hertz)


def _eye(trace: NDArray, period: float, unit: str) -> Iterator[Trace]:
    trace = trace[: int((_EYES + 2) * period)].astype(np.float32)
    if (n_symbols := int(len(trace) / period) - 2) > 4:
        middles = symbol_times(-np.square(np.gradient(trace)), period, n_symbols)[1:]
        within = np.linspace(-1, 1, 33)
        lines = interpolate(trace, (middles[:, None] + within * period).ravel())
        yield Trace("eye", within, lines.reshape(len(middles), -1), "symbols", unit)
