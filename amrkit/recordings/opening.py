"""Choosing the reader for a file or a pipe."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from amrkit_core.faults import reading

from . import sigmf
from .encoding import Encoding
from .names import RAW_FORMATS, datatype_in_name, tuning_in_name
from .npy import describe_npy, open_npy
from .recording import Layout, Recording

_AUDIO_SUFFIXES = (".wav", ".wave", ".rf64", ".w64", ".flac", ".ogg", ".aif", ".aiff")
_PACKED_SUFFIXES = (".gz", ".xz", ".bz2", ".zst", ".zip", ".7z")
_SELF_DESCRIBED = ("wav", "npy", "sigmf")
_MAGIC_BYTES = 12
_FORMATS = "cu8 (rtl_sdr), cs8 (HackRF), cs16, cf32 (GNU Radio) or a SigMF datatype such as ri16_le"


def open_recording(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    sample_rate: float | None = None,
    center_frequency: float | None = None,
    channel: int | None = None,
) -> Recording:
    """Open a recording without loading it.

    Parameters
    ----------
    path : path-like
        SigMF, WAV, .npy or headerless samples; a named pipe; or ``"-"`` for standard input.
    format : str, optional
        Of headerless samples, such as ``"cu8"``. It overrides the extension, but not a header.
    sample_rate, center_frequency : float, optional
        In Hz. They override the file's metadata, which overrides its name.
    channel : int, optional
        Of several, counted from 0. By default two real channels are I and Q.

    Raises
    ------
    ValueError, OSError
        Naming the file and the cause.
    """
    name, file = os.fspath(path), Path(path)
    datatype = parse_format(format)
    with reading(name):
        if name == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise ValueError("nothing is piped into standard input")
            recording = _open_stream(sys.stdin.buffer, datatype, channel)
        elif is_pipe(name):
            recording = _open_stream(file.open("rb"), datatype or datatype_in_name(file), channel)
        else:
            recording = _open_file(file, datatype, channel)
        if recording.n_samples == 0:
            raise ValueError("it holds no samples")
        named_rate, named_center = tuning_in_name(file)
        untuned = recording.center_frequency is None and not recording.retunings
        recording = recording.tuned(
            None if recording.sample_rate else named_rate, named_center if untuned else None
        )
        return replace(recording, name=name).tuned(sample_rate, center_frequency).examined()


def is_pipe(name: str) -> bool:
    """Say whether `name` is standard input or a named pipe, which can be read only once."""
    return name == "-" or Path(name).is_fifo()


def parse_format(format: str | None) -> str | None:
    """Return the SigMF datatype meant by the name of a format, or None if a header gives it."""
    if format is None or (name := format.strip().lower().lstrip(".")) in _SELF_DESCRIBED:
        return None
    try:
        return Encoding.from_datatype(RAW_FORMATS.get(name, name)).datatype
    except ValueError:
        raise ValueError(f"unknown format {format!r}; choose {_FORMATS}") from None


def _container(magic: bytes) -> str | None:
    if magic[:4] in (b"RIFF", b"RF64") and magic[8:12] == b"WAVE":
        return "wav"
    return "npy" if magic.startswith(b"\x93NUMPY") else None


def _raw_encoding(datatype: str | None, channel: int | None) -> Encoding:
    if datatype is None:
        raise ValueError(f"its format is unknown; give --format with {_FORMATS}")
    return Encoding.from_datatype(datatype, channel=channel)


def _open_file(path: Path, datatype: str | None, channel: int | None) -> Recording:
    if metadata := sigmf.find_metadata(path):
        return sigmf.open_pair(metadata, channel)
    status, suffix = path.stat(), path.suffix.lower()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"it is {'a folder' if path.is_dir() else 'a device'}, not a recording")
    if not status.st_size:
        raise ValueError("it is empty")
    if sigmf.is_archive(path):
        return sigmf.open_archive(path, channel)
    with path.open("rb") as file:
        container = _container(file.read(_MAGIC_BYTES))
    if container == "npy" or (suffix == ".npy" and not container and not datatype):
        return open_npy(path, channel)
    if container == "wav" or (suffix in _AUDIO_SUFFIXES and not datatype):
        from .wav import open_audio, open_wav

        return (open_wav if container else open_audio)(path, channel)
    if suffix in _PACKED_SUFFIXES:
        raise ValueError("it is compressed; unpack it, or pipe its samples to standard input")
    if suffix == sigmf.DATA and not datatype:
        raise ValueError(f"{path.stem}{sigmf.META} is missing; restore it, or give --format")
    encoding = _raw_encoding(datatype or datatype_in_name(path), channel)
    return Layout(path, encoding, [(0, status.st_size)]).recording()


class _Rewound(io.RawIOBase):
    """A pipe with the bytes that were taken from its start put back."""

    def __init__(self, start: bytes, rest: Any) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._start.readinto(buffer) or self._rest.readinto1(buffer)


def _open_stream(source: IO[bytes], datatype: str | None, channel: int | None) -> Recording:
    magic = source.read(_MAGIC_BYTES)
    if not magic:
        raise ValueError("it holds no samples")
    stream = io.BufferedReader(_Rewound(magic, source))
    container = _container(magic)
    if container == "wav":
        from .wav import open_wav_stream

        return open_wav_stream(stream, channel)
    if container == "npy":
        encoding, _, planar = describe_npy(stream, channel)
        if planar:
            raise ValueError("an array with all of I before Q cannot be piped; give its name")
    else:
        encoding = _raw_encoding(datatype, channel)

    def chunks() -> Iterator[NDArray[Any]]:
        return encoding.read(stream)

    return Recording.encoded(chunks, encoding, None)
