"""Where a track lies within its channel, and the power there."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from amrkit.receiver.channelise import PASSBAND, Channel
from amrkit.receiver.detect.detector import Box
from amrkit_core.dsp.spectra import TINY, Samples, power, span, spectrogram, take_band

_LINE_BINS = 2048
_SURER = 0.7  # of the best score among a track's boxes
_ROLL_OFF = 0.08  # of a band, at each edge; a sharp one would ring around a strong burst


def typical_band(boxes: list[Box]) -> tuple[float, float]:
    """Return the centre and width of the surer boxes."""
    centres, widths, scores = np.array([box[2:5] for box in boxes]).T
    sure = scores >= _SURER * scores.max()
    return float(np.median(centres[sure])), float(np.median(widths[sure]))


def edges_in(boxes: list[Box], channel: Channel) -> tuple[float, float]:
    """Return the band that the surer boxes cover, in the channel's frequencies."""
    starts, stops, centres, widths, scores = np.array([box[:5] for box in boxes]).T
    offsets = centres - channel.frequency_at((starts + stops) / 2)
    sure = scores >= _SURER * scores.max()
    low, high = np.sort((offsets - widths / 2)[sure]), np.sort((offsets + widths / 2)[sure])
    reach = PASSBAND if channel.decimation > 1 else 1
    edges = np.clip(
        channel.decimation * np.array([low[len(low) // 3], high[-1 - len(high) // 3]]),
        -reach,
        reach,
    )
    return float(edges[0]), float(max(edges[1], edges[0] + 1e-3))


def free_band(boxes: list[Box], channel: Channel, neighbours: NDArray) -> tuple[float, float]:
    """Return how far the channel is clear: halfway to the boxes beside this track's."""
    low, high = edges_in(boxes, channel)
    starts, stops, centres, widths = neighbours.T[:4]
    is_during = (stops > boxes[0].start) & (starts < boxes[-1].stop)
    offsets = (centres - channel.frequency_at((starts + stops) / 2))[is_during] * channel.decimation
    halves = widths[is_during] * channel.decimation / 2
    middle, reach = (low + high) / 2, PASSBAND if channel.decimation > 1 else 0.5
    slack = 0.2 * (high - low)
    below = (offsets + halves)[(offsets < low) & (offsets + halves < low + slack)]
    above = (offsets - halves)[(offsets > high) & (offsets - halves > high - slack)]
    origin = middle if channel.decimation == 1 else 0
    return (
        max([origin - reach, *((below.max(keepdims=True) + low) / 2 if len(below) else [])]),
        min([origin + reach, *((above.min(keepdims=True) + high) / 2 if len(above) else [])]),
    )


def line_edges(samples: Samples, noise: float) -> NDArray:
    """Return the edges of what stands out of a channel's spectrum."""
    density = spectrogram(samples, min(_LINE_BINS, len(samples))).mean(axis=0)
    edges = span((density - noise) * (density > 3 * noise) + TINY, 0.99)
    return np.array(edges) / len(density) - 0.5


def band_energy(channel: Channel, low: float, high: float) -> tuple[NDArray[np.float32], float]:
    """Return independent samples of a band's power density, and their rate in the channel."""
    n_samples = len(channel.samples)
    size = fft.next_fast_len(n_samples + 16)
    n_kept = max(min(fft.next_fast_len(int((high - low) * size) + 1), size), 4)
    band = take_band(fft.fft(channel.samples, size), round((low + high) / 2 * size), n_kept, n_kept)
    share = n_kept / size
    if share < 0.9:
        gains = np.clip((0.5 - np.abs(fft.fftfreq(n_kept))) / _ROLL_OFF, 0, 1) / (1 - _ROLL_OFF)
        band *= np.sqrt(gains, dtype=np.float32)
    samples = fft.ifft(band, overwrite_x=True)[: max(1, int(n_samples * share))]
    return power(samples) * np.float32(share), share


def in_channel(intervals: NDArray[np.intp], share: float, channel: Channel) -> NDArray[np.intp]:
    """Return places among the samples of `band_energy` as places in the channel."""
    indices = np.rint((intervals - 0.5) / share).astype(np.intp).clip(0)
    indices[intervals >= int(len(channel.samples) * share)] = len(channel.samples)
    return indices
