"""The receiver's matched filter and timing recovery, as a transformer of frames."""

from classifiers.recovery import SymbolRecovery

__all__ = ["SymbolRecovery"]
