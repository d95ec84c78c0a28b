"""The simulator: modulations, pulses and channels make labelled frames.

Names load on first use, so that the command line starts without NumPy or numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
