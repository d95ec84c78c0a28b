import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from amrkit.receiver.baseband import Band, extract
from amrkit.receiver.recognise.cyclic import CyclicFeatures
from amrkit.receiver.recognise.hidden_features import hidden_features
from amrkit.receiver.recognise.statistics import histogram, moments
from simulate import generate
from simulate.noise import gaussian
from simulate.scenes.transmission import low_pass


def features_of(x, reach, group):
    x = x / np.sqrt(np.mean(np.abs(x) ** 2)) + 0.03 * gaussian(x.shape, np.random.default_rng(1))
    baseband = extract(x.astype(np.complex64), Band(-reach, reach, (-0.5, 0.5), 0.03**2))
    return list(hidden_features(CyclicFeatures(baseband))[group])


@given(st.integers(0, 1000), st.integers(5, 300))
def test_moments_and_histograms_are_scipys(seed, length):
    x = np.random.default_rng(seed).exponential(size=length)
    expected = x.mean(), x.var(), stats.skew(x), stats.kurtosis(x, fisher=False)
    assert moments(x) == pytest.approx(expected)
    counts = np.histogram(x.clip(0.2, 2), 6, (0.2, 2))[0]
    assert histogram(x, 0.2, 2.0, 6) ** 2 == pytest.approx(counts / length)


def test_subcarriers_show_without_a_prefix_and_noise_has_none():
    settings = {"samples_per_symbol": 4, "n_subcarriers": 256, "cyclic_prefix": 0}
    ofdm = generate("OFDM", 1, 40_000, np.inf, rng=0, **settings).iq[0]
    noise = low_pass(gaussian((40_000,), np.random.default_rng(0)), 0.1, 40)
    sigmas = [6 * np.arctanh(features_of(x, 0.1, "subcarriers"))[:, 1] for x in (ofdm, noise)]
    assert sigmas[0].min() < -6
    assert np.abs(sigmas[1]).max() < 4
