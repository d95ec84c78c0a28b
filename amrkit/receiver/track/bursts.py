"""When a channel is on the air: the likeliest sequence of on and off, given its power."""

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.spectra import TINY, pool, quantile, runs
from amrkit_core.kernels import kernel

FALSE_ALARM_RATE = 1e-9
"""At most this share of a channel's independent noise samples start a burst."""
_SWITCH = -np.log(FALSE_ALARM_RATE) / 2  # nats for each change of state; a burst takes two
_DESIGN_SNR = 0.25, 20.0  # the test is for a signal of the measured SNR, within these
_DYNAMIC_RANGE = 1e-5  # under a signal, where its own ringing is taken for noise
_BLINDING = 1e4  # SNR
_RINGING = 200  # samples, after which that has died away
_UNDER_A_BURST = 0.005  # of its power: what adjoins it at this level is not part of it
_INTRUDER = 100  # times a track's usual level
_CLICK_SHARE, _CLICK_SAMPLES = 0.05, 100  # of a run, and in all: less is a click within it
_SILENT = 0.2  # of the noise: a mean under this is a squelch or a recorder's zeros
_AVERAGED = 32  # samples whose low quantile shows the pauses' level
_LOW_QUANTILE, _ITS_BIAS = 0.02, 0.67  # the 2% point of a mean of 32 unit exponentials
_FADED, _LONGEST_FADE = 0.4, 400  # of its power at the edges, half more if some is left; samples
_UNBROKEN = 0.55  # of its mean with the runs either side
_CLEAR_RISE = 1.6  # five sigmas of a mean of 64 samples
_FADE_CYCLES, _FADE_SHARE = 30, 0.03  # a shorter gap is a fade or a guard, not an end


def level_of(energy: NDArray[np.float32]) -> float:
    """Return the level at which most of the power is."""
    means = pool(energy, min(_AVERAGED, len(energy)))
    return float(means @ means / (means.sum() + TINY))


def on_intervals(
    energy: NDArray[np.float32], noise: float, expected: float = np.inf
) -> tuple[NDArray[np.intp], float]:
    """Return the runs ``(n, 2)`` in which a signal is on, and the noise power between them.

    `energy` holds independent samples of a channel's power, and `noise` is a guess of its mean
    in noise. Both noise and signal are taken as Gaussian, so a sample p has the log-likelihood
    ratio ``p / N * s / (1 + s) - log(1 + s)`` at an SNR of s. What is far above the `expected`
    level is another signal passing through, and does not blind the test.
    """
    means = pool(energy, min(_AVERAGED, len(energy)))
    level = min(level_of(energy), _INTRUDER * expected)
    # Leakage from neighbours can fill the pauses, but cannot come near the signal's own level.
    heard = means[means > _SILENT * noise]
    pauses = float(quantile(heard, _LOW_QUANTILE)) / _ITS_BIAS if len(heard) else 0
    floor = max(noise, min(pauses, np.sqrt(noise * level) / 2), _DYNAMIC_RANGE * level, TINY)
    is_on = _likeliest_states(energy, floor, np.clip(level / floor - 1, *_DESIGN_SNR))
    _trim(energy, floor, runs(is_on), is_on)
    quietest = min(noise, float(quantile(means, _LOW_QUANTILE)) / _ITS_BIAS) or noise
    is_blinded = level > _BLINDING * floor and floor > 2 * quietest  # by its own skirts
    if is_blinded:
        _add_far_weaker(energy, quietest, is_on)
    off = energy[~is_on & (energy > _SILENT**3 * noise)]
    between = float(np.median(off)) / np.log(2) if len(off) > 16 * _AVERAGED else 0
    intervals = _across_slow_fades(runs(is_on), energy, level, floor)
    # Far more than was guessed is a passband's noise, where the guess was the floor outside it.
    is_noise = (
        0.4 * (quietest if is_blinded else noise) < between < 4 * noise or between > 1000 * noise
    )
    return intervals, between if is_noise else noise


def _add_far_weaker(energy: NDArray[np.float32], noise: float, is_on: NDArray[np.bool_]) -> None:
    """Search the long pauses of a very strong signal anew, as for a distant station's answer."""
    for start, stop in np.add(runs(~is_on), [_RINGING, -_RINGING]).tolist():
        if stop - start > _RINGING and energy[start:stop].mean() > noise:
            for first, last in on_intervals(energy[start:stop], noise)[0].tolist():
                # What fills the whole pause is a passband's noise.
                is_burst = _RINGING < last - first < stop - start - _AVERAGED
                is_on[start + first : start + last] = is_burst


