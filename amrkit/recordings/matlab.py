"""MATLAB's .mat files: one vector of samples, with its rate and centre in other variables."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .encoding import Encoding
from .recording import Recording

MAX_VALUES = 1 << 29
"""In a file before version 7.3, which is loaded whole. MATLAB's own limit is 2 GiB a variable."""
_FEWEST_SAMPLES = 16
_CHUNK = 1 << 16
# Variables' names, in lower case and without underscores.
_RATES = ("fs", "samplerate", "samplingrate", "samprate", "samplingfrequency", "sr")
_CENTERS = ("fc", "centerfrequency", "centrefrequency", "centerfreq", "centrefreq", "inputcenter")
_AXES = ("t", "time", "times", "n", "f", "freq")
_SAMPLES = ("iq", "iqdata", "samples")


def open_matlab(path: Path, channel: int | None) -> Recording:
    """Open the one recording in a file of version 4 to 7.3."""
    import h5py

    variables = _hdf5_variables(path) if h5py.is_hdf5(path) else _loaded_variables(path)
    lanes = _choose(variables)
    axis = int(np.argmax(lanes[0].shape))
    n_samples, is_complex = lanes[0].shape[axis], _is_complex(lanes[0])
    n_channels = len(lanes) * math.prod(lanes[0].shape) // n_samples
    encoding = Encoding(np.dtype(np.float32), is_complex, n_channels, channel)

    def chunks() -> Iterator[NDArray[Any]]:
        for start in range(0, n_samples, _CHUNK):
            rows = (slice(None),) * axis + (slice(start, start + _CHUNK),)
            parts = [_components(np.moveaxis(lane[rows], axis, 0)) for lane in lanes]
            yield encoding.select(np.hstack(parts))

    period = _scalar(variables, ("xdelta",))  # as Tektronix and Keysight write it
    rate = _scalar(variables, _RATES) or (period and 1 / period)
    return Recording.encoded(chunks, encoding, n_samples).tuned(
        rate or None, _scalar(variables, _CENTERS)
    )


def _loaded_variables(path: Path) -> dict[str, Any]:
    """Return the numeric arrays of an earlier version, the fields of structures among them."""
    from scipy.io import loadmat, whosmat

    if sum(math.prod(shape) for _, shape, _ in whosmat(path, appendmat=False)) > MAX_VALUES:
        raise ValueError(f"it has more than {MAX_VALUES:,} values; save it with -v7.3")
    found = {}
    pending = list(loadmat(path, appendmat=False, simplify_cells=True).items())
    for name, value in pending:
        if isinstance(value, dict):
            pending += [(f"{name}.{key}", item) for key, item in value.items()]
        elif isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "cfiu":
            found[name] = np.asarray(value)
    return {name: value for name, value in found.items() if not name.startswith("__")}


def _hdf5_variables(path: Path) -> dict[str, Any]:
    """Return the numeric arrays of version 7.3, unread. They keep the file open."""
    import h5py

    found = {}

    def take(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset) or name.startswith("#") or not item.shape:
            return
        is_number = item.attrs.get("MATLAB_class") not in (b"char", b"logical")
        is_here = not (item.is_virtual or item.external)
        if is_number and is_here and (item.dtype.kind in "fiu" or _is_complex(item)):
            found[name.replace("/", ".")] = item

    h5py.File(path, "r").visititems(take)
    return found


def _is_complex(array: Any) -> bool:
    return array.dtype.kind == "c" or array.dtype.names == ("real", "imag")


def _components(rows: NDArray[Any]) -> NDArray[Any]:
    """Return ``(n_samples, n_components)``, with each channel's I before its Q."""
    if rows.dtype.names:
        rows = np.stack([rows["real"], rows["imag"]], axis=-1)
    elif rows.dtype.kind == "c":
        rows = np.stack([rows.real, rows.imag], axis=-1)
    return rows.reshape(len(rows), -1)


def _key(name: str) -> str:
    return re.sub("_(hz)?", "", name.lower().rpartition(".")[2])


def _scalar(variables: dict[str, Any], keys: tuple[str, ...]) -> float | None:
    for name, value in variables.items():
        if _key(name) in keys and math.prod(value.shape) == 1 and not _is_complex(value):
            return float(np.ravel(value)[0])
    return None


def _choose(variables: dict[str, Any]) -> list[Any]:
    """Return the variable that holds the samples, or the two that hold I and Q."""
    vectors = {
        name: value
        for name, value in variables.items()
        if len(value.shape) in (1, 2)
        and max(value.shape) >= _FEWEST_SAMPLES
        and _key(name) not in _AXES
    }
    by_key = {_key(name): value for name, value in vectors.items()}
    pair = [by_key[key] for key in "iq" if key in by_key and not _is_complex(by_key[key])]
    complex_ = [name for name, value in vectors.items() if _is_complex(value)]
    if not complex_ and len(pair) == 2 and pair[0].shape == pair[1].shape:
        return pair
    names = [name for name in vectors if _key(name) in _SAMPLES] or complex_ or list(vectors)
    if not names:
        raise ValueError("it holds no vector of samples")
    if len(names) > 1:
        raise ValueError(f"any of {', '.join(names)} could be the samples; name yours iq")
    shape = vectors[names[0]].shape
    if math.prod(shape) > 16 * max(shape):
        raise ValueError(f"{names[0]} has shape {shape}, so it is not one recording")
    return [vectors[names[0]]]
