"""What a file's name says of its format, sample rate and centre frequency."""

import re
from pathlib import Path

# Extensions and --format names of headerless files. URH's numbers count both components.
_SPELLINGS = {
    "cu8": ("cu8", "uc8", "complex16u"),
    "ci8": ("cs8", "ci8", "sc8", "c8", "complex16s"),
    "ci16_le": ("cs16", "ci16", "sc16", "c16", "complex32s"),
    "cu16_le": ("cu16", "complex32u"),
    "ci32_le": ("cs32", "ci32", "sc32", "c32"),
    "cf32_le": ("cf32", "fc32", "cfile", "complex"),
    "cf64_le": ("cf64", "fc64"),
}
RAW_FORMATS = {name: datatype for datatype, names in _SPELLINGS.items() for name in names}


_PREFIXES = {"": 0, "k": 3, "m": 6, "g": 9}
_LOWEST_CENTER_HZ = 1e4  # below this, a number in a name is a tone or a deviation
_HIGHEST_RATE = 61.44e6
_BANDS_IN_METRES = (2, 4, 6, 10, 11, 12, 15, 17, 20, 30, 40, 60, 80, 160, 630, 2200)
_FURTHEST_METRES = 200  # a lower-case m after a whole number up to this is a distance
_FLOAT = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_URH = r"\d+(?:[_,.]\d+)?[kmg]?"
# Each program's own names, in lower case.
_PROGRAMS = {
    "gqrx": r"gqrx_\d+_\d+_(?P<center>\d+)_(?P<rate>\d+)_fc",
    "SigDigger": rf"sigdigger_(?:\d+_\d+z?_)?(?P<rate>\d+)_(?P<center>{_FLOAT})_[a-z]+\d+_iq",
    "osmocom_fft": rf"-f(?P<center>{_FLOAT})-s(?P<rate>{_FLOAT})(?![a-z\d])",
    "URH": rf"-(?P<center>{_URH})hz-(?P<rate>{_URH})sps",
    "kiwirecorder": r"\d{8}t\d{6}z_(?P<center>\d+)_(?:.+_)?(?:iq|usb)\.",
    "KiwiSDR": r"\dt\d\d[_:.-]\d\d[_:.-]\d\dz_(?P<kilohertz>\d+\.\d+)_(?:iq|usb)\.",
}
_FORMAT_IN_NAME = {
    r"gqrx_\d+_\d+_\d+_\d+_fc.*\.raw$|_fc\.raw$|_float32_iq\.raw$": "cf32_le",
    r"_unsigned8_iq\.raw$": "cu8",
    r"_signed8_iq\.raw$": "ci8",
    r"_signed16_iq\.raw$": "ci16_le",
}
_INFIX = re.compile(r"(?<![a-z\d.])(\d+)m(\d+)(?![a-z\d])", re.I)  # 1M6 for 1.6M
_QUANTITY = re.compile(
    r"(?<![a-z\d])(?<!\d[.,])(\d+(?:[.,]\d+)?)([kmg]?)(hz|sps|)(?![a-z\d])", re.I
)


def datatype_in_name(path: Path) -> str | None:
    """Return the SigMF datatype of a headerless file, if its name gives it."""
    named = (
        kind for pattern, kind in _FORMAT_IN_NAME.items() if re.search(pattern, path.name.lower())
    )
    return next(named, None) or RAW_FORMATS.get(path.suffix.lower()[1:])


def format_name(datatype: str) -> str:
    """Return the usual name of a SigMF datatype, as --format takes it."""
    return _SPELLINGS.get(datatype, (datatype,))[0]


def tuning_in_name(path: Path) -> tuple[float | None, float | None]:
    """Return the sample rate and the centre frequency in Hz, each None unless the name gives it.

    Examples
    --------
    >>> tuning_in_name(Path("g001_433.92M_250k.cu8"))
    (250000.0, 433920000.0)
    """
    for pattern in _PROGRAMS.values():
        if found := re.search(pattern, path.name.lower()):
            hertz = {key: _value(text) for key, text in found.groupdict().items()}
            center = hertz["center"] if "center" in hertz else round(1e3 * hertz["kilohertz"], 3)
            return hertz.get("rate") or None, center
    return _quantities(_INFIX.sub(r"\1.\2M", path.name))


def _quantities(name: str) -> tuple[float | None, float | None]:
    """As in rtl_433 the last of a kind wins, but one with a unit outranks a bare k or M."""
    rates: list[tuple[bool, int, float]] = []
    centers: list[tuple[bool, int, float]] = []
    for place, (number, prefix, unit) in enumerate(_QUANTITY.findall(name)):
        value, mark = _value(number + prefix.lower()), (unit or prefix).lower()
        tuned = max((center for *_, center in centers), default=0)
        if value and (mark in ("sps", "k") or (mark == "m" and value <= min(tuned, _HIGHEST_RATE))):
            rates.append((bool(unit), place, value))  # with M, the second of 433.92M_2.4M
        elif mark == "m" and _is_length(number, prefix):
            continue
        elif mark in ("hz", "m") and value >= _LOWEST_CENTER_HZ:
            centers.append((bool(unit), place, value))
    highest = max((center for *_, center in centers), default=0)
    centers = [found for found in centers if found[2] > highest / 10]  # the others are bandwidths
    return max(rates)[2] if rates else None, max(centers)[2] if centers else None


def _is_length(number: str, letter: str) -> bool:
    metres = int(number) if number.isdigit() else None
    return metres in _BANDS_IN_METRES or (letter == "m" and 0 < (metres or 0) <= _FURTHEST_METRES)


def _value(text: str) -> float:
    number = re.sub("[_,]", ".", text.rstrip("kmg"))
    return float(number if text[-1].isdigit() else f"{number}e{_PREFIXES[text[-1]]}")
