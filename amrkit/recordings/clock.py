"""When a recording was made, from its metadata or its name. All times are UTC."""

import re
import struct
from datetime import UTC, datetime
from pathlib import Path

# Only names known to be in UTC: those that say Z, gqrx's and WSJT-X's.
_IN_NAME = (
    r"(?<!\d)(\d{4})-?(\d\d)-?(\d\d)[t_ -](\d\d)[_:.-]?(\d\d)[_:.-]?(\d\d)z",
    r"gqrx_(\d{4})(\d\d)(\d\d)_(\d\d)(\d\d)(\d\d)_",
    r"^(\d\d)(\d\d)(\d\d)_(\d\d)(\d\d)(\d\d)\.wav$",
)
_FIRST_YEAR = 1980  # recorders without a clock count from 1970 or earlier


def parse_time(text: object) -> datetime | None:
    """Return the time that ISO 8601 `text` gives, or None if it gives none."""
    try:
        time = datetime.fromisoformat(str(text).strip().upper())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def time_in_name(path: Path) -> datetime | None:
    """Return the time at which a recording starts, if its name gives it.

    Examples
    --------
    >>> format_time(time_in_name(Path("SDRSharp_20240131_235958Z_7100000Hz_IQ.wav")))
    '2024-01-31T23:59:58.000000Z'
    """
    for pattern in _IN_NAME:
        if found := re.search(pattern, path.name.lower()):
            year, *rest = map(int, found.groups())
            return _from_fields(year + 2000 * (year < 100), *rest)
    return None


def time_in_auxi(chunk: bytes) -> datetime | None:
    """Return the start in a WAV file's binary auxi chunk, which opens with a SYSTEMTIME."""
    if len(chunk) < 16:
        return None
    year, month, _, day, hour, minute, second, millisecond = struct.unpack_from("<8H", chunk)
    return _from_fields(year, month, day, hour, minute, second, 1000 * millisecond)


def format_time(time: datetime) -> str:
    """Return `time` in ISO 8601, as SigMF writes it."""
    return time.isoformat(timespec="microseconds").replace("+00:00", "Z")


def _from_fields(year: int, *rest: int) -> datetime | None:
    try:
        return datetime(year, *rest, tzinfo=UTC) if year >= _FIRST_YEAR else None  # type: ignore[misc,arg-type]
    except ValueError:
        return None
