"""Bands that stand plainly out of a spectrum, so that none rests on the network alone."""

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.spectra import decibels, smooth
from amrkit_core.kernels import kernel

_SMOOTHING = 5  # bins, after which a row's noise varies by under 1 dB
_TOP_DB, _VALLEY_DB = 7, 13  # below its peak: its top, and its ends, a top's width away at most
_NARROWEST = 10  # bins; lines are left to the network, since most belong to something wider


def plateaus(density: NDArray) -> NDArray:
    """Return rows of centre and width in bins, and the level in dB of the lower valley."""
    return _plateaus(decibels(smooth(density, _SMOOTHING)).astype(np.float32))


@kernel
def _plateaus(level: NDArray) -> NDArray:
    found, count = np.empty((len(level) // _NARROWEST + 1, 3)), 0
    for peak in range(1, len(level) - 1):
        low, high, top = peak, peak + 1, level[peak]
        while low > 0 and top - _TOP_DB < level[low - 1] < top:
            low -= 1
        if low == 0 or level[low - 1] >= top:
            continue
        while high < len(level) and top - _TOP_DB < level[high] <= top:
            high += 1
        if high == len(level) or level[high] > top or high - low < _NARROWEST:
            continue
        reach = high - low
        below, above = level[max(low - reach, 0) : low][::-1], level[high : high + reach]
        if max(below.min(), above.min()) < top - _VALLEY_DB:
            low -= int(np.argmax(below < top - _VALLEY_DB))
            high += int(np.argmax(above < top - _VALLEY_DB))
            floor = np.float64(min(below.min(), above.min()))
            found[count] = (low + high - 1) / 2, float(high - low), floor
            count += 1
    return found[:count]
