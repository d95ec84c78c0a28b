"""Recordings in every common format, as one stream of samples."""

from .opening import open_recording
from .recording import Recording

__all__ = ["Recording", "open_recording"]
