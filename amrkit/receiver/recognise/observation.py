"""One signal's features, by way of its symbol rate and its symbols."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.channelise import Baseband
from amrkit.receiver.recognise.cyclic import CyclicFeatures
from amrkit.receiver.recognise.features import symbol_features, waveform_features
from amrkit.receiver.recognise.symbols import Points, recover_points
from classifiers.network import Network
from simulate.modulations import MODULATIONS

NOISE, UNKNOWN = "noise", "unknown"
CLASSES = (*(name for name in MODULATIONS if name != "CPFSK"), NOISE, UNKNOWN)


@dataclass(eq=False)
class Observation:
    """A signal's features, and what was worked out on the way to them."""

    cyclic: CyclicFeatures
    rates: NDArray
    evidence: NDArray
    rate: float
    points: Points
    features: NDArray[np.float32]


def with_class(evidence: NDArray, name: str | None) -> NDArray:
    """Return the `evidence` for candidate rates, with columns that name the class if known."""
    marks = np.zeros((len(evidence), len(CLASSES)), np.float32)
    if name in CLASSES:
        marks[:, CLASSES.index(name)] = 1
    return np.hstack([evidence, marks])


def rank_rates(ranker: Network, evidence: NDArray, name: str | None) -> NDArray:
    """Return the log-odds that each candidate is the symbol rate."""
    return np.diff(ranker.logits(with_class(evidence, name)))[:, 0]


def observe(baseband: Baseband, ranker: Network) -> Observation:
    """Return the features of `baseband`, at the symbol rate that `ranker` prefers."""
    cyclic = CyclicFeatures(baseband)
    rates = cyclic.candidates()
    evidence = cyclic.describe(rates)
    odds = rank_rates(ranker, evidence, None)
    best = int(np.argmax(odds))
    rate = float(rates[best])
    points = recover_points(baseband, rate)
    parts = (
        waveform_features(cyclic),
        evidence[best],
        odds[[best]],
        symbol_features(cyclic, rate, points),
    )
    return Observation(cyclic, rates, evidence, rate, points, np.concatenate(parts))
