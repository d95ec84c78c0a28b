"""Higher-order cumulants of I/Q frames."""

from cumulants.extract import CUMULANT_NAMES, extract_cumulants, theoretical_cumulants

__all__ = [
    "CUMULANT_NAMES",
    "extract_cumulants",
    "theoretical_cumulants",
]
