"""One signal's features, by way of its symbol rate and its symbols."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.baseband import Baseband
from amrkit.receiver.recognise.cyclic import CyclicFeatures
from amrkit.receiver.recognise.hidden_features import hidden_features
from amrkit.receiver.recognise.ranker import RateRanker
from amrkit.receiver.recognise.symbol_features import symbol_features
from amrkit.receiver.recognise.symbols import Points, recover_points
from amrkit.receiver.recognise.waveform_features import waveform_features

NOISE, UNKNOWN = "noise", "unknown"

# A model file lists its features, which are the first so many of these. Add new ones at the end.
_FEATURE_GROUPS = {
    "spectrum": 50,
    "envelope": 57,
    "frequency": 62,
    "lines": 96,
    "cyclic prefix": 8,
    "sidebands": 10,
    "spectral change": 12,
    "symbol rate": 140,
    "symbol rate odds": 1,
    "line spacing": 15,
    "constellation": 119,
    "tones": 43,
    "message": 36,
    "subcarriers": 8,
}
FEATURE_NAMES = [f"{group} {k}" for group, size in _FEATURE_GROUPS.items() for k in range(size)]
N_RATE_FEATURES = _FEATURE_GROUPS["symbol rate"]


@dataclass(eq=False)
class Observation:
    """A signal's features, and what was worked out on the way to them."""

    cyclic: CyclicFeatures
    rates: NDArray
    evidence: NDArray
    rate: float
    points: Points
    features: NDArray[np.float32]


def observe(baseband: Baseband, ranker: RateRanker) -> Observation:
    """Return the features of `baseband`, at the symbol rate that `ranker` prefers."""
    cyclic = CyclicFeatures(baseband)
    rates = cyclic.candidates()
    evidence = cyclic.describe(rates)
    odds = ranker.log_odds(evidence, None)
    best = int(np.argmax(odds))
    rate = float(rates[best])
    points = recover_points(baseband, rate)
    groups = waveform_features(cyclic) | hidden_features(cyclic)
    groups |= symbol_features(cyclic, rate, points)
    groups |= {"symbol rate": [evidence[best]], "symbol rate odds": [odds[best]]}
    parts = [part for name in _FEATURE_GROUPS for part in groups[name]]
    features = np.concatenate(parts, axis=None, dtype=np.float32)
    features[~np.isfinite(features)] = 0
    return Observation(cyclic, rates, evidence, rate, points, features)
