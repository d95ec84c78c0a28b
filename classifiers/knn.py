"""Nearest neighbours on cumulants and on super-cumulants."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from amrkit_core.checks import check_count
from amrkit_core.state import Array
from amrkit_core.threads import in_blocks
from amrkit_core.training_set import repeats
from classifiers.base import FrameClassifier, Rows
from classifiers.features import CumulantFeatures
from classifiers.restoration import restored
from genetic import SuperCumulants


class _Neighbours(FrameClassifier):
    """A uniform vote of the nearest training frames, by Euclidean distance after `_embed`."""

    STATE: ClassVar[dict[str, Any]] = FrameClassifier.STATE | {
        "points": Array("n_frames", "n_axes"),
        "codes": Array("n_frames", kinds="i"),
        "n_neighbors": int,
    }

    def feature_names(self) -> list[str]:
        return self._features().feature_names()

    def is_consistent(self) -> bool:
        return (
            super().is_consistent()
            and self.points_.shape[1] == self.head_.n_features_in_
            and 0 < self.n_neighbors_ <= len(self.codes_)
            and 0 <= self.codes_.min() <= self.codes_.max() < len(self.fitted_classes_)
        )

    def remembers(self, iq: ArrayLike) -> NDArray[np.bool_]:
        """Return which frames are their own nearest neighbour, and so were trained on."""
        return repeats(self._embed(self._rows(iq)), self.points_)

    def _features(self) -> CumulantFeatures:
        raise NotImplementedError

    def _describe(self, iq: ArrayLike) -> Rows:
        return self._features().transform(iq)

    def _remember(self, rows: Rows, codes: NDArray[np.intp], n_neighbors: Any) -> None:
        self.n_neighbors_ = min(check_count("n_neighbors", n_neighbors, 1, 100_000), len(rows))
        self.points_, self.codes_ = self._embed(rows).astype(np.float32), codes.astype(np.int32)
        self.__dict__.pop("_tree", None)

    def _probabilities(self, rows: Rows) -> Rows:
        if not hasattr(self, "_tree"):
            self._tree = KDTree(self.points_, leafsize=32, balanced_tree=False)
        points, n_classes, k = self._embed(rows), len(self.fitted_classes_), self.n_neighbors_
        votes = np.empty((len(points), n_classes))
        # A tie goes to the class with the nearer neighbours rather than the earlier name.
        weights = 1 + 1e-9 / np.arange(1, k + 1)

        def vote(start: int, stop: int) -> None:
            nearest = self.codes_[self._tree.query(points[start:stop], k)[1].reshape(-1, k)]
            cells = nearest + n_classes * np.arange(len(nearest))[:, None]
            tally = np.bincount(cells.ravel(), np.tile(weights, len(cells)), len(cells) * n_classes)
            votes[start:stop] = tally.reshape(-1, n_classes)

        in_blocks(vote, len(points), 256)
        return votes / weights.sum()


class CumulantKNN(_Neighbours):
    """The textbook baseline: standardised cumulant magnitudes and five nearest neighbours.

    Parameters
    ----------
    n_neighbors : int
    cumulants : sequence of str, optional
        As `names` of `CumulantFeatures`.
    normalize : bool
        Without it, received power counts as a feature.
    false_reject_rate : float
        Of ``predict(iq, reject=True)``, on frames of known classes.

    Examples
    --------
    >>> from simulate import generate
    >>> train, test = (generate(["BPSK", "QPSK"], 50, rng=seed) for seed in (0, 1))
    >>> CumulantKNN().fit(train.iq, train.modulation).score(test.iq, test.modulation)
    1.0
    """

    STATE: ClassVar[dict[str, Any]] = _Neighbours.STATE | {
        "mean": Array("n_features"),
        "scaling": Array("n_features", "n_axes"),
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        cumulants: Sequence[str] | None = None,
        normalize: bool = True,
        false_reject_rate: float = 0.05,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.cumulants = cumulants
        self.normalize = normalize
        self.false_reject_rate = false_reject_rate

    def is_consistent(self) -> bool:
        return super().is_consistent() and len(self.mean_) == len(self.feature_names())

    def _features(self) -> CumulantFeatures:
        return CumulantFeatures(self.cumulants, normalize=self.normalize)

    def _learn(
        self, frames: NDArray[Any], rows: Rows, codes: NDArray[np.intp], groups: ArrayLike | None
    ) -> None:
        self.mean_ = rows.mean(axis=0)
        spread = self._features().for_training(rows).std(axis=0)
        spread[spread < 1e-9] = 1
        standard = (rows - self.mean_) / spread
        # Turning to the principal axes changes no distance, and lets the tree prune far more.
        axes = np.linalg.eigh(standard.T @ standard)[1]
        self.scaling_ = axes / spread[:, None]
        self._remember(rows, codes, self.n_neighbors)

    def _embed(self, rows: Rows) -> Rows:
        return (rows - self.mean_) @ self.scaling_


class SuperCumulantKNN(_Neighbours):
    """Nearest neighbours on combinations of cumulants that a genetic search learns.

    Parameters
    ----------
    n_neighbors : int, optional
        By default half the square root of the number of training frames.
    n_combinations, population_size, n_generations, crossover_fraction, n_slices, random_state
        See `genetic.SuperCumulants`.
    cumulants : sequence of str, optional
        Just these magnitudes. By default the `extended` set of `CumulantFeatures`.
    normalize : bool
        Without it, received power counts as a feature, as in the paper.
    equalize : bool
        Take out the echoes and the carrier offset of frames that show them.
    false_reject_rate : float
        Of ``predict(iq, reject=True)``, on frames of known classes.

    Attributes
    ----------
    search_ : SuperCumulants
    weights_ : dict
        Each feature's weight in every combination, by name.
    history_ : dict
        The search's fitness by generation.
    """

    STATE: ClassVar[dict[str, Any]] = _Neighbours.STATE | {"search": SuperCumulants}

    def __init__(
        self,
        n_neighbors: int | None = None,
        *,
        n_combinations: int = 6,
        population_size: int = 128,
        n_generations: int = 600,
        crossover_fraction: float = 0.8,
        n_slices: int | None = None,
        cumulants: Sequence[str] | None = None,
        normalize: bool = True,
        equalize: bool = True,
        false_reject_rate: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_combinations = n_combinations
        self.population_size = population_size
        self.n_generations = n_generations
        self.crossover_fraction = crossover_fraction
        self.n_slices = n_slices
        self.cumulants = cumulants
        self.normalize = normalize
        self.equalize = equalize
        self.false_reject_rate = false_reject_rate
        self.random_state = random_state

    @property
    def weights_(self) -> dict[str, Rows]:
        return self.search_.named_weights(self._features().get_feature_names_out())

    @property
    def history_(self) -> dict[str, Rows]:
        return self.search_.history_

    def is_consistent(self) -> bool:
        shape = self.points_.shape[1], len(self.feature_names())
        return super().is_consistent() and self.search_.weights_.shape == shape

    def _describe(self, iq: ArrayLike) -> Rows:
        return super()._describe(restored(iq, derotate=True).frames if self.equalize else iq)

    def _features(self) -> CumulantFeatures:
        extended = self.cumulants is None
        return CumulantFeatures(self.cumulants, normalize=self.normalize, extended=extended)

    def _learn(
        self, frames: NDArray[Any], rows: Rows, codes: NDArray[np.intp], groups: ArrayLike | None
    ) -> None:
        shared = SuperCumulants().get_params().keys() & self.get_params().keys()
        self.search_ = SuperCumulants(**{name: getattr(self, name) for name in shared})
        self.search_.fit(self._features().for_training(rows), codes)
        usual = max(1, min(round(len(rows) ** 0.5 / 2), int(np.bincount(codes).min())))
        self._remember(rows, codes, usual if self.n_neighbors is None else self.n_neighbors)

    def _embed(self, rows: Rows) -> Rows:
        return self.search_.transform(rows)
