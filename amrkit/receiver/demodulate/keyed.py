"""The chips of on-off keying, and the tones of frequency-shift keying."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import gaussian_filter1d

from amrkit.receiver.demodulate._tracking import likeliest_tones
from amrkit.receiver.demodulate.clock import (
    Block,
    Clock,
    instants_between,
    is_unsteady,
    steady_instants,
)
from amrkit.receiver.measure.pulses import edges_of, two_levels
from amrkit.receiver.measure.tones import Comb, fit_comb
from amrkit.receiver.recognise.symbols import recover_tones
from amrkit_core.dsp.oscillator import phasor
from amrkit_core.dsp.spectra import TINY, Samples, delay_product, power, smooth
from amrkit_core.dsp.timing import interpolate, to_symbol_grid

_LEVEL_CHIPS = 300  # over which a fading signal's level is taken
_FILTERS = (np.inf, 0.5, 0.3, 0.2)  # bandwidth-time products of the Gaussian filters that are tried
_MEMORY = 0.88  # of the phase reference, from one symbol to the next
_CONTINUOUS = 0.9  # of each symbol's own best match, which a continuous phase would explain
_MOST_IN_TRELLIS = 4  # tones


class Chips(NamedTuple):
    """On or off, the amplitudes that decided it, and the samples of each rise and fall in turn."""

    symbols: NDArray[np.intp]
    values: NDArray[np.float32]
    edges: NDArray[np.float64]


def on_off_chips(blocks: Iterator[Block], period: float, roll_off: float | None) -> Iterator[Chips]:
    """Yield chips from the envelope, which is filtered in whichever way opens the eye most."""
    clock, n_edges = Clock(), 0
    for block in blocks:
        x = block.samples
        spectrum = fft.fft(x, fft.next_fast_len(len(x) + int(8 * period)))
        grids = [to_symbol_grid(spectrum, 1 / period, shape) for shape in {roll_off, None}]
        step = grids[0][1]
        n_grid = int(len(x) / period * step)
        # The last detects before it filters, and so does not mind a carrier that the keying pulls.
        traces = [np.abs(grid[:n_grid]) for grid, _ in grids]
        traces.append(
            np.interp(
                np.arange(n_grid) * period / step,
                np.arange(len(x)),
                smooth(np.abs(x), 0.6 * period),
            )
        )
        _, trace, times = max(
            (_sampled(trace, step) for trace in traces), key=lambda found: found[0]
        )
        edges = edges_of(trace, 0, 1)
        if is_unsteady(edges, times, step):
            times = instants_between(np.r_[0, edges.clip(0, n_grid), n_grid], step)
        values = np.interp(
            times[clock.take(block, times * period / step, period)], np.arange(n_grid), trace
        )
        edges = edges * period / step
        first, last = np.searchsorted(
            edges,
            [
                block.start if block.origin else -np.inf,
                block.stop + period * (block.stop > len(x) - 16 * period),
            ],
        )
        first += (first - n_edges) % 2  # rises and falls must go on in turn
        n_edges += max(last - first, 0)
        yield Chips(
            (values > 0.5).astype(np.intp),
            values.astype(np.float32),
            block.origin + edges[first:last],
        )


def _sampled(trace: NDArray, step: float) -> tuple[float, NDArray, NDArray]:
    """Return how open an envelope's eye is, the envelope from 0 to 1, and its chips' instants."""
    low, high = two_levels(trace)
    is_on, reach = trace > (low + high) / 2, _LEVEL_CHIPS * step
    level = (smooth(trace * is_on, reach) + 0.02 * high) / (
        smooth(is_on.astype(np.float32), reach) + 0.02
    )
    trace = trace / (level + TINY)
    slopes = np.gradient(trace) if len(trace) > 1 else trace
    times = steady_instants(-np.square(slopes, dtype=np.float32), step)
    values = np.interp(times[times < len(trace)], np.arange(len(trace)), trace)
    on, off = values[values > 0.55], values[values <= 0.55]
    if not len(on) or not len(off):
        return 0.0, trace, times
    swing = on.mean() - off.mean()
    return float(swing / (on.std() + off.std() + 1e-3)), (trace - off.mean()) / swing, times


def fsk_tones(
    blocks: Iterator[Block], n_tones: int, period: float, index: float | None
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float32]]]:
    """Yield each symbol's tone from the lowest, and its frequency in cycles per symbol.

    `index` is given where the modulation's name fixes it.
    """
    clock, comb, waveform = Clock(), None, None
    for block in blocks:
        comb = _comb(block, n_tones, period, index, comb)
        if comb is None:
            continue
        x = block.samples * phasor(
            -2 * np.pi * comb.centre / period * np.arange(len(block.samples))
        )
        grid, step = _resampled(x, period, n_tones * comb.spacing)
        length = round(step)
        levels = comb.spacing * (np.arange(n_tones) - (n_tones - 1) / 2)
        within = (np.arange(length) + 0.5) / length
        times = _instants(grid, step, levels, n_tones)
        wanted = clock.take(block, times * period / step, period)
        if wanted.stop == wanted.start:
            continue
        starts = np.floor(times - step / 2 + 0.5).astype(np.intp)
        rows = (
            interpolate(grid, (times[:, None] + (within - 0.5) * step).ravel()).reshape(-1, length)
            if length < 16
            else grid.take(starts[:, None] + np.arange(length), mode="clip")
        )
        matches = np.abs(rows @ phasor(-2 * np.pi * within[:, None] * levels))
        symbols = matches.argmax(axis=1)
        if n_tones <= _MOST_IN_TRELLIS:
            tries = [
                (*_in_sequence(rows, levels, bt), bt)
                for bt in ([waveform] if waveform else _FILTERS)
            ]
            found, explained, waveform = max(tries, key=lambda tried: tried[1])
            symbols = found if explained > _CONTINUOUS * matches.max(axis=1).sum() else symbols
        half = length // 2
        turned = (rows * phasor(-2 * np.pi * levels[:, None] * within)[symbols])[wanted]
        residue = (
            np.angle(turned[:, -half:].sum(axis=1) * turned[:, :half].sum(axis=1).conj())
            / (2 * np.pi)
            * length
            / (length - half)
        )
        yield symbols[wanted], (comb.centre + levels[symbols[wanted]] + residue).astype(np.float32)


def _comb(
    block: Block, n_tones: int, period: float, index: float | None, last: Comb | None
) -> Comb | None:
    """Return a block's tones. Their spacing is averaged with the earlier blocks'."""
    x = block.samples[max(int(block.start), 0) : int(block.stop)]
    if len(x) < 4 * period:
        return last
    middle = x[max(len(x) - int(1500 * period), 0) // 2 :]
    frequencies = recover_tones(middle, 1 / period)[0]
    comb = fit_comb(np.resize(frequencies, max(len(frequencies), 16)), n_tones)
    if comb is None or (last and abs(comb.spacing / last.spacing - 1) > 0.2):
        return last
    if last:
        comb = comb._replace(spacing=0.75 * last.spacing + 0.25 * comb.spacing)
    return comb._replace(spacing=index or comb.spacing)


def _resampled(x: Samples, period: float, span: float) -> tuple[Samples, float]:
    """Return only the band of tones that `span` so many symbol rates, and its samples a symbol."""
    size = fft.next_fast_len(len(x) + int(2 * period))
    length = fft.next_fast_len(round(size / period * 4 * np.ceil((span + 1.2) / 3)))
    reach = min(int((span / 2 + 0.5) / period * size), (min(size, length) - 1) // 2)
    bins, out = np.arange(-reach, reach + 1), np.zeros(length, np.complex64)
    out[bins] = fft.fft(x, size)[bins]
    return fft.ifft(out, overwrite_x=True)[: len(x) * length // size], period * length / size


def _instants(grid: Samples, step: float, levels: NDArray, n_tones: int) -> NDArray:
    """Return the symbols' middles: where one tone holds most of a symbol's energy."""
    steps = smooth(delay_product(grid, 2), 0.6 * step)
    if (
        levels[1] - levels[0] < 0.7 or len(levels) > 2 * _MOST_IN_TRELLIS
    ):  # which their frequency shows
        pulses = np.square(steps.imag) if len(levels) == 2 else power(steps - steps.mean())
    else:
        n = np.arange(len(grid))
        pulses = np.max(
            [
                power(smooth(grid * phasor(-2 * np.pi * level / step * n), step - 1))
                for level in levels
            ],
            axis=0,
        )
    times = steady_instants(pulses, step)
    if n_tones == 2:
        edges = edges_of(np.angle(steps), *(4 * np.pi * levels / step))[1:-1]
        if is_unsteady(edges, times, step):
            return instants_between(np.r_[0, edges, len(grid)], step)
    return times


def _in_sequence(rows: Samples, levels: NDArray, bt: float) -> tuple[NDArray[np.intp], float]:
    """Return the likeliest tones behind a Gaussian filter, and the amplitude that they explain."""
    n_tones, length = len(levels), rows.shape[1]
    span = 1 if bt == np.inf else 3
    runs = levels[np.array(list(product(range(n_tones), repeat=span)))]
    fine = np.repeat(runs, 8 * length, axis=1)
    if span > 1:
        fine = gaussian_filter1d(
            fine, np.sqrt(np.log(2)) / (2 * np.pi * bt) * 8 * length, mode="nearest"
        )[:, 8 * length : -8 * length]
    phase = 2 * np.pi * np.cumsum(fine, axis=1) / (8 * length)
    found, explained = likeliest_tones(
        rows @ phasor(-phase[:, 3::8].T), phasor(phase[:, -1]), n_tones, _MEMORY
    )
    return found // n_tones ** (span // 2) % n_tones, explained
