"""scikit-learn estimators for symbol-rate frames, and the open-set head for any features."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
