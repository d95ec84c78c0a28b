import csv
import io
import os
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amrkit.recordings import Recording, open_recording
from amrkit.recordings.names import tuning_in_name

# Multiples of 1/128, which every format holds exactly.
LEVELS = np.random.default_rng(0).integers(-128, 128, (1000, 2))
SAMPLES = (LEVELS @ [1, 1j] / 128).astype(np.complex64)
CU8 = (LEVELS + 128).astype("u1")
CS16 = (LEVELS * 256).astype("<i2")
AUDIO = np.cos(0.7 * np.arange(4000)).astype(np.float32)


def pipe_in(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))


@pytest.mark.parametrize(
    ("names", "stored"),
    [
        ("a.cu8 a.uc8 A.CU8 a.complex16u", CU8),
        ("a.cs8 a.c8 a.complex16s a.sc8", LEVELS.astype("i1")),
        ("a.cs16 a.c16 a.Complex32s a.sc16", CS16),
        ("a.cu16 a.complex32u", (LEVELS * 256 + 32768).astype("<u2")),
        ("a.cf32 a.cfile a.complex a.fc32 gqrx_20240101_120000_433920000_1800000_fc.raw", SAMPLES),
        ("a.cf64", SAMPLES.astype(complex)),
    ],
)
def test_raw_files_are_read_up_to_their_last_whole_sample(tmp_path, names, stored):
    for name in names.split():
        (tmp_path / name).write_bytes(stored.tobytes() + b"\x01")
        recording = open_recording(tmp_path / name)
        assert (recording.n_samples, recording.is_real) == (1000, False)
        np.testing.assert_array_equal(recording.read(), SAMPLES, strict=True)


@pytest.mark.parametrize(
    ("name", "rate", "center"),
    [
        ("g001_433.92M_250k.cu8", 250e3, 433.92e6),
        ("G002_868.3MHZ_1024KSPS.CU8", 1024e3, 868.3e6),
        ("t1_868.950M_1M6.cu8", 1.6e6, 868.95e6),
        ("door_433.92M_2.4M.cu8", 2.4e6, 433.92e6),
        ("gqrx_20240101_120000_433920000_1800000_fc.raw", 1.8e6, 433.92e6),
        ("SDRSharp_20240101_120000Z_145800000Hz_IQ.wav", None, 145.8e6),
        ("HDSDR_20240101_120000Z_7100kHz_RF.wav", None, 7.1e6),
        ("HackRF-20240101_120000-433_92MHz-2_5MSps-2MHz.complex16s", 2.5e6, 433.92e6),
        ("2024-01-01_12-00-00_6000000SPS_1701300000Hz.cs16", 6e6, 1701.3e6),
        ("l1_1.57542GHz_10Msps.cs8", 10e6, 1575.42e6),
        ("fsk_50k_433.92M_250k.cu8", 250e3, 433.92e6),
        ("lora_125kHz_868.1MHz_1Msps.cf32", 1e6, 868.1e6),
        ("lora_868.1MHz_125kHz_1Msps.cf32", 1e6, 868.1e6),
        ("ft8_20m.wav", None, None),
        ("FT8_40M_12K.CS16", 12e3, None),
        ("range_50m_315M_250k.cu8", 250e3, 315e6),
        ("sigdigger_20240101_120000Z_2400000_433920000_float32_iq.raw", 2.4e6, 433.92e6),
        ("name-f4.339200e+08-s2.000000e+06-t20240101120000.cfile", 2e6, 433.92e6),
        ("20240101T120000Z_7100000_iq.wav", None, 7.1e6),
        ("kiwi_2024-01-01T12_00_00Z_7100.50_iq.wav", None, 7100.5e3),
        ("dot11a_24mbps.cs16", None, None),
        ("afsk_1200Hz_0k_2024.cf32", None, None),
    ],
)
def test_names_give_rate_and_centre(name, rate, center):
    assert tuning_in_name(Path(name)) == (rate, center)


def test_options_override_the_name(tmp_path):
    path = tmp_path / "g001_433.92M_250k.cu8"
    CS16.tofile(path)
    recording = open_recording(path, format="CS16", sample_rate=1e6)
    assert (recording.sample_rate, recording.center_frequency) == (1e6, 433.92e6)
    np.testing.assert_array_equal(recording.read(), SAMPLES)


ARRAYS = {
    "complex64": SAMPLES,
    "big-endian complex128": SAMPLES.astype(">c16"),
    "row": SAMPLES[None],
    "strided": np.repeat(SAMPLES, 2)[::2],
    "interleaved": CS16,
    "unsigned": CU8,
    "transposed": CS16.T,
    "planar": np.ascontiguousarray(CS16.T),
    "planar columns": np.asfortranarray(LEVELS / 128),
}


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_arrays_agree_in_memory_and_on_disk(tmp_path, array):
    path = tmp_path / "a.npy"
    np.save(path, array)
    for recording in Recording.from_samples(array), open_recording(path):
        np.testing.assert_array_equal(recording.read(), SAMPLES, strict=True)
    os.truncate(path, path.stat().st_size - 1)
    np.testing.assert_array_equal(open_recording(path).read(), SAMPLES[:-1])


