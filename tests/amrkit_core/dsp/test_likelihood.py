import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from amrkit_core.dsp.likelihood import blind_fit, log_likelihoods
from simulate import MODULATIONS, constellation, generate
from simulate.sweep import Bound, run_sweep

DISTINCT = [name for name, m in MODULATIONS.items() if m.points is not None and name != "OQPSK"]


@given(
    name=st.sampled_from(["BPSK", "OOK", "32APSK", "256QAM"]),
    snr_db=st.floats(-10, 60),
    n=st.integers(2, 600),
    exponent=st.integers(-7, 7),
)
def test_matches_the_definition(name, snr_db, n, exponent):
    data = generate("32APSK", 2, n, snr_db, "rayleigh", rng=n)
    iq, gain = data.iq.astype(complex) * 10.0**exponent, data.gain * 10.0**exponent
    noise, points = data.noise_power[0] * 100.0**exponent, constellation(name)
    distances = np.abs(iq[..., None] - gain[:, None, None] * points) ** 2
    expected = special.logsumexp(-distances / noise, axis=-1) - np.log(np.pi * noise * len(points))
    got = log_likelihoods(iq, [MODULATIONS[name]], gain, noise)[:, 0]
    np.testing.assert_allclose(got, expected.sum(axis=1), rtol=1e-4, atol=0.02)


def test_the_bound_meets_a_closed_form():
    # Two constellations that each huddle at one of +1 and -1 are antipodal signals.
    pair = {"plus": [1, 1 + 1e-6], "minus": [-1, -1 - 1e-6]}
    settings = {"modulations": pair, "n_samples": 8, "snr_db": [-10], "n_frames": 20_000}
    es_n0 = 8 * 0.1
    for channel, error in (
        ("awgn", stats.norm.sf(np.sqrt(2 * es_n0))),
        ("rayleigh", (1 - np.sqrt(es_n0 / (1 + es_n0))) / 2),
    ):
        result = run_sweep({"bound": Bound()}, channel=channel, jobs=1, progress=False, **settings)
        assert result.accuracy("bound") == pytest.approx(1 - error, abs=0.005)


@pytest.mark.parametrize("snr_db", [-10, 28, 60, np.inf])
def test_blind_fits_are_finite_and_right_once_the_snr_allows(snr_db):
    data = generate(DISTINCT, 3, 512, snr_db, rng=0)
    values = blind_fit(data.iq, [MODULATIONS[name] for name in DISTINCT]).log_likelihood
    assert np.isfinite(values).all()
    if snr_db > 0:
        assert np.array(DISTINCT)[values.argmax(axis=1)].tolist() == data.modulation.tolist()


def test_blind_estimates_are_near_the_truth():
    data = generate("16QAM", 50, 2048, 15, rng=0)
    fit = blind_fit(data.iq, [MODULATIONS["16QAM"]])
    snr_db = 10 * np.log10(np.abs(fit.gain) ** 2 / fit.noise_power)
    assert snr_db.mean() == pytest.approx(15, abs=0.1)
    assert np.abs(np.angle((fit.gain[:, 0] / data.gain) ** 4)).max() / 4 < 0.02
