"""What a file's first bytes say that it is. Only a file that says nothing holds raw samples."""

import re
import string

HEADER_BYTES = 4096

WAV, AUDIO, NUMPY, MATLAB = "WAV", "compressed or other audio", "NumPy", "MATLAB"
PACKED, TEXT = "compressed or an archive", "text"
READABLE = (WAV, AUDIO, NUMPY, MATLAB)

_MAGIC = {
    WAV: rb"(RIFF|RF64)....WAVE",
    AUDIO: rb"fLaC|OggS|riff\x2e\x91\xcf\x11|RIFX....WAVE|FORM....AIF[FC]|"
    rb"caff|\.snd|ID3[\x02-\x04]",
    NUMPY: rb"\x93NUMPY",
    MATLAB: rb"MATLAB \d\.\d MAT-file",
    PACKED: rb"\x1f\x8b\x08|PK\x03\x04|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|"
    rb".{257}ustar",
    "a picture": rb"\x89PNG|\xff\xd8\xff...(JFIF|Exif)|GIF8[79]a",
    "a PDF document": rb"%PDF-",
    "HDF5": rb"\x89HDF\r\n",
    "an X-Midas BLUE file": rb"BLUE(EEEI|IEEE)",
    "a packet capture": rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\n\r\r\n",
    "a video or MP4 audio": rb"....ftyp|\x1a\x45\xdf\xa3|RIFF....AVI ",
    "a model file": rb'....\0\0\0\0\{"',
    "a Python pickle": rb"\x80[\x04\x05]\x95....\0\0\0\0|\x80[\x02\x03](cnumpy|[}\]]q\0)",
}
_ADVICE = {
    PACKED: "unpack it, or pipe its samples to standard input",
    TEXT: "save the samples with numpy.save, or as WAV or SigMF",
}
_SEPARATORS = frozenset(" \t\r\n,;")


def identify(start: bytes) -> str | None:
    """Return what a file that begins with `start` is, or None if it may be raw samples."""
    found = (kind for kind, magic in _MAGIC.items() if re.match(magic, start, re.S))
    return next(found, None) or (TEXT if _is_text(start) else None)


def refusal(kind: str) -> ValueError:
    """Return the error for a file of a `kind` that holds no recording."""
    advice = f"; {_ADVICE[kind]}" if kind in _ADVICE else ""
    return ValueError(f"it is {kind}, not raw samples{advice}")


def _is_text(start: bytes) -> bool:
    # Text in UTF-16 is told by its byte order mark, and its zero bytes then set aside.
    letters = start[2:].replace(b"\0", b"") if start[:2] in (b"\xff\xfe", b"\xfe\xff") else start
    text = letters.decode("ascii", "ignore")
    return (
        len(text) > 0.9 * len(letters)
        and set(text) <= set(string.printable)
        and len(set(text)) > 2
        and sum(letter in _SEPARATORS for letter in text) > 0.02 * len(text)
    )
