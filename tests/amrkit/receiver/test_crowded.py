import json

import numpy as np
import pytest
from scipy.signal import firwin, lfilter

from amrkit.receiver import classify
from simulate import generate
from simulate.impairments import distort
from simulate.link import Link
from simulate.modulators import frequency_modulated
from simulate.scenes import Emission, compose
from simulate.scenes.messages import morse, programme
from simulate.scenes.transmission import low_pass

SAME = {"GFSK": "2FSK", "GMSK": "MSK"}


def names(signals):
    return [SAME.get(signal.modulation, signal.modulation) for signal in signals]


def tone(frequency, n_samples):
    return np.exp(2j * np.pi * frequency * np.arange(n_samples))


def voice(n_samples, period, seed):
    audio = programme(n_samples // period, np.random.default_rng(seed), allow_noise=False)
    return np.fft.ifft(np.fft.fft(audio), n_samples) * period


@pytest.mark.parametrize("count", [60, 150])
def test_every_carrier_of_a_raster_has_its_row(count):
    offsets = np.linspace(-0.45, 0.45, count)
    sent = [Emission("QPSK", 0, 300_000, offset, 2 * count, 25) for offset in offsets]
    found = classify(compose(sent, 300_000, rng=0))
    assert sorted(signal.offset for signal in found) == pytest.approx(offsets, abs=0.1 / count)
    assert names(found).count("QPSK") >= 0.97 * count
    assert len({signal.emitter for signal in found}) == count


def test_evenly_spaced_bursts_at_once():
    sent = [Emission("QPSK", 50_000, 40_000, offset, 20, 25) for offset in np.arange(-2, 3) * 0.16]
    assert names(classify(compose(sent, 200_000, rng=0))) == ["QPSK"] * 5


@pytest.mark.parametrize("lead_db", [27, 45, 60])
def test_a_strong_burst_does_not_hide_a_weak_one(lead_db):
    strong = low_pass(
        generate("QPSK", 1, 60_000, np.inf, samples_per_symbol=16, rng=0).iq[0], 0.05, 30
    )
    strong = np.pad(strong * np.hanning(60_000) ** 0.05, 70_000) * tone(-0.25, 200_000)
    iq = compose([Emission("BPSK", 80_000, 40_000, 0.25, 16, 15)], 200_000, noise_dbfs=0, rng=0)
    assert names(classify(iq + strong * 10 ** ((3 + lead_db) / 20))) == ["QPSK", "BPSK"]


def test_a_change_of_modulation_starts_a_new_row():
    sent = [
        Emission("BPSK", 0, 150_000, 0.1, 8, 25),
        Emission("16QAM", 150_000, 850_000, 0.1, 8, 25),
    ]
    found = classify(compose(sent, 1_000_000, rng=0))
    assert names(found) == ["BPSK", "16QAM"]
    assert found[1].start_sample == pytest.approx(150_000, abs=5000)


def test_a_retune_ends_a_signal(tmp_path):
    compose([Emission("QPSK", 0, 200_000, 0.1, 10, 25)], 200_000, rng=0).tofile(
        tmp_path / "a.sigmf-data"
    )
    captures = [
        {"core:sample_start": 0, "core:frequency": 100e6, "core:datetime": "2026-03-01T12:00:00Z"},
        {"core:sample_start": 50_000, "core:frequency": 100e6},
        {"core:sample_start": 120_000, "core:frequency": 200e6},
    ]
    fields = {"core:datatype": "cf32_le", "core:sample_rate": 1e6}
    (tmp_path / "a.sigmf-meta").write_text(json.dumps({"global": fields, "captures": captures}))
    first, second = classify(tmp_path / "a.sigmf-meta")
    assert (first.n_samples, second.start_sample, second.n_samples) == (120_000, 120_000, 80_000)
    assert (first.frequency_hz, second.frequency_hz) == pytest.approx((100.1e6, 200.1e6), abs=20)
    assert (second.start_s, second.duration_s) == (0.12, 0.08)
    assert second.time == "2026-03-01T12:00:00.120000Z"
    assert first.emitter != second.emitter
    (only,) = classify(tmp_path / "a.sigmf-meta", band=(200e6, 200.2e6))
    assert only.frequency_hz == pytest.approx(200.1e6, abs=20)


def test_close_packets_are_a_row_each_and_one_emitter():
    starts = 5000 + 18_000 * np.arange(20)
    sent = [Emission("2FSK", start, 10_000, -0.2, 25, 25) for start in starts]
    found = classify(compose(sent, 380_000, rng=0))
    assert [signal.start_sample for signal in found] == pytest.approx(starts, abs=100)
    assert set(names(found)) == {"2FSK"}
    assert {signal.emitter for signal in found} == {1}


def test_like_bursts_on_one_frequency_keep_their_own_names():
    kinds = ["QPSK"] * 6 + ["16QAM", "QPSK", "BPSK", "QPSK", "8PSK", "QPSK"]
    sent = [Emission(name, 5000 + 20_000 * k, 12_000, 0.2, 10, 25) for k, name in enumerate(kinds)]
    found = classify(compose(sent, 250_000, rng=0))
    assert names(found) == kinds
    assert all(signal.symbols is not None for signal in found)


@pytest.mark.parametrize("rate", [2.4e6, 10e6])
def test_a_slow_signal_in_a_fast_recording(rate):
    n_samples = int(1.5 * rate)
    slow = generate("BPSK", 1, 1500, np.inf, samples_per_symbol=10, rng=0).iq[0]
    iq = compose([], n_samples, noise_dbfs=0, rng=0)
    envelope = np.interp(np.arange(n_samples) * 1000 / rate, np.arange(1500), slow)
    iq += np.sqrt(10**2.5 * 100 / rate) * envelope * tone(0.1, n_samples)
    (signal,) = classify(iq, rate)
    assert (signal.modulation, signal.symbol_rate_hz) == ("BPSK", pytest.approx(100, rel=0.02))


@pytest.mark.parametrize("n_samples", [10_000, 100_000, 500_000])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_tone(n_samples, noise):
    iq = tone(0.125, n_samples) + noise * compose([], n_samples, noise_dbfs=0, rng=0)
    (signal,) = classify(iq, 2e6)
    assert (signal.modulation, signal.offset_hz) == (
        "CW",
        pytest.approx(250e3, abs=2e6 / n_samples),
    )
    assert signal.n_samples == pytest.approx(n_samples, rel=0.01)


@pytest.mark.parametrize("name", ["BPSK", "QPSK", "16QAM", "GMSK", "4FSK"])
def test_a_signal_without_noise(name):
    iq = generate(name, 1, 30_000, np.inf, samples_per_symbol=8, rng=0).iq[0]
    assert names(classify(iq)) == [SAME.get(name, name)]


@pytest.mark.parametrize("name", ["BPSK", "QPSK", "8PSK", "16QAM", "64QAM"])
@pytest.mark.parametrize("snr_db", [25, np.inf])
def test_frames_of_one_sample_per_symbol(name, snr_db):
    (signal,) = classify(generate(name, 1, 1024, snr_db, rng=0).iq[0])
    assert (signal.modulation, signal.samples_per_symbol) == (name, pytest.approx(1))


@pytest.mark.parametrize("seed", range(3))
def test_a_step_of_gain_adds_nothing(seed):
    iq = compose([Emission("QPSK", 0, 400_000, 0.2, 10, 25)], 400_000, rng=seed)
    iq[150_000 + 40_000 * seed :] *= 2
    assert names(classify(iq)) == ["QPSK"]


def test_an_image_is_no_station_but_a_station_at_the_mirror_frequency_is():
    strong = Emission("QPSK", 0, 200_000, 0.2, 20, 45)
    for sent in [strong], [strong, Emission("GMSK", 0, 200_000, -0.2, 20, 25)]:
        iq = compose(sent, 200_000, rng=0)[None]
        distort(iq, Link(iq_gain_db=0.5, iq_phase=0.05), np.random.default_rng(0))
        assert sorted(s.modulation for s in classify(iq[0])) == sorted(s.modulation for s in sent)


@pytest.mark.parametrize("index", [0.7, 1, 2])
def test_three_tones_are_not_four(index):
    tones = np.random.default_rng(0).integers(-1, 2, 2000).repeat(20) * index / 20
    iq = 0.2 * frequency_modulated(tones + 0.1) + compose([], 40_000, rng=0)
    assert names(classify(iq)) == ["unknown"]


def test_a_hopper_is_one_emitter():
    offsets = np.random.default_rng(0).permutation(np.linspace(-0.4, 0.4, 25))
    sent = [Emission("GFSK", 2000 + 15_000 * k, 12_000, f, 40, 25) for k, f in enumerate(offsets)]
    found = classify(compose(sent, 380_000, rng=0))
    assert [signal.offset for signal in found] == pytest.approx(offsets, abs=0.003)
    assert {signal.emitter for signal in found} == {1}


def test_a_drifting_satellite_is_one_row():
    drift = {"carrier_drift": -0.03 / 2_500_000}
    (signal,) = classify(
        compose([Emission("BPSK", 0, 2_500_000, 0.2, 100, 25, drift)], 2_500_000, rng=0)
    )
    assert (signal.modulation, signal.n_samples) == ("BPSK", pytest.approx(2_500_000, rel=0.01))
    assert signal.bandwidth == pytest.approx(0.0117, rel=0.15)


def test_a_pulse_train_is_a_row_for_each_pulse_and_one_emitter():
    iq = compose([], 400_000, rng=0)
    starts = np.arange(3000, 390_000, 16_000)
    for start in starts:
        iq[start : start + 1000] += 0.2 * frequency_modulated(np.linspace(0.1, 0.25, 1000))
    found = classify(iq)
    assert [signal.start_sample for signal in found] == pytest.approx(starts, abs=50)
    assert {(signal.modulation, signal.emitter) for signal in found} == {("chirp", 1)}


@pytest.mark.parametrize("name", ["AM-DSB", "AM-SSB", "FM"])
def test_an_over_of_speech_is_one_row(name):
    audio = voice(1_200_000, 40, seed=4)
    forms = {
        "AM-DSB": 1 + 0.8 * audio.real,
        "AM-SSB": 3 * audio,
        "FM": frequency_modulated(0.01 * audio.real),
    }
    iq = compose([], 1_600_000, rng=0) + np.pad(0.1 * forms[name] * tone(0.2, 1_200_000), 200_000)
    (signal,) = classify(iq)
    assert (signal.modulation, signal.n_samples) == (name, pytest.approx(1_200_000, rel=0.1))


def test_an_over_of_morse_is_one_row():
    lengths = morse(160, np.random.default_rng(0)).astype(int) * 2400
    key = low_pass(np.repeat(np.resize([1.0, 0.0], len(lengths)), lengths), 1e-3, 2)
    iq = compose([], len(key), rng=0) + 0.03 * key * tone(-0.1, len(key))
    (signal,) = classify(iq)
    assert (signal.modulation, signal.samples_per_symbol) == ("OOK", pytest.approx(2400, rel=0.02))


def test_a_burst_in_a_passband_is_measured_against_the_passbands_noise():
    iq = compose([Emission("BPSK", 80_000, 50_000, 1 / 32, 40, 15)], 220_000, rng=0)
    audio = low_pass(iq, 0.027, 30, 1 / 32).real + compose([], 220_000, noise_dbfs=-100, rng=1).real
    (signal,) = classify(audio, 48_000)
    assert (signal.modulation, signal.n_samples) == ("BPSK", pytest.approx(50_000, rel=0.03))
    assert signal.snr_db == pytest.approx(14.3, abs=2)


def test_steady_signals_on_a_floor_of_filtered_noise_are_measured_against_it():
    sent = [Emission("QPSK", 0, 60_000, offset, 50, 14) for offset in (-0.08, 0.05)]
    iq = low_pass(compose(sent, 60_000, rng=0), 0.15, 40) + compose(
        [], 60_000, noise_dbfs=-70, rng=1
    )
    found = classify(iq)
    assert sorted(signal.offset for signal in found) == pytest.approx([-0.08, 0.05], abs=0.005)
    assert [signal.snr_db for signal in found] == pytest.approx([13.3, 13.3], abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_sidelobes_of_a_filter_are_not_signals(seed):
    assert not classify(lfilter(firwin(81, 0.25), 1, compose([], 50_000, rng=seed)))


def test_a_carrier_beside_a_stronger_burst_is_no_key_click():
    iq = compose([Emission("QPSK", 50_000, 100_000, -0.2, 10, 40)], 200_000, rng=0)
    assert names(classify(iq + 0.01 * tone(0.25, 200_000))) == ["CW", "QPSK"]


def test_short_ofdm_packets_in_quick_succession_are_a_row_each():
    lengths = np.resize([2700, 1100], 20)
    starts = 500 + np.cumsum(lengths + 300) - lengths
    sent = [Emission("OFDM", k, n, 0.05, 2, 30) for k, n in zip(starts, lengths, strict=True)]
    found = classify(compose(sent, 46_000, rng=0))
    assert names(found) in (["OFDM"] * 19, ["OFDM"] * 20)  # so few symbols can pass for noise
    assert all(np.abs(starts - signal.start_sample).min() < 30 for signal in found)


def test_a_hopper_that_repeats_a_channel_or_skips_a_hop_is_still_one():
    offsets = [0.3, -0.1, 0.2, -0.3, 0.1, 0.1, -0.2, 0.3, 0.3, 0.3, -0.4, 0.2]
    starts = 2000 + 12_000 * np.r_[:7, 13:18]
    sent = [Emission("GFSK", k, 12_000, f, 40, 25) for k, f in zip(starts, offsets, strict=True)]
    assert {signal.emitter for signal in classify(compose(sent, 220_000, rng=0))} == {1}


def test_a_far_stronger_burst_in_its_channel_at_another_time_does_not_hide_a_signal():
    sent = [
        Emission("chirp", 10_000, 80_000, 0.1, 12, 60),
        Emission("QPSK", 150_000, 90_000, 0.08, 50, 15),
    ]
    assert "QPSK" in names(classify(compose(sent, 400_000, noise_dbfs=-80, rng=0)))


def test_a_click_does_not_take_the_place_of_the_burst_that_it_falls_in():
    iq = compose([Emission("QPSK", 100_000, 90_000, 0.1, 40, 12)], 300_000, rng=0)
    iq[140_000] += 30
    longest = max(classify(iq), key=lambda signal: signal.n_samples)
    assert longest.n_samples == pytest.approx(90_000, rel=0.05)


def test_a_burst_that_looks_like_noise_is_still_reported():
    noise = compose([], 200_000, noise_dbfs=-5, rng=1)
    iq = compose([], 500_000, rng=0)
    iq[150_000:350_000] += low_pass(noise, 0.03, 60, 0.2)
    (found,) = classify(iq)
    assert found.modulation in ("unknown", "OFDM")
    assert (found.offset, found.n_samples) == pytest.approx((0.2, 200_000), rel=0.02)


def test_a_tone_at_a_quarter_of_an_audio_rate_is_not_taken_for_an_offset():
    audio = 0.1 * tone(0.25, 100_000).real + compose([], 100_000, rng=0).real
    (found,) = classify(audio, 8000)
    assert (found.modulation, round(found.offset_hz)) == ("CW", 2000)


def test_a_loud_burst_with_no_name_is_reported_whatever_the_detector_made_of_it():
    rng, n = np.random.default_rng(60), np.arange(24_000)
    iq = 0.03 * rng.normal(size=(40_000, 2)).view(complex)[:, 0]
    carrier = np.exp(2j * np.pi * rng.uniform(-0.1, 0.1) * n)
    iq[8000:32_000] += rng.uniform(0.15, 0.6) * np.cos(0.05 * n) * carrier
    assert [signal.n_samples for signal in classify(iq)] == [pytest.approx(24_000, rel=0.01)]


def test_a_weak_answer_on_the_channel_of_a_far_stronger_call():
    sent = [
        Emission("QPSK", 20_000, 100_000, 0.1, 12, 75),
        Emission("BPSK", 200_000, 100_000, 0.1, 12, 18),
    ]
    assert names(classify(compose(sent, 400_000, noise_dbfs=-80, rng=0))) == ["QPSK", "BPSK"]


@pytest.mark.parametrize(("frequency", "expected"), [(0, []), (0.01, ["CW"])])
def test_an_offset_that_steps_is_no_carrier(frequency, expected):
    iq = compose([], 1_000_000, noise_dbfs=0, rng=0)
    iq[400_000:433_000] += 0.3 * tone(frequency, 33_000)
    assert names(classify(iq)) == expected


@pytest.mark.parametrize("slope", [-5.5e-9, 9.4e-9, 3e-8])
def test_a_drifting_carrier_is_one_carrier(slope):
    times = np.arange(600_000)
    iq = compose([], len(times), noise_dbfs=0, rng=0)
    (signal,) = classify(iq + 0.7 * np.exp(2j * np.pi * (0.1 + slope / 2 * times) * times), 1)
    assert signal.modulation == "CW"
    assert signal.parameters["drift_hz_per_s"] == pytest.approx(slope, rel=0.05)


@pytest.mark.parametrize(("level", "n_samples"), [(1, 3000), (1, 33_000), (30, 33_000)])
@pytest.mark.parametrize("frequency", [0.01, 0.123, -0.3])
def test_a_tone_shorter_than_a_row(level, n_samples, frequency):
    iq = compose([], 1_000_000, noise_dbfs=0, rng=0)
    iq[400_000:][:n_samples] += level * tone(frequency, n_samples)
    (signal,) = classify(iq)
    assert (signal.modulation, signal.offset) == (
        "CW",
        pytest.approx(frequency, abs=0.2 / n_samples),
    )


def test_the_thump_of_an_am_receiver_is_no_part_of_its_packets():
    rate, times = 12_500, np.arange(40_000)
    packet = generate("MSK", 1, 2500, np.inf, samples_per_symbol=rate / 2400, rng=0).iq[0]
    audio = np.random.default_rng(0).normal(0, 0.01, len(times))
    for start in 8000, 12_000:
        audio[start:][:2500] += (packet * tone(1800 / rate, 2500)).real
        for edge, sign in (start, 3), (start + 2500, -3):
            audio[edge:] += sign * np.exp(-times[: len(times) - edge] / 500)
    assert names(classify(audio, rate)) == ["MSK", "MSK"]


def test_a_weak_burst_just_before_a_strong_chirp_is_not_its_start():
    sent = [
        Emission("QPSK", 20_000, 70_000, 0.1, 12, 20),
        Emission("chirp", 99_000, 110_000, 0.1, 12, 65),
    ]
    found = classify(compose(sent, 300_000, noise_dbfs=-80, rng=0))
    assert names(found) == ["QPSK", "chirp"]
    assert found[0].snr_db == pytest.approx(20, abs=2)


def test_a_click_before_a_burst_is_not_a_pulse():
    iq = compose([Emission("QPSK", 100_000, 100_000, 0.1, 12, 20)], 262_144, noise_dbfs=0, rng=0)
    iq[70_000:70_040] += 6 * tone(0.1, 40) * np.hanning(40)
    assert names(classify(iq)) == ["QPSK"]


@pytest.mark.parametrize("name", ["CW", "QPSK"])
@pytest.mark.parametrize("stop", [120_000, 168_000])
def test_a_narrow_signal_where_a_wide_and_far_stronger_one_comes_later(name, stop):
    sent = [
        Emission(name, 50_000, stop - 50_000, 0.11, 100, 30),
        Emission("chirp", 174_000, 70_000, 0.08, 11, 70),
    ]
    assert names(classify(compose(sent, 262_144, noise_dbfs=-80, rng=0))) == [name, "chirp"]
