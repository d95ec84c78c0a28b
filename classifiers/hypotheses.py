"""Which constellation stands for each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulate.likelihood import blind_log_likelihoods, hypothesis
from simulate.modulations import MODULATIONS, Modulation, canonical_name, resolve

Stored = dict[str, Any]
"""A constellation as plain values: "points" and "rotation"."""

# At one sample per symbol, OQPSK is QPSK.
DISTINCT = [m for m in MODULATIONS.values() if m.points is not None and not m.staggered]


def declared(modulations: Any) -> dict[Any, Modulation]:
    """Return each label's constellation, from a list of names or ``{label: name or points}``."""
    if modulations is None:
        return {}
    if isinstance(modulations, Mapping):
        return {label: hypothesis(value) for label, value in modulations.items()}
    return {modulation.name: hypothesis(modulation) for modulation in resolve(modulations)}


def match(label: Any, frames: NDArray[Any], given: dict[Any, Modulation]) -> Modulation:
    """Return the modulation of a class: as given, as its label names, or else as its frames fit."""
    name = canonical_name(str(label), strict=False)
    for key, table in ((label, given), (name, given), (name, MODULATIONS)):
        if key in table:
            return table[key]
    candidates = list(given.values()) or DISTINCT
    sample = frames[:: max(1, len(frames) // 64)]
    return candidates[int(blind_log_likelihoods(sample, candidates).sum(axis=0).argmax())]


def store(modulation: Modulation) -> Stored:
    """Return a linear modulation as values that a model file can hold."""
    return {"points": np.array(hypothesis(modulation).points), "rotation": modulation.rotation}


def restore(stored: list[Stored]) -> list[Modulation]:
    """Undo `store`."""
    return [Modulation("", "other", item["points"], item["rotation"]) for item in stored]
