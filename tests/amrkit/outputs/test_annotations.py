import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import sigmf
import soundfile

from amrkit.outputs.annotations import Annotator
from amrkit.recordings import open_recording
from amrkit.recordings.listing import list_recordings

COLUMNS = np.random.default_rng(0).integers(-9999, 9999, (2000, 2)).astype("<i2")
SAMPLES = (COLUMNS @ [1, 1j] / 32768).astype(np.complex64)
OWN = {"core:sample_start": 1500, "core:label": "Zoë's", "core:generator": "amrkit"}


@pytest.fixture
def pair(tmp_path):
    (folder := tmp_path / "a").mkdir()
    COLUMNS.tofile(folder / "a.sigmf-data")
    fields = {"datatype": "ci16_le", "version": "1.2.0", "sample_rate": 1e6, "offset": 1000}
    document = {
        "global": {f"core:{key}": value for key, value in fields.items()},
        "captures": [
            {"core:sample_start": 1000, "core:frequency": 433e6},
            {"core:sample_start": 1600, "core:frequency": 868e6},
        ],
        "annotations": [OWN],
    }
    (folder / "a.sigmf-meta").write_text(json.dumps(document), "utf-8-sig")
    return folder / "a.sigmf-meta"


def annotate(path, signals, **options):
    return Annotator.of(open_recording(path, **options)).write(signals)


def test_annotations_are_absolute_sorted_and_valid(pair, make_signal):
    before = json.loads(pair.read_bytes())
    assert annotate(pair, [make_signal(700), make_signal(100)]) == pair
    after = json.loads(pair.read_bytes())
    sigmf.validate.validate(after)
    first, own, last = after["annotations"]
    assert after | {"annotations": [own]} == before
    keys = ["sample_start", "sample_count", "freq_lower_edge", "freq_upper_edge", "label"]
    assert [first[f"core:{key}"] for key in keys] == [1100, 200, 433.09e6, 433.11e6, "QPSK"]
    assert [last[f"core:{key}"] for key in keys] == [1700, 200, 868.09e6, 868.11e6, "QPSK"]


def test_a_later_run_replaces_only_what_the_user_has_not_touched(pair, make_signal):
    signals = [make_signal(100), make_signal(700)]
    first = annotate(pair, signals).read_bytes()
    assert annotate(pair, signals).read_bytes() == first
    document = json.loads(first.replace(b"000.0", b"000"))  # as JavaScript saves it
    document["annotations"][0]["core:label"] = "corrected"
    pair.write_text(json.dumps(document))
    annotate(pair, [make_signal(100), make_signal(710, modulation="8PSK")])
    labels = [item["core:label"] for item in json.loads(pair.read_bytes())["annotations"]]
    assert labels == ["corrected", "Zoë's", "8PSK"]


@pytest.mark.parametrize(
    ("kind", "suffix"), [("tar", ""), ("gztar", ".gz"), ("xztar", ".xz"), ("zip", ".zip")]
)
def test_archives_are_annotated_in_place(pair, tmp_path, make_signal, kind, suffix):
    (pair.parent / "notes.txt").write_text("mine")
    path = tmp_path / f"a.sigmf{suffix}"
    shutil.move(shutil.make_archive(tmp_path / "made", kind, tmp_path, "a"), path)
    annotate(path, [make_signal()])
    assert len(sigmf.fromfile(str(path)).get_annotations()) == 2
    np.testing.assert_array_equal(open_recording(path).read(), SAMPLES)
    shutil.unpack_archive(path, tmp_path / "out", kind)
    assert (tmp_path / "out/a/notes.txt").read_text() == "mine"


def test_other_formats_get_companions_that_never_collide(tmp_path, make_signal):
    COLUMNS.tofile(tmp_path / "a.cs16")
    soundfile.write(tmp_path / "a.wav", COLUMNS, 1_000_000)
    np.save(tmp_path / "a.npy", SAMPLES)
    for _ in range(2):
        written = [annotate(tmp_path / f"a.{s}", [make_signal()]) for s in ("cs16", "wav", "npy")]
    assert [path.name for path in written] == [
        "a.sigmf-meta",
        "a.wav.sigmf-meta",
        "a.npy.sigmf-meta",
    ]
    for path in written:
        sigmf.validate.validate(document := json.loads(path.read_bytes()))
        (item,) = document["annotations"]
        assert item.get("core:freq_lower_edge") == (9e4 if "wav" in path.name else None)
        np.testing.assert_array_equal(open_recording(path).read(), SAMPLES)
    np.testing.assert_array_equal(sigmf.fromfile(str(written[0])).read_samples(), SAMPLES)


