"""Fingerprints of values together with the code that they would run.

Work is resumed only under an equal fingerprint. A name says nothing of a user's function, so it
counts by its bytecode, constants, defaults and closure, and by every global and import that it
uses, in turn. Its place in a file does not count, nor does a script's unrelated code. A library's
function or class counts by its name and the source of its package.
"""

import copyreg
import dis
import hashlib
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from amrkit_core.sources import is_users, package_digest, project_digest

_NUMERICAL_STACK = ("deap", "numba", "numpy", "scikit-learn", "scipy")
# What Python itself puts in a class or module, at times only once it has been used.
_BOOKKEEPING = frozenset(
    "__dict__ __weakref__ __doc__ __firstlineno__ __slotnames__ __annotations__ _abc_impl "  # noqa: SIM905
    "__builtins__ __cached__ __file__ __loader__ __path__ __spec__ __warningregistry__".split()
)
_DYNAMIC = frozenset({"eval", "exec", "globals", "__import__", "import_module"})


def fingerprint(value: Any) -> str:
    """Return 16 hexadecimal digits that change with `value`, its code, amrkit or its libraries.

    A value that cannot be followed to the end, such as one that holds an open file, gets a
    fingerprint that matches no other.
    """
    walk = _Walk()
    try:
        walk.add([project_digest(), [version(name) for name in _NUMERICAL_STACK], value])
    except Exception:  # users' objects refuse to be taken apart in any way they like
        return secrets.token_hex(8)
    return walk.digest.hexdigest()[:16]


class _Walk:
    """Adds all that can be reached from a value to `digest`."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self._met: dict[int, tuple[int, Any]] = {}  # holds each, so that no id is used twice

    def add(self, value: Any) -> None:
        kind = type(value)
        if value is None or kind in (bool, int, float, complex, str, bytes):
            self.digest.update(f"{value!a};".encode())
        elif kind is tuple:
            self.digest.update(b"(%d" % len(value))
            for item in value:
                self.add(item)
        elif id(value) in self._met:
            self.add(("again", self._met[id(value)][0]))
        else:
            self._met[id(value)] = len(self._met), value
            self.add(_parts(value))


def _parts(value: Any) -> tuple[Any, ...]:
    """Return what `value` is made of."""
    torch = sys.modules.get("torch")
    if type(value) is list:
        return "list", *value
    if type(value) in (set, frozenset):
        return "set", *sorted(value, key=repr)
    if isinstance(value, Mapping) and type(value).__module__ == "builtins":
        return "mapping", *value.items()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        content = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return str(value.dtype), value.shape, content.digest()
    if torch and isinstance(value, torch.Tensor):
        flat = value.detach().cpu().resolve_conj().reshape(-1).contiguous()
        return (
            str(value.dtype),
            tuple(value.shape),
            value.requires_grad,
            flat.view(torch.uint8).numpy(),
        )
    if isinstance(value, ModuleType):
        own = is_users(value.__name__)
        return _namespace(value) if own else _library(value.__name__, "")
    if isinstance(value, type):
        own = is_users(value.__module__)
        return (
            (value.__bases__, *_namespace(value))
            if own
            else _library(value.__module__, value.__qualname__)
        )
    if isinstance(value, FunctionType):
        return _function(value)
    if isinstance(value, CodeType):
        arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames
        return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, arguments
    if isinstance(value, CellType):
        with suppress(ValueError):  # it is still empty
            return (value.cell_contents,)
        return ()
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return (value.func,)
    if isinstance(value, staticmethod | classmethod):
        return type(value), value.__func__
    if (
        callable(value)
        and "__wrapped__" in getattr(value, "__dict__", ())
        and not is_users(type(value).__module__)
    ):
        return type(value), value.__wrapped__  # a cached or compiled function
    if hasattr(value, "__self__") and hasattr(value, "__func__"):
        return value.__self__, value.__func__
    reducer = copyreg.dispatch_table.get(type(value))
    recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # it is known by its name, as a compiled extension's functions are
        module = getattr(value, "__module__", None) or type(value).__module__
        return _library(module, recipe)
    return *recipe[:3], *(tuple(items or ()) for items in recipe[3:5])


def _library(module: str, name: str) -> tuple[Any, ...]:
    return module, name, package_digest(module.partition(".")[0])


def _namespace(owner: Any) -> tuple[Any, ...]:
    return tuple((k, v) for k, v in sorted(vars(owner).items()) if k not in _BOOKKEEPING)


def _function(function: FunctionType) -> tuple[Any, ...]:
    module, name = function.__globals__.get("__name__"), function.__code__.co_qualname
    bound = function.__defaults__, function.__kwdefaults__, function.__closure__
    if module and not is_users(module):
        return _library(module, name), bound if "<locals>" in name else ()
    return function.__code__, bound, *_uses(function.__code__, function.__globals__)


def _uses(code: CodeType, scope: dict[str, Any]) -> list[Any]:
    """Return the globals that `code` reads and the modules that it imports."""
    found = []
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for place, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            if step.argval in _DYNAMIC:
                raise ValueError(f"what {step.argval} will reach is unknown")
            found.append(scope.get(step.argval))
        elif step.opname == "IMPORT_NAME":
            level, names = (earlier.argval for earlier in steps[place - 2 : place])
            with suppress(ImportError):
                found.append(__import__(step.argval, scope, None, names, level))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            found += _uses(inner, scope)
    return found
