"""The ceiling: maximum likelihood told each frame's gain, phase and noise power."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.likelihood import log_likelihoods
from amrkit_core.dsp.oscillator import phasor
from simulate.frames import Frames
from simulate.link import Link
from simulate.modulations import Modulation

BOUND = "bound"
NEEDS = "simulated constellations at one sample per symbol, on a flat channel without distortion"
_DISTORTIONS = ("carrier_drift", "phase_noise", "iq_gain_db", "iq_phase", "dc", "clipping")


@dataclass(frozen=True)
class Bound:
    """The best possible classifier of simulated frames, as a method of a sweep.

    With equally likely classes and the channel known, the largest likelihood has the least
    probability of error. It is also told a fixed carrier offset. No other method is told anything.

    Parameters
    ----------
    optional : bool
        Where it cannot apply, leave it out rather than refuse the sweep.
    """

    optional: bool = field(default=False, repr=False)


def applies(modulations: list[Modulation], link: Link) -> bool:
    """Return whether `predict_told` is exact for these frames."""
    return (
        all(modulation.points is not None for modulation in modulations)
        and link.at_symbol_rate
        and link.is_flat
        and not isinstance(link.carrier_offset, tuple)
        and not any(getattr(link, name) for name in _DISTORTIONS)
    )


def predict_told(frames: Frames, modulations: list[Modulation], link: Link) -> NDArray[Any]:
    """Return the name of the likeliest of `modulations` for each frame made with `link`."""
    if frames.gain is None or frames.noise_power is None or not applies(modulations, link):
        raise ValueError(f"the bound needs {NEEDS}")
    iq = frames.iq
    if link.carrier_offset:
        iq = iq * phasor(-2 * np.pi * np.multiply(link.carrier_offset, np.arange(iq.shape[1])))
    values = log_likelihoods(iq, modulations, frames.gain, frames.noise_power)
    return np.array([modulation.name for modulation in modulations])[values.argmax(axis=1)]
