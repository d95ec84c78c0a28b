"""Lone lines that come and go, such as a short tone. The network overlooks the briefest."""

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.spectra import decibels
from amrkit_core.kernels import kernel

_OVER_FLOOR = 5.0  # a row's noise exceeds that in fewer than one bin in 10**12
_OVER_QUIETEST = 10.0  # times the same bin in its quietest row, so that a spur does not count
_WIDTH, _REACH = 4, 32  # bins: of the window's main lobe, and either side for the floor
_PEDESTAL = 4  # times the quietest floor: a line on more than that is part of a wider signal
_SKIRT = 1e-3  # of its top: the pedestal that a tone's own start and end may make
_ALONE = 0.8  # of the power over the floor within that reach


def passing_lines(density: NDArray, quietest: NDArray, taken: NDArray) -> NDArray:
    """Return rows of centre and width in bins, and the floor in dB.

    `taken` has the centres and widths of nearby rows' sure boxes, whose signals may leave lines.
    """
    found = _lone_lines(density, quietest)
    is_free = np.abs(found[:, :1] - taken[:, 0]) > taken[:, 1] / 2 + _WIDTH
    found[:, 2] = decibels(found[:, 2])
    return found[is_free.all(axis=1)]


@kernel
def _lone_lines(density: NDArray, quietest: NDArray) -> NDArray:
    found, count = np.empty((len(density) // _WIDTH, 3)), 0
    usual = np.median(density[::_WIDTH])  # a click raises all of the row
    for k in range(_REACH, len(density) - _REACH):
        top = density[k]
        if top > _OVER_QUIETEST * quietest[k] and density[k - 1] < top >= density[k + 1]:
            around = density[k - _REACH : k + _REACH + 1]
            if top < around.max():
                continue
            floor = np.float64(np.median(around))
            lobe = density[k - _WIDTH : k + _WIDTH + 1] - floor
            is_alone = lobe.sum() > _ALONE * (around - floor).sum()
            quiet = np.median(quietest[k - _REACH : k + _REACH + 1])
            is_alone &= floor < _PEDESTAL * max(quiet, usual) + _SKIRT * top
            if top > _OVER_FLOOR * floor and is_alone:
                found[count] = float(k), float(_WIDTH), floor
                count += 1
    return found[:count]
