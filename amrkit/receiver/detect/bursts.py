"""Finds when something is on the air, and links keyed pulses into the messages they spell."""

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.spectra import TINY, pool, quantile, runs, smooth

MAX_GAP = 1 << 15
"""The longest pause within a burst, in samples: 32 symbols at the slowest rate supported."""

# (frames, bins) averaged into one cell: from a click across the band to a long weak carrier.
_CELLS = ((1, 1), (4, 1), (16, 1), (1, 16), (4, 4), (16, 4), (4, 16), (16, 16), (64, 4), (64, 16))


def block_size(live: NDArray[np.bool_]) -> int:
    """Return the frames for which a band must be idle to show its floor."""
    return int(np.clip(live.sum() // 24, 2, 16))


def noise_floor(
    frames: NDArray, preferred: NDArray[np.bool_], live: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Return each bin's usual level in a spectrogram, bursts aside.

    It is taken from the `preferred` frames or, if they are too few, from the `live` ones.
    """
    size = block_size(live)
    for usable in (preferred, live):
        is_whole = pool(usable.astype(np.float32), size) > 0.99
        if is_whole.sum() >= (8 if usable is preferred else 4):
            break
    else:
        return frames.mean(axis=0) + TINY
    blocks = pool(frames, size)[is_whole]
    blocks = blocks[:: len(blocks) // 128 + 1]
    near = np.maximum(smooth(blocks, 5), 0)  # the running sum can round below zero
    spread = 1 / np.sqrt(2.6 * size)
    # The low quantile lies in the noise even if that is rare, and the mean of all that could
    # be noise then takes away its bias.
    rough = quantile(near, 0.08) / (1 - 1.2 * spread)
    quiet = near <= rough * (1 + 3.2 * spread)
    floor = (blocks * quiet).sum(axis=0) / quiet.sum(axis=0)
    wide = smooth(floor, 7)
    steady = np.abs(floor / (wide + TINY) - 1) < 3 / np.sqrt(size * quiet.sum(axis=0))
    return (np.where(steady, wide, floor) + 1e-8 * frames.max() + TINY).astype(np.float32)


def _threshold(n_independent: float, sigmas: float) -> float:
    """Return the level that a mean of unit exponentials rarely exceeds (Wilson and Hilferty)."""
    variance = 1 / (9 * n_independent)
    return float((1 - variance + sigmas * np.sqrt(variance)) ** 3)


def activity(ratio: NDArray) -> NDArray[np.bool_]:
    """Return which frames of a spectrogram, divided by its floor, hold more than noise."""
    active = np.zeros(len(ratio), bool)
    by_time, last = ratio, 1
    for n_frames in sorted({cell[0] for cell in _CELLS}):
        if 2 * n_frames > len(ratio):
            break
        by_time, last = pool(by_time, n_frames // last), n_frames
        for n_bins in (bins for frames, bins in _CELLS if frames == n_frames):
            cells = by_time
            if n_bins > 1:
                cells = by_time.reshape(-1, n_bins) @ np.full(n_bins, 1 / n_bins, np.float32)
            limit = 1.12 * _threshold(0.95 * n_frames * max(1, n_bins / 1.8), 5.7)
            hits = cells.reshape(len(by_time), -1).max(axis=1) > limit
            # A coarse cell adds nothing where a finer one has already placed the signal.
            seen = active[: len(hits) * n_frames].reshape(-1, n_frames)
            seen[hits & ~(seen.any(axis=1) & (seen.mean(axis=1) < 0.05))] = True
    return active


def link(pieces: NDArray[np.intp], limits: NDArray | float) -> NDArray[np.intp]:
    """Return `pieces`, rows of start and stop, joined across the gaps within their `limits`."""
    if len(pieces) < 2:
        return pieces
    apart = pieces[1:, 0] - pieces[:-1, 1] > limits
    return np.column_stack([pieces[np.r_[True, apart], 0], pieces[np.r_[apart, True], 1]])


def on_times(course: NDArray, n_bins: float) -> NDArray[np.intp]:
    """Return the runs of frames in which a band holds a signal.

    `course` is the band's power in each frame, over that of its noise, and `n_bins` its width.
    """
    n_independent = max(1.0, n_bins / 1.9)
    excess = course - 1
    level = _on_level(excess, n_independent)
    width = 1
    while width < len(course) / 4 and _threshold(n_independent * width, 6.0) - 1 > 0.8 * level:
        width = int(1.5 * width + 1) | 1
    smoothed = smooth(excess, width)
    n_independent *= width
    low = max(_threshold(n_independent, 2.2) - 1, min(0.4 * level, 0.6 + 0.01 * level))
    pieces = runs(smoothed > low)
    if not len(pieces):
        return pieces
    peaks = np.maximum.reduceat(np.append(smoothed, 0), pieces.ravel())[::2]
    high = max(1.08 * _threshold(n_independent, 5.0) - 1, 2 * low if level > 4 else 0)
    # A gap must be long enough for the signal's absence to show (Kullback-Leibler divergence).
    shortest = 25 * width / (n_independent * (np.log1p(level) - level / (1 + level)))
    is_strong = peaks > min(high, 0.9 * peaks.max())
    if width == 1:
        return link(pieces[is_strong], min(shortest, 3))
    joined = link(pieces, width / 2)
    owners = np.searchsorted(joined[:, 0], pieces[is_strong, 0], side="right") - 1
    return link(joined[np.unique(owners)], shortest)


def _on_level(excess: NDArray, n_independent: float) -> float:
    """Return the typical excess power while the signal is on."""
    smoothed = smooth(excess, 3)
    strong = smoothed[smoothed > _threshold(3 * n_independent, 3.0) - 1]
    if strong.sum() < 0.75 * excess.sum():
        return max(float(excess.mean()), 0.05)
    return max(float(strong.sum() / max(len(strong), 1)), 0.05)


def messages(pieces: NDArray[np.intp], bandwidth: float, is_train: bool) -> NDArray[np.intp]:
    """Return `pieces`, in samples, linked into bursts.

    A piece too short to hold a message of this `bandwidth` is one pulse of an on-off code,
    whose pauses may be many times as long. So is every piece if `is_train`.
    """
    if len(pieces) < 2:
        return pieces
    lengths = pieces[:, 1] - pieces[:, 0]
    is_pulse = (lengths * bandwidth < 30) | is_train
    limits = np.maximum(16 / bandwidth, 0.03 * np.minimum(lengths[1:], lengths[:-1]))
    if is_pulse.any():
        pause = 24 * quantile(lengths[is_pulse], 0.3)
        # Among long bursts, a lone short piece is a click or one cut off by the block's edge.
        n_pulses = is_pulse[1:].astype(int) + is_pulse[:-1]
        limits = np.where(n_pulses >= 1 + (is_pulse.sum() < 3), np.maximum(limits, pause), limits)
    return link(pieces, np.minimum(limits, MAX_GAP))
