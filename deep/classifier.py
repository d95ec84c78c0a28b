"""The estimator: an encoder, its training and the open-set head."""

import copy
import os
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from torch import nn

from amrkit_core.checks import check_choice, check_count, check_rate
from amrkit_core.dsp.symbol_rate import samples_per_symbol
from amrkit_core.fingerprints import fingerprint
from amrkit_core.iq import unit_frames
from amrkit_core.labels import check_labels, hold_out
from amrkit_core.state import Array, Each, Stored
from amrkit_core.training_set import TrainingSet
from classifiers.prototypes import PrototypeHead
from deep.checkpoints import Checkpoint
from deep.encoders import CNN, MSANet, MSNet, ResNet
from deep.harmonic import HarmonicNet
from deep.inference import Embedder, cut_windows
from deep.recipes import Augmented, Episodes, Recipe
from deep.training import find_device, seeded, train

RECIPES: dict[str, type[Recipe]] = {"default": Augmented, "paper": Episodes}
ENCODERS: dict[str, type[nn.Module]] = {
    "harmonic": HarmonicNet,
    "msanet": MSANet,
    "msnet": MSNet,
    "resnet": ResNet,
    "cnn": CNN,
}
MAX_STEPS = 100_000_000
_WINDOW = 2048  # longer training frames are cut into windows of this many samples
_HELD_OUT = 2000  # frames at most; they set a 5% false reject rate to within about 0.5%
_PROTOTYPE_ROWS = 60_000


