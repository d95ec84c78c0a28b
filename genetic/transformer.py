"""The scikit-learn face of the search."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from amrkit_core.state import Array, Each, Maybe, Stored


class SuperCumulants(Stored, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learn linear combinations of features that part the classes, by a genetic search.

    This is the optimal weight finder of "Automatic Modulation Recognition Based on the Optimized
    Linear Combination of Higher-Order Cumulants" (Sensors, 2022), section 4.2, which learns one
    combination. Several, learned together, serve nearest neighbours much better.

    Parameters
    ----------
    n_combinations : int
        At most one per feature is learned.
    population_size, n_generations : int
    crossover_fraction : float
        Share of the children, elites aside, that come from crossover; the rest are mutated.
    n_elites : int
        The best individuals, which survive unchanged.
    n_slices : int, optional
        Parts into which the fitness cuts each class; see `genetic.fitness`. By default up to
        8, as the frames allow. 1 suits frames of a single SNR.
    random_state : int or Generator, optional

    Attributes
    ----------
    weights_ : ndarray, shape (n_combinations, n_features)
        ``transform(X)`` is ``(X - mean_) @ weights_.T``.
    mean_ : ndarray, shape (n_features,)
    history_ : dict of ndarray
        "best" and "mean" fitness, and the mutation "step", by generation.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> model = SuperCumulants(1, n_generations=20, random_state=0).fit(X, X[:, 1] > 0)
    >>> int(np.abs(model.weights_).argmax())
    1
    """

    STATE: ClassVar[dict[str, Any]] = {
        "weights": Array("n_combinations", "n_features"),
        "mean": Array("n_features"),
        "history": Each(Array("n_generations")),
        "n_features_in": int,
        "feature_names_in": Maybe(Array("n_features", kinds="O")),
    }

    def __init__(
        self,
        n_combinations: int = 6,
        *,
        population_size: int = 128,
        n_generations: int = 600,
        crossover_fraction: float = 0.8,
        n_elites: int = 2,
        n_slices: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_combinations = n_combinations
        self.population_size = population_size
        self.n_generations = n_generations
        self.crossover_fraction = crossover_fraction
        self.n_elites = n_elites
        self.n_slices = n_slices
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> "SuperCumulants":
        """Learn the weights from real features ``(n_frames, n_features)`` and their labels."""
        from genetic.fitness import Separation
        from genetic.search import evolve

        self._check_parameters()
        if isinstance(X, np.ndarray) and np.iscomplexobj(X):
            raise ValueError(
                "Complex data not supported: pass the cumulants' magnitudes, or put "
                "classifiers.CumulantFeatures in front"
            )
        features, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        _, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            raise ValueError("y holds only one class, so there is nothing to separate")
        affordable = min(np.median(counts) // 40, max(4, 64 // len(counts)))
        fitness = Separation(features, labels, self.n_slices or int(np.clip(affordable, 1, 8)))

        # The first individual is the slices' discriminant axes, and the others lie around it.
        rng = np.random.default_rng(self.random_state)
        axes = 0.25 * np.eye(min(self.n_combinations, features.shape[1]), features.shape[1])
        reach = np.linspace(0, 0.25, self.population_size)[:, None]
        genes = axes.ravel() + reach * rng.uniform(-1, 1, (self.population_size, axes.size))
        best, self.history_ = evolve(
            fitness,
            genes.astype(np.float32),
            n_generations=self.n_generations,
            n_elites=self.n_elites,
            crossover_fraction=self.crossover_fraction,
            rng=rng,
        )
        # A rotation leaves distances alone; this one puts the heaviest combination first.
        _, lengths, directions = np.linalg.svd(best.reshape(axes.shape).astype(float), False)
        self.weights_ = (lengths / lengths[0])[:, None] * directions @ fitness.whitening.T
        self.mean_ = fitness.centre
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the super-cumulants, ``(n_frames, n_combinations)``."""
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        return (features - self.mean_) @ self.weights_.T

    def named_weights(self, names: ArrayLike | None = None) -> dict[str, NDArray[np.float64]]:
        """Return each feature's weights under its name, by default its column's in `fit`."""
        check_is_fitted(self)
        if names is None:
            numbered = [f"x{k}" for k in range(self.n_features_in_)]
            names = getattr(self, "feature_names_in_", numbered)
        return dict(zip(map(str, np.asarray(names)), self.weights_.T, strict=True))

    def is_consistent(self) -> bool:
        return len(self.mean_) == self.n_features_in_

    @property
    def _n_features_out(self) -> int:
        return len(self.weights_)

    def _check_parameters(self) -> None:
        for name, kind, low, high in (
            ("n_combinations", Integral, 1, 64),
            ("population_size", Integral, 2, 100_000),
            ("n_generations", Integral, 0, 1_000_000),
            ("crossover_fraction", Real, 0, 1),
        ):
            check_scalar(getattr(self, name), name, kind, min_val=low, max_val=high)
        most = self.population_size - 1
        check_scalar(self.n_elites, "n_elites", Integral, min_val=0, max_val=most)
        if self.n_slices is not None:
            check_scalar(self.n_slices, "n_slices", Integral, min_val=1, max_val=64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
