"""SigMF recordings: pairs, archives, and metadata that points to a file of another format."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

from numpy.typing import NDArray

from .archive import ARCHIVE_SUFFIXES, Archive
from .clock import parse_time
from .encoding import TO_THE_END, Encoding, Span
from .recording import MAX_HZ, Layout, Recording, check_hz

META, DATA = ".sigmf-meta", ".sigmf-data"
MAX_METADATA_BYTES = 1 << 27


@dataclass
class Metadata:
    """A SigMF document. Only the fields that are used are checked."""

    document: dict[str, Any]

    @classmethod
    def read(cls, file: IO[bytes]) -> "Metadata":
        """Parse a metadata file. Bytes of a legacy code page pass through `to_bytes` intact."""
        data = file.read(MAX_METADATA_BYTES + 1)
        if len(data) > MAX_METADATA_BYTES:
            raise ValueError(f"its metadata is larger than {MAX_METADATA_BYTES >> 20} MiB")
        try:
            document = json.loads(data.decode(json.detect_encoding(data), "surrogateescape"))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"its metadata is not valid JSON: {error}") from None
        if not isinstance(document, dict) or not isinstance(document.get("global"), dict):
            raise ValueError('its metadata is not SigMF: it has no "global" object')
        return cls(document)

    @classmethod
    def load(cls, path: Path) -> "Metadata":
        """Read the metadata file at `path`, or that of the archive there."""
        if is_archive(path):
            with Archive(path) as archive, archive.open(archive.metadata_name()) as member:
                return cls.read(member)
        with path.open("rb") as file:
            return cls.read(file)

    def to_bytes(self) -> bytes:
        """Return the document as UTF-8."""
        text = json.dumps(self.document, indent=4, ensure_ascii=False)
        return f"{text}\n".encode(errors="surrogateescape")

    @property
    def fields(self) -> dict[str, Any]:
        """The global object."""
        return self.document["global"]

    @property
    def offset(self) -> int:
        """The index of the data file's first sample."""
        return whole_number(self.fields, "core:offset")

    def segments(self, kind: str) -> list[dict[str, Any]]:
        """Return the "captures" or the "annotations", in order of their first sample."""
        found = self.document.get(kind) or []
        if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
            raise ValueError(f'"{kind}" in its metadata must be a list of objects')
        return sorted(found, key=lambda segment: whole_number(segment, "core:sample_start"))

    def tuning(self) -> dict[str, Any]:
        """Return the `Recording` attributes that give frequencies and times."""
        centers = [
            (self._start(capture), _hertz(capture, "core:frequency", -MAX_HZ))
            for capture in self.segments("captures")
        ]
        return {
            "sample_rate": _hertz(self.fields, "core:sample_rate", 0) or None,
            "center_frequency": centers[0][1] if centers else None,
            "retunings": centers[1:],
            "clock": [
                (self._start(capture), time)
                for capture in self.segments("captures")
                if (time := parse_time(capture.get("core:datetime")))
            ],
        }

    def encoding(self, channel: int | None) -> Encoding:
        """Return how the samples are stored."""
        if "core:datatype" not in self.fields:
            raise ValueError("its metadata has no core:datatype")
        n_channels = whole_number(self.fields, "core:num_channels", 1)
        return Encoding.from_datatype(self.fields["core:datatype"], n_channels, channel)

    def spans(self, size: int, sample_bytes: int) -> list[Span]:
        """Return where the samples lie in `size` bytes, between headers and trailing bytes."""
        end = size - whole_number(self.fields, "core:trailing_bytes")
        spans, position, skipped = [], 0, 0
        for index, capture in enumerate(self.segments("captures")):
            if header := whole_number(capture, "core:header_bytes"):
                stop = skipped + (self._start(capture) * sample_bytes if index else 0)
                spans.append((position, min(stop, end) - position))
                position, skipped = stop + header, skipped + header
        spans.append((position, end - position))
        return [span for span in spans if span[1] > 0]

    def data_name(self, own_name: str, exists: Callable[[str], bool]) -> str:
        """Return the name of the data file beside the metadata file called `own_name`."""
        names = [own_name[: -len(META)] + suffix for suffix in (DATA, DATA.upper())]
        if dataset := PurePath(str(self.fields.get("core:dataset") or "")).name:
            # A pair that was copied or renamed still gives its old name here.
            names.insert(len(names) if dataset.lower().endswith(DATA) else 0, dataset)
        if found := next(filter(exists, names), None):
            return found
        if self.fields.get("core:metadata_only") is True:
            raise ValueError("it is metadata only, without samples")
        raise ValueError(f"its samples are missing: there is no {names[0]} beside it")

    def _start(self, capture: dict[str, Any]) -> int:
        return whole_number(capture, "core:sample_start") - self._origin

    @cached_property
    def _origin(self) -> int:
        """Captures count from `offset` or, as one that starts before it shows, from 0."""
        starts = (
            whole_number(capture, "core:sample_start") for capture in self.segments("captures")
        )
        return self.offset if min(starts, default=self.offset) >= self.offset else 0


