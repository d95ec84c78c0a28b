"""The classical methods' accuracy on the reference task: ``python -m benchmarks.accuracy``."""

from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from amrkit import make_method
from classifiers import CumulantFeatures
from simulate import generate
from simulate.sweep import run_sweep
from simulate.sweep.metrics import calibration_error
from simulate.sweep.presets import REFERENCE, REFERENCE_SNRS

CHANNELS = ["awgn", "rayleigh"]


def methods() -> dict[str, Any]:
    def on_super_features(projection: Any) -> Any:
        """Return `super` with something else in the place of its search."""
        neighbours = KNeighborsClassifier(63, algorithm="brute")
        return make_pipeline(CumulantFeatures(extended=True), projection, neighbours)

    return {
        "knn": make_method("knn"),
        "scaled": on_super_features(StandardScaler()),
        "lda": on_super_features(LinearDiscriminantAnalysis()),
        "one": make_method("super", n_combinations=1),
        "unsearched": make_method("super", n_generations=0, population_size=3),
        **{name: make_method(name) for name in ("super", "likelihood", "hybrid", "bound")},
    }


def main() -> None:
    print(run_sweep(methods(), channel=CHANNELS, n_frames=2000, seed=2027))
    for channel in CHANNELS:
        train = generate(REFERENCE, 150, snr_db=range(21), channel=channel, rng=0)
        test = generate(REFERENCE, 1000, snr_db=REFERENCE_SNRS, channel=channel, rng=1)
        model = make_method("hybrid", random_state=0).fit(train.iq, train.modulation)
        probabilities = model.predict_proba(test.iq)
        right = model.classes_[probabilities.argmax(axis=1)] == test.modulation
        error = calibration_error(np.max(probabilities, axis=1), right)
        print(f"\nhybrid, {channel}: expected calibration error {error:.1%}")


if __name__ == "__main__":
    main()
