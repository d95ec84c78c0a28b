"""Signals as JSON lines, and as a table with a row for each emitter."""

import json
import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import median

from amrkit.receiver.signals import Signal
from amrkit.recordings import Recording
from amrkit_core.terminal import printable

_DIGITS = {"frequency_hz": 13, "start_s": 13}  # others have the seven of single precision
_RECENT = 500  # bursts of each row over which medians are taken
_PREFIXES = {-6: "u", -3: "m", 0: "", 3: "k", 6: "M", 9: "G"}


def json_line(signal: Signal) -> str:
    """Return one line of strict JSON, in ASCII."""
    return json.dumps(
        {key: _plain(value, _DIGITS.get(key, 7)) for key, value in signal.to_dict().items()}
    )


def _plain(value: object, digits: int) -> object:
    if not isinstance(value, float):
        return value
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None


def without_samples(signal: Signal) -> Signal:
    """Return a copy that is small enough to keep by the thousand."""
    return replace(signal, baseband=None, symbols=None)


def answer(signal: Signal) -> str:
    """Return the modulation or, failing that, the family, safe to show."""
    partly = signal.modulation == "unknown" and signal.family
    return printable(f"unknown {signal.family}" if partly else signal.modulation)


def prefix_for(value: float) -> tuple[float, str]:
    """Return the SI multiple that suits `value`, and its letter."""
    exponent = min(max(3 * math.floor(math.log10(abs(value) or 1) / 3), -6), 9)
    return 10.0**exponent, _PREFIXES[exponent]


def quantity(value: float, unit: str, digits: int = 4) -> str:
    """Return `value` with an SI prefix.

    Examples
    --------
    >>> quantity(433_920_000, "Hz", 7), quantity(0.0125, "s")
    ('433.92 MHz', '12.5 ms')
    """
    rounded = float(f"{value:.{digits}g}")
    multiple, letter = prefix_for(rounded)
    return f"{rounded / multiple:.{digits}g} {letter}{unit}"


def duration(n_samples: int, sample_rate: float | None) -> str:
    """Return a time in seconds or, without a sample rate, in samples."""
    if not sample_rate:
        return f"{n_samples:,}"
    seconds = n_samples / sample_rate
    return f"{seconds:,.3f} s" if seconds >= 1 else quantity(seconds, "s")


def describe(recording: Recording, n_samples: int) -> str:
    """Return one line on a recording of which `n_samples` were read."""
    rate, center = recording.sample_rate, recording.center_at(recording.first_sample)
    if rate:
        facts = [f"{duration(n_samples, rate)} at {quantity(rate, 'S/s', 7)}"]
    else:
        facts = [f"{n_samples:,} samples at an unknown rate (see --sample-rate)"]
    if recording.first_sample:
        facts.append(f"from {duration(recording.first_sample, rate)}")
    if recording.is_real:
        facts.append("real passband")
    if center:
        facts.append(f"tuned to {quantity(center, 'Hz', 10)}")
    name = "standard input" if recording.name == "-" else printable(recording.name)
    return f"{name}: {', '.join(facts)}"


@dataclass
class _Row:
    start: int
    center: float | None
    count: int = 0
    n_samples: int = 0
    lowest: float = math.inf
    highest: float = -math.inf
    recent: deque[Signal] = field(default_factory=lambda: deque(maxlen=_RECENT))

    def typical(self, attribute: str) -> float | None:
        values = [v for s in self.recent if (v := getattr(s, attribute)) is not None]
        return median(values) if values else None


class Table:
    """Bursts gathered by emitter and answer. Memory does not grow with their number."""

    def __init__(self, sample_rate: float | None) -> None:
        self._sample_rate = sample_rate
        self._rows: dict[tuple[int, str, float], _Row] = {}

    def add(self, signal: Signal, center: float | None = None) -> bool:
        """Count a signal received at a `center` frequency. Say whether it starts a new row."""
        key = (signal.emitter, answer(signal), center or 0)
        row = self._rows.setdefault(key, _Row(signal.start_sample, center))
        row.start = min(row.start, signal.start_sample)
        row.lowest, row.highest = min(row.lowest, signal.offset), max(row.highest, signal.offset)
        row.count += 1
        row.n_samples += signal.n_samples
        row.recent.append(without_samples(signal))
        return row.count == 1

    def __str__(self) -> str:
        if not self._rows:
            return "  no signals"
        ordered = sorted(self._rows.items(), key=lambda item: (item[0][0], -item[1].n_samples))
        highest = max(abs(center) for _, _, center in self._rows)
        cells = [self._cells(emitter, name, row, highest) for (emitter, name, _), row in ordered]
        return _align([list(cells[0]), *(list(row.values()) for row in cells)])

    def _cells(self, emitter: int, name: str, row: _Row, highest: float) -> dict[str, str]:
        rate = self._sample_rate
        offset, bandwidth = row.typical("offset") or 0, row.typical("bandwidth") or 0
        period, confidence = row.typical("samples_per_symbol"), row.typical("confidence")
        offsets = (row.lowest, row.highest) if row.highest - row.lowest > bandwidth else (offset,)
        if not rate:
            spectrum = {
                "cycles/sample": " to ".join(f"{f:+z.4f}" for f in offsets),
                "bandwidth": f"{bandwidth:.3g}",
                "samples/symbol": f"{period:.4g}" if period else "-",
            }
        else:
            spectrum = {
                "frequency" if highest else "offset": " to ".join(
                    _frequency(f * rate + (row.center or 0), highest, rate) for f in offsets
                ),
                "bandwidth": quantity(bandwidth * rate, "Hz", 3),
                "symbol rate": quantity(rate / period, "Bd") if period else "-",
            }
        return {
            "emitter": str(emitter),
            "modulation": name,
            "confidence": f"{confidence:.0%}" if confidence else "-",
            **spectrum,
            "SNR": f"{row.typical('snr_db'):.0f} dB",
            "bursts": f"{row.count:,}",
            "from": duration(row.start, rate),
            "on air": duration(row.n_samples, rate),
        }


def _frequency(hertz: float, highest_center: float, sample_rate: float) -> str:
    """Return a frequency in one unit for the whole table, to 1/10,000 of the sample rate."""
    multiple, letter = prefix_for(min(highest_center + sample_rate / 2, 1e6))
    decimals = max(0, math.ceil(math.log10(multiple / sample_rate) + 4))
    return f"{hertz / multiple:z.{decimals}f} {letter}Hz"


def _align(rows: list[list[str]]) -> str:
    """Return columns aligned to the right, but for that of the modulation."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def padded(row: list[str]) -> Iterable[str]:
        for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
            yield cell.ljust(width) if index == 1 else cell.rjust(width)

    return "\n".join("  " + "  ".join(padded(row)) for row in rows)
