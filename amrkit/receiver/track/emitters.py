"""Tells which bursts seem to come from one transmitter."""

from dataclasses import replace

from amrkit.receiver.signals import Signal

_REMEMBERED = 1024  # emitters; those not heard for longest are forgotten


class Emitters:
    """Numbers transmitters from 1, by frequency, modulation, symbol rate and power."""

    def __init__(self) -> None:
        self._latest: dict[int, Signal] = {}
        self._count = 0

    def assign(self, signal: Signal) -> int:
        """Return the number of the emitter most like `signal`, or a new number."""
        alike = [number for number, old in self._latest.items() if _is_alike(old, signal)]
        if alike:
            number = min(alike, key=lambda k: abs(self._latest[k].offset - signal.offset))
            latest = self._latest.pop(number)
            signal = latest if signal.modulation == "unknown" else signal
        else:
            number = self._count = self._count + 1
        self._latest[number] = replace(signal, baseband=None, symbols=None)
        if len(self._latest) > _REMEMBERED:
            del self._latest[next(iter(self._latest))]
        return number


def _is_alike(a: Signal, b: Signal) -> bool:
    narrow, wide = sorted((a.bandwidth, b.bandwidth))
    if abs(a.offset - b.offset) > 0.25 * wide or abs(a.power_dbfs - b.power_dbfs) > 10:
        return False
    if "unknown" in (a.modulation, b.modulation):
        is_same_kind = a.family == b.family or None in (a.family, b.family)
        return is_same_kind and wide < 1.5 * narrow
    if a.modulation.lstrip("G2") != b.modulation.lstrip("G2"):  # GFSK and 2FSK, GMSK and MSK
        return False
    if a.samples_per_symbol and b.samples_per_symbol:
        return abs(a.samples_per_symbol / b.samples_per_symbol - 1) < 0.05
    return wide < 3 * narrow
