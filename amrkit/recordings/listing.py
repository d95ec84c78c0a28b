"""The recordings that a list of files, folders and wildcards stands for."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from amrkit_core.files import expand_wildcards

from . import headers, sigmf
from .names import datatype_in_name
from .opening import KINDS_BY_SUFFIX


def list_recordings(names: Iterable[str], any_extension: bool = False) -> list[str]:
    """Return each recording once, in order, although it may be two files.

    A folder stands for the recordings in it and below it. With `any_extension`, as when their
    format is given, those include every file that may hold raw samples.
    """
    chosen: dict[str, str] = {}
    for given in expand_wildcards(names):
        found = (
            list(_within(given, any_extension))
            if given != "-" and os.path.isdir(given)
            else [given]
        )
        if not found:
            raise ValueError(f"{given}: there is no recording of a known format in this folder")
        for name in found:
            samples = _samples_of(Path(name))
            # A pair goes by its metadata, and a file with a companion by its own name.
            is_better = (Path(name) == samples) != (samples.suffix.lower() == sigmf.DATA)
            if (key := os.path.abspath(samples)) not in chosen or is_better:
                chosen[key] = name
    return list(chosen.values())


def _samples_of(path: Path) -> Path:
    with suppress(OSError, ValueError):  # which are reported when it is opened
        if found := sigmf.find_metadata(path):
            name = sigmf.Metadata.load(found).data_name(
                found.name, lambda n: found.with_name(n).is_file()
            )
            return found.with_name(name)
    return path


def _within(folder: str, any_extension: bool) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (os.path.join(parent, name) for name in sorted(files) if not name.startswith("."))
        yield from (path for path in paths if _is_recording(Path(path), any_extension))


def _is_recording(path: Path, any_extension: bool) -> bool:
    if not path.is_file():
        return False
    known = path.suffix.lower() in (*KINDS_BY_SUFFIX, sigmf.META, sigmf.DATA)
    if known or sigmf.is_archive(path) or datatype_in_name(path):
        return True
    with suppress(OSError), path.open("rb") as file:
        kind = headers.identify(start := file.read(headers.HEADER_BYTES))
        return kind in headers.READABLE or (any_extension and bool(start) and not kind)
    return False