class PrototypeClassifier(Stored, ClassifierMixin, BaseEstimator):
    """Few-shot open-set modulation recognition: a trained encoder, then nearest prototype.

    Frames are complex ``(n_frames, n_samples)`` or real I and Q. Their gain does not matter,
    and they need not have the length of the training frames.

    Parameters
    ----------
    recipe : {"default", "paper"}
        "paper" is FSOS-AMC as published (Zhang et al.): MSANet, episodes with a triplet loss,
        and Euclidean distances to prototypes. "default" is `HarmonicNet`, cross-entropy
        on augmented frames, and Mahalanobis distances.
    encoder : {"harmonic", "msanet", "msnet", "resnet", "cnn"}, callable or Module, optional
        Replaces the recipe's own. A module maps float32 ``(n_frames, 2, n_samples)`` to
        ``(n_frames, n_features)``. Give its class, or a function that returns one, and
        `random_state` draws its first weights. Of a module itself a copy is trained, from the
        weights that it has.
    steps : int, optional
        Batches or episodes. By default they follow from the number and length of the frames.
    false_reject_rate : float
        The share of held-out known frames that `predict` rejects.
    checkpoint : path, optional
        A file that is kept up to date while training, and that training resumes from.
    progress : bool or "auto"
        Whether to show a bar on standard error; "auto" does so on a terminal.
    device : {"cpu", "cuda", "cuda:N"}, optional
        By default a GPU if there is one.
    random_state : int or Generator, optional

    Attributes
    ----------
    classes_ : ndarray, shape (n_classes,)
    threshold_ : float
        Frames whose `unknown_score` exceeds it are rejected.
    head_ : PrototypeHead
    weights_ : dict of ndarray
        The encoder's state.
    period_ : float
        The samples per symbol found in the training frames.
    n_samples_, n_steps_ : int
        The length that the encoder was trained at, and the steps taken.
    """

    STATE: ClassVar[dict[str, Any]] = {
        "encoder_name": str,
        "weights": Each(np.ndarray),
        "head": PrototypeHead,
        "period": float,
        "n_samples": int,
        "n_steps": int,
        "threshold_offsets": Array(2, "n_lengths"),
        "training_set": TrainingSet,
    }

    def __init__(
        self,
        *,
        recipe: str = "default",
        encoder: str | Callable[[], nn.Module] | nn.Module | None = None,
        steps: int | None = None,
        false_reject_rate: float = 0.05,
        checkpoint: str | os.PathLike[str] | None = None,
        progress: bool | str = "auto",
        device: str | None = None,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.recipe = recipe
        self.encoder = encoder
        self.steps = steps
        self.false_reject_rate = false_reject_rate
        self.checkpoint = checkpoint
        self.progress = progress
        self.device = device
        self.random_state = random_state

    def fit(self, iq: ArrayLike, labels: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train the encoder, place the prototypes, and calibrate on a held-out tenth.

        Frames with equal `groups` stay on one side of that split.
        """
        paper = check_choice("recipe", self.recipe, RECIPES) == "paper"
        check_rate(self.false_reject_rate)
        device = find_device(self.device)
        if self.steps is not None:
            check_count("steps", self.steps, 1, MAX_STEPS)
        name = self._encoder_name(paper)
        frames = unit_frames(iq)
        labels = check_labels(labels, len(frames))
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("training needs frames of at least two classes")

        seed = int(np.random.default_rng(self.random_state).integers(1 << 31))
        checkpoint = None
        if self.checkpoint is not None:
            checkpoint = Checkpoint(
                self.checkpoint, self._fingerprint(name, frames, codes, groups, seed)
            )
            seed = seed if checkpoint.seed is None else checkpoint.seed
        rng = np.random.default_rng(seed)
        kept, held = hold_out(codes, min(0.1, _HELD_OUT / len(codes)), groups=groups, rng=rng)
        held = held if len(held) else kept
        length = min(frames.shape[1], _WINDOW)
        windows = cut_windows(frames[kept], length)[0]
        targets = np.repeat(codes[kept], len(windows) // len(kept))
        period = samples_per_symbol(windows)

        with seeded(seed):
            encoder = self._build(name, period)
            n_features = _count_features(encoder, length)
            settings = {"n_features": n_features, "period": period, "crop": name is not None}
            recipe = RECIPES["paper" if paper else "default"](
                encoder, windows, targets, **{} if paper else settings
            )
        steps = self.steps or recipe.default_steps(*windows.shape)
        progress = None if self.progress == "auto" else bool(self.progress)
        train(
            recipe,
            steps,
            seed,
            device,
            checkpoint=checkpoint,
            progress=progress,
            capture=bool(name),
        )

        embed = Embedder(encoder, length, device, compiled=name is not None)
        shots = max(1, _PROTOTYPE_ROWS // len(classes))
        rows = np.concatenate(
            [rng.permutation(kept[codes[kept] == c])[:shots] for c in range(len(classes))]
        )
        head = PrototypeHead(metric="euclidean" if paper else "angular", shrinkage=0.05)
        self.head_ = head.fit(embed(frames[rows]), labels[rows])
        self.encoder_name_, self._embedder = name, embed
        # A user's module may hold more than its weights, so it is kept whole.
        self._module = None if name else copy.deepcopy(encoder).cpu()
        self.training_set_ = TrainingSet.of(frames)
        self.weights_ = {k: v.cpu().numpy().copy() for k, v in encoder.state_dict().items()}
        self.period_, self.n_samples_, self.n_steps_ = period, length, steps
        return self._calibrate(frames[held], labels[held])

    def calibrate(self, iq: ArrayLike, labels: ArrayLike | None = None) -> Self:
        """Set the threshold to `false_reject_rate` on frames of known classes, not trained on.

        `fit` has done so. Repeat it for another rate, or for frames from another receiver.
        With `labels` it also calibrates `predict_proba`.
        """
        self._check_fitted()
        return self._calibrate(unit_frames(iq), labels)

    def enroll(self, iq: ArrayLike, labels: ArrayLike) -> Self:
        """Add classes from as little as one frame each, or frames to a class, without training.

        `labels` is one label per frame, or one for all.
        """
        features = self.transform(iq)
        self.head_.enroll(features, labels)
        self.training_set_.add(iq)
        return self

    def enroll_unknown(self, iq: ArrayLike, known: ArrayLike) -> Self:
        """Add the paper's optional prototype of frames that belong to none of the classes.

        It changes `unknown_score`, so the threshold is calibrated again on the frames `known`.
        """
        features = self.transform(iq), self.transform(known)
        self.head_.enroll_unknown(*features)
        return self.calibrate(known)

    def transform(self, iq: ArrayLike) -> NDArray[np.float32]:
        """Return the encoder's features, shape ``(n_frames, n_features)``."""
        return self._embed(unit_frames(iq))

    def predict(self, iq: ArrayLike, reject: bool = True) -> NDArray[Any]:
        """Return each frame's class, or "unknown" (-1 among numbers) where it is rejected."""
        frames = unit_frames(iq)
        features = self._embed(frames)
        return self.head_.predict(
            features, reject, threshold_offset=self._threshold_offset(frames.shape[1])
        )

    def predict_proba(self, iq: ArrayLike) -> NDArray[np.float64]:
        """Return the probability of each of `classes_`, given that the frame is one of them."""
        features = self.transform(iq)
        return self.head_.predict_proba(features)

    def unknown_score(self, iq: ArrayLike) -> NDArray[np.float64]:
        """Return one number per frame; higher is less familiar."""
        frames = unit_frames(iq)
        features = self._embed(frames)
        return self.head_.unknown_score(features) - self._threshold_offset(frames.shape[1])

    def score(self, iq: ArrayLike, labels: ArrayLike, sample_weight: Any = None) -> float:
        """Return the closed-set accuracy, without rejection."""
        features = self.transform(iq)
        return self.head_.score(features, labels, sample_weight)

    def network(self) -> nn.Module:
        """Return a copy of the trained encoder, on the CPU and in evaluation mode."""
        self._check_fitted()
        if self.encoder_name_ is None:
            return copy.deepcopy(self._module).eval()  # type: ignore[union-attr]
        with seeded(0):
            encoder = self._build(self.encoder_name_, self.period_)
        try:
            encoder.load_state_dict({k: torch.tensor(v) for k, v in self.weights_.items()})
        except RuntimeError:
            raise ValueError("the model's weights do not fit its encoder") from None
        return encoder.cpu().eval()

    @property
    def classes_(self) -> NDArray[Any]:
        return self.head_.classes_

    @property
    def threshold_(self) -> float:
        return self.head_.threshold_

    def is_consistent(self) -> bool:
        if not 1 <= self.period_ <= self.n_samples_ <= _WINDOW:
            return False
        with torch.no_grad():
            features = self.network()(torch.ones(1, 2, self.n_samples_))
        return features.shape[1] == self.head_.n_features_in_

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_embedder"}

    def _check_fitted(self) -> None:
        if not hasattr(self, "head_"):
            raise NotFittedError("this PrototypeClassifier is not fitted yet; call fit first")

    def _embed(self, frames: NDArray[np.complex64]) -> NDArray[np.float32]:
        if not hasattr(self, "_embedder"):
            # A model trained on a GPU must also run where there is none.
            device = find_device(self.device if torch.cuda.is_available() else "cpu")
            self._embedder = Embedder(
                self.network(), self.n_samples_, device, compiled=self.encoder_name_ is not None
            )
        return self._embedder(frames)

    def _calibrate(self, frames: NDArray[np.complex64], labels: ArrayLike | None) -> Self:
        """Set the threshold, and find how far above it shorter frames would put it."""
        head = self.head_.set_params(false_reject_rate=check_rate(self.false_reject_rate))
        head.calibrate(self._embed(frames), labels)
        longest = min(frames.shape[1], self.n_samples_)
        threshold_offsets = {longest: 0.0}
        if self.encoder_name_ is not None:  # a user's module may take one length only
            for length in (longest * eighths // 8 for eighths in (6, 4, 2, 1) if longest >= 16):
                features = self._embed(cut_windows(frames[:, :length], length)[0])
                threshold_offsets[length] = head.threshold_for(features) - head.threshold_
        self.threshold_offsets_ = np.array(sorted(threshold_offsets.items()), float).T
        return self

    def _threshold_offset(self, n_samples: int) -> float:
        return float(np.interp(n_samples, *self.threshold_offsets_))

    def _encoder_name(self, paper: bool) -> str | None:
        """Return the key of `ENCODERS`, or None for a user's module."""
        if callable(self.encoder):
            return None
        default = "msanet" if paper else "harmonic"
        return check_choice("encoder", self.encoder or default, ENCODERS)

    def _build(self, name: str | None, period: float) -> nn.Module:
        if name is None and callable(self.encoder):
            return _own_encoder(self.encoder)
        name = check_choice("encoder", name, ENCODERS)
        return HarmonicNet(period) if name == "harmonic" else ENCODERS[name]()

    def _fingerprint(
        self, name: str | None, frames: NDArray[Any], codes: NDArray[Any], groups: Any, seed: int
    ) -> str:
        """Identify a training run by its frames, settings, code and first weights.

        Without a `random_state`, any seed is the same run.
        """
        with seeded(0):
            encoder = name or self._build(name, 1.0)
        runs = None if groups is None else check_labels(groups, len(codes), "groups")
        settings = self.recipe, self.steps, None if self.random_state is None else seed
        return fingerprint([settings, str(torch.__version__), encoder, frames, codes, runs])


def _own_encoder(given: Callable[..., Any]) -> nn.Module:
    """Return a new copy of a user's module, or of what their class or factory makes."""
    try:
        module = given if isinstance(given, nn.Module) else given()
    except TypeError as error:
        raise ValueError(f"the encoder is called with no arguments, but raised: {error}") from error
    if not isinstance(module, nn.Module):
        raise ValueError(f"the encoder must make a torch.nn.Module, not a {type(module).__name__}")
    return copy.deepcopy(module).cpu()


def _count_features(encoder: nn.Module, length: int) -> int:
    """Try `encoder` out, and return how many of its features are trained."""
    expected = f"the encoder must map (n_frames, 2, {length}) to (n_frames, n_features)"
    try:
        with torch.no_grad():
            features = encoder.eval()(torch.randn(3, 2, length))
    except (RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{expected}, but it raised: {error}") from error
    if not isinstance(features, torch.Tensor) or features.ndim != 2 or len(features) != 3:
        raise ValueError(f"{expected}, not to {getattr(features, 'shape', type(features))}")
    if not any(parameter.requires_grad for parameter in encoder.parameters()):
        raise ValueError("the encoder has no weights to train")
    return getattr(encoder, "n_learned", features.shape[1])
