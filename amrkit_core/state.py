"""What an estimator stores: named fields of stated types and shapes, checked on loading."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np


class Array:
    """An array with one name or length for each axis. Within a state, a name has one length."""

    def __init__(self, *axes: str | int, kinds: str = "f") -> None:
        self.axes, self.kinds = axes, kinds


@dataclass(frozen=True)
class Maybe:
    """A field that may be None."""

    field: Any


@dataclass(frozen=True)
class Each:
    """A list, or a mapping's values, each of which is a `field` with axes of its own."""

    field: Any


CLASSES = Array("n_classes", kinds="Uiufb")


class Stored:
    """An object that a model file can hold.

    `STATE` is its part of the file format. Each key is a field, held in the attribute of that
    name plus an underscore. Each value is a type, an `Array`, a `Maybe`, an `Each`, or a mapping
    of further fields. A change to it, or to `feature_names`, needs a migration.
    """

    STATE: ClassVar[dict[str, Any]] = {}

    def feature_names(self) -> list[str]:
        """Return the features that today's code computes for this model, in order."""
        return []

    def get_state(self) -> dict[str, Any] | None:
        """Return the fields of `STATE`, or None if nothing has been fitted."""
        if not any(f"{name}_" in vars(self) for name in self.STATE):
            return None
        state = {name: getattr(self, f"{name}_", None) for name in self.STATE}
        _check(type(self).__name__, state, self.STATE, {})
        return state | {"feature_names": self.feature_names()}

    def set_state(self, state: dict[str, Any]) -> None:
        """Take what `get_state` gave, or say why it does not fit today's code."""
        owner = type(self).__name__
        _check(owner, state, self.STATE | {"feature_names": Each(str)}, {})
        for name in self.STATE:
            if state[name] is not None:
                setattr(self, f"{name}_", state[name])
        stored, computed = state["feature_names"], self.feature_names()
        if stored != computed:
            odd = sorted(set(stored) ^ set(computed)) or ["their order"]
            raise ValueError(
                f"the model's {owner} was trained on other features than this amrkit computes "
                f"(they differ in {', '.join(odd[:3])}); train it again"
            )
        if not self.is_consistent():
            raise ValueError(f"the model is damaged: the parts of its {owner} do not fit together")

    def is_consistent(self) -> bool:
        """Return whether the fields agree with one another in ways that shapes do not show."""
        return True


def _check(name: str, value: Any, field: Any, lengths: dict[str, int]) -> None:
    if isinstance(field, Maybe):
        if value is not None:
            _check(name, value, field.field, lengths)
    elif isinstance(field, dict) and isinstance(value, dict):
        if odd := sorted(field.keys() ^ value.keys()):
            verb = "lacks" if odd[0] in field else "has an unknown field,"
            raise ValueError(f"the model is damaged: its {name} {verb} {odd[0]}")
        for key, inner in field.items():
            _check(f"{name}.{key}", value[key], inner, lengths)
    elif isinstance(field, Each) and isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _check(name, item, field.field, {})
    elif not _fits(value, field, lengths):
        found = (
            f"{value.dtype} {value.shape}"
            if isinstance(value, np.ndarray)
            else type(value).__name__
        )
        raise ValueError(f"the model is damaged: its {name} cannot be {found}")


def _fits(value: Any, field: Any, lengths: dict[str, int]) -> bool:
    if isinstance(field, Array):
        return (
            isinstance(value, np.ndarray)
            and value.dtype.kind in field.kinds
            and value.ndim == len(field.axes)
            and all(
                length == (lengths.setdefault(axis, length) if isinstance(axis, str) else axis)
                for axis, length in zip(field.axes, value.shape, strict=True)
            )
        )
    if isinstance(value, Stored) and value.get_state() is None:
        return False
    plain = value.item() if isinstance(value, np.generic) else value
    return isinstance(field, type) and isinstance(plain, (int, float) if field is float else field)
