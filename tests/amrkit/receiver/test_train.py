import numpy as np
import pytest

import amrkit
from amrkit.receiver import load_shipped_model
from amrkit.receiver.recognise.recogniser import SHIPPED_MODEL
from amrkit.receiver.train import main
from amrkit.receiver.training.examples import class_examples
from classifiers.network import Network


def test_a_network_learns_what_no_line_separates():
    points = np.random.default_rng(0).standard_normal((3000, 2)).astype(np.float32)
    codes = (points.prod(axis=1) > 0).astype(int)
    network = Network(hidden=(32,), n_epochs=40, dropout=0, random_state=0).fit(points, codes)
    assert np.mean(network.logits(points).argmax(axis=1) == codes) > 0.95


def test_the_same_seed_gives_the_same_examples():
    ranker = load_shipped_model().ranker_
    first, second = (class_examples(["OOK", "FM", "noise"], [7], ranker)[0] for _ in range(2))
    assert np.array_equal(first, second)


def test_the_command_writes_a_model_without_the_families_withheld(tmp_path):
    out = tmp_path / "small.amr"
    main(["--out", str(out), "--scenes", "100", "--without", "QAM,analog,chirp", "--jobs", "1"])
    classes = set(amrkit.load(out).classes_)
    assert {"BPSK", "2FSK", "noise"} <= classes
    assert not classes & {"16QAM", "32APSK", "FM", "chirp"}


def test_the_command_names_a_mistyped_modulation(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--out", str(tmp_path / "small.amr"), "--without", "QAM17"])
    assert "unknown modulation 'QAM17'" in capsys.readouterr().err


def test_the_shipped_model_is_small():
    assert SHIPPED_MODEL.stat().st_size < 10e6
