"""The receiver's own offset at 0 Hz."""

import numpy as np

from amrkit_core.dsp.spectra import Samples

_PIECES = 64
_PIECE = 2048  # samples at most


def receiver_offset(samples: Samples) -> np.complex64:
    """Return the mean of the quieter half of the samples, which no burst at 0 Hz then sways."""
    step = max(1, len(samples) // _PIECES)
    pieces = samples[: len(samples) // step * step].reshape(-1, step)[:, :_PIECE]
    energy = np.vecdot(pieces, pieces).real
    is_quiet = (energy > 0) & (
        energy <= 2 * np.median(energy[energy > 0] if energy.any() else energy)
    )
    return np.complex64(pieces[is_quiet].mean() if is_quiet.any() else 0)
