"""Whether raw bytes can be samples of the format that they are said to have.

Another format is named only if it makes the bytes look like radio samples. Integers then have I
and Q of like power that pass smoothly through zero, and the shortest description length. Floats
have exponents that lie close together.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .encoding import Encoding

PIECE_BYTES = 4096
_N_PIECES = 16
_SEGMENT = 32  # samples in a periodogram
_INTEGERS = ("cu8", "ci8", "ci16_le", "cu16_le", "ci16_be", "cu16_be", "ci32_le", "ci32_be")
_FLOATS = ("cf32_le", "cf64_le", "cf32_be", "cf64_be")
_QUANTISATION_NOISE = 1 / 12  # in steps squared
_CLEAR_BITS_PER_BYTE = 0.5  # saved by another reading, or lost by one that alone looks right
_NOISE_BITS_PER_BYTE = 7.5
_NEAR_OCTAVES, _FAR_OCTAVES = 4, 8  # three in four pairs of Gaussian values lie within 2.3
_USUAL_OCTAVES = 40  # either side of 1
_WILD = 2.0**100


def pieces_of(path: Path) -> list[bytes]:
    """Return pieces from all along a file, each starting where a sample of any format would."""
    n_whole = path.stat().st_size // PIECE_BYTES
    with path.open("rb") as file:

        def read(number: int) -> bytes:
            file.seek(number * PIECE_BYTES)
            return file.read(PIECE_BYTES)

        numbers = np.linspace(0, n_whole - 1, min(n_whole, _N_PIECES)).astype(int)
        return [read(number) for number in numbers.tolist()]


def likelier_datatype(pieces: list[bytes], datatype: str) -> str | None:
    """Return the datatype that `pieces` clearly have instead of `datatype`, if there is one."""
    whole = b"".join(p for p in pieces if len(p) == PIECE_BYTES and len(set(p)) > 1)
    if not whole:
        return None

    def read(name: str) -> NDArray[Any]:
        values = np.frombuffer(whole, Encoding.from_datatype(name).component)
        return values.reshape(len(whole) // PIECE_BYTES, -1)

    claimed = read(datatype)
    is_float = claimed.dtype.kind == "f"
    with np.errstate(all="ignore"):
        is_wild = is_float and _is_wild(claimed)
        if is_float and not is_wild and _octaves_apart(claimed) < _FAR_OCTAVES:
            return None
        floats = next((name for name in _FLOATS if _looks_like_floats(read(name))), None)
    if is_float and (floats or not is_wild):
        return floats
    integers = {name: read(name) for name in _INTEGERS if read(name).dtype != claimed.dtype}
    if is_float:
        return min(integers, key=lambda name: _bits_per_byte(integers[name]))
    flipped = _other_signedness(claimed.dtype)
    own = _bits_per_byte(claimed, _step(claimed))
    if floats and not (_looks_like_iq(claimed) and own < _NOISE_BITS_PER_BYTE):
        return floats
    has_many_levels = len(np.unique(claimed)) >= 64
    bits = {
        name: _bits_per_byte(
            v, _step(v) if has_many_levels and v.itemsize == claimed.itemsize else 1
        )
        for name, v in integers.items()
        if _looks_like_iq(v) and not (name == flipped and _is_clipped(claimed))
    }
    best = min(bits, key=bits.__getitem__, default=None)
    margin = -_CLEAR_BITS_PER_BYTE if _is_split(claimed) else _CLEAR_BITS_PER_BYTE
    if best and bits[best] < own - margin:
        return best
    return flipped if flipped in integers and _rests_on_rails(claimed) else None


def _is_wild(values: NDArray[Any]) -> bool:
    """Return whether floats are absurdly large or small, as other data read as floats are."""
    size = np.abs(values[values != 0])
    tiny = np.finfo(values.dtype).tiny
    # The NaN that arithmetic makes is damage. One with other bits set never was a number.
    bits = size.view(f"u{size.itemsize}")
    is_plain = bits == np.array(np.nan, size.dtype).view(bits.dtype)
    return bool(
        np.mean(~(size < _WILD) & ~is_plain & ~np.isinf(size)) > 0.01 or np.mean(size < tiny) > 0.5
    )


def _step(values: NDArray[Any]) -> float:
    """Return the gap between levels, of which a narrower converter's samples use only some."""
    levels = np.unique(values).astype(float)
    return float(np.median(np.diff(levels))) if 1 < len(levels) < values.size / 4 else 1.0


