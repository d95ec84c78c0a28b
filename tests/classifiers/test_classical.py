import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import amrkit
from classifiers import (
    CumulantFeatures,
    CumulantKNN,
    HybridClassifier,
    LikelihoodClassifier,
    SuperCumulantKNN,
)
from simulate import generate
from simulate.sweep.metrics import calibration_error
from simulate.sweep.presets import REFERENCE, REFERENCE_SNRS

CLASSES = ["BPSK", "OOK", "QPSK", "16QAM"]
FAMILY = [
    CumulantKNN(),
    SuperCumulantKNN(n_generations=30, random_state=0),
    LikelihoodClassifier(),
    HybridClassifier(random_state=0),
]


@pytest.fixture(scope="module")
def train():
    return generate(CLASSES, 100, 256, [12, 15, 18], rng=0)


@pytest.fixture(scope="module")
def test():
    return generate(CLASSES, 100, 256, [12, 15, 18], rng=1)


@pytest.fixture(scope="module", params=FAMILY, ids=lambda model: type(model).__name__)
def model(request, train):
    return clone(request.param).fit(train.iq, train.modulation)


def test_tells_easy_classes_apart(model, test):
    probabilities = model.predict_proba(test.iq)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert np.array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(test.iq))
    assert model.score(test.iq, test.modulation) > 0.97


@given(exponent=st.floats(-7, 7), phase=st.floats(0, 6.3))
def test_gain_and_phase_do_not_matter(model, test, exponent, phase):
    iq = test.iq[::60]
    turned = iq * np.complex64(10**exponent * np.exp(1j * phase))
    assert np.array_equal(model.predict(turned), model.predict(iq))


def test_a_little_dc_does_no_harm():
    train, test = (
        generate(["BPSK", "QPSK", "8PSK"], 200, 2048, 10, dc=dc, rng=seed)
        for seed, dc in ((0, 0), (1, 0.1))
    )
    for model in (CumulantKNN(), SuperCumulantKNN(n_generations=30, random_state=0)):
        assert model.fit(train.iq, train.modulation).score(test.iq, test.modulation) > 0.99


def test_works_in_scikit_learns_tools_with_integer_labels(model, train):
    labels = 10 * np.unique(train.modulation, return_inverse=True)[1]
    pipeline = make_pipeline(FunctionTransformer(), clone(model))
    assert cross_val_score(pipeline, train.iq[::4], labels[::4], cv=2).mean() > 0.9


def test_grid_search(train):
    search = GridSearchCV(FAMILY[1], {"n_combinations": [1, 3], "n_neighbors": [5]}, cv=2)
    assert search.fit(train.iq, train.modulation).best_score_ > 0.97


def test_rejects_at_the_stated_rate_and_enrols(model, test):
    model = pickle.loads(pickle.dumps(model))
    assert np.mean(model.predict(test.iq, reject=True) == "unknown") == pytest.approx(
        0.05, abs=0.03
    )
    new = generate("PAM4", 60, 256, 18, rng=2)
    assert np.mean(model.predict(new.iq, reject=True) == "unknown") > 0.9
    model.enroll(new.iq[:5], "PAM4")
    assert model.score(new.iq[5:], new.modulation[5:]) > 0.9
    assert model.score(test.iq, test.modulation) > 0.96


def test_reloads_with_identical_answers(model, test, tmp_path):
    amrkit.save(model, tmp_path / "model.amr")
    loaded = amrkit.load(tmp_path / "model.amr")
    assert np.array_equal(loaded.predict_proba(test.iq), model.predict_proba(test.iq))
    assert np.array_equal(loaded.unknown_score(test.iq), model.unknown_score(test.iq))


def test_bad_input_is_named(model, train):
    with pytest.raises(ValueError, match="frame 1 is constant"):
        model.predict(train.iq[:2] * [[1], [0]])
    with pytest.raises(ValueError, match="1,200 frames but 3 labels"):
        clone(model).fit(train.iq, [1, 2, 3])
    with pytest.raises(NotFittedError):
        clone(model).enroll(train.iq[:2], "new")


def test_the_baseline_is_a_plain_knn():
    names = ["C40", "C42", "C63", "C80"]
    train, test = (generate(["16QAM", "64QAM"], 200, 256, 10, rng=seed) for seed in (0, 1))
    a, b = (CumulantFeatures(names).transform(data.iq) for data in (train, test))
    expected = KNeighborsClassifier(5).fit(a / a.std(0), train.modulation).predict(b / a.std(0))
    model = CumulantKNN(cumulants=names).fit(train.iq, train.modulation)
    assert np.array_equal(model.predict(test.iq), expected)


def test_likelihood_needs_no_training_and_takes_own_points():
    triangle = np.exp(2j * np.pi * np.arange(3) / 3)
    data = generate(["QPSK", {"tri": triangle}], 10, 256, 10, "rician", rng=0)
    model = LikelihoodClassifier({"QPSK": "qpsk", "tri": 5 * triangle})
    assert np.array_equal(model.predict(data.iq), data.modulation)
    with pytest.raises(ValueError, match="GMSK has no constellation"):
        LikelihoodClassifier(["GMSK"]).predict(data.iq)


def test_the_hybrid_takes_classes_without_a_constellation():
    train, test = (generate(["QPSK", "OFDM", "CW"], 60, 256, 10, rng=seed) for seed in (0, 1))
    model = HybridClassifier(random_state=0).fit(train.iq, train.modulation)
    assert model.score(test.iq, test.modulation) == 1


def test_accuracy_and_calibration_on_the_reference_task():
    train = generate(REFERENCE, 150, snr_db=range(21), channel="rayleigh", rng=0)
    test = generate(REFERENCE, 400, snr_db=REFERENCE_SNRS, channel="rayleigh", rng=1)
    learned = SuperCumulantKNN(random_state=0).fit(train.iq, train.modulation)
    assert learned.score(test.iq, test.modulation) > 0.725
    assert learned.weights_["C42"].shape == (6,)
    hybrid = HybridClassifier(random_state=0).fit(train.iq, train.modulation)
    probabilities = hybrid.predict_proba(test.iq)
    right = hybrid.classes_[probabilities.argmax(axis=1)] == test.modulation
    assert right.mean() > 0.775
    assert calibration_error(probabilities.max(axis=1), right) < 0.03


@pytest.mark.parametrize("model", FAMILY[2:], ids=["likelihood", "hybrid"])
def test_a_carrier_offset_in_the_training_frames_is_searched_for(model, train):
    classes = ["QPSK", "pi/4-DQPSK", "8PSK", "16QAM", "64QAM"]
    a, b = (generate(classes, 30, 512, 18, carrier_offset=(-0.01, 0.01), rng=s) for s in (0, 1))
    fitted = clone(model).fit(a.iq, a.modulation)
    assert fitted.max_offset_ == pytest.approx(0.012, abs=0.001)
    assert fitted.score(b.iq, b.modulation) > 0.98
    assert clone(model).fit(train.iq, train.modulation).max_offset_ == 0
