"""A recording of any length as overlapping windows of complex samples, without DC or images."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.detect.mixer import image_gain, receiver_offset
from amrkit.receiver.detect.spectrogram import MAX_BINS, ROW_TRANSFORMS, bins_for
from amrkit.recordings import Recording
from amrkit_core.dsp.spectra import Samples, real_to_complex
from amrkit_core.kernels import kernel

BLOCK = 16 * ROW_TRANSFORMS * MAX_BINS
"""New samples in each window, at most."""
_MOST_GAIN = 126  # doublings, which single precision can hold
# Below this, audio holds only hum and the thump of a carrier that starts. In Hz, and per sample.
_RUMBLE_HZ, _MOST_RUMBLE = 150, 0.02
_KEPT_ROWS = 3  # the one that was only looked ahead to, and two of context
_FEWEST_PREVIEWED = 256  # samples


class Kind(Enum):
    """What follows a window."""

    MORE = auto()
    END = auto()
    PREVIEW = auto()
    """It ends where a live stream has got to. Its new samples will come again."""
    STALLED = auto()
    """The same, of a stream that has stopped for now."""


@dataclass(eq=False)
class Window:
    """Samples around the part that is new, which runs from `start` to `stop`.

    All count complex samples from the recording's first; a real one has half as many.

    Attributes
    ----------
    gain : float
        Applied to the whole recording, to keep squares and fourth powers within single precision.
    dc : complex
        What was subtracted.
    """

    samples: Samples
    origin: int
    start: int
    stop: int
    n_bins: int
    gain: float
    dc: complex
    kind: Kind

    @property
    def is_preview(self) -> bool:
        return self.kind in (Kind.PREVIEW, Kind.STALLED)


def windows(
    recording: Recording, from_mixer: bool = True, most_bins: int = MAX_BINS
) -> Iterator[Window]:
    """Yield the windows of a recording, each as soon as its block has been read.

    Only samples `from_mixer`, tuned as the receiver was, have an offset and images to remove.
    """
    row, kept = ROW_TRANSFORMS * most_bins, np.empty(0, np.float32)
    origin = start = n_bins = 0
    exponent, rumble = None, min(_RUMBLE_HZ / (recording.sample_rate or np.inf), _MOST_RUMBLE)
    for block, kind in _blocks(recording, 2 * row):
        if exponent is None and block.any():
            exponent = min(-int(np.frexp(np.abs(block).max())[1]), _MOST_GAIN)
        scaled = np.empty(len(kept) + len(block), np.float32)
        scaled[: len(kept)] = kept
        np.multiply(block, np.float32(2.0 ** (exponent or 0)), out=scaled[len(kept) :])
        if kind is Kind.MORE:
            kept = scaled[-2 * _KEPT_ROWS * row :].copy()
        if len(scaled) < 2 * (1 if kind is Kind.END else _FEWEST_PREVIEWED):
            continue
        samples = (
            real_to_complex(scaled, rumble) if recording.is_real else scaled.view(np.complex64)
        )
        dc = np.complex64(0)
        if from_mixer and not recording.is_real:
            dc = receiver_offset(samples)
            _subtract(samples.view(np.float32), dc.real, dc.imag)
            if image := image_gain(samples):
                samples -= np.complex64(image) * samples.conj()
        size = n_bins or min(bins_for(len(samples)), most_bins)
        stop = origin + len(samples) - row * (kind is Kind.MORE)
        yield Window(samples, origin, start, stop, size, 2.0 ** (exponent or 0), complex(dc), kind)
        if kind is Kind.MORE:
            origin, start, n_bins = stop - (_KEPT_ROWS - 1) * row, stop, size


@kernel
def _subtract(iq: NDArray, real: float, imag: float) -> None:
    """Take an offset from interleaved samples. Digital silence stays silent."""
    for n in range(len(iq) // 2):
        is_live = np.float32((iq[2 * n] != 0) | (iq[2 * n + 1] != 0))
        iq[2 * n] -= real * is_live
        iq[2 * n + 1] -= imag * is_live


def _blocks(recording: Recording, row: int) -> Iterator[tuple[NDArray[np.float32], Kind]]:
    """Yield blocks of real numbers, of which a `row` has so many, without waiting for the next.

    At a live stream's tick come the whole rows that have gathered, and then a preview of the rest.
    """
    held, count, n_read, n_previewed, fewest = np.empty(2 * BLOCK, np.float32), 0, 0, 0, _KEPT_ROWS
    for chunk in recording.checked_chunks():
        values, n_read = chunk.view(np.float32), n_read + len(chunk)
        while count + len(values) >= len(held):
            held[count:], values = np.split(values, [len(held) - count])
            count, fewest = 0, 1
            if n_read == recording.n_samples and not len(values):
                yield held, Kind.END
                return
            yield held, Kind.MORE
        held[count : count + len(values)] = values
        count += len(values)
        if not len(chunk) and recording.n_samples is None:
            if (whole := count // row * row) >= fewest * row:
                yield held[:whole], Kind.MORE
                held[: count - whole], count, fewest = held[whole:count], count - whole, 1
            yield held[:count], Kind.STALLED if n_read == n_previewed else Kind.PREVIEW
            n_previewed = n_read
    yield held[:count], Kind.END
