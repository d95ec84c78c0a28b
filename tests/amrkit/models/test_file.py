import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import amrkit
from amrkit.models import file as modelfile
from classifiers import CumulantFeatures, LikelihoodClassifier, PrototypeHead
from genetic import SuperCumulants
from simulate import Modulation, generate
from simulate.sweep import SweepResult

FIXTURES = Path(__file__).parents[1] / "format1"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    amrkit.save(amrkit.load(FIXTURES / "super.amr"), path := tmp_path_factory.mktemp("s") / "m.amr")
    return path.read_bytes()


@pytest.mark.parametrize("method", ["knn", "super", "likelihood", "hybrid", "fsos", "deep"])
def test_files_of_format_1_always_open_and_answer_as_they_did(method):
    """Never write these files again: a later format must read them as they are."""
    if amrkit.METHODS[method].is_deep:
        pytest.importorskip("torch")
    with np.load(FIXTURES / "answers.npz") as answers:
        model = amrkit.load(FIXTURES / f"{method}.amr")
        assert model.classes_.tolist() == ["16QAM", "BPSK", "QPSK"]
        np.testing.assert_allclose(model.predict_proba(answers["iq"]), answers[method], atol=0.03)


def test_a_fresh_process_gives_identical_answers_without_torch(tmp_path):
    data = generate(["BPSK", "QPSK"], 30, 64, rng=0)
    steps = CumulantFeatures(), SuperCumulants(n_generations=3), PrototypeHead()
    model = make_pipeline(*steps).fit(data.iq, data.modulation)
    amrkit.save(model, tmp_path / "m.amr")
    np.save(tmp_path / "iq.npy", data.iq)
    script = (
        "import sys, amrkit, numpy as np; "
        "np.save('p.npy', amrkit.load('m.amr').predict_proba(np.load('iq.npy'))); "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "p.npy"), model.predict_proba(data.iq))


def test_parameters_of_every_plain_kind_survive(tmp_path):
    given = {1: [1, 1j, -1], 2: np.array([1, -1j], ">c16"), 3: Modulation.from_points("é", [0, 2])}
    amrkit.save(LikelihoodClassifier(given), tmp_path / "m.amr")
    got = amrkit.load(tmp_path / "m.amr").modulations
    assert got[1] == [1, 1j, -1] and got[2].tolist() == [1, -1j] and got[3].name == "é"


def test_a_foreign_estimator_is_refused_and_the_old_file_kept(tmp_path):
    (tmp_path / "m.amr").write_text("old")
    with pytest.raises(ValueError, match="not a SVC"):
        amrkit.save(make_pipeline(CumulantFeatures(), SVC()), tmp_path / "m.amr")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_newer_format_is_named(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "FORMAT", 3)
        amrkit.save(LikelihoodClassifier(), tmp_path / "m.amr")
    with pytest.raises(ValueError, match=r"m\.amr: the model has format 3.*newer amrkit"):
        amrkit.load(tmp_path / "m.amr")


def test_a_pickle_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "m.amr").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match="not an amrkit model"):
        amrkit.load(tmp_path / "m.amr")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "tree",
    [
        {"estimator": "system", "params": {"dict": []}, "state": {"dict": []}},
        {"array": "0", "shape": [10**12], "is_complex": False},
        {"items": ["a"], "shape": [10**6, 10**6], "object": True},
        [1, 2],
    ],
)
def test_a_well_signed_file_cannot_name_code_or_claim_memory(tmp_path, tree):
    arrays = {"0": np.zeros(2)}
    header = {"format": 1, "sha256": modelfile._checksum(json.dumps(tree), arrays), "model": tree}
    safetensors.numpy.save_file(arrays, tmp_path / "m.amr", {"amrkit": json.dumps(header)})
    with pytest.raises(ValueError, match=r"m\.amr: "):
        amrkit.load(tmp_path / "m.amr")


