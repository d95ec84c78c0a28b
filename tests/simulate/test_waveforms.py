import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from simulate import constellation, generate
from simulate.pulses import Clock, raised_cosine, root_raised_cosine, shape


def clean(name, samples_per_symbol=8, n_frames=16, n_samples=8192, **settings):
    settings = {"phase": 0, "timing_offset": 0} | settings
    return generate(name, n_frames, n_samples, np.inf, "awgn", samples_per_symbol, 0, **settings).iq


def spectrum(iq, size=512):
    frequency, density = signal.welch(iq, nperseg=size, return_onesided=False, detrend=False)
    return frequency, density.mean(axis=0)


def matched(iq, samples_per_symbol, delay=0.0):
    """Return the matched filter's output at the symbol instants, away from the ends."""
    instants = np.arange(20, int(iq.shape[-1] / samples_per_symbol) - 20) + delay
    lags = np.arange(iq.shape[-1])[:, None] / samples_per_symbol - instants
    return iq @ root_raised_cosine(lags, 0.35) / samples_per_symbol


@pytest.mark.parametrize("roll_off", [0.1, 0.25, 0.5, 1])
def test_two_root_raised_cosines_make_a_raised_cosine(roll_off):
    t = np.arange(-2000, 2001) / 10
    pulse = root_raised_cosine(t, roll_off)
    both = np.convolve(pulse, pulse, "same") / 10
    np.testing.assert_allclose(both, raised_cosine(t, roll_off), atol=1e-4)
    np.testing.assert_allclose(raised_cosine(np.arange(9), roll_off), np.eye(9)[0], atol=1e-12)


@given(st.floats(1.2, 50), st.floats(-1, 1), st.integers(25, 100))
def test_shaping_is_the_sum_of_pulses_at_any_rate(samples_per_symbol, timing, percent):
    clock = Clock.steady(1, 60, samples_per_symbol, timing)
    symbols = np.exp(1j * np.arange(clock.n_symbols) ** 2.0)
    lags = clock.times()[0, :, None] - np.arange(clock.n_symbols)
    expected = (root_raised_cosine(lags, percent / 100) * (np.abs(lags) < 16)) @ symbols
    got = shape(symbols[None], clock, root_raised_cosine, percent / 100)[0]
    np.testing.assert_allclose(got, expected, atol=0.004)


@pytest.mark.parametrize("samples_per_symbol", [4, 3.37])
def test_symbol_error_rate_of_shaped_16qam(samples_per_symbol):
    es_n0, points = 10 ** (12 / 10), constellation("16QAM")
    snr_db = 10 * np.log10(es_n0 / samples_per_symbol)
    sent, got = (
        generate(
            "16QAM", 100, 2048, snr, "awgn", samples_per_symbol, 0, phase=0, timing_offset=0
        ).iq
        for snr in (np.inf, snr_db)
    )
    gaps = [np.abs(matched(iq, samples_per_symbol)[..., None] - points) for iq in (sent, got)]
    assert gaps[0].min(axis=-1).max() < 0.01
    per_axis = 1.5 * stats.norm.sf(np.sqrt(es_n0 / 5))
    measured = np.mean(gaps[0].argmin(axis=-1) != gaps[1].argmin(axis=-1))
    assert measured == pytest.approx(1 - (1 - per_axis) ** 2, rel=0.05)


def test_the_spectrum_is_a_raised_cosine():
    frequency, density = spectrum(clean("QPSK", 5.5, 64, roll_off=0.5))
    excess = np.clip((np.abs(frequency) * 5.5 - 0.25) / 0.5, 0, 1)
    np.testing.assert_allclose(density / 5.5, np.cos(np.pi / 2 * excess) ** 2, atol=0.1)
    assert density[np.abs(frequency) * 5.5 > 0.85].max() < 1e-4


def test_rectangular_pulses_hold_each_symbol():
    iq = clean("QPSK", 10, pulse="rect", n_samples=1000).reshape(16, 100, 10)
    assert np.array_equal(iq, np.repeat(iq[..., :1], 10, axis=-1))
    assert np.mean(iq[:, 1:, 0] != iq[:, :-1, 0]) == pytest.approx(0.75, abs=0.05)


def test_timing_and_clock_offsets_move_the_symbols():
    iq = clean("BPSK", 4, 2, 2048, timing_offset=0.3, clock_offset=5000)
    np.testing.assert_allclose(np.abs(matched(iq, 4 / 1.005, -0.3)), 1, atol=0.01)


def test_oqpsk_is_staggered_and_pi4_alternates():
    iq = clean("OQPSK", 4, 2, 1024)
    for part in (matched(iq, 4).real, matched(iq, 4, 0.5).imag):
        np.testing.assert_allclose(np.abs(part), np.sqrt(0.5), atol=0.01)
    symbols = clean("pi/4-DQPSK", 1)
    np.testing.assert_allclose((symbols[:, 1:] / symbols[:, :-1]) ** 4, -1, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "index", "tones"),
    [("MSK", None, 0.5 * np.array([-1, 1])), ("4FSK", 0.7, 0.7 * np.array([-3, -1, 1, 3]))],
)
def test_fsk_sits_on_its_tones_with_continuous_phase(name, index, tones):
    iq = clean(name, index=index)
    turns = np.angle(iq[:, 1:] / iq[:, :-1]) * 8 / np.pi
    np.testing.assert_allclose(np.abs(iq), 1, atol=1e-5)
    np.testing.assert_allclose(np.unique(turns.round(2)), tones, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "bt", "width"), [("MSK", None, 1.18), ("GMSK", 0.5, 1.04), ("GMSK", 0.25, 0.86)]
)
def test_the_published_99_percent_bandwidths(name, bt, width):
    frequency, density = spectrum(clean(name, 8.5, 64, bt=bt), 2048)
    order = np.argsort(np.abs(frequency))
    edge = np.abs(frequency[order])[np.searchsorted(density[order].cumsum() / density.sum(), 0.99)]
    assert 2 * edge * 8.5 == pytest.approx(width, abs=0.03)


def test_ssb_has_one_sideband_and_am_two_around_a_carrier():
    frequency, density = spectrum(clean("AM-SSB"))
    assert density[frequency > 0].sum() / density.sum() > 0.99
    am = clean("AM-DSB", am_depth=0.5)
    assert not am.imag.any() and am.real.min() > 0.4
    assert 0.01 < am.real.std() < 0.3


def test_fm_keeps_to_its_deviation():
    iq = clean("FM", fm_deviation=1.0, n_samples=40_000)
    assert np.abs(np.angle(iq[:, 1:] / iq[:, :-1])).max() * 8 / (2 * np.pi) == pytest.approx(1, 0.2)


def test_ofdm_repeats_its_prefix_and_looks_gaussian():
    iq = clean("OFDM", 2)
    assert np.mean(iq[:, 128:] * iq[:, :-128].conj()).real == pytest.approx(16 / 80, abs=0.02)
    assert np.mean(np.abs(iq) ** 4) == pytest.approx(2, abs=0.1)


def test_a_chirp_sweeps_its_band_at_a_steady_rate():
    iq = clean("chirp", 4, chirp_length=32)
    frequency = np.angle(iq[:, 1:] / iq[:, :-1]) / (2 * np.pi)
    assert np.abs(frequency).max() == pytest.approx(1 / 8, rel=0.02)
    assert np.median(np.abs(np.diff(frequency))) == pytest.approx(1 / (32 * 16), rel=0.01)
