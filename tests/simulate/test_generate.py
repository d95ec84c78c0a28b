import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from simulate import CHANNELS, MODULATIONS, canonical_name, constellation, generate

LINEAR = [name for name, modulation in MODULATIONS.items() if modulation.points is not None]


def power(x, axis=None):
    return np.mean(np.abs(x) ** 2, axis=axis)


def clean(name, n_frames=20, n_samples=4096, **settings):
    return generate(name, n_frames, n_samples, np.inf, **{"rng": 0} | settings).iq


@pytest.mark.parametrize("name", LINEAR)
def test_constellations_have_unit_power_and_all_points_are_sent(name):
    points = constellation(name)
    assert power(points) == pytest.approx(1)
    gaps = np.abs(clean(name, 1, phase=0)[0, :, None] - points)
    assert gaps.min(axis=1).max() < 1e-5
    assert len(set(gaps.argmin(axis=1))) == len(points)


@pytest.mark.parametrize("name", MODULATIONS)
@pytest.mark.parametrize("samples_per_symbol", [1, 7.3])
def test_snr_is_true_for_every_class(name, samples_per_symbol):
    settings = {"samples_per_symbol": samples_per_symbol, "rng": 0}
    signal = clean(name, 64, **settings)
    noise = generate(name, 64, 4096, 6, **settings).iq - signal
    assert 10 * np.log10(power(signal) / power(noise)) == pytest.approx(6, abs=0.1)


def test_noise_is_white_circular_and_gaussian():
    noise = generate("CW", 1, 200_000, 0, phase=0, rng=0).iq[0] - 1
    for part in (noise.real, noise.imag):
        assert stats.kstest(part * np.sqrt(2), "norm").pvalue > 0.01
    assert abs(np.mean(noise**2)) < 0.01
    assert np.abs(np.fft.ifft(np.abs(np.fft.fft(noise)) ** 2)[1:]).max() / len(noise) < 0.01


