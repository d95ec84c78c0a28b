"""Tasks and their results as bytes, with the user's own code inside.

Sent by name, a function would be imported anew in the worker, which may find another version of
it or none. So the user's modules travel by value.
"""

import io
import pickle
import sys
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from amrkit_core.sources import is_users


class _ByValue(cloudpickle.Pickler):
    """Pickles the user's functions, classes and modules whole, and lists those classes."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.classes: list[type] = []

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, type | FunctionType | ModuleType):
            return super().reducer_override(value)
        name = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if not is_users(name):
            return super().reducer_override(value)
        if isinstance(value, type):
            self.classes.append(value)
        if name not in sys.modules or name in cloudpickle.list_registry_pickle_by_value():
            return super().reducer_override(value)
        cloudpickle.register_pickle_by_value(sys.modules[name])
        try:
            return super().reducer_override(value)
        finally:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


def pack_task(task: Any) -> tuple[bytes, list[type]]:
    """Return a task's bytes, and the user's classes that it holds, for `unpack_result`."""
    pickler = _ByValue(file := io.BytesIO())
    try:
        pickler.dump((task, pickler.classes))  # the list has filled by the time it is reached
    except (pickle.PicklingError, TypeError, ValueError):
        # A module that holds a lock or a C library cannot be copied, but can be imported again.
        return cloudpickle.dumps((task, [])), []
    return file.getvalue(), pickler.classes


def pack_result(result: Any, classes: list[type]) -> bytes:
    """Return the bytes of a result, in which the `classes` that came with its task are numbers.

    Sent back whole, they would overwrite the methods of the user's originals with copies, which
    no later change to a global reaches.
    """
    numbers = {id(kind): number for number, kind in enumerate(classes)}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return numbers.get(id(value))

    Pickler(file := io.BytesIO()).dump(result)
    return file.getvalue()


def unpack_result(data: bytes, classes: list[type]) -> Any:
    """Undo `pack_result`."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: Any) -> type:
            return classes[number]

    return Unpickler(io.BytesIO(data)).load()
