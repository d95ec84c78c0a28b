"""Checks of arguments, each with a message that names the argument and its range."""

from numbers import Integral, Real
from typing import Any


def check_count(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def check_choice(name: str, value: Any, choices: Any) -> str:
    """Return `value` in lower case if it is one of `choices`."""
    if str(value).strip().lower() not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    return str(value).strip().lower()


def check_rate(false_reject_rate: Any) -> float:
    """Return `false_reject_rate` if it is at least 0 and below 1."""
    if not isinstance(false_reject_rate, Real) or not 0 <= float(false_reject_rate) < 1:
        raise ValueError(
            f"false_reject_rate must be at least 0 and below 1, not {false_reject_rate!r}"
        )
    return float(false_reject_rate)
