"""The blind receiver: finds the signals in a recording and names their modulations."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
