import numpy as np
import pytest

from amrkit_core.dsp.prefix import find_prefix
from simulate import generate
from simulate.scenes import compose


def ofdm(useful, prefix, n_symbols, seed=0):
    carriers = 1j ** np.random.default_rng(seed).integers(4, size=(n_symbols, useful))
    symbols = np.fft.ifft(carriers * (np.abs(np.fft.fftfreq(useful)) < 0.4), norm="ortho")
    return np.hstack([symbols[:, -prefix:], symbols]).ravel().astype(np.complex64)


@pytest.mark.parametrize(("useful", "prefix"), [(64, 16), (512, 36), (2048, 512)])
def test_lengths_at_0_db(useful, prefix):
    iq = ofdm(useful, prefix, 200_000 // useful)
    found = find_prefix(iq + compose([], len(iq), noise_dbfs=0, rng=0), 0.8)
    assert found[:2] == pytest.approx((useful, useful + prefix), rel=0.003)


def test_noise_an_echo_and_a_radar_have_none():
    qpsk = generate("QPSK", 1, 100_000, 20, samples_per_symbol=2, rng=0).iq[0]
    noise = compose([], 100_000, rng=0)
    pulses = np.resize(np.pad(qpsk[:200], (0, 4800)), 100_000)
    for iq in noise, qpsk + 0.5 * np.roll(qpsk, 300), pulses + noise:
        assert find_prefix(iq, 0.6) is None


def test_coherence_tells_one_clock_from_packets():
    spans = np.arange(40)[:, None] * 1600 + [0, 800]
    carrier = ofdm(64, 16, 800) * (np.arange(64_000) % 1600 < 800)
    shifts = np.random.default_rng(0).integers(80, size=40)
    packets = np.concatenate(list(map(np.roll, carrier.reshape(40, -1), shifts)))
    assert find_prefix(carrier, 0.8).coherence(spans) > 0.9
    found = find_prefix(packets, 0.8)
    assert found is None or found.coherence(spans) < 0.6


def test_packets_out_of_step_give_the_true_period():
    packets = [np.pad(ofdm(64, 16, 16, seed), (0, 38)) for seed in range(2)]
    found = find_prefix(np.concatenate(packets), 0.8, is_expected=True)
    assert found[:2] == pytest.approx((64, 80), rel=0.008)


def test_a_loop_has_a_prefix_only_if_its_waveform_has():
    assert find_prefix(np.tile(compose([], 500, rng=0), 40), 1) is None
    found = find_prefix(np.tile(ofdm(64, 16, 60), 10), 0.8)
    assert found[:2] == pytest.approx((64, 80), rel=0.003)


@pytest.mark.parametrize("seed", range(4))
def test_a_carrier_that_sends_little_but_pilots(seed):
    rng, n_symbols = np.random.default_rng(seed), 1900
    grid = 1j ** rng.integers(4, size=(n_symbols, 128)) * (rng.random((n_symbols, 1)) < 0.02)
    for symbol in 0, 4:
        grid[symbol::7, 1::3] = 1j ** rng.integers(4, size=grid[symbol::7, 1::3].shape)
    symbols = np.fft.ifft(grid, norm="ortho")
    iq = np.hstack([symbols[:, -9:], symbols]).ravel()
    iq = np.convolve(iq, [1, 0.5j, -0.3], "same") + compose([], len(iq), noise_dbfs=-15, rng=seed)
    assert find_prefix(iq.astype(np.complex64), 1)[:2] == pytest.approx((128, 137), rel=0.003)
