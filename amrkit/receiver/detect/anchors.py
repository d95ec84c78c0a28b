"""The places at which the detector's network answers: cells of 2, 4, 8 ... bins in each row."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

N_LEVELS = 11
SCORE, SHIFT, LOG_WIDTH, NOISE = range(4)
"""A cell's outputs: the log-odds of a signal two to four cells wide, its centre's distance in
cells, the logarithm of its width over `USUAL_CELLS`, and the noise's density in `NOISE_DB`."""
USUAL_CELLS = 2.8
NOISE_DB = 10.0


@cache
def anchors(n_bins: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the centre and width of every cell, in bins, from the finest level up."""
    sizes = 2 << np.arange(N_LEVELS)
    centres = [(np.arange(-(-n_bins // size)) + 0.5) * size - 0.5 for size in sizes]
    widths = np.repeat(sizes, [len(level) for level in centres])
    return np.concatenate(centres, dtype=np.float32), widths.astype(np.float32)
