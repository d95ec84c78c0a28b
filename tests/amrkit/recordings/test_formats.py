"""Files that are not what their names say, MATLAB's, and folders of them."""

import io

import h5py
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from amrkit.recordings import open_recording
from amrkit.recordings.encoding import Encoding
from amrkit.recordings.listing import list_recordings
from amrkit.recordings.names import RAW_FORMATS
from simulate.scenes import Emission, compose

IQ = compose([Emission("QPSK", 10_000, 12_000, 0.2, 10, 25)], 40_000, rng=0)


def encoded(iq, name):
    kind = Encoding.from_datatype(RAW_FORMATS.get(name, name)).component
    if kind.kind == "f":
        return iq.view("f4").astype(kind)
    scale = 2 ** (8 * kind.itemsize - 1)
    levels = np.clip(np.round(iq.view("f4") * scale), -scale, scale - 1)
    return (levels + scale * (kind.kind == "u")).astype(kind)


@pytest.mark.parametrize("said", ["cu8", "cs8", "cs16", "cf32"])
@pytest.mark.parametrize("true", ["cu8", "cs8", "cs16", "cu16", "ci16_be", "cf32", "cf32_be"])
def test_bytes_of_another_format_are_named(tmp_path, true, said):
    encoded(IQ, true).tofile(path := tmp_path / f"a.{said}")
    if true != said:
        with pytest.raises(ValueError, match=f"look like {true}, not {said}.*--format"):
            open_recording(path)
        assert true in open_recording(path, format=said).notes[0]
    np.testing.assert_allclose(open_recording(path, format=true).read(), IQ, atol=0.006)


@given(
    st.sampled_from(["cu8", "cs8", "cs16", "cf32"]),
    st.sampled_from(["BPSK", "16QAM", "OOK", "2FSK", "FM", "CW"]),
    st.floats(-50, 0),
    st.floats(0, 40),
    st.sampled_from([0, 0.01, 0.2]),
)
def test_a_true_file_is_never_refused(tmp_path_factory, kind, name, noise_dbfs, snr_db, offset):
    iq = compose(
        [Emission(name, 0, 16_000, offset, 10, snr_db)], 20_000, noise_dbfs=noise_dbfs - 6, rng=0
    )
    encoded(iq, kind).tofile(path := tmp_path_factory.getbasetemp() / f"a.{kind}")
    assert open_recording(path).n_samples == 20_000


def test_a_header_outranks_a_given_format(tmp_path):
    soundfile.write(tmp_path / "a.bin", encoded(IQ, "cs16").reshape(-1, 2), 48_000, format="FLAC")
    np.testing.assert_allclose(
        open_recording(tmp_path / "a.bin", format="cs16").read(), IQ, atol=1e-4
    )


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"I,Q\r\n0.5,-0.25\r\n" * 99, "text"),
        ("Zeit;Wert in µV\n0,5;1\n".encode("utf-16"), "text"),
        (b"\x89PNG\r\n" + bytes(99), "a picture"),
        (b"PK\x03\x04" + bytes(99), "compressed"),
    ],
)
def test_text_and_other_files_are_never_samples(tmp_path, data, kind):
    (tmp_path / "a.cu8").write_bytes(data)
    with pytest.raises(ValueError, match=f"it is {kind}"):
        open_recording(tmp_path / "a.cu8", format="cs16")


@pytest.mark.parametrize(
    "variables",
    [
        {"x": IQ, "Fs": 2e6, "fc": 915e6, "t": np.arange(len(IQ))},
        {
            "rx": {
                "data": IQ[:, None].astype(complex),
                "sample_rate": 2e6,
                "center_frequency": 915e6,
            }
        },
        {"I": IQ.real, "Q": IQ.imag, "fs": 2_000_000, "Fc": 915e6},
        {"Y": np.c_[IQ.real, IQ.imag], "XDelta": 5e-7, "InputCenter": 915e6, "note": "mine"},
    ],
)
def test_matlab_files(tmp_path, variables):
    savemat(file := io.BytesIO(), variables, do_compression=True)
    (tmp_path / "a.dat").write_bytes(file.getvalue())
    recording = open_recording(tmp_path / "a.dat", format="cs16")
    assert (recording.sample_rate, recording.center_frequency) == (2e6, 915e6)
    np.testing.assert_array_equal(recording.read(), IQ)


def test_matlab_version_7_3(tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["x"], file["fs"] = IQ.view([("real", "f4"), ("imag", "f4")])[None], [[2e6]]
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert open_recording(path).sample_rate == 2e6
    np.testing.assert_array_equal(open_recording(path).read(), IQ)


def test_a_matlab_file_of_two_signals_is_ambiguous(tmp_path):
    savemat(tmp_path / "a.mat", {"tx": IQ, "rx": IQ})
    with pytest.raises(ValueError, match="any of tx, rx could be the samples"):
        open_recording(tmp_path / "a.mat")


def test_folders_and_wildcards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "day/empty").mkdir(parents=True)
    for name in "day/b.CU8", "day/.hidden.cu8", "day/c.bin", "a[1].cs8", "d.cs8":
        encoded(IQ, "cu8").tofile(name)
    (tmp_path / "day/notes.txt").write_text("heard at noon\n")

    def found(*names, **options):
        return [name.replace("\\", "/") for name in list_recordings(names, **options)]

    assert found("day", "a[1].cs8", "*.cs8") == ["day/b.CU8", "a[1].cs8", "d.cs8"]
    assert found("day", any_extension=True) == ["day/b.CU8", "day/c.bin"]
    with pytest.raises(ValueError, match="no recording"):
        found("day/empty")