def whole_number(fields: dict[str, Any], key: str, default: int = 0) -> int:
    """Return a count in the metadata, which may be written as 1000, 1e3 or "1000"."""
    value = _number(fields, key)
    if value is None:
        return default
    if not 0 <= value < 2 * TO_THE_END or value != int(value):
        raise ValueError(f"{key} must be a whole number, not {fields[key]!r}")
    return int(value)


def _number(fields: dict[str, Any], key: str) -> float | None:
    value = fields.get(key)
    if value is None or type(value) is int:
        return value
    try:
        return float(str(value))
    except ValueError:
        raise ValueError(f"{key} must be a number, not {value!r}") from None


def _hertz(fields: dict[str, Any], key: str, low: float) -> float | None:
    value = _number(fields, key)
    return None if value is None else check_hz(key, value, low)


def is_archive(path: Path) -> bool:
    """Say whether `path` is named as a SigMF archive."""
    return path.name.lower().endswith(ARCHIVE_SUFFIXES)


def find_metadata(path: Path) -> Path | None:
    """Return the metadata file meant by either file of a pair, or by their common stem."""
    if path.suffix.lower() == META:
        return path
    if path.suffix.lower() == DATA:
        stem = path.with_suffix("")
    elif not path.exists():
        stem = path
    else:
        return None
    return next(filter(Path.is_file, (Path(f"{stem}{s}") for s in (META, META.upper()))), None)


def find_companion(data: Path) -> Path | None:
    """Return the metadata beside a file of another format whose core:dataset names that file."""
    for path in companion_names(data)[::-1]:
        if not path.is_file():
            continue
        try:
            if Metadata.load(path).fields.get("core:dataset") == data.name:
                return path
        except ValueError as error:
            if json.dumps(data.name).encode() in path.read_bytes():  # a slip in correcting it
                raise ValueError(f"{path.name} describes it, but {error}") from None
    return None


def companion_names(data: Path) -> tuple[Path, Path]:
    """Return the usual name of a file's companion, and the one for when that is taken."""
    return data.with_suffix(META), Path(f"{data}{META}")


def open_pair(path: Path, channel: int | None) -> Recording:
    """Open the recording that the metadata file at `path` describes."""
    metadata = Metadata.load(path)
    encoding = metadata.encoding(channel)
    data = path.parent / metadata.data_name(path.name, lambda name: (path.parent / name).is_file())
    spans = metadata.spans(data.stat().st_size, encoding.sample_bytes)
    return Layout(data, encoding, spans).recording(metadata_path=path, **metadata.tuning())


def open_archive(path: Path, channel: int | None) -> Recording:
    """Open the recording in an archive."""
    with Archive(path) as archive:
        inner = archive.metadata_name()
        with archive.open(inner) as member:
            metadata = Metadata.read(member)
    own_name = PurePosixPath(inner).name
    folder = inner.removesuffix(own_name)
    data = folder + metadata.data_name(own_name, lambda name: folder + name in archive.sizes)
    encoding = metadata.encoding(channel)
    spans = metadata.spans(archive.sizes[data], encoding.sample_bytes)

    def chunks(start: int = 0) -> Iterator[NDArray[Any]]:
        with Archive(path) as source, source.open(data) as file:
            yield from encoding.read_spans(file, spans, start)

    facts = metadata.tuning() | {"metadata_path": path, "chunks_from": chunks}
    return Recording.encoded(chunks, encoding, encoding.count(spans), **facts)
