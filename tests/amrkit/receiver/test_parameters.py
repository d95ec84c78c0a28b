from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample, resample_poly

import amrkit
from amrkit.receiver import Recogniser
from amrkit.receiver.measure.systems import SHIPPED_SYSTEMS, read_systems
from benchmarks import known_parameters
from benchmarks.links import link
from simulate import generate
from simulate.scenes import compose
from simulate.scenes.transmission import low_pass
from simulate.speech import speech

RATE = 1e6


def heard(x, bandwidth, snr_db=15, rate=RATE, **options):
    """Return the strongest signal, when `x` is received at this SNR in its `bandwidth`."""
    x = np.pad(x / np.sqrt(np.mean(np.abs(x) ** 2)), 3000)
    noise = np.random.default_rng(0).normal(size=(len(x), 2)) @ [1, 1j]
    x = x * np.exp(0.7j * np.arange(len(x))) + noise / np.sqrt(2 * bandwidth * 10 ** (snr_db / 10))
    found = amrkit.classify(x, rate, **options)
    return max(found, key=lambda signal: signal.n_samples * 10 ** (signal.power_dbfs / 10))


def clean(name, n_samples, period, **settings):
    return generate(name, 1, n_samples, np.inf, rng=0, samples_per_symbol=period, **settings).iq[0]


def swept(frequency):
    return np.exp(2j * np.pi * np.cumsum(frequency))


def assert_measured(signal, **truth):
    for name, value in truth.items():
        assert signal.parameters[name] == pytest.approx(value, rel=0.05), name


@pytest.mark.parametrize(("name", "roll_off"), [("QPSK", 0.35), ("16QAM", 0.25), ("8PSK", 0.5)])
def test_linear(name, roll_off):
    signal = heard(clean(name, 80_000, 8, roll_off=roll_off), 1 / 8)
    assert_measured(signal, roll_off=roll_off, evm_percent=100 * 10 ** (-15 / 20))
    assert "drift_hz_per_s" not in signal.parameters


@given(st.sampled_from([2, 4]), st.sampled_from([0.7, 1.0, 2.0]), st.integers(5, 8))
def test_tones(n_tones, index, oversampling):
    period = oversampling * n_tones * index
    x = clean(f"{n_tones}FSK", int(1000 * period), period, index=index)
    signal = heard(x, ((n_tones - 1) * index + 1) / period)
    assert_measured(signal, n_tones=n_tones, index=index, tone_spacing_hz=index * RATE / period)


@pytest.mark.parametrize(
    ("code", "pulses", "gaps"),
    [("PWM", [1, 3], [1, 3]), ("PPM", [1], [2, 4]), ("Manchester", [1, 2], [1, 2])],
)
def test_pulses(code, pulses, gaps):
    bits = np.random.default_rng(1).integers(2, size=80)
    runs = {
        "PWM": np.c_[1 + 2 * bits, 3 - 2 * bits].ravel(),
        "PPM": np.c_[np.ones_like(bits), 2 + 2 * bits].ravel(),
        "Manchester": np.diff(np.flatnonzero(np.diff(np.r_[0, np.c_[bits, 1 - bits].ravel(), 0]))),
    }[code]
    signal = heard(np.repeat(np.resize([1.0, 0.0], len(runs)), 100 * runs), 4 / 100)
    assert signal.parameters["line_code"] == code
    assert_measured(
        signal, pulse_widths_s=np.multiply(pulses, 1e-4), gap_widths_s=np.multiply(gaps, 1e-4)
    )


def test_ofdm():
    signal = heard(clean("OFDM", 100_000, 4, n_subcarriers=128, cyclic_prefix=0.125), 0.2)
    assert_measured(signal, subcarrier_spacing_hz=RATE / 4 / 128, cyclic_prefix=0.125)


def test_lora():
    t = np.arange(20 * 256 * 8) / (256 * 8)
    shifts = np.r_[np.zeros(8), np.random.default_rng(0).random(12)]
    signal = heard(swept(((t + shifts[t.astype(int)]) % 1 - 0.5) / 8), 1 / 8)
    assert_measured(signal, sweep_hz=125e3, sweep_s=256 / 125e3, spreading_factor=8)
    assert signal.systems == ["LoRa"]


def test_a_tone_by_am_and_by_fm():
    tone = np.sin(2 * np.pi * 2e3 / RATE * np.arange(200_000))
    assert_measured(heard(1 + 0.6 * tone, 4e3 / RATE, 25), depth=0.6, tone_hz=2e3)
    assert_measured(heard(swept(7e3 / RATE * tone), 18e3 / RATE), deviation_hz=7e3, tone_hz=2e3)


@pytest.mark.parametrize("name", ["BPSK", "2FSK", "GMSK"])
def test_drift(name):
    t = np.arange(400_000) / RATE
    signal = heard(clean(name, len(t), 50) * swept(-2e4 * t / RATE), 1 / 50)
    assert_measured(signal, drift_hz_per_s=-2e4)


def test_without_a_sample_rate_nothing_is_in_hertz_or_seconds():
    signal = heard(clean("2FSK", 20_000, 16, index=1.0), 1 / 8, rate=None)
    assert set(signal.parameters) == {"n_tones", "index"} and not signal.systems