def test_a_corrected_rate_corrects_the_companion(tmp_path, make_signal):
    COLUMNS.tofile(path := tmp_path / "a.cs16")
    annotate(path, [make_signal()], sample_rate=5)
    document = json.loads(annotate(path, [make_signal()], sample_rate=1e6).read_bytes())
    assert document["global"]["core:sample_rate"] == 1e6
    assert [item["core:freq_upper_edge"] for item in document["annotations"]] == [11e4]


def test_an_unrelated_file_of_the_companions_name_is_left_alone(tmp_path, make_signal):
    COLUMNS.tofile(path := tmp_path / "a.cs16")
    (tmp_path / "a.sigmf-meta").write_text("{ half-written by hand")
    assert annotate(path, [make_signal()]).name == "a.cs16.sigmf-meta"
    assert (tmp_path / "a.sigmf-meta").read_text() == "{ half-written by hand"


def test_read_only_metadata_is_refused(pair):
    pair.chmod(0o444)
    with pytest.raises(ValueError, match="read-only"):
        annotate(pair, [])


def test_what_sigmf_cannot_describe_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", COLUMNS, 8000, "PCM_24")
    with pytest.raises(ValueError, match="SigMF cannot describe"):
        annotate(tmp_path / "a.wav", [])


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
@pytest.mark.parametrize("killed", [False, True], ids=["disk full", "killed in mid-write"])
def test_a_failed_write_leaves_the_metadata_whole(pair, killed):
    script = f"""
import resource, signal, sys
from amrkit.outputs.annotations import Annotator
from amrkit.recordings import open_recording
annotator = Annotator.of(open_recording(sys.argv[1]))
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
annotator.write([])
"""
    document = json.loads(pair.read_bytes())
    del document["captures"]  # so that there is something to write
    pair.write_text(before := json.dumps(document))
    run = subprocess.run([sys.executable, "-c", script, pair], capture_output=True, text=True)
    assert pair.read_text() == before
    if killed:
        assert run.returncode == -signal.SIGXFSZ
    else:
        assert f"File too large: '{pair}'" in run.stderr
        assert sorted(os.listdir(pair.parent)) == ["a.sigmf-data", "a.sigmf-meta"]


@pytest.mark.parametrize("options", [{}, {"sample_rate": 25e4, "center_frequency": 433e6}])
@pytest.mark.parametrize("suffix", ["cs16", "wav"])
def test_what_the_user_corrected_in_a_companion_is_used_and_kept(
    tmp_path, make_signal, suffix, options
):
    path = tmp_path / f"a_433M_250k.{suffix}"
    COLUMNS.tofile(path) if suffix == "cs16" else soundfile.write(path, COLUMNS, 250_000)
    document = json.loads((companion := annotate(path, [make_signal()], **options)).read_bytes())
    document["global"]["core:sample_rate"], document["captures"][0]["core:frequency"] = 1e6, 868e6
    companion.write_text(json.dumps(document))
    assert (open_recording(path).sample_rate, open_recording(path).center_frequency) == (1e6, 868e6)
    after = json.loads(annotate(path, [make_signal()], **options).read_bytes())
    assert (after["global"], after["captures"]) == (document["global"], document["captures"])
    assert [item["core:freq_upper_edge"] for item in after["annotations"]] == [868.11e6]
    assert list_recordings([str(companion), str(path)]) == [str(path)]


def test_a_companion_remembers_the_format_and_a_slip_in_it_is_named(tmp_path, make_signal):
    COLUMNS.tofile(path := tmp_path / "a.bin")
    companion = annotate(path, [make_signal()], format="cs16")
    np.testing.assert_array_equal(open_recording(path).read(), SAMPLES)
    companion.write_text(companion.read_text().replace(",", "", 1))
    with pytest.raises(ValueError, match=r"a\.sigmf-meta describes it, but .* not valid JSON"):
        open_recording(path)


def test_i_and_q_in_a_wav_are_one_complex_channel(tmp_path, make_signal):
    soundfile.write(tmp_path / "a.wav", COLUMNS, 1_000_000)
    fields = json.loads(annotate(tmp_path / "a.wav", [make_signal()]).read_bytes())["global"]
    assert (fields["core:datatype"], fields["core:num_channels"]) == ("ci16_le", 1)


@pytest.mark.parametrize(
    ("own", "written"),
    [({}, 915e6), ({"core:freq_lower_edge": 1e3, "core:freq_upper_edge": 2e3}, None)],
)
def test_a_given_centre_is_written_unless_it_would_move_the_users_boxes(
    pair, make_signal, own, written
):
    pair.write_text(
        json.dumps(json.loads(pair.read_bytes()) | {"captures": [], "annotations": [OWN | own]})
    )
    after = json.loads(annotate(pair, [make_signal()], center_frequency=915e6).read_bytes())
    sigmf.validate.validate(after)
    assert open_recording(pair).center_frequency == written
    assert after["annotations"][0]["core:freq_lower_edge"] == (written or 0) + 9e4