@given(st.integers(1, 100_000), st.integers(200, 70_000))
def test_blocks_have_the_size_asked_for_and_lose_nothing(n_samples, size):
    samples = np.resize(SAMPLES, n_samples)
    blocks = list(Recording.from_samples(samples).blocks(size))
    assert {len(block) for block in blocks[:-1]} <= {size}
    np.testing.assert_array_equal(np.concatenate(blocks), samples)


@pytest.mark.parametrize("stored", [AUDIO, AUDIO + 0j, AUDIO * 1j, AUDIO * (1 + 1j), AUDIO + 0.1j])
def test_audio_stored_as_iq_is_real(stored):
    recording = Recording.from_samples(stored)
    assert recording.is_real
    np.testing.assert_array_equal(recording.read(), AUDIO, strict=True)


def test_baseband_without_q_and_iq_after_a_real_start_stay_complex():
    bpsk = np.repeat(np.sign(LEVELS[:, 0] + 0.5), 8) + 0j
    assert not Recording.from_samples(bpsk).is_real
    assert not Recording.from_samples(np.r_[np.tile(AUDIO, 20), SAMPLES]).is_real
    assert not Recording.from_samples(np.r_[np.zeros(70_000), SAMPLES]).is_real


def test_standard_input(monkeypatch):
    pipe_in(monkeypatch, np.tile(CU8, (200, 1)).tobytes() + b"\x80")
    recording = open_recording("-", format="cu8")
    assert recording.n_samples is None
    np.testing.assert_array_equal(recording.read(), np.tile(SAMPLES, 200))

    pipe_in(monkeypatch, (AUDIO + 0j).tobytes())
    np.testing.assert_array_equal(open_recording("-", format="cf32").read(), AUDIO, strict=True)

    np.save(file := io.BytesIO(), SAMPLES)
    pipe_in(monkeypatch, file.getvalue())
    np.testing.assert_array_equal(open_recording("-").read(), SAMPLES)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_may_split_samples(tmp_path):
    path = tmp_path / "live_250k.cs16"
    os.mkfifo(path)

    def write():
        data = CS16.tobytes()
        with path.open("wb", buffering=0) as file:
            for start in range(0, len(data), 7):
                file.write(data[start : start + 7])

    writer = threading.Thread(target=write, daemon=True)
    writer.start()
    recording = open_recording(path)
    assert recording.sample_rate == 250e3
    np.testing.assert_array_equal(recording.read(), SAMPLES)


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = tmp_path / "long.cu8"
    CU8.tofile(path)
    os.truncate(path, 40_000_000)
    tracemalloc.start()
    n_samples = sum(map(len, open_recording(path).blocks(1 << 16)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_samples == 20_000_000
    assert peak < 8e6


def npy_bytes(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


BAD = [
    ("a.bin", b"1234", {}, "give --format"),
    ("a.raw", b"1234", {}, "give --format"),
    ("a.cu8", b"", {}, "empty"),
    ("a.cf32", b"1234", {}, "no samples"),
    ("a.cu8.gz", b"\x1f\x8b12", {"format": "cu8"}, "compressed"),
    ("a.sigmf-data", b"1234", {}, "a.sigmf-meta is missing"),
    ("a.sigmf", b"1234", {}, "not a SigMF archive"),
    ("a.wav", b"1234", {}, "header"),
    ("a.cu8", b"1234", {"sample_rate": 0}, "positive"),
    ("a.cu8", b"1234", {"center_frequency": float("nan")}, "centre frequency"),
    ("a.cu8", b"1234", {"channel": 1}, "no channel 1"),
    ("a.cf32", np.array([1, 2j, np.nan], "c8").tobytes(), {}, "sample 2 is NaN"),
    ("a.cf64", np.array([1j, 1e300]).tobytes(), {}, "sample 1 is NaN or infinite"),
    ("a.npy", npy_bytes(np.array([{}, {}])), {}, "must be numbers"),
    ("a.npy", npy_bytes(np.ones((3, 8), complex)), {}, r"shape \(3, 8\)"),
]


@pytest.mark.parametrize(("name", "data", "options", "cause"), BAD, ids=[bad[3] for bad in BAD])
def test_errors_name_the_file_and_the_cause(tmp_path, name, data, options, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        open_recording(tmp_path / name, **options).read()


def test_other_mistakes(tmp_path):
    with pytest.raises(FileNotFoundError):
        open_recording(tmp_path / "absent.cu8")
    with pytest.raises(ValueError, match="folder"):
        open_recording(tmp_path)
    with pytest.raises(ValueError, match=r"unknown format 'cu7'.*cu8"):
        open_recording("-", format="cu7")


def test_outside_recordings_open_as_labelled(shared_data):
    with (shared_data / "recordings/labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        recording = open_recording(shared_data / "recordings" / row["file"])
        assert len(recording.read()) == recording.n_samples
        assert recording.is_real == (row["file"].endswith(".wav") or "Q=0" in str(row))
        if recording.sample_rate:
            assert recording.sample_rate == float(row["sample_rate_hz"])
