"""What a sweep must know of models that come to it trained: which frames they have seen."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit_core.training_set import training_set_of
from simulate.sweep.bound import Bound


def seen_by(models: Mapping[str, Any], iq: NDArray[Any]) -> NDArray[np.bool_]:
    """Return which frames any of the models is known to have been trained on."""
    seen = np.zeros(len(iq), bool)
    for model in models.values():
        if record := training_set_of(model):
            seen |= record.holds(iq)
            if not record.is_complete and hasattr(model, "remembers"):
                seen |= model.remembers(iq)
    return seen


def provenance(models: Mapping[str, Any]) -> list[str]:
    """Return a sentence on what each model was trained on."""
    notes = []
    for name, model in models.items():
        if record := training_set_of(model):
            notes.append(f"{name} was trained on {record}.")
        elif not isinstance(model, Bound):
            notes.append(f"{name} keeps no record of any training frames.")
    return notes