def _bits_per_byte(values: NDArray[Any], step: float = 1) -> float:
    """Return the entropy rate of Gaussian I and Q with each piece's spectra (Kolmogorov-Szegő)."""
    lanes = values.reshape(len(values), -1, _SEGMENT, 2) / float(step)
    lanes -= lanes.mean(axis=(1, 2), keepdims=True)
    window = np.hanning(_SEGMENT + 2)[1:-1, None]
    i, q = np.moveaxis(np.fft.rfft(lanes * window / np.linalg.norm(window), axis=2), -1, 0)
    first = np.mean(np.abs(i) ** 2, axis=1) + _QUANTISATION_NOISE
    second = np.mean(np.abs(q) ** 2, axis=1) - np.abs(np.mean(i * q.conj(), axis=1)) ** 2 / first
    variances = np.array([first, np.maximum(second, 0) + _QUANTISATION_NOISE])
    return float(np.mean(np.log2(variances / _QUANTISATION_NOISE)) / 2 / values.itemsize)


def _octaves_apart(values: NDArray[Any]) -> float:
    """Return how far in size most floats lie from those a little later."""
    if values.itemsize == 4 and not values[:, ::2].any():  # the low words of short doubles
        return np.inf
    octaves = np.log2(np.abs(values[np.isfinite(values) & (values != 0)]).astype(float))
    apart = np.abs(octaves - np.roll(octaves, 74))  # an even lag compares I with I
    return float(np.quantile(apart, 0.75)) if len(apart) else 0.0


def _looks_like_floats(values: NDArray[Any]) -> bool:
    kept = values[np.isfinite(values) & (values != 0)].astype(float)
    if len(np.unique(kept)) < 4 or _is_wild(values) or not 0.1 < np.mean(kept < 0) < 0.9:
        return False
    below, above = (np.log2(np.median(side)) for side in (-kept[kept < 0], kept[kept > 0]))
    is_usual = abs(above) < _USUAL_OCTAVES and abs(above - below) < _NEAR_OCTAVES / 2
    return bool(is_usual and _octaves_apart(values) < _NEAR_OCTAVES)


def _is_split(values: NDArray[Any]) -> bool:
    """Return whether I and Q are the halves of wider numbers: one uniform, or one only a sign."""
    weaker, stronger = np.sort(values.reshape(-1, 2).std(axis=0))
    uniform = 2 ** (8 * values.itemsize) * np.sqrt(_QUANTISATION_NOISE)
    is_sign = len(np.unique(values[:, ::2])) == 2 or len(np.unique(values[:, 1::2])) == 2
    return not _is_balanced(values) and (
        abs(stronger / uniform - 1) < 0.05 or (is_sign and weaker < 1)
    )


def _is_balanced(values: NDArray[Any]) -> bool:
    """Return whether I and Q are within 4 dB of each other."""
    weaker, stronger = np.sort(values.reshape(-1, 2).std(axis=0))
    return bool(stronger < 1.6 * weaker)


def _looks_like_iq(values: NDArray[Any]) -> bool:
    """Return whether integers are balanced, and often near the middle of their range."""
    limits = np.iinfo(values.dtype)
    distances = np.abs(values.reshape(-1, 2) - (limits.min + limits.max) / 2)
    is_near = distances <= max(0.2 * np.sqrt(np.mean(distances**2)), 2)
    return bool((is_near.mean(axis=0) > 0.03).all()) and _is_balanced(values)


def _other_signedness(kind: np.dtype[Any]) -> str | None:
    return Encoding(np.dtype(kind.str.translate(str.maketrans("iu", "ui"))), True).datatype


def _from_rails(values: NDArray[Any]) -> NDArray[np.float64]:
    """Return each integer's distance from the nearer end of its range, where the middle is 1."""
    limits = np.iinfo(values.dtype)
    return 1 - np.abs(values - (limits.min + limits.max) / 2) / ((limits.max - limits.min) / 2)


def _rests_on_rails(values: NDArray[Any]) -> bool:
    """Return whether I and Q rest at full scale, as weak noise of the other signedness does."""
    resting = values[_from_rails(values).max(axis=1) < 0.25]
    if len(resting) < len(values) / 4 or len(np.unique(values)) <= 2:
        return False
    # Square symbols also jump from rail to rail, but do not wrap round by way of them.
    is_still = np.ptp(resting.reshape(-1, 2).astype(float), axis=0).max() < 2 ** (
        8 * values.itemsize - 2
    )
    return bool(is_still or np.mean(_from_rails(resting) < 0.01) > 0.05)


def _is_clipped(values: NDArray[Any]) -> bool:
    """Return whether values pile up on the rails, which the other signedness reads as silence."""
    inward = _from_rails(values)
    return bool(np.mean(inward < 0.02) > 4 * np.mean((inward >= 0.02) & (inward < 0.05)))
