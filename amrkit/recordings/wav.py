"""WAV and RF64, with the lengths that recorders leave wrong put right; and other audio files."""

import io
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from .clock import time_in_auxi
from .encoding import CHUNK_BYTES, INT24, Encoding, Span
from .recording import Layout, Recording

MAX_HEADER_BYTES = 1 << 24
_COMPONENTS: dict[str, Any] = {
    "PCM_U8": "u1",
    "PCM_16": "<i2",
    "PCM_24": INT24,
    "PCM_32": "<i4",
    "FLOAT": "<f4",
    "DOUBLE": "<f8",
}
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_KNOWN_CHUNKS = (b"LIST", b"JUNK", b"auxi", b"kiwi", b"id3 ", b"ID3 ", b"cue ", b"bext", b"iXML")
_WRAP = 1 << 32
_AUXI_BYTES = 1 << 16
_TAG_BYTES = 128  # an ID3 tag, which some programs append outside any chunk


def open_wav(path: Path, channel: int | None) -> Recording:
    """Open a WAV or RF64 file."""
    size = path.stat().st_size
    with path.open("rb") as file:
        header, chunks, declared = _read_header(file)
        encoding, sample_rate = _describe(header, channel)
        if encoding is None:
            return open_audio(path, channel)
        spans = _find_samples(file, size, declared, chunks)
    notes = []
    if len(spans) == 1 and spans[0][1] != declared:
        notes.append(f"its header gives {declared:,} bytes of samples; read all {spans[0][1]:,}")
    started = time_in_auxi(chunks.get(b"auxi", b""))
    return Layout(path, encoding, spans).recording(
        sample_rate=sample_rate,
        center_frequency=_center_frequency(chunks),
        clock=[(0, started)] if started else (),
        notes=tuple(notes),
    )


def open_wav_stream(stream: IO[bytes], channel: int | None) -> Recording:
    """Open a pipe of WAV. Its writer could not know the length, so it is read to the end."""
    header, chunks, _ = _read_header(stream)
    encoding, sample_rate = _describe(header, channel)
    if encoding is None:
        raise ValueError("compressed WAV cannot be read from a pipe; give the file's name")
    return Recording.encoded(
        lambda: encoding.read(stream),
        encoding,
        None,
        sample_rate=sample_rate,
        center_frequency=_center_frequency(chunks),
    )


def open_audio(path: Path, channel: int | None) -> Recording:
    """Open any other file that libsndfile decodes, such as FLAC."""
    with path.open("rb") as file:
        info = _inspect(file)
    encoding = Encoding(np.dtype(np.float32), False, info.channels, channel)

    def chunks(start: int = 0) -> Iterator[NDArray[Any]]:
        count = CHUNK_BYTES // encoding.sample_bytes
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            if start:
                sound.seek(start)
            while len(components := sound.read(count, "float32", always_2d=True)):
                yield encoding.select(components)

    return Recording.encoded(
        chunks, encoding, info.frames, sample_rate=float(info.samplerate), chunks_from=chunks
    )


def _inspect(file: IO[bytes]) -> Any:
    try:
        return soundfile.info(file)
    except soundfile.LibsndfileError as error:
        raise ValueError(f"its audio header cannot be read ({error.error_string})") from None


def _read_header(file: IO[bytes]) -> tuple[bytes, dict[bytes, bytes], int]:
    """Read up to the first sample. Return those bytes, their chunks and the samples' length."""
    header = bytearray(file.read(12))
    chunks: dict[bytes, bytes] = {}
    while len(start := file.read(8)) == 8:
        header += start
        name, length = struct.unpack("<4sI", start)
        if name == b"data":
            if len(chunks.get(b"ds64", b"")) >= 16:
                (length,) = struct.unpack_from("<Q", chunks[b"ds64"], 8)
            return bytes(header), chunks, length
        if len(header) + length > MAX_HEADER_BYTES or not _CHUNK_NAME.fullmatch(name):
            break
        chunks[name] = file.read(length + length % 2)
        header += chunks[name]
    raise ValueError("its WAV header is damaged or cut off: no samples follow it")


def _describe(header: bytes, channel: int | None) -> tuple[Encoding | None, float]:
    """Return the encoding, or None if the samples are compressed, and the sample rate."""
    info = _inspect(io.BytesIO(header + bytes(64)))
    if info.subtype not in _COMPONENTS:
        return None, float(info.samplerate)
    component = np.dtype(_COMPONENTS[info.subtype])
    return Encoding(component, False, info.channels, channel), float(info.samplerate)


def _find_samples(
    file: IO[bytes], size: int, declared: int, chunks: dict[bytes, bytes]
) -> list[Span]:
    """Return the spans of samples, the first being at the file's position. Adds to `chunks`.

    The declared length is believed only if what follows it is chunks. Otherwise it has wrapped
    round at 4 GiB, or the recorder was interrupted and the samples run to the end.
    """
    start = file.tell()
    unwrapped = declared + max(0, size - start - declared) // _WRAP * _WRAP
    for length in dict.fromkeys([declared, unwrapped]):
        more = _spans_after(file, start + length + length % 2, size, chunks)
        if more is not None and (length or more or b"LIST" in chunks):
            return [(start, min(length, size - start)), *more]
    return [(start, size - start)]


def _spans_after(
    file: IO[bytes], position: int, size: int, chunks: dict[bytes, bytes]
) -> list[Span] | None:
    """Return any more samples in the chunks from `position` on, or None if those are no chunks.

    Samples may spell a name by chance, so it takes a known name, or chunks that end with the
    file. KiwiSDR's files have many short data chunks.
    """
    spans, is_known = [], False
    while position + 8 <= size:
        file.seek(position)
        name, length = struct.unpack("<4sI", file.read(8))
        left = size - position - 8
        if name == b"data" and (is_known or length <= left):
            spans.append((position + 8, min(length, left)))
        elif not _CHUNK_NAME.fullmatch(name) or length > left:
            break
        elif name in (b"auxi", b"LIST"):
            chunks[name] = file.read(min(length, _AUXI_BYTES))
        is_known |= name in _KNOWN_CHUNKS
        position += 8 + length + length % 2
    return spans if size - position <= (_WRAP - 1 if is_known else _TAG_BYTES + 8) else None


def _center_frequency(chunks: dict[bytes, bytes]) -> float | None:
    """Read SDR Console's XML, or SpectraVue's chunk: two 16-byte times, then the Hz."""
    auxi = chunks.get(b"auxi", b"")
    if auxi.lstrip(b"\xff\xfe\xef\xbb\xbf").startswith(b"<"):
        found = re.search(
            rb'RadioCenterFreq\s*=\s*"(\d{1,15}(?:\.\d+)?)"', auxi.replace(b"\0", b"")
        )
        return (float(found[1]) or None) if found else None
    return (float(struct.unpack_from("<I", auxi, 32)[0]) or None) if len(auxi) >= 36 else None
