"""Whose code a module is, and digests of installed code."""

import hashlib
import importlib.util
import os
import secrets
import site
import sys
import sysconfig
from functools import cache
from pathlib import Path

PROJECT = ("amrkit", "amrkit_core", "classifiers", "cumulants", "deep", "genetic", "simulate")

_INSTALLED = tuple(
    os.path.join(os.path.realpath(folder), "")
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)


def is_users(module: str | None) -> bool:
    """Return whether a module is the user's own: neither Python's, a library's nor amrkit's."""
    top = (module or "__main__").partition(".")[0]
    if top in PROJECT or top in sys.builtin_module_names:
        return False
    if top == "__main__":
        return True
    loaded = sys.modules.get(top)
    places = [getattr(loaded, "__file__", None), *getattr(loaded, "__path__", ())]
    return not any(place and _is_installed(place) for place in places)


@cache
def _is_installed(path: str) -> bool:
    return os.path.realpath(path).startswith(_INSTALLED)


@cache
def package_digest(name: str) -> str:
    """Return a digest of an installed package's Python source, as this process first found it."""
    return sys.version if name in sys.stdlib_module_names else _read_package(name)


def project_digest() -> str:
    """Return a digest of amrkit's own source.

    Once that has been edited under a running process, nothing tells which parts the process has
    loaded, so the digest is then one that matches no other.
    """
    digests = [package_digest(name) for name in PROJECT]
    if digests != [_read_package(name) for name in PROJECT]:
        return secrets.token_hex(8)
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:16]


def _read_package(name: str) -> str:
    spec = getattr(sys.modules.get(name), "__spec__", None) or importlib.util.find_spec(name)
    digest = hashlib.sha256()
    if spec is not None:
        folders = spec.submodule_search_locations or []
        files = [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
        for file in files or ([Path(spec.origin)] if spec.origin and spec.has_location else []):
            digest.update(file.read_bytes())
    return digest.hexdigest()