def _across_slow_fades(
    intervals: NDArray[np.intp], energy: NDArray, level: float, floor: float
) -> NDArray[np.intp]:
    """Join runs that sink into a gap and rise out of it. A transmitter switches at full power."""
    if len(intervals) < 2:
        return intervals
    totals = np.r_[0, np.cumsum(energy, dtype=float)]
    starts, stops = intervals.T
    lengths = stops - starts
    reach = np.minimum(lengths, _AVERAGED // 2)
    heads, tails = (
        (totals[first + reach] - totals[first]) / reach for first in (starts, stops - reach)
    )
    means = np.where(lengths > 4 * _AVERAGED, (totals[stops] - totals[starts]) / lengths, level)
    edges = np.maximum(tails[:-1], heads[1:]) / np.maximum(means[:-1], means[1:])
    gaps = starts[1:] - stops[:-1]
    within = (totals[starts[1:]] - totals[stops[:-1]]) / gaps
    is_still_there = within / floor > 1.1 + 3 / np.sqrt(gaps)
    is_faded = edges < _FADED * (1 + is_still_there / 2)
    limits = is_faded * np.minimum(_LONGEST_FADE, 2 * (lengths[:-1] + lengths[1:]))
    # The test was for a stronger signal, and cut this one where it is hardly weaker.
    around = (totals[stops[1:]] - totals[starts[:-1]]) / (stops[1:] - starts[:-1])
    is_unbroken = is_still_there & (within > _UNBROKEN * around)
    return link(intervals, np.where(is_unbroken, np.inf, limits))


def steady_level(energy: NDArray[np.float32]) -> float | None:
    """Return the level that `energy` mostly keeps to, if at times it rises clearly above that."""
    means = pool(energy, min(max(2 * _AVERAGED, len(energy) // 200), len(energy)))
    if len(means) < 8:
        return None
    low = float(quantile(means, 0.15))
    level = float(np.median(means[means <= 1.5 * low]))
    return level if np.sort(means)[-2] > _CLEAR_RISE * level > 0 else None


@kernel
def _likeliest_states(energy: NDArray, noise: float, snr: float) -> NDArray:
    """Viterbi's algorithm for two states, which needs only the lead of "on" over "off"."""
    slope, offset = snr / (1 + snr) / noise, np.log1p(snr)
    leads = np.empty(len(energy), np.float32)
    lead = -_SWITCH
    for n in range(len(energy)):
        lead = min(max(lead, -_SWITCH), _SWITCH) + slope * energy[n] - offset
        leads[n] = lead
    is_on = np.empty(len(energy), np.bool_)
    state = lead > _SWITCH
    for n in range(len(energy) - 1, -1, -1):
        state = leads[n] > _SWITCH or (state and leads[n] > -_SWITCH)
        is_on[n] = state
    return is_on


@kernel
def _trim(energy: NDArray, floor: float, intervals: NDArray, is_on: NDArray) -> None:
    """Cut strong runs again, against their own ringing and their neighbours' leakage."""
    for start, stop in intervals:
        run = energy[start:stop]
        under = _UNDER_A_BURST * np.sum(run.astype(np.float64) ** 2) / run.sum()
        if under > floor:
            cut = _likeliest_states(run, under, _DESIGN_SNR[1])
            is_click = cut.sum() < min(_CLICK_SHARE * len(run), _CLICK_SAMPLES)
            if not (is_click and len(run) > 10 * _CLICK_SAMPLES and np.median(run) > 2 * floor):
                is_on[start:stop] = cut


def link(intervals: NDArray[np.intp], limits: NDArray | float) -> NDArray[np.intp]:
    """Return `intervals`, rows of start and stop, joined across the gaps within their `limits`."""
    if len(intervals) < 2:
        return intervals
    apart = intervals[1:, 0] - intervals[:-1, 1] > limits
    return np.column_stack([intervals[np.r_[True, apart], 0], intervals[np.r_[apart, True], 1]])


def fade_limit(lengths: NDArray | float, bandwidth: float) -> NDArray:
    """Return the longest gap within a transmission, beside stretches of these `lengths`."""
    return np.maximum(_FADE_CYCLES / bandwidth, _FADE_SHARE * np.asarray(lengths))


def across_fades(intervals: NDArray[np.intp], bandwidth: float) -> NDArray[np.intp]:
    """Return `intervals` joined across gaps too short to end a transmission."""
    lengths = intervals[:, 1] - intervals[:, 0]
    return link(intervals, fade_limit(np.minimum(lengths[1:], lengths[:-1]), bandwidth))
