import json
import shutil

import numpy as np
import pytest
import sigmf

from amrkit.recordings import open_recording

LEVELS = np.random.default_rng(0).integers(-128, 128, (600, 2))
SAMPLES = LEVELS @ [1, 1j] / 128
CI16 = (LEVELS * 256).astype("<i2")
NUMBERS = ["i8", "u8"] + [
    f"{number}_{order}"
    for number in ("f32", "f64", "i32", "i16", "u32", "u16")
    for order in ("le", "be")
]


def write_pair(folder, data=CI16, captures=({"core:sample_start": 0},), **fields):
    defaults = {"datatype": "ci16_le", "version": "1.2.0", "sample_rate": 48000}
    document = {
        "global": {f"core:{key}": value for key, value in (defaults | fields).items()},
        "captures": list(captures),
        "annotations": [],
    }
    (folder / "a.sigmf-data").write_bytes(bytes(data))
    (folder / "a.sigmf-meta").write_text(
        json.dumps(document, indent=1, ensure_ascii=False), "utf-8"
    )
    return folder / "a.sigmf-meta"


@pytest.mark.parametrize("domain", "cr")
@pytest.mark.parametrize("number", NUMBERS)
def test_every_datatype(tmp_path, domain, number):
    kind, bits = number[0], int(number[1:3])
    values = LEVELS / 128 if kind == "f" else (LEVELS + 128 * (kind == "u")) * 2 ** (bits - 8)
    stored = values.astype(f"{'>' if number.endswith('be') else '<'}{kind}{bits // 8}")
    path = write_pair(tmp_path, stored, datatype=domain + number)
    samples = open_recording(path).read()
    np.testing.assert_array_equal(samples, SAMPLES if domain == "c" else LEVELS.ravel() / 128)
    np.testing.assert_array_equal(samples, sigmf.fromfile(str(path)).read_samples())


def test_either_file_or_the_stem_names_the_pair_and_format_does_not_override_it(tmp_path):
    write_pair(tmp_path, bytes(CI16) + b"\1\2\3", dataset="old name.sigmf-data")
    for name in "a.sigmf-meta", "a.sigmf-data", "a":
        np.testing.assert_array_equal(open_recording(tmp_path / name, format="cu8").read(), SAMPLES)
    for suffix in ".sigmf-meta", ".sigmf-data":
        (tmp_path / f"a{suffix}").rename(tmp_path / f"B{suffix.upper()}")
    assert open_recording(tmp_path / "B.SIGMF-DATA").n_samples == 600


def test_headers_trailing_bytes_offset_and_retuning(tmp_path):
    captures = [
        {"core:sample_start": 5000, "core:header_bytes": 7, "core:frequency": 1e8},
        {"core:sample_start": 5200, "core:header_bytes": 3, "core:frequency": 2e8},
    ]
    path = write_pair(tmp_path, b"", captures, offset=5000, trailing_bytes=9, dataset="b.dat")
    (tmp_path / "b.dat").write_bytes(
        b"x" * 7 + bytes(CI16[:200]) + b"x" * 3 + bytes(CI16[200:]) + b"x" * 9
    )
    recording = open_recording(path)
    np.testing.assert_array_equal(recording.read(), SAMPLES)
    assert [recording.center_at(sample) for sample in (0, 199, 200)] == [1e8, 1e8, 2e8]


def test_channels(tmp_path):
    two_real = open_recording(write_pair(tmp_path, datatype="ri16_le", num_channels=2))
    np.testing.assert_array_equal(two_real.read(), SAMPLES)
    path = write_pair(tmp_path, num_channels=3)
    assert "channel 0 of 3" in open_recording(path).notes[0]
    np.testing.assert_array_equal(open_recording(path).read(), SAMPLES[0::3])
    np.testing.assert_array_equal(open_recording(path, channel=2).read(), SAMPLES[2::3])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_metadata_as_editors_save_it(tmp_path, encoding):
    path = write_pair(tmp_path, author="Zoë Müller", sample_rate="2.4e6", num_channels=1.0)
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    recording = open_recording(path)
    assert (recording.sample_rate, recording.n_samples) == (2.4e6, 600)


def test_the_rate_and_the_captures_are_optional(tmp_path):
    recording = open_recording(write_pair(tmp_path, captures=(), sample_rate=None))
    assert (recording.sample_rate, recording.center_frequency) == (None, None)


@pytest.mark.parametrize(
    ("kind", "suffix"), [("tar", ""), ("gztar", ".gz"), ("xztar", ".xz"), ("zip", ".zip")]
)
def test_archives(tmp_path, kind, suffix):
    (folder := tmp_path / "a").mkdir()
    write_pair(folder)
    (folder / "._a.sigmf-meta").write_bytes(b"macOS")
    path = tmp_path / f"B.SigMF{suffix}"
    shutil.move(shutil.make_archive(tmp_path / "made", kind, tmp_path, "a"), path)
    recording = open_recording(path)
    assert (recording.sample_rate, recording.n_samples) == (48000, 600)
    np.testing.assert_array_equal(recording.read(), SAMPLES)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"datatype": "ci12_le"}, "not a SigMF datatype"),
        ({"sample_rate": "fast"}, "core:sample_rate must be a number"),
        ({"sample_rate": -1}, "core:sample_rate must be"),
        ({"num_channels": 10**12}, "channels"),
        ({"trailing_bytes": 1.5}, "core:trailing_bytes must be a whole number"),
        ({"trailing_bytes": 10**9}, "no samples"),
        ({"captures": [7]}, "list of objects"),
    ],
)
def test_bad_metadata_is_explained(tmp_path, fields, cause):
    with pytest.raises(ValueError, match=f"a.sigmf-meta: .*{cause}"):
        open_recording(write_pair(tmp_path, **fields))


def test_metadata_cannot_point_outside_its_folder(tmp_path):
    (tmp_path / "private.bin").write_bytes(bytes(CI16))
    (folder := tmp_path / "inner").mkdir()
    path = write_pair(folder, dataset="../private.bin")
    (folder / "a.sigmf-data").unlink()
    with pytest.raises(ValueError, match=r"no private\.bin beside it"):
        open_recording(path)


def test_a_syntax_error_gives_its_line(tmp_path):
    path = write_pair(tmp_path)
    path.write_text('{\n"global": {},\n}')
    with pytest.raises(ValueError, match=r"not valid JSON.*line \d"):
        open_recording(path)


@pytest.mark.parametrize("first", [0, 5000])
def test_captures_may_count_from_the_offset_or_from_the_file(tmp_path, first):
    captures = [
        {"core:sample_start": first + k, "core:frequency": f} for k, f in ((0, 1e8), (200, 2e8))
    ]
    recording = open_recording(write_pair(tmp_path, CI16.tobytes(), captures, offset=5000))
    assert [recording.center_at(sample) for sample in (0, 199, 200)] == [1e8, 1e8, 2e8]