@settings(max_examples=150)
@given(place=st.floats(0, 1, exclude_max=True), patch=st.binary(max_size=8), cut=st.booleans())
def test_damage_gives_one_clear_error(sound, tmp_path_factory, place, patch, cut):
    path, at = tmp_path_factory.getbasetemp() / "damaged.amr", int(place * len(sound))
    damaged = sound[:at] + patch + (b"" if cut else sound[at + len(patch) :])
    path.write_bytes(damaged)
    try:
        amrkit.save(amrkit.load(path), path)
    except ValueError as error:
        assert str(error).startswith(f"{path}: ") and "\n" not in str(error)
    else:
        assert path.read_bytes() == sound


@pytest.mark.parametrize("name", ["synchronised", "pipeline", "enrolled-cnn"])
def test_wrapped_and_enrolled_files_of_format_1_survive_being_saved_again(name, tmp_path):
    if "cnn" in name:
        pytest.importorskip("torch")
    amrkit.save(amrkit.load(FIXTURES / f"{name}.amr"), tmp_path / "m.amr")
    model = amrkit.load(tmp_path / "m.amr")
    with np.load(FIXTURES / "oversampled-answers.npz") as answers:
        np.testing.assert_allclose(model.predict_proba(answers["iq"]), answers[name], atol=0.03)
        if name != "pipeline":
            expected = answers[f"{name} unknown_score"]
            np.testing.assert_allclose(model.unknown_score(answers["iq"]), expected, rtol=0.01)


def test_a_receiver_model_enrolled_in_format_1_names_its_signal_and_learns_more(tmp_path):
    with np.load(FIXTURES / "enrolled-receiver.npz") as heard:
        recordings, names = heard["iq"], heard["modulation"].tolist()

    def answers(model):
        return [s.modulation for iq in recordings for s in amrkit.classify(iq, model=model)]

    assert (
        answers(FIXTURES / "enrolled-receiver.amr") == names == ["doorbell"] * 3 + ["QPSK", "16QAM"]
    )
    wider = amrkit.enroll([recordings[4]], "link", model=FIXTURES / "enrolled-receiver.amr")
    amrkit.save(wider, tmp_path / "m.amr")
    assert answers(tmp_path / "m.amr") == [*names[:4], "link"]


def test_a_released_data_set_and_sweep_folder_open():
    frames = amrkit.read_dataset(FIXTURES / "frames.npz")
    assert frames.iq.shape == (40, 32) and set(frames.modulation) == {"BPSK", "16QAM"}
    assert SweepResult.load(FIXTURES / "sweep").accuracy("knn") == 0.85


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.update(centre=state.pop("mean")), "unknown field, centre"),
        (lambda state: state.pop("points"), "lacks points"),
        (lambda state: state.update(codes=state["codes"][1:]), r"CumulantKNN\.codes cannot be"),
        (lambda state: state.update(codes=state["codes"] + 7), "do not fit together"),
        (lambda state: state.update(head="none"), "head cannot be str"),
        (lambda state: state["feature_names"].append("C99"), "other features.*C99"),
        (lambda state: state["feature_names"].reverse(), "their order"),
    ],
)
def test_a_state_that_does_not_fit_the_code_is_refused_on_loading(
    change, message, tmp_path, monkeypatch
):
    model = amrkit.load(FIXTURES / "knn-of-frames.amr").classifier_
    change(state := model.get_state())
    monkeypatch.setattr(model, "get_state", lambda: state)
    amrkit.save(model, tmp_path / "m.amr")
    with pytest.raises(ValueError, match=message):
        amrkit.load(tmp_path / "m.amr")


def test_a_new_modulation_in_the_table_leaves_the_receiver_working():
    script = """
from simulate.sweep import SweepResult
from simulate import MODULATIONS, Modulation
old = dict(MODULATIONS)
MODULATIONS.clear()
MODULATIONS.update({"3PSK": Modulation.from_points("3PSK", [1, 1j, -1]), **old})
import amrkit
from simulate.scenes import Emission, compose
(found,) = amrkit.classify(compose([Emission("QPSK", 5000, 20000, 0.2)], 30000, rng=0))
assert (found.modulation, round(found.samples_per_symbol)) == ("QPSK", 8)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
