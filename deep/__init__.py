"""Few-shot open-set recognition with neural encoders. The only package that imports torch."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "the deep methods need PyTorch; install it with: pip install 'amrkit[deep]'", name="torch"
    ) from error

from deep.classifier import PrototypeClassifier
from deep.encoders import CNN, MSANet, MSNet, ResNet
from deep.harmonic import HarmonicNet

__all__ = ["CNN", "HarmonicNet", "MSANet", "MSNet", "PrototypeClassifier", "ResNet"]
