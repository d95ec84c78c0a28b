"""The one model file: safetensors, with the estimator's structure as JSON in its header.

An estimator is stored as its class's name, its constructor's parameters and its fitted
attributes (those that end in an underscore), all of them plain values, arrays or other listed
estimators. Loading therefore runs nothing from the file, and depends on no library's internals.
"""

import hashlib
import json
import os
import pkgutil
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from amrkit_core.faults import reading
from amrkit_core.files import atomic_write
from simulate.modulations import Modulation

FORMAT = 1
MAX_BYTES = 1 << 31

# The names are part of the format; the modules may move.
_MODULES = {
    "CumulantFeatures": "classifiers",
    "CumulantKNN": "classifiers",
    "HybridClassifier": "classifiers",
    "LikelihoodClassifier": "classifiers",
    "PrototypeHead": "classifiers",
    "SuperCumulantKNN": "classifiers",
    "SuperCumulants": "genetic",
    "PrototypeClassifier": "deep",
    "Network": "classifiers.network",
    "Recogniser": "amrkit.receiver",
    "SymbolRecovery": "classifiers",
    "Synchronised": "classifiers",
    "Pipeline": "sklearn.pipeline",
}

Arrays = dict[str, NDArray[Any]]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write one of the project's estimators, or a `Pipeline` of them, to `path` atomically."""
    arrays: Arrays = {}
    tree = _encode(model, arrays)
    if not isinstance(tree, dict) or "estimator" not in tree:
        raise ValueError(f"a {type(model).__name__} is not a model; the order is save(model, path)")
    text = json.dumps(tree)
    # One entry, since safetensors writes several in no fixed order.
    header = json.dumps({"format": FORMAT, "sha256": _checksum(text, arrays), "model": tree})
    data = safetensors.numpy.save(arrays, {"amrkit": header})
    if len(data) > MAX_BYTES:
        raise ValueError(f"the model takes {len(data):,} bytes, and the limit is {MAX_BYTES:,}")
    with atomic_write(path) as draft:
        draft.write_bytes(data)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the estimator that `save` wrote.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or comes from a newer format.
    """
    with reading(os.fspath(path)):
        with open(path, "rb") as file:
            if file.read(9)[8:] != b"{":
                raise ValueError("this is not an amrkit model file, or its start is damaged")
        if os.path.getsize(path) > MAX_BYTES:
            raise ValueError(f"a model file may take at most {MAX_BYTES:,} bytes")
        with safetensors.safe_open(path, "numpy") as stored:
            if "amrkit" not in (stored.metadata() or {}):
                raise ValueError("this is not an amrkit model file, or its header is damaged")
            header = json.loads(stored.metadata()["amrkit"])
            if header["format"] > FORMAT:
                raise ValueError(
                    f"the model has format {header['format']}, and this amrkit reads up to "
                    f"{FORMAT}; install a newer amrkit"
                )
            names = stored.keys()
            arrays = {name: stored.get_tensor(name) for name in names}
        if header["sha256"] != _checksum(json.dumps(header["model"]), arrays):
            raise ValueError("the model file is damaged: its checksum does not match")
        if "estimator" not in header["model"]:
            raise ValueError("the model file is damaged: it holds no estimator")
        return _decode(header["model"], arrays)


def _checksum(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.size}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _class_named(name: str) -> Any:
    if name not in _MODULES:
        raise ValueError(f"the model holds a {name}, unknown here; install a newer amrkit")
    return pkgutil.resolve_name(f"{_MODULES[name]}:{name}")


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _encode(value: Any, arrays: Arrays) -> Any:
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
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [_encode(list(item), arrays) for item in value.items()]}
    if isinstance(value, np.ndarray):
        return _encode_array(value, arrays)
    if isinstance(value, Modulation):
        return {"modulation": _encode(vars(value), arrays)}
    name = type(value).__name__
    if name not in _MODULES or type(value) is not _class_named(name):
        raise ValueError(
            f"a model file holds only amrkit's own estimators and plain values, not a {name}"
        )
    params = {"steps": value.steps} if name == "Pipeline" else value.get_params(deep=False)
    state = {key: item for key, item in vars(value).items() if _is_fitted_name(key)}
    return {"estimator": name, "params": _encode(params, arrays), "state": _encode(state, arrays)}


def _encode_array(array: NDArray[Any], arrays: Arrays) -> Any:
    if array.dtype.kind in "UO":
        items = _encode(array.ravel().tolist(), arrays)
        return {"items": items, "shape": array.shape, "object": array.dtype.kind == "O"}
    if array.dtype.kind not in "biufc":
        raise ValueError(f"a model file cannot hold an array of {array.dtype}")
    flat = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).ravel()
    name = str(len(arrays))
    arrays[name] = flat.view(flat.real.dtype)
    return {"array": name, "shape": array.shape, "is_complex": array.dtype.kind == "c"}


def _decode(node: Any, arrays: Arrays) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"complex": [real, imag]}:
            return complex(real, imag)
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"items": items, "shape": shape, "object": is_object}:
            return np.array(_decode(items, arrays), object if is_object else str).reshape(shape)
        case {"array": name, "shape": shape, "is_complex": is_complex}:
            flat = arrays[name]
            return (flat.view(f"c{2 * flat.itemsize}") if is_complex else flat).reshape(shape)
        case {"modulation": fields}:
            return Modulation(**_decode(fields, arrays))
        case {"estimator": name, "params": params, "state": state}:
            estimator, fitted = (
                _class_named(name)(**_decode(params, arrays)),
                _decode(state, arrays),
            )
            vars(estimator).update({k: v for k, v in fitted.items() if _is_fitted_name(k)})
            return estimator
        case dict():
            raise ValueError("the model file is damaged: it holds a value of no known kind")
    return node
