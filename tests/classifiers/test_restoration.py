import numpy as np
import pytest

from amrkit_core.dsp.equaliser import delayed, super_exponential
from classifiers import HybridClassifier, SuperCumulantKNN
from classifiers.restoration import restored
from cumulants import extract_cumulants
from simulate import generate

NAMES = ["BPSK", "QPSK", "8PSK", "16QAM"]
ECHOES = {"channel": "multipath", "path_delays": (0, 1, 2, 3), "path_powers_db": (0, -3, -6, -9)}


@pytest.fixture(scope="module")
def models():
    train = generate(NAMES, 15, snr_db=range(0, 21, 2), rng=0)
    kinds = HybridClassifier(random_state=0), SuperCumulantKNN(n_generations=60, random_state=0)
    return [model.fit(train.iq, train.modulation) for model in kinds]


@pytest.mark.parametrize("name", ["BPSK", "QPSK", "16QAM"])
def test_the_equaliser_finds_the_channels_inverse(name):
    channel = np.array([1, 0.5j, -0.2])
    heard = np.convolve(generate(name, 1, 4000, np.inf, rng=0).iq[0], channel).astype(np.complex64)
    taps = super_exponential(delayed(heard, np.arange(4000), 15), 1e-5, 11, 20, 0.5, True)[1]
    response = np.abs(np.convolve(channel, taps[::-1])) ** 2
    assert response.max() > 0.99 * response.sum()


def test_clean_frames_pass_unchanged():
    iq = generate([*NAMES, "pi/4-DQPSK", "OOK", "32APSK"], 30, snr_db=[0, 10, 30], rng=1).iq
    assert np.mean((restored(iq, derotate=True).frames == iq).all(axis=1)) > 0.97


@pytest.mark.parametrize("offset", [0.001, -0.03, 0.2])
@pytest.mark.parametrize(
    ("name", "c20", "c40"), [("BPSK", 1, 2), ("QPSK", 0, 1), ("16QAM", 0, 0.68)]
)
def test_an_offset_is_taken_out(offset, name, c20, c40):
    frames = restored(
        generate(name, 20, snr_db=30, carrier_offset=offset, rng=2).iq, derotate=True
    ).frames
    assert np.abs(extract_cumulants(frames, ["C20", "C40"])).mean(axis=0) == pytest.approx(
        [c20, c40], abs=0.07
    )


@pytest.mark.parametrize("fault", [{"carrier_offset": 0.001}, ECHOES])
def test_models_survive_faults_that_they_were_not_trained_on(models, fault):
    test = generate(NAMES, 50, snr_db=20, rng=3, **fault)
    assert min(model.score(test.iq, test.modulation) for model in models) > 0.9


@pytest.mark.parametrize(
    "fault", [{"snr_db": -10}, {"snr_db": 0, "carrier_offset": 0.01}, {"snr_db": 3} | ECHOES]
)
def test_confidence_stays_honest_away_from_the_training_set(models, fault):
    test = generate(NAMES, 100, rng=4, **fault)
    confidence = models[0].predict_proba(test.iq).max(axis=1).mean()
    assert confidence - models[0].score(test.iq, test.modulation) < 0.12
