import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import cheby1, sosfilt

from amrkit.receiver import classify, find_signals
from amrkit.receiver.windows import BLOCK
from amrkit.recordings import Recording
from classifiers import CumulantKNN
from simulate import MODULATIONS
from simulate.modulations import Modulation, constellation
from simulate.scenes import Emission, compose, eight_bit
from simulate.scenes.transmission import low_pass

SAME = {"GFSK": "2FSK", "GMSK": "MSK", "CPFSK": "MSK"}


def alone(name, period=8.0, snr_db=25, n_samples=24_000, offset=0.11, rng=0, **link):
    sent = Emission(name, 4000, n_samples, offset, period, snr_db, link)
    return compose([sent], n_samples + 10_000, rng=rng)


def strongest(signals):
    return max(signals, key=lambda signal: signal.n_samples * 10 ** (signal.power_dbfs / 10))


@pytest.mark.parametrize("name", MODULATIONS)
def test_every_modulation_is_named(name):
    modulation = MODULATIONS[name]
    period = 2 * modulation.n_tones if modulation.n_tones >= 8 else 6.3
    signal = strongest(classify(alone(name, period, 30), 1e6))
    assert SAME.get(signal.modulation, signal.modulation) == SAME.get(name, name)
    assert signal.family == modulation.family
    if modulation.points is not None or modulation.n_tones:
        assert signal.symbol_rate_hz == pytest.approx(1e6 / period, rel=0.002)
    else:
        assert signal.symbol_rate_hz is None


@pytest.mark.parametrize("name", ["BPSK", "OOK", "OQPSK", "pi/4-DQPSK", "8PSK", "16QAM", "16APSK"])
def test_symbols_lie_on_the_constellation(name):
    (signal,) = classify(alone(name, snr_db=28, carrier_drift=2e-10))
    errors = np.abs(signal.symbols[:, None] - constellation(name)).min(axis=1)
    assert len(errors) == pytest.approx(3000, abs=30)
    assert np.sqrt(np.mean(errors**2)) < 0.09


def test_what_is_reported():
    (signal,) = classify(alone("QPSK", 10, 20), 2e6)
    assert (signal.start_sample, signal.n_samples) == pytest.approx((4000, 24_000), abs=30)
    assert signal.offset_hz == pytest.approx(220e3, abs=10)
    assert signal.bandwidth_hz == pytest.approx(233e3, rel=0.03)  # 99% at a roll-off of 0.35
    assert signal.power_dbfs == pytest.approx(-20, abs=0.3)
    assert signal.snr_db == pytest.approx(19.3, abs=0.5)
    assert len(signal.baseband) == pytest.approx(24_000 * signal.baseband_rate, rel=0.01)
    assert json.loads(json.dumps(signal.to_dict()))["emitter"] == 1


def test_hertz_are_unknown_without_a_rate():
    (signal,) = classify(alone("BPSK"))
    assert (signal.offset_hz, signal.bandwidth_hz, signal.symbol_rate_hz) == (None, None, None)
    assert signal.samples_per_symbol == pytest.approx(8, rel=0.001)


@pytest.mark.parametrize("name", ["BPSK", "2FSK", "OOK"])
@pytest.mark.parametrize("period", [2.5, 1000])
def test_fast_and_slow_symbols(name, period):
    link = {"pulse": "rect" if period > 100 else "rrc"}
    iq = alone(name, period, 30, max(8000, int(150 * period)), 0.02, **link)
    signal = strongest(classify(iq))
    assert SAME.get(signal.modulation, signal.modulation) == name
    assert signal.samples_per_symbol == pytest.approx(period, rel=0.02)


@pytest.mark.parametrize("gain", [1e-20, 1e20])
def test_gain_changes_only_the_power(gain):
    iq = alone("16QAM")
    (usual,), (scaled,) = classify(iq), classify(iq * np.float32(gain))
    assert (scaled.modulation, scaled.start_sample) == ("16QAM", usual.start_sample)
    assert scaled.power_dbfs - usual.power_dbfs == pytest.approx(20 * np.log10(gain), abs=0.01)


def test_real_passband_audio():
    (signal,) = classify(alone("BPSK", 40, offset=1 / 32).real, 48_000)
    assert (signal.modulation, signal.offset_hz) == ("BPSK", pytest.approx(1500, abs=1))
    assert signal.symbol_rate_hz == pytest.approx(1200, rel=0.002)
    assert signal.start_sample == pytest.approx(4000, abs=100)


def test_simultaneous_signals_and_their_emitters():
    sent = [
        Emission("16QAM", 0, 120_000, -0.35, 12),
        Emission("4FSK", 10_000, 60_000, -0.1, 40),
        *(Emission("BPSK", start, 15_000, 0.12, 16) for start in (20_000, 50_000, 90_000)),
        Emission("OOK", 60_000, 30_000, 0.35, 100, 25, {"pulse": "rect"}),
    ]
    found = classify(compose(sent, 120_000, rng=0))
    assert [s.modulation for s in found] == ["16QAM", "4FSK", "BPSK", "BPSK", "OOK", "BPSK"]
    assert len({s.emitter for s in found}) == 4
    assert len({s.emitter for s in found if s.modulation == "BPSK"}) == 1


