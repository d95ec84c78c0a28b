import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d

from amrkit_core.dsp.spectra import periodograms, smooth, span, take_band
from simulate.noise import gaussian

SEEDS = st.integers(0, 1000)


@given(SEEDS, st.integers(1, 40), st.integers(2, 120), st.booleans())
def test_smoothing_is_scipys_even_when_wider_than_the_series(seed, length, width, is_real):
    x = gaussian((2, length), np.random.default_rng(seed))
    x = x.real if is_real else x
    assert smooth(x, width) == pytest.approx(uniform_filter1d(x, width | 1), abs=1e-5)


@given(SEEDS, st.integers(2, 50), st.booleans())
def test_periodograms_are_numpys(seed, length, is_real):
    x = gaussian((3, length), np.random.default_rng(seed)) + 2
    x = x.real if is_real else x
    expected = np.abs(np.fft.fft(x - x.mean(axis=1, keepdims=True), 64)) ** 2
    found = periodograms(list(x), 64, centred=True)
    assert found == pytest.approx(expected[:, : 33 if is_real else 64], abs=1e-3)


@given(st.integers(-100, 100), st.integers(1, 16))
def test_a_band_wraps_round_the_spectrum(centre, width):
    bins = np.arange(-(width // 2), width - width // 2)
    band = take_band(np.arange(1.0, 17), centre, width, 32)
    assert band[bins].tolist() == ((centre + bins) % 16 + 1).tolist()
    assert np.count_nonzero(band) == width


def test_a_span_leaves_equal_tails():
    assert span(np.r_[np.zeros(10), np.ones(100), np.zeros(30)], 0.75) == (22, 98)
