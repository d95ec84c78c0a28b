"""Plain values and arrays as JSON beside flat tensors."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulate.modulations import Modulation

Arrays = dict[str, NDArray[Any]]


@dataclass
class Record:
    """An estimator as a file holds it: its kind, its parameters and, if fitted, its state."""

    name: str
    params: dict[str, Any]
    state: dict[str, Any] | None


def encode(value: Any, arrays: Arrays) -> Any:
    """Return `value` as JSON, adding its numeric arrays to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None  # a random_state, which has done its work
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, list | range):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [encode(list(item), arrays) for item in value.items()]}
    if isinstance(value, np.ndarray):
        return _encode_array(value, arrays)
    if isinstance(value, Modulation):
        given = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"modulation": encode(given, arrays)}
    if isinstance(value, Record):
        params, state = encode(value.params, arrays), encode(value.state, arrays)
        return {"estimator": value.name, "params": params, "state": state}
    name = getattr(value, "__name__", type(value).__name__)
    raise ValueError(
        f"a model file holds only amrkit's own estimators and plain values, not a {name}"
    )


def _encode_array(array: NDArray[Any], arrays: Arrays) -> Any:
    if array.dtype.kind in "UO":
        items = encode(array.ravel().tolist(), arrays)
        return {"items": items, "shape": array.shape, "object": array.dtype.kind == "O"}
    if array.dtype.kind not in "biufc":
        raise ValueError(f"a model file cannot hold an array of {array.dtype}")
    flat = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).ravel()
    name = str(len(arrays))
    arrays[name] = flat.view(flat.real.dtype)
    return {"array": name, "shape": array.shape, "is_complex": array.dtype.kind == "c"}


def decode(node: Any, arrays: Arrays) -> Any:
    """Undo `encode`."""
    match node:
        case list():
            return [decode(item, arrays) for item in node]
        case {"complex": [real, imag]}:
            return complex(real, imag)
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"dict": pairs}:
            return dict(decode(pairs, arrays))
        case {"items": items, "shape": shape, "object": is_object}:
            return np.array(decode(items, arrays), object if is_object else str).reshape(shape)
        case {"array": name, "shape": shape, "is_complex": is_complex}:
            flat = arrays[name]
            return (flat.view(f"c{2 * flat.itemsize}") if is_complex else flat).reshape(shape)
        case {"modulation": given}:
            return Modulation(**decode(given, arrays))
        case {"estimator": name, "params": params, "state": state}:
            return Record(name, decode(params, arrays), decode(state, arrays))
        case dict():
            raise ValueError("the model file is damaged: it holds a value of no known kind")
    return node


def map_nested(value: Any, function: Callable[[Any], Any]) -> Any:
    """Return `value` with `function` applied to whatever its lists, tuples and dicts hold."""
    if isinstance(value, dict):
        return {key: map_nested(item, function) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_nested(item, function) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)