def test_signals_across_block_edges_are_reported_once():
    n_samples = 2 * BLOCK + 300_000
    sent = [
        Emission("GMSK", 0, n_samples, -0.3, 20),
        Emission("QPSK", 700_000, 1_500_000, 0.3, 20),
        Emission("BPSK", BLOCK - 20_000, 40_000, 0.0, 10),
        Emission("8PSK", 2 * BLOCK - 80_000, 30_000, 0.1, 10),
    ]
    read = []
    recording = Recording.from_samples(compose(sent, n_samples, rng=0))
    found = list(find_signals(replace(recording, n_samples=None), progress=read.append))
    assert sum(read) == n_samples
    assert found[0].modulation == "BPSK"  # it ends first
    found.sort(key=lambda signal: signal.start_sample)
    assert [signal.modulation for signal in found] == [item.modulation for item in sent]
    for signal, item in zip(found, sent, strict=True):
        assert (signal.start_sample, signal.n_samples) == pytest.approx(
            (item.start, item.n_samples), abs=1000
        )


def test_a_recording_of_exactly_one_block_loses_nothing_at_its_end():
    iq = compose([Emission("BPSK", BLOCK - 30_000, 20_000, 0.1)], BLOCK, rng=0)
    assert [signal.modulation for signal in classify(iq)] == ["BPSK"]


def test_digital_silence_noise_and_signal():
    iq = np.r_[np.zeros(30_000), alone("QPSK"), np.zeros(20_000)]
    (signal,) = classify(iq)
    assert (signal.modulation, signal.start_sample) == ("QPSK", pytest.approx(34_000, abs=100))


def test_a_signal_that_fills_the_band():
    (signal,) = classify(compose([Emission("OFDM", 0, 30_000, 0, 1)], 30_000, rng=0))
    assert signal.modulation == "OFDM"


@given(st.integers(0, 10_000), st.floats(0.03, 0.5), st.sampled_from([1, 4, 40]), st.booleans())
def test_noise_is_never_given_a_modulation(seed, cutoff, order, is_eight_bit):
    iq = low_pass(compose([], 20_000, rng=seed), cutoff, order) + np.complex64(0.05)
    found = classify(eight_bit(iq) if is_eight_bit else iq)
    assert {signal.modulation for signal in found} <= {"unknown"}


@settings(max_examples=40)
@given(st.integers(1, 3000), st.sampled_from(["zeros", "constant", "impulse", "step", "square"]))
def test_degenerate_recordings_give_valid_reports(n, kind):
    t = np.arange(n)
    shapes = {"zeros": 0 * t, "constant": t >= 0, "impulse": t == n // 2, "step": t > n // 3}
    for signal in classify(shapes.get(kind, t // 7 % 2) * (1 + 0.5j)):
        assert 0 <= signal.start_sample < signal.start_sample + signal.n_samples <= n
        assert json.dumps(signal.to_dict(), allow_nan=False)


def test_a_model_for_frames_is_refused():
    with pytest.raises(ValueError, match="classifies frames, not recordings"):
        classify(alone("BPSK"), model=CumulantKNN())


def test_a_burst_of_square_pulses_beside_stronger_neighbours():
    sent = [
        Emission("16QAM", 0, 120_000, 0.27, 10, 26),
        Emission("4FSK", 30_000, 70_000, -0.17, 50, 28, {"index": 1.0}),
        *(
            Emission("OOK", k, 16_000, -0.37, 100, 26, {"pulse": "rect"})
            for k in (8000, 48_000, 88_000)
        ),
    ]
    found = classify(compose(sent, 120_000, rng=0))
    assert [signal.modulation for signal in found] == ["16QAM", "OOK", "4FSK", "OOK", "OOK"]


@pytest.mark.parametrize("name", ["OOK", "2FSK"])
def test_a_clipped_sensor_is_one_signal_at_its_chip_rate(name):
    bits = np.random.default_rng(0).integers(2, size=80)
    chips = np.column_stack([bits, 1 - bits]).ravel().repeat(52)
    frequency = 0.09 + (0.3 * (chips - 0.5) if name == "2FSK" else 0 * chips)
    burst = np.exp(2j * np.pi * np.cumsum(frequency)) * (chips if name == "OOK" else 1)
    iq = compose([], 60_000, rng=0)
    iq[30_000 : 30_000 + len(burst)] += 5 * burst
    (signal,) = classify(eight_bit(iq))
    assert SAME.get(signal.modulation, signal.modulation) == name
    assert signal.samples_per_symbol == pytest.approx(52, rel=0.01)


def test_an_order_outside_the_table_is_unknown():
    ring = Modulation.from_points("6PSK", np.exp(2j * np.pi * np.arange(6) / 6))
    (signal,) = classify(alone(ring))
    assert signal.modulation == "unknown"


def test_one_huge_sample_does_not_upset_the_floor():
    iq = compose([], 1092, rng=0)
    iq[546] = 1e8
    assert {signal.modulation for signal in classify(iq)} <= {"unknown"}


def test_two_long_bursts_with_a_short_pause_are_two():
    sent = [Emission("BPSK", start, 300_000, 0.2, 12) for start in (0, 320_000)]
    found = classify(compose(sent, 620_000, rng=0))
    assert [signal.start_sample for signal in found] == pytest.approx([0, 320_000], abs=1000)


@pytest.mark.parametrize("snr_db", [12, 22, 32])
def test_a_carrier_between_two_bins_is_not_taken_for_am(snr_db):
    assert [s.modulation for s in classify(alone("CW", snr_db=snr_db, offset=0.12345))] == ["CW"]


@pytest.mark.parametrize("seed", range(6))
def test_the_ripple_and_leakage_of_a_filter_are_not_signals(seed):
    sections = cheby1(3 + seed, 3, 0.28, output="sos")
    found = classify(sosfilt(sections, compose([], 33_000, rng=seed)) + 0.05)
    assert {signal.modulation for signal in found} <= {"unknown"}
