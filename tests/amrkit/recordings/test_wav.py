import io
import struct
import sys

import numpy as np
import pytest
import soundfile

from amrkit.recordings import open_recording
from simulate.scenes import Emission, compose

COLUMNS = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
PCM = (COLUMNS * 32767).astype("<i2")
SAMPLES = PCM @ [1, 1j] / 32768


def chunk(name, body, length=None):
    return name + struct.pack("<I", len(body) if length is None else length) + body


def wav(*chunks):
    stereo = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 48000, 192000, 4, 16))
    return chunk(b"RIFF", b"WAVE" + stereo + b"".join(chunks))


def opened(tmp_path, data, name="a.wav"):
    (tmp_path / name).write_bytes(data)
    return open_recording(tmp_path / name)


@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        *(
            (container, subtype)
            for container in ("WAV", "WAVEX", "RF64")
            for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
        ),
        ("WAV", "ULAW"),
        ("WAV", "IMA_ADPCM"),
        ("FLAC", "PCM_16"),
        ("W64", "PCM_24"),
    ],
)
def test_every_width_agrees_with_libsndfile(tmp_path, container, subtype):
    path = tmp_path / "a.WAV"
    for columns, weights in (COLUMNS, [1, 1j]), (COLUMNS[:999, :1], [1]):
        soundfile.write(path, columns, 96000, subtype, format=container)
        recording = open_recording(path)
        expected = soundfile.read(path, dtype="float32", always_2d=True)[0] @ weights
        assert (recording.sample_rate, recording.is_real) == (96000, len(weights) == 1)
        np.testing.assert_array_equal(recording.read()[:999], expected[:999])
        assert recording.n_samples - len(expected) in (0, -1)  # libsndfile may count the pad byte


@pytest.mark.parametrize("declared", [0, 400, 401, 5000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wrong_data_length_loses_nothing(tmp_path, declared):
    recording = opened(tmp_path, wav(chunk(b"data", PCM.tobytes() + b"\0", declared)))
    np.testing.assert_array_equal(recording.read(), SAMPLES)
    assert "header gives" in recording.notes[0]


@pytest.mark.parametrize("tail", [chunk(b"LIST", b"INFO" + bytes(500)), b"TAG" + b"x" * 125])
def test_what_follows_the_samples_is_not_read_as_samples(tmp_path, tail):
    recording = opened(tmp_path, wav(chunk(b"data", PCM.tobytes())) + tail)
    np.testing.assert_array_equal(recording.read(), SAMPLES)
    assert not recording.notes


def test_kiwisdr_files_have_many_data_chunks(tmp_path):
    parts = [chunk(b"kiwi", bytes(10)) + chunk(b"data", p.tobytes()) for p in np.split(PCM, 4)]
    np.testing.assert_array_equal(opened(tmp_path, wav(*parts)).read(), SAMPLES)


def test_the_header_outranks_the_name(tmp_path):
    data, name = chunk(b"data", PCM.tobytes()), "HDSDR_7100kHz_250k_RF.wav"
    auxi = chunk(b"auxi", bytes(32) + struct.pack("<I", 7_100_500) + bytes(32))
    xml = chunk(b"auxi", '<?xml version="1.0"?><Definition/>'.encode("utf-16-le"))
    console = '<?xml version="1.0"?><Definition RadioCenterFreq="7100250" SampleRate="48000"/>'
    for chunks, center in (
        ((auxi, data), 7_100_500),
        ((data, auxi), 7_100_500),
        ((xml, data), 7.1e6),
        ((chunk(b"auxi", console.encode("utf-16")), data), 7_100_250),
    ):
        recording = opened(tmp_path, wav(*chunks), name)
        assert (recording.sample_rate, recording.center_frequency) == (48000, center)


def test_a_header_is_recognised_under_any_name_and_in_a_pipe(tmp_path, monkeypatch):
    data = wav(chunk(b"data", PCM.tobytes(), 0))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
    for recording in opened(tmp_path, data, "a.cu8"), open_recording("-"):
        assert recording.sample_rate == 48000
        np.testing.assert_array_equal(recording.read(), SAMPLES)


def test_one_of_two_channels_is_real(tmp_path):
    opened(tmp_path, wav(chunk(b"data", PCM.tobytes())))
    recording = open_recording(tmp_path / "a.wav", channel=1)
    assert recording.is_real
    np.testing.assert_array_equal(recording.read(), SAMPLES.imag)


@pytest.mark.parametrize("length", [0, 1000, 0x80808080])
def test_samples_that_spell_a_chunk_at_a_wrapped_length_are_samples(tmp_path, length):
    fmt = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 48000, 96000, 2, 8))
    samples = (PCM[:200] // 256 + 128).astype("u1").tobytes()
    start = chunk(b"RIFF", b"WAVE" + fmt + chunk(b"data", samples))
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(start + chunk(b"wxyz", b"", length))
        file.truncate(len(start) + 2**32)
    assert open_recording(tmp_path / "a.wav").n_samples == 2**31 + 200


AUDIO = compose([Emission("8FSK", 0, 30_000, 0.15, 96, 30)], 30_000, rng=0).real
HISS = np.random.default_rng(1).normal(0, AUDIO.std() / 10, 30_000)


@pytest.mark.parametrize(
    "channels",
    [
        (AUDIO, AUDIO + np.sign(HISS) / 32768),
        (AUDIO, 0.9 * AUDIO),
        (AUDIO, np.roll(AUDIO, 1)),
        (AUDIO, AUDIO + HISS),
        (AUDIO, HISS),
        (HISS, AUDIO),
    ],
)
def test_mono_audio_saved_as_stereo_is_audio(tmp_path, channels):
    soundfile.write(tmp_path / "a.wav", np.column_stack(channels), 12_000)
    recording = open_recording(tmp_path / "a.wav")
    assert recording.is_real
    np.testing.assert_allclose(recording.read(), AUDIO, atol=1e-4)


@pytest.mark.parametrize("name", ["BPSK", "QPSK", "AM-DSB", "CW", "OOK"])
@pytest.mark.parametrize("offset", [0, 0.001, 0.125])
def test_i_and_q_stay_complex(tmp_path, name, offset):
    iq = compose([Emission(name, 0, 30_000, offset, 16, 30)], 30_000, rng=0)
    soundfile.write(tmp_path / "a.wav", iq.view("f4").reshape(-1, 2), 12_000)
    assert not open_recording(tmp_path / "a.wav").is_real
