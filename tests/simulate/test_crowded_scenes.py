import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import periodogram

from simulate import MODULATIONS
from simulate.scenes import crowded_scene
from simulate.scenes.crowded import render
from simulate.scenes.front_end import FrontEnd
from simulate.scenes.plans import Emitter, random_plan


@settings(max_examples=60)
@given(
    st.integers(256, 40_000),
    st.lists(st.sampled_from([*MODULATIONS, "unknown"]), min_size=1, max_size=3),
    st.integers(0, 8),
    st.integers(0, 1000),
)
def test_scenes_are_finite_repeatable_and_hold_their_truth(n_samples, names, n_groups, seed):
    scene, again = (crowded_scene(n_samples, names, n_groups=n_groups, rng=seed) for _ in range(2))
    assert scene.iq.shape == (n_samples,)
    assert np.isfinite(scene.iq).all()
    assert np.array_equal(scene.iq, again.iq)
    for sent in scene.truth:
        assert sent.modulation in names
        assert 0 <= sent.start < sent.start + sent.n_samples <= n_samples


@pytest.mark.parametrize("name", ["QPSK", "GMSK", "OFDM", "chirp", "16FSK"])
def test_the_truth_is_what_a_spectrum_analyser_measures(name):
    emitter = Emitter(name, 0.05, 30, [(20_000, 60_000, 0.2)])
    iq, (sent,) = render(
        [emitter], 100_000, FrontEnd.ideal(), np.random.default_rng(1), has_noise=False
    )
    burst = iq[sent.start :][: sent.n_samples]
    frequency, density = map(
        np.fft.fftshift, periodogram(burst, return_onesided=False, detrend=False)
    )
    low, high = np.interp([0.005, 0.995], np.cumsum(density) / density.sum(), frequency)
    assert (sent.start, sent.n_samples) == pytest.approx((20_000, 60_000), abs=100)
    assert sent.power == pytest.approx(np.mean(np.abs(burst) ** 2), rel=0.05)
    assert sent.power / sent.noise / 0.05 == pytest.approx(1000, rel=0.05)
    assert sent.bandwidth == pytest.approx(high - low, rel=0.12)
    assert sent.offset == pytest.approx((low + high) / 2, abs=0.05 * sent.bandwidth)


def test_a_bare_carrier_has_no_width():
    emitter = Emitter("CW", 0.2, 20, [(0, 50_000, 0.1)])
    (sent,) = render([emitter], 50_000, FrontEnd.ideal(), np.random.default_rng(0)).truth
    assert sent.offset == pytest.approx(0.1, abs=1e-4)
    assert sent.bandwidth < 1e-4


@given(st.integers(256, 1_000_000), st.integers(0, 100_000))
def test_every_planned_emitter_transmits(n_samples, seed):
    plan = random_plan(
        n_samples, (-0.48, 0.48), ["CW", "FM", "QPSK"], np.random.default_rng(seed), 5
    )
    assert all(emitter.slots for emitter in plan)
