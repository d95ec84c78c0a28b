"""Spares the recogniser the pieces that repeat ones that it has surely named."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.baseband import OVERSAMPLING, Baseband, Piece
from amrkit.receiver.recognise.findings import SURE
from amrkit.receiver.recognise.order import constellation_of
from amrkit.receiver.recognise.recogniser import Judge, Verdict
from amrkit.receiver.recognise.statistics import histogram
from amrkit.receiver.signals import same_name
from amrkit_core.dsp.spectra import TINY, decibels, delay_product, pool, power, smooth
from simulate.modulations import MODULATIONS

_REMEMBERED = 256
_USES = 24  # of a verdict, before the recogniser is asked again
_EXAMINED = 4096  # baseband samples
_MOST_CYCLES = 300  # counted as evidence: more would tell apart two bursts of one transmitter
_CHI_SQUARE = 66  # exceeded once in a thousand with the histograms' 34 degrees of freedom
_LINE_NATS = 0.8
_POWER_DB, _BANDWIDTH_SHARE, _LENGTH_SHARE = 3, 0.1, 0.03
_DENSEST = 8  # points; larger constellations share their histograms with others


@dataclass(eq=False)
class _Known:
    start: int
    stop: int
    baseband: Baseband
    verdict: Verdict
    signature: NDArray
    is_confirmed: bool
    n_uses: int = 0


class Familiar:
    """A judge that repeats its verdict on a transmitter that has twice had the same one.

    A piece is that transmitter's if it has its power, its bandwidth, and its frequency or length,
    and if a chi-square test finds no change in its envelope, frequency and spectrum.
    """

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._known: deque[_Known] = deque(maxlen=_REMEMBERED)

    def __call__(self, piece: Piece) -> Verdict:
        if piece.samples is not None:
            return self._judge(piece)
        baseband, signature = piece.baseband, _signature(piece.baseband)
        n_cycles = min(len(baseband.samples) / OVERSAMPLING, _MOST_CYCLES)
        alike = (
            k
            for k in self._known
            if _is_placed_like(piece, k) and _is_like(signature, k.signature, n_cycles)
        )
        known = next(alike, None)
        if known and known.is_confirmed and known.n_uses < _USES:
            known.n_uses += 1
            return _repeated(known, baseband)
        verdict = self._judge(piece)
        if known:
            self._known.remove(known)
        if _can_repeat(verdict):
            is_confirmed = bool(known and _agree(known, verdict, baseband))
            kept = (
                replace(baseband, samples=baseband.samples[:0].copy()),
                replace(verdict, symbols=None),
            )
            self._known.appendleft(_Known(piece.start, piece.stop, *kept, signature, is_confirmed))
        return verdict


def _signature(baseband: Baseband) -> NDArray:
    """Return root histograms of envelope, frequency and spectrum, then two lines' log-shares."""
    x = baseband.samples[:_EXAMINED]
    steps = smooth(delay_product(x, 1), 3)
    squared = x * x
    spectra = power(fft.fft([x, squared, squared * squared], fft.next_fast_len(len(x))))
    lines = [pool(spectrum, 2).max() / (spectrum.sum() + TINY) for spectrum in spectra[1:]]
    return np.concatenate(
        [
            histogram(np.abs(x), 0, 2, 13),
            histogram(np.abs(np.angle(steps)), 0, 1.2, 14),
            histogram(np.abs(fft.fftfreq(spectra.shape[1])), 0, 0.2, 10, spectra[0]),
            np.log(np.add(lines, 8 / len(x))),
        ]
    )


def _is_like(signature: NDArray, other: NDArray, n_cycles: float) -> bool:
    apart = signature - other
    chi_square = 2 * n_cycles * apart[:-2] @ apart[:-2]  # of two samples (Freeman and Tukey)
    return bool(chi_square < _CHI_SQUARE and np.abs(apart[-2:]).max() < _LINE_NATS)


def _is_placed_like(piece: Piece, known: _Known) -> bool:
    new, old = piece.baseband, known.baseband
    if abs(new.bandwidth / old.bandwidth - 1) > _BANDWIDTH_SHARE:
        return False
    is_hop = abs(
        (piece.stop - piece.start) / max(known.stop - known.start, 1) - 1
    ) < _LENGTH_SHARE and (piece.start >= known.stop or piece.stop <= known.start)
    is_in_place = is_hop or abs(new.centre - old.centre) < old.bandwidth / 4
    return is_in_place and bool(abs(decibels(new.power / old.power)) < _POWER_DB)


def _can_repeat(verdict: Verdict) -> bool:
    modulation = MODULATIONS.get(verdict.modulation)
    if modulation is None or verdict.confidence < SURE:
        return False
    return modulation.points is None or len(modulation.points) <= _DENSEST


def _agree(known: _Known, verdict: Verdict, baseband: Baseband) -> bool:
    old, new = (known.verdict.rate or 0) * known.baseband.rate, (verdict.rate or 0) * baseband.rate
    return (
        same_name(known.verdict.modulation) == same_name(verdict.modulation)
        and abs(new - old) <= 0.005 * old
    )


def _repeated(known: _Known, baseband: Baseband) -> Verdict:
    """Return a known verdict, with the symbols and carrier of a new baseband."""
    verdict, modulation = replace(known.verdict), MODULATIONS[known.verdict.modulation]
    if verdict.rate:
        verdict.rate *= known.baseband.rate / baseband.rate
        if modulation.points is not None:
            verdict.symbols, verdict.carrier = constellation_of(baseband, verdict.rate, modulation)
    return verdict
