"""Higher-order cumulants of I/Q frames, and the one check of I/Q input."""

from cumulants.extract import CUMULANT_NAMES, extract_cumulants, theoretical_cumulants
from cumulants.frames import as_frames, unit_frames

__all__ = [
    "CUMULANT_NAMES",
    "as_frames",
    "extract_cumulants",
    "theoretical_cumulants",
    "unit_frames",
]
