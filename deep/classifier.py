"""The estimator: an encoder, its training and the open-set head."""

import copy
import os
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from torch import nn

from amrkit_core.checks import check_choice, check_rate
from amrkit_core.dsp.symbol_rate import samples_per_symbol
from amrkit_core.fingerprints import fingerprint
from amrkit_core.iq import unit_frames
from amrkit_core.labels import check_labels
from amrkit_core.state import Array, Each, Maybe, Stored
from amrkit_core.training_set import TrainingSet
from classifiers.prototypes import PrototypeHead
from classifiers.softmax import SoftmaxHead
from deep import building, settings
from deep.building import ENCODERS, Factory
from deep.checkpoints import Checkpoint
from deep.cost import count_flops
from deep.examples import WINDOW, Examples
from deep.inference import Embedder, cut_windows, graph_of
from deep.recipes import RECIPES, Plain, Task
from deep.training import find_device, seeded, train

_PROTOTYPE_ROWS = 60_000


class PrototypeClassifier(Stored, ClassifierMixin, BaseEstimator):
    """Few-shot open-set modulation recognition: a trained encoder, then nearest prototype.

    Frames are complex ``(n_frames, n_samples)`` or real I and Q. Their gain does not matter,
    and they need not have the length of the training frames.

    Parameters
    ----------
    recipe : {"default", "paper", "plain"}
        "paper" is FSOS-AMC as published (Zhang et al.): MSANet, episodes with a triplet loss,
        and Euclidean distances to prototypes. "default" is `HarmonicNet`, cross-entropy
        on augmented frames, and Mahalanobis distances. "plain" is the field's usual one: a
        softmax, Adam, and early stopping.
    encoder : str, callable or Module, optional
        Replaces the recipe's own, by a key of `ENCODERS` or by a module that maps float32
        ``(n_frames, 2, n_samples)`` to ``(n_frames, n_features)``. Give its class, or a function
        that returns one, and `random_state` draws its first weights; it is passed `n_samples` and
        `n_classes` if it takes them. Of a module itself a copy is trained, from its own weights.
    steps : int, optional
        Batches or episodes; under "plain", at most. By default they follow from the frames.
    learning_rate : float, optional
        At its peak. By default 0.004 under "default", and otherwise 0.001.
    batch_size : int, optional
        By default 64, 75 under "paper", and 128 under "plain".
    augment : sequence of str, optional
        Any of "phase", "crop", "conjugate", "reverse", "noise" and "sums". By default all under
        "default", and otherwise none.
    mixed_precision : bool
        Whether to train in bfloat16, which halves the larger baselines' time on recent processors.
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
    softmax_ : SoftmaxHead or None
        Of the "plain" recipe. It answers in place of `head_` until something is enrolled.
    history_ : ndarray, shape (n, 3)
        Steps taken, the training loss, and under "plain" the validation loss.
    weights_ : dict of ndarray
        The encoder's state.
    period_ : float
        The samples per symbol found in the training frames.
    n_samples_, n_steps_ : int
        The length that the encoder was trained at, and the steps taken.
    """

    STATE: ClassVar[dict[str, Any]] = {
        "encoder_name": Maybe(str),
        "own_encoder": Maybe(str),
        "n_trained_classes": int,
        "softmax": Maybe(SoftmaxHead),
        "history": Array("n_points", 3),
        "weights": Each(np.ndarray),
        "head": PrototypeHead,
        "period": float,
        "n_samples": int,
        "n_steps": int,
        "threshold_offsets": Array(2, "n_lengths"),
        "training_set": TrainingSet,
    }
    encoder_name_: str | None = None
    own_encoder_: str | None = None
    softmax_: SoftmaxHead | None = None

    def __init__(
        self,
        *,
        recipe: str = "default",
        encoder: str | Factory | None = None,
        steps: int | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        augment: Sequence[str] | None = None,
        mixed_precision: bool = False,
        false_reject_rate: float = 0.05,
        checkpoint: str | os.PathLike[str] | None = None,
        progress: bool | str = "auto",
        device: str | None = None,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.recipe = recipe
        self.encoder = encoder
        self.steps = steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.augment = augment
        self.mixed_precision = mixed_precision
        self.false_reject_rate = false_reject_rate
        self.checkpoint = checkpoint
        self.progress = progress
        self.device = device
        self.random_state = random_state

    def fit(
        self,
        iq: ArrayLike,
        labels: ArrayLike,
        groups: ArrayLike | None = None,
        validation: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Self:
        """Train the encoder, place the prototypes, and calibrate on frames not trained on.

        Parameters
        ----------
        iq : array_like, shape (n_frames, n_samples)
        labels : array_like, shape (n_frames,)
        groups : array_like, shape (n_frames,), optional
            Frames with equal values stay on one side of the split.
        validation : (iq, labels), optional
            For early stopping and the threshold. By default a tenth of `iq` is held out.
        """
        kind = check_choice("recipe", self.recipe, RECIPES)
        chosen, device = settings.checked(self.get_params(deep=False)), find_device(self.device)
        usual = "msanet" if kind == "paper" else "harmonic"
        name = (
            None
            if callable(self.encoder)
            else check_choice("encoder", self.encoder or usual, ENCODERS)
        )
        data = Examples.of(iq, labels, groups, validation)
        frames, classes, codes, length = data.frames, data.classes, data.codes, data.length
        seed, checkpoint = int(np.random.default_rng(self.random_state).integers(1 << 31)), None
        if self.checkpoint is not None:
            checkpoint = Checkpoint(self.checkpoint, self._fingerprint(name, data, seed))
            seed = seed if checkpoint.seed is None else checkpoint.seed
        rng = np.random.default_rng(seed)
        kept, held = data.split(rng)
        training, validating = data.windows(kept), data.windows(held)
        period = samples_per_symbol(training[0])

        with seeded(seed):
            encoder = building.build(self._factory(name), length, len(classes), period)
            n_features = building.count_features(encoder, length)
            gives_logits = self._gives_logits(n_features, len(classes))
            any_length = building.takes_any_length(encoder)
            task = Task(
                *training, validating, n_features, gives_logits, period, any_length, **chosen
            )
            recipe = RECIPES[kind](encoder, task)
        progress = None if self.progress == "auto" else bool(self.progress)
        train(recipe, seed, device, checkpoint=checkpoint, progress=progress, capture=any_length)

        for stale in ("_embedder", "_graph"):
            self.__dict__.pop(stale, None)
        self.encoder_name_, self.own_encoder_ = (
            name,
            None if name else building.name_of(self.encoder),
        )
        # A user's module may hold more than its weights, so it is kept whole.
        self._module = None if name else copy.deepcopy(encoder).cpu()
        self.weights_ = {k: v.cpu().numpy().copy() for k, v in encoder.state_dict().items()}
        history = recipe.history.cpu().numpy()
        self.history_ = history[history[:, 0] > 0]
        self.period_, self.n_samples_, self.n_steps_ = period, length, int(history[:, 0].max())
        self.n_trained_classes_, self.training_set_ = len(classes), TrainingSet.of(frames)
        self.softmax_ = None
        if isinstance(recipe, Plain):
            weights, biases = (
                p.detach().cpu().numpy()[: len(classes)] for p in recipe.logits.parameters()
            )
            self.softmax_ = SoftmaxHead().take(classes, weights.T.copy(), biases.copy())
        shots = max(1, _PROTOTYPE_ROWS // len(classes))
        rows = np.concatenate(
            [rng.permutation(kept[codes[kept] == c])[:shots] for c in range(len(classes))]
        )
        self.head_ = PrototypeHead(
            metric="euclidean" if kind == "paper" else "angular", shrinkage=0.05
        )
        self.head_.fit(self._embed(frames[rows]), classes[codes[rows]])
        return self._calibrate(frames[held], classes[codes[held]])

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
        self._leave_softmax()
        self.training_set_.add(iq)
        return self

    def enroll_unknown(self, iq: ArrayLike, known: ArrayLike) -> Self:
        """Add the paper's optional prototype of frames that belong to none of the classes.

        It changes `unknown_score`, so the threshold is calibrated again on the frames `known`.
        """
        features = self.transform(iq), self.transform(known)
        self.head_.enroll_unknown(*features)
        self._leave_softmax()
        return self.calibrate(known)

    def transform(self, iq: ArrayLike) -> NDArray[np.float32]:
        """Return the encoder's features, shape ``(n_frames, n_features)``."""
        return self._embed(unit_frames(iq))

    def predict(self, iq: ArrayLike, reject: bool = True) -> NDArray[Any]:
        """Return each frame's class, or "unknown" (-1 among numbers) where it is rejected."""
        frames = unit_frames(iq)
        features = self._embed(frames)
        return self.answering_head.predict(
            features, reject, threshold_offset=self.threshold_offset(frames.shape[1])
        )

    def predict_proba(self, iq: ArrayLike) -> NDArray[np.float64]:
        """Return the probability of each of `classes_`, given that the frame is one of them."""
        features = self.transform(iq)
        return self.answering_head.predict_proba(features)

    def unknown_score(self, iq: ArrayLike) -> NDArray[np.float64]:
        """Return one number per frame; higher is less familiar."""
        frames = unit_frames(iq)
        features = self._embed(frames)
        return self.answering_head.unknown_score(features) - self.threshold_offset(frames.shape[1])

    def score(self, iq: ArrayLike, labels: ArrayLike, sample_weight: Any = None) -> float:
        """Return the closed-set accuracy, without rejection."""
        predicted = self.predict(iq, reject=False)
        right = predicted == check_labels(labels, len(predicted))
        return float(np.average(right, weights=sample_weight))

    def network(self) -> nn.Module:
        """Return a copy of the trained encoder, on the CPU and in evaluation mode."""
        self._check_fitted()
        if (module := getattr(self, "_module", None)) is not None:
            return copy.deepcopy(module).eval()
        with seeded(0):
            encoder = building.build(
                self._factory(self.encoder_name_),
                self.n_samples_,
                self.n_trained_classes_,
                self.period_,
            )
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
        return self.answering_head.threshold_

    @property
    def answering_head(self) -> PrototypeHead | SoftmaxHead:
        """The head that `predict` asks."""
        return self.softmax_ or self.head_

    @property
    def recipe_name(self) -> str:
        """The recipe with whatever was set otherwise, as a sweep's results show it."""
        return settings.described(self.get_params(deep=False))

    def cost(self) -> dict[str, Any]:
        """Return the trained "parameters", the "flops" of one frame, and the "runtime" in use."""
        network = self.network()
        last = (
            self.softmax_.weights_.size + len(self.classes_)
            if self.softmax_
            and not self._gives_logits(len(self.softmax_.weights_), len(self.classes_))
            else 0
        )
        return {
            "parameters": sum(weights.numel() for weights in network.parameters()) + last,
            "flops": count_flops(network, self.n_samples_) + 2 * last,
            "runtime": "onnxruntime" if self._ready().session else "torch",
        }

    def threshold_offset(self, n_samples: int) -> float:
        """Return how far above `threshold_` frames of this length are rejected."""
        return float(np.interp(n_samples, *self.threshold_offsets_))

    def is_consistent(self) -> bool:
        if not 1 <= self.period_ <= self.n_samples_ <= WINDOW:
            return False
        with torch.no_grad():
            features = self.network()(torch.ones(1, 2, self.n_samples_))
        return features.shape[1] == self.head_.n_features_in_

    def stored_params(self) -> dict[str, Any]:
        """Return the settings that a model file holds, which a user's own network is not among."""
        return self.get_params(deep=False) | ({"encoder": None} if self.own_encoder_ else {})

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_embedder"}

    def _check_fitted(self) -> None:
        if not hasattr(self, "weights_"):
            raise NotFittedError("this PrototypeClassifier is not fitted yet; call fit first")

    def _ready(self) -> Embedder:
        """Return the embedder, which is made when first needed."""
        if not hasattr(self, "_embedder"):
            # A model trained on a GPU must also run where there is none.
            device = find_device(self.device if torch.cuda.is_available() else "cpu")
            network = self.network()
            if device.type == "cpu" and not hasattr(self, "_graph"):
                self._graph = graph_of(network, self.n_samples_)
            self._embedder = Embedder(
                network, self.n_samples_, device, getattr(self, "_graph", b"")
            )
        return self._embedder

    def _embed(self, frames: NDArray[np.complex64]) -> NDArray[np.float32]:
        return self._ready()(frames)

    def _calibrate(self, frames: NDArray[np.complex64], labels: ArrayLike | None) -> Self:
        """Set the threshold, and find how far above it shorter frames would put it."""
        features = self._embed(frames)
        heads: list[Any] = [self.head_, self.softmax_]
        for each in filter(None, heads):
            each.set_params(false_reject_rate=check_rate(self.false_reject_rate))
            each.calibrate(features, labels)
        head, longest = self.answering_head, min(frames.shape[1], self.n_samples_)
        threshold_offsets = {longest: 0.0}
        if building.takes_any_length(self._ready().encoder):
            for length in (longest * eighths // 8 for eighths in (6, 4, 2, 1) if longest >= 16):
                features = self._embed(cut_windows(frames[:, :length], length)[0])
                threshold_offsets[length] = head.threshold_for(features) - head.threshold_
        self.threshold_offsets_ = np.array(sorted(threshold_offsets.items()), float).T
        return self

    def _leave_softmax(self) -> None:
        """Hand over to the prototypes, since a softmax has no place for a new class."""
        if self.softmax_:
            self.softmax_, self.threshold_offsets_ = None, np.array([[self.n_samples_], [0.0]])

    def _factory(self, name: str | None) -> Factory:
        if name is not None:
            return ENCODERS[check_choice("encoder", name, ENCODERS)]
        if not callable(self.encoder):
            raise ValueError(
                f"the model holds the weights of its maker's network, {self.own_encoder_}, "
                "but no code; name that as `encoder`, or as --encoder module:factory"
            )
        return self.encoder

    def _gives_logits(self, n_features: int, n_classes: int) -> bool:
        """Return whether the encoder is a user's whole classifier, last layer and all."""
        is_told = callable(self.encoder) and "n_classes" in building.arguments_of(self.encoder)
        return is_told and n_features == n_classes

    def _fingerprint(self, name: str | None, data: Examples, seed: int) -> str:
        """Identify a training run by its frames, settings, code and first weights.

        Without a `random_state`, any seed is the same run.
        """
        with seeded(0):
            encoder = name or building.build(
                self._factory(name), data.length, len(data.classes), 1.0
            )
        run = self.recipe_name, None if self.random_state is None else seed
        return fingerprint(
            [
                run,
                str(torch.__version__),
                encoder,
                data.frames,
                data.codes,
                data.groups,
                data.n_training,
            ]
        )
