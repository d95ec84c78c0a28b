"""The ceiling: maximum likelihood told each frame's gain, phase and noise power."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from simulate.likelihood import log_likelihoods
from simulate import Frames, Link, Modulation
from simulate.noise import phasor


class Bound(BaseEstimator):
    """The best possible classifier of simulated frames, for a sweep to draw as its ceiling.

    With equally likely classes and the channel known, the largest likelihood has the least
    probability of error. A sweep recognises it by `predict_told`, and tells no other method.
    """

    def fit(self, iq: ArrayLike, labels: ArrayLike) -> Self:
        """Do nothing: there is nothing to learn."""
        return self

    @staticmethod
    def applies(modulations: list[Modulation], link: Link) -> bool:
        """Return whether the likelihood is exact: constellations, a flat channel, no distortion."""
        faults = ("carrier_drift", "phase_noise", "iq_gain_db", "iq_phase", "dc", "clipping")
        return (
            all(modulation.points is not None for modulation in modulations)
            and link.at_symbol_rate
            and link.is_flat
            and not isinstance(link.carrier_offset, tuple)
            and not any(getattr(link, fault) for fault in faults)
        )

    def predict_told(
        self, frames: Frames, modulations: list[Modulation], link: Link
    ) -> NDArray[Any]:
        """Return the likeliest of `modulations` for frames made with `link`."""
        if frames.gain is None or frames.noise_power is None or not self.applies(modulations, link):
            raise ValueError("the bound needs constellations at symbol rate on a flat channel")
        iq = frames.iq
        if link.carrier_offset:
            iq = iq * phasor(-2 * np.pi * np.multiply(link.carrier_offset, np.arange(iq.shape[1])))
        values = log_likelihoods(iq, modulations, frames.gain, frames.noise_power)
        return np.array([modulation.name for modulation in modulations])[values.argmax(axis=1)]