@pytest.mark.parametrize("k_factor", [0, 4])
def test_fading_follows_its_distribution(k_factor):
    channel = "rician" if k_factor else "rayleigh"
    data = generate("CW", 20_000, 1, np.inf, channel, k_factor=k_factor, rng=0)
    np.testing.assert_allclose(data.iq[:, 0], data.gain, atol=1e-5)
    law = stats.rice(np.sqrt(2 * k_factor), scale=np.sqrt(0.5 / (k_factor + 1)))
    assert stats.kstest(np.abs(data.gain), law.cdf).pvalue > 0.01
    assert stats.kstest(np.angle(data.gain), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.01


@pytest.mark.parametrize("channel", CHANNELS)
def test_every_channel_keeps_the_mean_power(channel):
    iq = clean("QPSK", 20_000, 32, channel=channel, samples_per_symbol=4)
    assert 10 * np.log10(power(iq)) == pytest.approx(0, abs=0.1)


def test_doppler_fading_has_the_bessel_autocorrelation():
    gains = clean("CW", 6000, 200, channel="doppler", doppler=0.01)
    measured = np.mean(gains * gains[:, :1].conj(), axis=0)
    np.testing.assert_allclose(measured, special.j0(2 * np.pi * 0.01 * np.arange(200)), atol=0.05)
    assert stats.kstest(np.abs(gains[:, 77]) ** 2, "expon").pvalue > 0.01


def test_multipath_echoes_arrive_late_with_their_share_of_the_power():
    paths = {"path_delays": (0, 3), "path_powers_db": (0, -6)}
    iq = clean("BPSK", 3000, 256, channel="multipath", **paths)
    echo = power(np.mean(iq[:, 3:] * iq[:, :-3].conj(), axis=1))
    chance = power(np.mean(iq[:, 5:] * iq[:, :-5].conj(), axis=1))
    assert echo - chance == pytest.approx(0.799 * 0.201, abs=0.02)


def test_carrier_offset_and_drift():
    iq = clean("CW", 1, 1000, carrier_offset=0.05, carrier_drift=1e-5)[0]
    frequency = np.angle(iq[1:] * iq[:-1].conj()) / (2 * np.pi)
    np.testing.assert_allclose(frequency, 0.05 + 1e-5 * (np.arange(999) + 0.5), atol=1e-6)


def test_a_range_is_drawn_for_each_frame():
    iq = clean("CW", 2000, 2, carrier_offset=(-0.1, 0.2))
    offsets = np.angle(iq[:, 1] / iq[:, 0]) / (2 * np.pi)
    assert stats.kstest(offsets, stats.uniform(-0.1, 0.3).cdf).pvalue > 0.01


def test_phase_noise_is_a_random_walk():
    iq = clean("CW", 4000, 101, phase_noise=0.02)
    assert np.std(np.angle(iq[:, 100] / iq[:, 0])) == pytest.approx(0.2, rel=0.05)


def test_iq_imbalance_gives_the_textbook_image():
    iq = clean("CW", 1, 1000, carrier_offset=0.1, iq_gain_db=1, iq_phase=0.05)[0]
    lines, g = np.abs(np.fft.fft(iq)) ** 2, 10 ** (1 / 20)
    image = (1 + g**2 - 2 * g * np.cos(0.05)) / (1 + g**2 + 2 * g * np.cos(0.05))
    assert lines[-100] / lines[100] == pytest.approx(image, rel=1e-3)


def test_dc_and_clipping():
    assert np.abs(clean("QPSK", dc=0.5).mean(axis=1)) == pytest.approx(0.5, abs=0.05)
    clipped = generate("CW", 1, 100_000, -40, clipping=1.0, rng=0).iq.real
    share = np.mean(np.abs(clipped) == clipped.max())
    assert share == pytest.approx(2 * stats.norm.sf(np.sqrt(2)), abs=0.005)


def test_own_points_are_scaled_to_unit_power():
    data = generate(["BPSK", {"tri": [2, 2j, -2]}], 3, 64, np.inf, phase=0, rng=0)
    assert data.modulation.tolist() == ["BPSK"] * 3 + ["tri"] * 3
    assert set(data.iq[3:].round(5).ravel().tolist()) == {1, 1j, -1}


@given(seed=st.integers(0, 2**32), channel=st.sampled_from(CHANNELS))
def test_the_seed_alone_settles_the_frames(seed, channel):
    state = random.getstate()
    first, again, other = (
        generate(["OOK", "GMSK"], 2, 40, [0, 9], channel, 2.5, s) for s in (seed, seed, seed + 1)
    )
    assert np.array_equal(first.iq, again.iq) and not np.array_equal(first.iq, other.iq)
    assert first.snr_db.tolist() == [0, 0, 9, 9] * 2
    assert random.getstate() == state


def test_threads_do_not_change_the_frames(monkeypatch):
    together = generate("QPSK", 600, 1024, rng=0).iq
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 1)
    assert np.array_equal(generate("QPSK", 600, 1024, rng=0).iq, together)


@pytest.mark.parametrize(
    ("typed", "name"),
    [("qam16", "16QAM"), ("16-QAM", "16QAM"), ("WBFM", "FM"), ("π/4 dqpsk", "pi/4-DQPSK")],
)
def test_names_as_people_type_them(typed, name):
    assert canonical_name(typed) == name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"modulations": "17QAM"}, r"17QAM.*BPSK, QPSK"),
        ({"modulations": ["QPSK", "qpsk"]}, "listed twice"),
        ({"modulations": {"flat": [1, 1]}}, "different points"),
        ({"channel": "raleigh"}, "raleigh.*rayleigh"),
        ({"rolloff": 0.2}, "rolloff.*roll_off"),
        ({"roll_off": 2}, "from 0 to 1"),
        ({"snr_db": np.nan}, "snr_db"),
        ({"n_frames": 0}, "n_frames"),
        ({"n_frames": 10**9}, "limit"),
        ({"modulations": "8FSK", "index": 1, "samples_per_symbol": 4}, "alias"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        generate(**{"modulations": "QPSK"} | arguments)
