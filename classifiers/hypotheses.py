"""Which constellation stands for each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit_core.dsp.likelihood import blind_fit
from amrkit_core.state import Array, Each
from simulate.modulations import MODULATIONS, Modulation, canonical_name, linear_modulation, resolve

Points = dict[str, Any]
"""A constellation as plain values: "points" and "rotation"."""

STATE = {
    "constellations": Each({"points": Array("n_points", kinds="c"), "rotation": float}),
    "max_offset": float,
}
"""What a classifier that weighs constellations stores of them."""

_WIDEST_OFFSET = 1 / 16  # cycles per symbol; beyond it, 8PSK's line aliases
_CLEAR_GAIN = 10  # nats, more than a search gains from noise

# At one sample per symbol, OQPSK is QPSK.
DISTINCT = [m for m in MODULATIONS.values() if m.points is not None and not m.staggered]


def declared(modulations: Any) -> dict[Any, Modulation]:
    """Return each label's constellation, from a list of names or ``{label: name or points}``."""
    if modulations is None:
        return {}
    if isinstance(modulations, Mapping):
        return {label: linear_modulation(value) for label, value in modulations.items()}
    return {modulation.name: linear_modulation(modulation) for modulation in resolve(modulations)}


def match(label: Any, frames: NDArray[Any], given: dict[Any, Modulation]) -> Modulation:
    """Return the modulation of a class: as given, as its label names, or else as its frames fit."""
    name = canonical_name(str(label), strict=False)
    for key, table in ((label, given), (name, given), (name, MODULATIONS)):
        if key in table:
            return table[key]
    candidates = list(given.values()) or DISTINCT
    sample = frames[:: max(1, len(frames) // 64)]
    return candidates[int(blind_fit(sample, candidates).log_likelihood.sum(axis=0).argmax())]


def store(modulation: Modulation) -> Points:
    """Return a linear modulation as values that a model file can hold."""
    return {
        "points": np.array(linear_modulation(modulation).points),
        "rotation": modulation.rotation,
    }


def restore(stored: list[Points]) -> list[Modulation]:
    """Undo `store`."""
    return [Modulation("", "other", item["points"], item["rotation"]) for item in stored]


def offset_range(frames: NDArray[Any], stored: list[Points], given: float | None) -> float:
    """Return the carrier offset to search up to: as given, or as far as the frames show one."""
    if given is not None or not stored:
        return given or 0.0
    sample, models = frames[:: max(1, len(frames) // 256)], restore(stored)
    still, searched = blind_fit(sample, models), blind_fit(sample, models, _WIDEST_OFFSET)
    best = searched.evidence.argmax(axis=1)[:, None]
    clear = searched.evidence.max(axis=1) > still.evidence.max(axis=1) + _CLEAR_GAIN
    if clear.mean() < 0.05:
        return 0.0
    offsets = np.take_along_axis(searched.carrier_offset, best, axis=1)[clear]
    return 1.25 * float(np.quantile(np.abs(offsets), 0.95))