@pytest.mark.parametrize(("sent", "taken_for"), [("8PSK", "16QAM"), ("16PSK", "QPSK")])
def test_a_name_that_the_symbols_do_not_fit_loses_confidence(monkeypatch, sent, taken_for):
    _, iq = link(sent, 4000, 30)
    (right,) = amrkit.classify(iq)
    judge = Recogniser.judge

    def mistaken(self, *arguments, **options):
        return replace(judge(self, *arguments, **options), modulation=taken_for)

    monkeypatch.setattr(Recogniser, "judge", mistaken)
    (wrong,) = amrkit.classify(iq)
    assert right.modulation == sent and wrong.confidence < 0.75 < right.confidence


class TestSystems:
    MINE = '[[system]]\nname = "Mine"\nmodulation = "qpsk"\nsymbol_rate_hz = 125e3\n'

    def test_fifty_are_shipped_and_each_names_its_standard(self):
        text = SHIPPED_SYSTEMS.read_text("utf-8")
        assert len({system.name for system in read_systems(SHIPPED_SYSTEMS)}) >= 50
        assert text.count("\n[[system]]") == text.count("\nstandard = ")

    @pytest.mark.parametrize(
        ("system", "name", "baud", "settings"),
        [
            ("TETRA", "pi/4-DQPSK", 18e3, {"roll_off": 0.35}),
            ("POCSAG", "2FSK", 1200, {"index": 7.5}),
            ("RTTY", "2FSK", 45.45, {"index": 170 / 45.45}),
        ],
    )
    def test_a_standard_signal_is_suggested(self, system, name, baud, settings):
        period = 8 * (1 + settings.get("index", 0))
        x = clean(name, int(1000 * period), period, **settings)
        assert heard(x, 1 / 8, rate=baud * period).systems[0] == system

    def test_a_teleprinter_with_a_wide_shift_shows_its_rate(self):
        bits = np.random.default_rng(0).integers(2, size=(160, 5))
        halves = np.c_[np.zeros((160, 2)), bits.repeat(2, axis=1), np.ones((160, 3))].ravel()
        signal = heard(swept((halves.repeat(40) - 0.5) * 850 / 6000), 1 / 6, rate=6000)
        assert signal.symbol_rate_hz == pytest.approx(75, rel=0.01) and signal.systems == ["RTTY"]

    def test_a_user_adds_their_own(self, tmp_path):
        x = clean("QPSK", 20_000, 8)
        (path := tmp_path / "mine.toml").write_text(self.MINE, "utf-8-sig", newline="\r\n")
        assert (heard(x, 1 / 8).systems, heard(x, 1 / 8, systems=path).systems) == ([], ["Mine"])

    @pytest.mark.parametrize(
        ("right", "wrong", "message"),
        [
            ("symbol_rate_hz", "symbolrate_hz", "system 1, 'Mine'.*did you mean symbol_rate_hz"),
            ("125e3", '"fast"', "must be a number, a range"),
            ("125e3", '"9..1"', "must be a number, a range"),
            ("qpsk", "qpks", "qpks"),
            ('name = "Mine"', "", "needs a name"),
            ("[[system]]", "[system]", r"under a line \[\[system"),
            ('"Mine"', "Mine", "not TOML.*line 2"),
        ],
    )
    def test_a_mistake_is_named(self, tmp_path, right, wrong, message):
        (path := tmp_path / "mine.toml").write_text(self.MINE.replace(right, wrong))
        with pytest.raises(ValueError, match=f"mine.toml.*{message}"):
            read_systems(path)


@pytest.mark.parametrize("depth", [0.25, 0.35])
def test_a_shallow_tone_keeps_its_sidebands(depth):
    signal = heard(1 + depth * np.sin(2 * np.pi * 3e-3 * np.arange(400_000)), 6e-3, 18)
    assert signal.modulation == "AM-DSB"
    assert_measured(signal, depth=depth, tone_hz=3000)


@pytest.mark.parametrize("seed", range(3))
def test_the_peaks_of_speech_that_swing_past_its_usual_band(seed):
    audio = resample(speech(1, 4000, np.random.default_rng(seed))[0].real, 400_000)
    assert_measured(heard(swept(0.015 * audio / np.abs(audio).max()), 0.038), deviation_hz=15e3)


def test_offset_qpsk_with_little_excess_bandwidth():
    signal = heard(clean("OQPSK", 80_000, 8, roll_off=0.22), 1 / 8)
    assert_measured(signal, evm_percent=100 * 10 ** (-15 / 20))


@pytest.mark.parametrize("number", [10, 13])
def test_levels_on_a_line_are_not_equalised_into_a_ring(number):
    known = known_parameters.linear(rng := np.random.default_rng([2, number]))
    (signal,) = amrkit.classify(known.received(rng), RATE)
    assert signal.modulation == "PAM4"
    assert_measured(signal, **known.truth)


def test_a_narrow_receiver_does_not_lower_the_index_of_msk():
    x = low_pass(clean("GMSK", 60_000, 10), 0.045, 8)
    assert_measured(heard(x, 0.1, 25), index=0.5, tone_spacing_hz=50e3)


@pytest.mark.parametrize(("chip", "is_given"), [(1.2, False), (6, True)])
def test_widths_are_left_out_where_the_samples_do_not_resolve_them(chip, is_given):
    bits = np.random.default_rng(0).integers(2, size=600)
    chips = np.c_[bits, 1 - bits].ravel().repeat(30).astype(float)
    iq = compose([], 30_000, noise_dbfs=-30, rng=0)
    burst = resample_poly(chips, 1, round(30 / chip))
    iq[10_000:][: len(burst)] += burst
    (signal,) = amrkit.classify(iq, 2e6)
    assert (signal.modulation, "pulse_widths_s" in signal.parameters) == ("OOK", is_given)
