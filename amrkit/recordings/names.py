"""What a file's name says of its format, sample rate and centre frequency."""

import re
from pathlib import Path

# Extensions and --format names of headerless files. URH's numbers count both components.
_SPELLINGS = {
    "cu8": ("cu8", "complex16u"),
    "ci8": ("cs8", "ci8", "sc8", "complex16s"),
    "ci16_le": ("cs16", "ci16", "sc16", "complex32s"),
    "cu16_le": ("cu16", "complex32u"),
    "ci32_le": ("cs32", "ci32", "sc32"),
    "cf32_le": ("cf32", "fc32", "cfile", "complex"),
    "cf64_le": ("cf64", "fc64"),
}
RAW_FORMATS = {name: datatype for datatype, names in _SPELLINGS.items() for name in names}

_PREFIXES = {"": 0, "k": 3, "m": 6, "g": 9}
_LOWEST_CENTER_HZ = 1e4  # below this, a number in a name is a tone or a deviation
_HIGHEST_RATE = 61.44e6
_INFIX = re.compile(r"(?<![a-z\d.])(\d+)m(\d+)(?![a-z\d])")  # 1M6 for 1.6M
_GQRX = re.compile(r"gqrx_\d+_\d+_(\d+)_(\d+)_fc")
_URH = re.compile(r"-(\d+(?:[_,.]\d+)?)([kmg]?)hz-(\d+(?:[_,.]\d+)?)([kmg]?)sps")
_QUANTITY = re.compile(r"(?<![a-z\d])(?<!\d[.,])(\d+(?:[.,]\d+)?)([kmg]?)(hz|sps|)(?![a-z\d])")


def datatype_in_name(path: Path) -> str | None:
    """Return the SigMF datatype of a headerless file, if its name gives it."""
    name = path.name.lower()
    gqrx = name.endswith(".raw") and (_GQRX.search(name) or name.endswith("_fc.raw"))
    return "cf32_le" if gqrx else RAW_FORMATS.get(path.suffix.lower()[1:])


def tuning_in_name(path: Path) -> tuple[float | None, float | None]:
    """Return the sample rate and the centre frequency in Hz, each None unless the name gives it.

    Examples
    --------
    >>> tuning_in_name(Path("g001_433.92M_250k.cu8"))
    (250000.0, 433920000.0)
    """
    name = path.name.lower()
    if gqrx := _GQRX.search(name):
        return float(gqrx[2]) or None, float(gqrx[1])
    if urh := _URH.search(name):
        return _value(urh[3], urh[4]) or None, _value(urh[1], urh[2])
    rates: list[float] = []
    centers: list[float] = []
    name = _INFIX.sub(r"\1.\2m", name)
    # A quantity with a unit outranks one with a bare k or M.
    for number, prefix, unit in sorted(_QUANTITY.findall(name), key=lambda found: not found[2]):
        value = _value(number, prefix)
        if (unit or prefix) in ("sps", "k") and value:
            rates.append(value)
        elif (unit or prefix) == "m" and centers and 0 < value <= min(centers[0], _HIGHEST_RATE):
            rates.append(value)  # the second of 433.92M_2.4M
        elif (unit or prefix) in ("hz", "m") and value >= _LOWEST_CENTER_HZ:
            centers.append(value)
    return next(iter(rates), None), next(iter(centers), None)


def _value(number: str, prefix: str) -> float:
    return float(f"{re.sub('[_,]', '.', number)}e{_PREFIXES[prefix]}")
