import argparse
import csv
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import amrkit
from amrkit.cli import main
from amrkit.cli.values import levels, numbers

FRAMES = "--modulations bpsk,qpsk --samples 128 --samples-per-symbol 2 --snr 15 --frames 60"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    try:
        return main(shlex.split(line))
    except SystemExit as stop:
        return stop.code


def table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


@pytest.mark.parametrize("typed", ["-10,-5,0", "-10:0:5", "−10dB; −5dB; 0", "-1e1 -5.0 0"])
def test_lists_as_people_type_them(typed):
    assert levels(typed) == [-10, -5, 0]


def test_ranges_and_bad_grids():
    assert numbers("-1e-3..1e-3, 0") == [(-0.001, 0.001), 0]
    assert levels("-1..1") == [-1, 0, 1]
    for typed in ("0:10:0", "0:1e9:1", "0:5:20", "1:2:3:4"):
        with pytest.raises(argparse.ArgumentTypeError, match="first:last:step"):
            numbers(typed)


def test_a_sweep_prints_its_table_and_records_the_command_that_repeats_it(capsys):
    line = "--snr -10,-5 -2 --methods KNN --frames 1e1 --train-frames 40 --set k_factor=1,9"
    assert run(f"sweep {line} --channel Rician --jobs 1") == 0
    printed = capsys.readouterr()
    assert "-10 dB" in printed.out and "k factor 9" in printed.out
    assert "testing" not in printed.err and "\r" not in printed.err  # it is no terminal
    (folder,) = Path("results").iterdir()
    rows = table(folder / "results.csv")
    assert len(rows) == 30 and {row["k_factor"] for row in rows} == {"1", "9"}
    command = json.loads((folder / "settings.json").read_text())["command"]
    assert command == f"python -m simulate.sweep {line} --channel Rician"


@pytest.mark.parametrize("method", ["knn", "super", "likelihood", "hybrid", "fsos", "deep"])
def test_generate_train_evaluate_and_enroll(method):
    deep = amrkit.METHODS[method].is_deep
    if deep:
        pytest.importorskip("torch")
    assert run(f"generate {FRAMES} --out train.npz") == 0
    assert run(f"generate {FRAMES} --modulations OOK --seed 1 --out test.npz") == 0
    assert (
        run(f"train --method {method} --dataset train.npz --out m.amr" + " --steps 40" * deep) == 0
    )
    assert run("enroll --model m.amr test.npz --modulations ook --frames 5 --out wider.amr") == 0
    assert amrkit.load("wider.amr").classes_.tolist() == ["BPSK", "OOK", "QPSK"]
    assert sorted(os.listdir()) == ["m.amr", "test.npz", "train.npz", "wider.amr"]
    if method in ("hybrid", "deep"):
        assert run("evaluate m.amr --dataset test.npz --out scores --jobs 1") == 0
        first = table("scores/open_set.csv")[0]
        assert (first["n_known"], first["n_unknown"]) == ("120", "60")
        assert float(first["known_accuracy"]) > 0.9
    else:
        assert run(f"evaluate m.amr {FRAMES} --jobs 1") == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep --methods knn,supper", "supper'; choose from knn, super"),
        ("sweep --channel raleigh", "choose from awgn, rayleigh"),
        ("sweep --modulations BPSK,17QAM", "choose from BPSK, QPSK"),
        ("sweep --modulations BPSK", "at least 2"),
        ("sweep --set rolloff=1", "roll_off"),
        ("sweep --snr ten", "'ten' is not a number"),
        ("sweep --snr nan", "snr_db"),
        ("sweep --frames 0", "n_frames"),
        ("sweep --frames 1e9", "limit"),
        ("sweep --samples 1e12", "n_samples"),
        ("sweep --train-frames 1e8", "limit"),
        ("sweep --jobs 0", "jobs"),
        ("sweep --methods bound --channel doppler", "the bound needs"),
        ("sweep --methods likelihood --modulations BPSK,GMSK", "GMSK has no constellation"),
        ("sweep --dataset absent.npz", "absent.npz: No such file"),
        ("sweep --dataset absent.npz --channel awgn", "cannot take it"),
        ("generate --out x.npz --frames 1e9", "limit"),
        ("generate --out x.npz --channel awgn,rician", "one value"),
        ("train --out x.amr --method bound", "choose from knn"),
        ("train --out x.amr --method knn --steps 5", "deep methods"),
        ("evaluate absent.amr", "absent.amr: No such file"),
        ("enroll --out x.amr a.cu8", "--label"),
        ("dance", "invalid choice"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(line, message, capsys):
    assert run(line) in (1, 2)
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert not os.listdir()


def test_an_existing_file_is_replaced_only_by_force(capsys):
    Path("x.npz").write_text("mine")
    assert run(f"generate {FRAMES} --out x.npz") == 1
    assert "--force" in capsys.readouterr().err and Path("x.npz").read_text() == "mine"
    assert run(f"generate {FRAMES} --out x.npz --force") == 0
    assert len(amrkit.read_dataset("x.npz")) == 120


def in_a_process(setup, line, **options):
    script = f"import sys; {setup}; from amrkit.cli import main; sys.exit(main())"
    arguments = [sys.executable, "-B", "-c", script, *shlex.split(line)]
    return subprocess.run(arguments, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX limits and signals")
@pytest.mark.parametrize("command", ["generate", "train", "enroll"])
def test_death_in_mid_write_or_a_full_disk_leaves_the_old_file_whole(command):
    run(f"generate {FRAMES} --out few.npz")
    run("train --method knn --dataset few.npz --out old")
    before = Path("old").read_bytes()
    line = {
        "generate": f"generate {FRAMES} --out old --force",
        "train": "train --method knn --dataset few.npz --out old --force",
        "enroll": "enroll --model old few.npz --label new --out old",
    }[command]
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    done = in_a_process(full, line)
    assert (done.returncode, done.stderr) == (1, "amrkit: error: old: File too large\n")
    assert sorted(os.listdir()) == ["few.npz", "old"]
    fatal = f"import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); {full}"
    assert in_a_process(fatal, line).returncode == -signal.SIGXFSZ
    assert Path("old").read_bytes() == before


def test_without_torch_a_deep_method_says_how_to_install_it():
    Path("torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    done = in_a_process("sys.path.insert(0, '.')", "sweep --methods knn,deep")
    assert done.returncode == 1 and "[deep]" in done.stderr and done.stderr.count("\n") == 1


def test_help_loads_nothing_heavy_and_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = in_a_process("sys.modules['numpy'] = None", "sweep --help", stdout=writer)
    os.close(writer)
    assert done.stderr == ""


def test_evaluate_simulates_frames_like_the_training_frames(capsys):
    assert run(f"train --method knn {FRAMES} --set roll_off=0.3..0.4 --out m.amr") == 0
    assert run("evaluate m.amr --snr 15 --frames 50 --jobs 1") == 0
    table = capsys.readouterr().out
    assert "128 samples, samples per symbol 2" in table and "100.0%" in table
    run(f"generate {FRAMES} --out few.npz")
    run("train --method knn --dataset few.npz --out recorded.amr")
    assert run("evaluate recorded.amr") == 1
    assert "give --dataset" in capsys.readouterr().err
