"""Higher-order cumulants of I/Q frames, and the one check of I/Q input."""

from cumulants.frames import as_frames, unit_frames

__all__ = ["as_frames", "unit_frames"]
