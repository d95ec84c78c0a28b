"""`evaluate` never scores a model on what it learned from."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import amrkit
from amrkit.cli import main
from classifiers import CumulantFeatures, PrototypeHead
from simulate import Frames, generate
from simulate.sweep import SweepResult, run_sweep

FIXTURES = Path(__file__).parents[1] / "format1"
TRAIN, FRESH = (generate(["16QAM", "64QAM"], 60, 64, 5, rng=seed) for seed in (0, 1))
BOTH = Frames(
    *(np.concatenate([vars(TRAIN)[k], vars(FRESH)[k]]) for k in ("iq", "modulation", "snr_db"))
)


@pytest.mark.parametrize("method", ["knn", "hybrid", "likelihood"])
def test_training_frames_are_left_out_and_the_report_says_so(method, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    amrkit.write_dataset(TRAIN, tmp_path / "train.npz")
    amrkit.write_dataset(BOTH, "both.npz")
    assert (
        main(["train", "--method", method, "--dataset", str(tmp_path / "train.npz"), "-o", "m.amr"])
        == 0
    )
    assert main(["evaluate", "m.amr", "--dataset", "train.npz"]) == 1
    assert "all 120 frames of the known classes were used in training" in capsys.readouterr().err
    assert main(["evaluate", "m.amr", "--dataset", "both.npz", "--out", "scores"]) == 0
    truth = amrkit.load("m.amr").score(FRESH.iq, FRESH.modulation)
    assert SweepResult.load("scores").accuracy("m") == pytest.approx(truth)
    for report in capsys.readouterr().err, Path("scores/report.html").read_text("utf-8"):
        assert "m was trained on 120 frames of 64 samples, from train.npz, SNR 5 to 5 dB." in report
        assert "120 of 240 frames were used in training" in report
    assert str(tmp_path).encode() not in Path("m.amr").read_bytes()


def test_rescaled_enrolled_and_pipeline_frames_count_as_seen():
    pairs = np.stack([TRAIN.iq.real, TRAIN.iq.imag], 1).astype(float) * 3e4
    pipeline = make_pipeline(CumulantFeatures(), PrototypeHead()).fit(pairs, TRAIN.modulation)
    enrolled = amrkit.make_method("knn", oversampled=True).fit(TRAIN.iq, TRAIN.modulation)
    enrolled.enroll(FRESH.iq[:5], "16QAM")
    for model, n_left in (pipeline, 120), (enrolled, 115):
        result = run_sweep({"m": model}, dataset=BOTH, fitted=True, jobs=1, progress=False)
        assert result.summary()[-1]["n_frames"] == n_left


def test_a_released_knn_is_known_by_the_frames_that_it_keeps(capsys):
    model, frames = (str(FIXTURES / name) for name in ("knn-of-frames.amr", "frames.npz"))
    assert main(["evaluate", model, "--dataset", frames]) == 1
    assert "all 40 frames" in capsys.readouterr().err
