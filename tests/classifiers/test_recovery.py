import pickle

import numpy as np
import pytest
from sklearn.base import clone

from amrkit.receiver import SymbolRecovery
from simulate import generate
from simulate.pulses import Clock, shape


@pytest.mark.parametrize("period", [1, 1.5, 2, 3.3, 8])
def test_the_rate_is_estimated_from_the_frames(period):
    data = generate(["BPSK", "16QAM", "OOK"], 40, 512, [0, 10], samples_per_symbol=period, rng=0)
    assert SymbolRecovery().fit(data.iq).samples_per_symbol_ == pytest.approx(period, rel=0.002)


def test_short_frames_of_mixed_classes():
    names = ["QPSK", "PAM4", "GFSK", "FM", "AM-DSB", "CW"]
    iq = generate(names, 100, 128, 6, samples_per_symbol=8, rng=0).iq
    symbols = SymbolRecovery().fit_transform(iq)
    assert symbols.shape == (600, 16)
    assert np.isfinite(symbols).all()


@pytest.mark.parametrize("timing", [0.2, 0.5, 0.9])
@pytest.mark.parametrize("period", [2, 4.7])
def test_the_symbols_sent_come_back(period, timing):
    sent = 1j ** np.random.default_rng(0).integers(4, size=(1, 300))
    iq = shape(sent, Clock.steady(1, int(200 * period), period, timing))
    symbols = SymbolRecovery(period).fit_transform(iq)[0]
    assert np.abs(symbols[6:190] - sent[0, 23:207]).max() < 0.08


def test_a_clock_that_runs_fast_is_followed():
    iq = generate("QPSK", 2, 32768, 30, samples_per_symbol=4, clock_offset=200, rng=0).iq
    assert np.abs(SymbolRecovery(4).fit_transform(iq)).std() < 0.06


def test_noise_is_filtered_as_by_a_matched_filter():
    iq = generate("QPSK", 20, 4096, 10, samples_per_symbol=8, rng=0).iq
    radial = np.abs(SymbolRecovery(8).fit_transform(iq)).var()
    assert 2 * radial == pytest.approx(0.1 / 8, rel=0.1)


def test_symbol_rate_frames_and_leading_axes_pass_through():
    iq = generate("8PSK", 6, 256, 10, rng=0).iq.reshape(2, 3, 256)
    assert np.array_equal(SymbolRecovery().fit_transform(iq), iq)
    fitted = pickle.loads(pickle.dumps(clone(SymbolRecovery(4)).fit(iq)))
    assert fitted.transform(iq).shape == (2, 3, 64)


@pytest.mark.parametrize("period", [0.5, np.nan, "8", 100])
def test_an_impossible_rate_is_refused(period):
    with pytest.raises(ValueError, match=r"samples.per.symbol"):
        SymbolRecovery(period).fit_transform(generate("QPSK", 2, 128, rng=0).iq)
