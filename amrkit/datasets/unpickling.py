"""Reading a pickle of NumPy arrays without running anything that it names.

Each function that NumPy's pickles call is replaced by one that only records its arguments.
Arrays are then rebuilt from those records. The pure-Python unpickler is used because its
instructions can be restricted, and it is as fast on a few large arrays.
"""

import math
import os
import pickle
import re
import types
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

MAX_STEPS = 1_000_000  # RadioML 2016.10a takes about 7,000
_MAX_TUPLE = 8
_RECORDED = re.compile(
    r"numpy\.(ndarray|dtype|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))"
    r"|_codecs\.encode|(builtins|__builtin__)\.(list|dict)"
)
_PLAIN_TYPE = re.compile(r"[fiucSU]\d{1,3}")
_REFUSED = (
    pickle.EXT1 + pickle.EXT2 + pickle.EXT4 + pickle.PERSID + pickle.BINPERSID + pickle.INST
) + (pickle.OBJ + pickle.NEWOBJ + pickle.NEWOBJ_EX + pickle.EMPTY_SET + pickle.FROZENSET)


@dataclass(eq=False, repr=False)
class Call:
    """A call that the pickle asked for, and the state that it then gave the result."""

    name: str
    arguments: tuple[Any, ...]
    state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _limited(load: Callable[[Any], None]) -> Callable[["_Unpickler"], None]:
    """Return the instruction `load`, counted, and with the tuple that it may make checked."""

    def step(unpickler: Any) -> None:
        unpickler.n_steps += 1
        if unpickler.n_steps > MAX_STEPS:
            raise ValueError("the pickle has far more parts than a RadioML file")
        load(unpickler)
        # Hashing deeply nested tuples takes exponential time, or overflows the stack.
        top = unpickler.stack[-1] if unpickler.stack else None
        if type(top) is tuple and (
            len(top) > _MAX_TUPLE
            or any(type(item) is tuple and tuple in map(type, item) for item in top)
        ):
            raise ValueError("the pickle holds nested data, not RadioML's dictionary of arrays")

    return step


def _refuse(unpickler: Any) -> None:
    raise ValueError("the pickle holds other objects than arrays, or is damaged")


def _load_bytearray(unpickler: Any) -> None:
    """Read the bytes first; the standard version allocates whatever length is claimed."""
    unpickler.append(unpickler.read(int.from_bytes(unpickler.read(8), "little")))


class _Unpickler(pickle._Unpickler):
    n_steps = 0
    dispatch: ClassVar[dict[int, Any]] = {
        code: _limited(_refuse if code in _REFUSED or load is None else load)
        for code, load in (
            dict.fromkeys(range(256))
            | pickle._Unpickler.dispatch
            | {pickle.BYTEARRAY8[0]: _load_bytearray}
        ).items()
    }

    def find_class(self, module: str, name: str) -> Any:
        if module == "collections" and name in ("OrderedDict", "defaultdict"):
            return lambda *arguments: {}
        if not _RECORDED.fullmatch(f"{module}.{name}"):
            raise ValueError(f"the pickle asks to run {module}.{name}, which is refused")
        return lambda *arguments: Call(name, arguments)


def load_inert(path: Path) -> Any:
    """Return the contents of a pickle, with a `Call` in place of each NumPy object."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        bounded: Any = types.SimpleNamespace(
            read=lambda count: file.read(min(count, size - file.tell())), readline=file.readline
        )
        return _Unpickler(bounded, encoding="latin1").load()


@dataclass(frozen=True, repr=False)
class StoredArray:
    """An array in a pickle, checked but not yet rebuilt."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran_order: bool
    data: str | bytes
    axes: tuple[int, ...] | None  # by which it is to be transposed

    @classmethod
    def from_call(cls, call: Any) -> "StoredArray":
        """Recognise any of the ways in which NumPy pickles an array or a scalar."""
        axes: Any = None
        shape: Any
        fortran_order: Any
        match call:
            case Call("_reconstruct", _, (_, tuple(shape), dtype, fortran_order, data)):
                pass
            case Call("_frombuffer", (data, dtype, tuple(shape), "C" | "F" as order)):
                fortran_order = order == "F"
            case Call("_frombuffer", (data, dtype, tuple(shape), "K", tuple(axes))):
                fortran_order = False
            case Call("scalar", (dtype, data)):
                shape, fortran_order = (), False
            case _:
                raise ValueError(f"it holds a {type(call).__name__} where an array belongs")
        array = cls(shape, _plain_type(dtype), bool(fortran_order), _payload(data), axes)
        if not all(type(length) is int and 0 <= length < 1 << 62 for length in shape) or (
            len(array.data) != math.prod(shape) * array.dtype.itemsize
        ):
            raise ValueError("an array in it is damaged: its size does not fit its shape")
        if axes and axes[0] != 0:
            raise ValueError("its frames are not contiguous; save them with np.ascontiguousarray")
        return array

    def rebuild(self) -> NDArray[Any]:
        """Return the values."""
        data = self.data.encode("latin1") if isinstance(self.data, str) else self.data
        values = np.frombuffer(data, self.dtype)
        values = values.reshape(self.shape, order="F" if self.fortran_order else "C")
        return values.transpose(self.axes) if self.axes else values


def _payload(data: Any) -> str | bytes:
    """Return bytes as they were stored: Python 2's, and early protocols', are Latin-1 text."""
    match data:
        case Call("encode", (str(text), "latin1")):
            return text
        case str() | bytes():
            return data
    raise ValueError("an array in it holds objects, not numbers")


def _plain_type(call: Any) -> np.dtype[Any]:
    match call:
        case Call("dtype", (str(code), *_), (_, "<" | ">" | "|" | "=" as order, *_)):
            if _PLAIN_TYPE.fullmatch(code):
                return np.dtype(order + code)
    raise ValueError("an array in it holds objects, not numbers")


def plain_value(value: Any) -> Any:
    """Return a pickled name or number as Python's own, be it bytes or a NumPy scalar."""
    if isinstance(value, Call):
        if value.name == "encode":
            return _payload(value)
        value = StoredArray.from_call(value).rebuild().item()
    return value.decode("latin1") if isinstance(value, bytes) else value
