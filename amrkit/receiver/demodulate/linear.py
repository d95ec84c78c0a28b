"""Symbols of a linear modulation, with timing, carrier and equaliser tracked throughout."""

import copy
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.demodulate import _tracking
from amrkit.receiver.demodulate.clock import Block, Clock, steady_instants
from amrkit.receiver.recognise.order import lock
from amrkit_core.dsp.carrier import staggered_carrier
from amrkit_core.dsp.equaliser import equalise
from amrkit_core.dsp.oscillator import phasor
from amrkit_core.dsp.spectra import TINY, Samples, pool, power, smooth
from amrkit_core.dsp.timing import interpolate, to_symbol_grid
from simulate.modulations import MODULATIONS, Modulation

_TAPS = 24  # half a symbol apart
_ACQUIRED_ON = 256, 1024, 4096  # symbols: few suit a restless carrier, many a dense constellation
_LOST = 2.0  # times the error of the best block so far, from which the signal is acquired again
_STAGGER_MEMORY = 24, 2000  # symbols over which the carrier, and then the clock, holds still

Decisions = tuple[NDArray[np.intp], Samples]


class Loops:
    """The equaliser's taps and the carrier's state, from one symbol to the next."""

    def __init__(
        self, modulation: Modulation, taps: NDArray, phase: float, frequency: float, gain: float
    ) -> None:
        self.modulation, self.state = modulation, np.array([phase, frequency, gain])
        before = _TAPS // 2 - len(taps) // 2
        self.taps = np.pad(
            [taps.real, taps.imag], ((0, 0), (before, _TAPS - before - len(taps)))
        ).astype(np.float32)

    def run(self, halves: NDArray, order: NDArray, out: Decisions) -> float:
        """Decide the symbols in `order` into `out`, and return their median relative error."""
        if not len(order):
            return 0.0
        modulation, (symbols, values) = self.modulation, out
        points, nearest = _table(modulation.name)
        _tracking.track(
            halves,
            order,
            self.taps,
            self.state,
            points,
            nearest,
            modulation.staggered,
            values,
            symbols,
        )
        some = order[:: len(order) // 512 + 1]
        errors = power(values[some] - points[symbols[some]])
        return float(np.median(errors) / (np.mean(power(values[some])) + TINY))


def linear_symbols(
    blocks: Iterator[Block], modulation: Modulation, period: float, roll_off: float | None
) -> Iterator[Decisions]:
    """Yield the indices into the constellation, and the values that they were decided from."""
    clock, loops, least, count = Clock(), None, np.inf, 0
    shapes = [roll_off] if roll_off else [0.35, None]  # None is a square pulse
    for block in blocks:
        tries = []
        for shape in shapes:
            own_clock = copy.copy(clock)
            halves, n_symbols, scale = _halves(block, own_clock, modulation, period, shape)
            if n_symbols:
                tries.append(
                    (*_decide(halves, n_symbols, scale, modulation, loops, least), shape, own_clock)
                )
        if not tries:
            continue
        error, loops, (symbols, values), shape, clock = min(tries, key=lambda found: found[0])
        least, shapes = min(1.1 * least, error), [shape]
        if modulation.rotation:  # the loops took this for part of the carrier
            steps = count + np.arange(len(values))
            values = values * phasor(modulation.rotation * steps)
            symbols = (symbols + steps // 2) % 4 + 4 * (steps % 2)
        count += len(values)
        yield symbols, values


def _decide(
    halves: NDArray, n: int, scale: float, modulation: Modulation, loops: Loops | None, least: float
) -> tuple[float, Loops, Decisions]:
    """Return a block's error, loops and decisions: carried on or, if that fails, acquired anew."""

    def blank() -> Decisions:
        return np.empty(n, np.intp), np.empty(n, np.complex64)

    tries = []
    if loops:
        loops.state[_tracking.GAIN] *= scale
        tries.append((loops.run(halves, np.arange(n), out := blank()), loops, out))
    if not tries or tries[0][0] > _LOST * least:
        for size in dict.fromkeys(min(size, n) for size in _ACQUIRED_ON):
            # From the middle, clear of any preamble, to the end; then back to the start, and on.
            fresh, out = _acquire(halves, n // 2, size, modulation), blank()
            fresh.run(halves, np.arange(n // 2, n), out)
            for order in np.arange(n)[::-1].copy(), np.arange(n):
                fresh.state[_tracking.PHASE] += (1 if order[0] == 0 else -1) * fresh.state[
                    _tracking.FREQUENCY
                ]
                error = fresh.run(halves, order, out)
            if loops and not modulation.staggered:
                _turn_to_match(fresh, out, tries[0][2][1])
            tries.append((error * (1.5 if loops else 1), fresh, out))  # it may yet be turned
    best = min(tries, key=lambda found: found[0])
    best[1].state[_tracking.GAIN] /= scale
    return best


def _turn_to_match(loops: Loops, out: Decisions, before: Samples) -> None:
    """Turn new decisions by the symmetry that fits the start of what the old loops gave."""
    points, (symbols, values) = _table(loops.modulation.name)[0], out
    turns = np.exp(2j * np.pi * np.arange(16) / 16)
    distances = np.abs(turns[:, None, None] * points[:, None] - points)
    agreement = (turns * np.vdot(before[: _ACQUIRED_ON[0]], values[: _ACQUIRED_ON[0]])).real
    best = int(np.argmax(np.where(distances.min(axis=2).max(axis=1) < 1e-6, agreement, -np.inf)))
    symbols[:] = distances[best].argmin(axis=1)[symbols]
    values *= np.complex64(turns[best])
    loops.state[_tracking.PHASE] -= np.angle(turns[best])


def _halves(
    block: Block, clock: Clock, modulation: Modulation, period: float, roll_off: float | None
) -> tuple[NDArray, int, float]:
    """Return a block's matched filter twice a symbol as padded I and Q, its symbols and scale."""
    spectrum = fft.fft(block.samples, fft.next_fast_len(len(block.samples) + int(8 * period)))
    grid, step = to_symbol_grid(spectrum, 1 / period, roll_off)
    grid = grid[: int(len(block.samples) / period * step) + 2]
    n_symbols = int(len(grid) / step) + 1
    times = (
        _staggered_times(grid, step, n_symbols)
        if modulation.staggered
        else steady_instants(power(grid), step)
    )
    times = np.column_stack([times, times + step / 2]).ravel()
    if modulation.staggered:
        wanted = clock.take(block, times * period / step, period / 2, 2)
    else:
        whole = clock.take(block, times[::2] * period / step, period)
        wanted = slice(2 * whole.start, 2 * whole.stop)
    if wanted.stop == wanted.start:
        return np.empty(0), 0, 1.0
    times = np.pad(times, _TAPS, constant_values=-9)[
        wanted.start + _TAPS // 2 : wanted.stop + 3 * _TAPS // 2
    ]
    halves = interpolate(grid, times) * (times >= 0)
    scale = float(np.sqrt(np.mean(power(halves[_TAPS // 2 : -_TAPS // 2 : 2])))) + TINY
    return (
        np.array([halves.real, halves.imag]) / np.float32(scale),
        (wanted.stop - wanted.start) // 2,
        scale,
    )


def _staggered_times(grid: Samples, step: float, n_symbols: int) -> NDArray:
    """Return the instants of I or of Q. The phases of those lines differ by twice the clock's."""
    n = np.arange(len(grid))
    squared, beat = (
        grid * grid * phasor(-4 * np.pi * staggered_carrier(grid, step) * n),
        phasor(2 * np.pi / step * n),
    )
    size = min(int(_STAGGER_MEMORY[0] * step), len(grid))
    product = pool(squared * beat.conj(), size) * pool(squared * beat, size).conj()
    delay = np.unwrap(-np.angle(smooth(product, _STAGGER_MEMORY[1] / _STAGGER_MEMORY[0]))) / (
        4 * np.pi
    )
    nominal = np.arange(-1, n_symbols + 8) * step
    return nominal + step * np.interp(nominal, (np.arange(len(delay)) + 0.5) * size, delay)


def _acquire(halves: NDArray, middle: int, size: int, modulation: Modulation) -> Loops:
    """Return loops ready at symbol `middle`, by the blind estimates of `size` symbols around it."""
    first = middle - size // 2
    some = (halves[0] + 1j * halves[1])[_TAPS // 2 + 2 * first :][: 2 * size]
    if modulation.staggered:
        frequency = staggered_carrier(np.repeat(some, 2) * np.resize([1, 0], 2 * len(some)), 4) * 4
        turned = some * phasor(-np.pi * frequency * (np.arange(len(some)) - 2 * (size // 2)))
        phase = (
            np.angle(np.sum((turned[::2] ** 2 - turned[1::2] ** 2)[max(size // 2 - 64, 0) :][:128]))
            / 2
        )
        return Loops(modulation, np.ones(1, complex), float(phase), 2 * np.pi * frequency, 1.0)
    taps = np.ones(1, complex)
    if size >= _ACQUIRED_ON[1]:
        taps = equalise(some, np.ones(size, bool))[1] + 0j
    values = np.convolve(some, taps[::-1], "same")[::2].astype(np.complex64)
    gain = 1 / (float(np.sqrt(np.mean(power(values)))) + TINY)
    locked, frequency = lock(values * np.float32(gain), modulation)
    unturned = locked * phasor(-modulation.rotation * np.arange(size))
    near = slice(max(size // 2 - 4, 0), size // 2 + 5)
    carrier = 2 * np.pi * frequency + modulation.rotation
    phase = np.angle(
        np.sum((values * unturned.conj() * phasor(-carrier * (np.arange(size) - size // 2)))[near])
    )
    return Loops(modulation, taps, float(phase), carrier, gain)


@cache
def _table(name: str) -> tuple[NDArray[np.complex128], NDArray[np.uint8]]:
    """Return a constellation, and which of its points is nearest to each cell of a grid."""
    points = np.array(MODULATIONS[name].points)
    axis = ((np.arange(_tracking.GRID) + 0.5) / _tracking.GRID * 2 - 1) * _tracking.REACH
    nearest = [np.abs(i + 1j * axis[:, None] - points).argmin(axis=1) for i in axis]
    return points, np.array(nearest, np.uint8)
