import numpy as np
import pytest

from amrkit.receiver.baseband import extract
from amrkit.receiver.detect.detector import detect
from amrkit_core.dsp.spectra import real_to_complex, spectrogram
from simulate.scenes import Emission, compose, eight_bit
from simulate.scenes.transmission import low_pass


def bursts(iq):
    return [region for region in detect(iq) if not region.steady]


def test_a_spectrogram_reads_white_noise_as_its_power():
    assert spectrogram(compose([], 50_000, rng=0), 128).mean() == pytest.approx(1e-3, rel=0.02)


def test_real_samples_keep_their_power_and_frequency():
    out = real_to_complex(np.cos(2 * np.pi * 0.3 * np.arange(4000)).astype(np.float32))[100:-100]
    assert np.mean(np.abs(out) ** 2) == pytest.approx(0.5, rel=0.01)
    assert np.angle(np.vdot(out[:-1], out[1:])) / (2 * np.pi) == pytest.approx(0.1, abs=1e-4)


def test_noise_holds_no_bursts():
    assert not bursts(compose([], 500_000, rng=0) + np.complex64(0.1))


def test_a_burst_is_measured():
    iq = compose([Emission("QPSK", 10_000, 20_000, -0.2, 10, 20)], 60_000, noise_dbfs=-40, rng=0)
    (region,) = bursts(iq)
    found = extract(iq, region)
    assert (found.start, found.stop) == pytest.approx((10_000, 30_000), abs=30)
    assert found.centre == pytest.approx(-0.2, abs=0.002)
    assert found.bandwidth == pytest.approx(0.108, rel=0.05)  # 96% of a raised cosine of 0.35
    assert found.power == pytest.approx(1e-3, rel=0.05)
    assert found.snr == pytest.approx(100 / 1.08, rel=0.1)


@pytest.mark.parametrize(("snr_db", "period"), [(4, 12), (9, 300)])
def test_a_weak_burst_is_not_broken_up(snr_db, period):
    (region,) = bursts(
        compose([Emission("QPSK", 20_000, 50_000, 0.1, period, snr_db)], 99_000, rng=0)
    )
    assert region.length == pytest.approx(50_000, rel=0.1)


def test_the_tones_and_harmonics_of_a_clipped_wide_fsk_are_one_signal():
    sent = Emission("2FSK", 30_000, 8000, 0.03, 40, 45, {"index": 14.3})
    (region,) = bursts(eight_bit(compose([sent], 70_000, rng=0), 2))
    assert region.low < 0.03 - 0.178 < 0.03 + 0.178 < region.high


def test_slow_pulses_are_linked_into_one_message():
    iq = compose([], 200_000, rng=0)
    for start in 40_000 + np.cumsum(np.random.default_rng(0).choice([1500, 2500], 36)):
        iq[start : start + 250] += 0.3 * np.exp(0.7j * np.arange(250))
    assert len(bursts(iq)) == 1


def test_signals_on_a_floor_of_filtered_noise_are_told_from_it():
    sent = [Emission("QPSK", 0, 60_000, offset, 50, 14) for offset in (-0.08, 0.05)]
    iq = low_pass(compose(sent, 60_000, rng=0), 0.15, 40) + compose(
        [], 60_000, noise_dbfs=-70, rng=1
    )
    regions = sorted(detect(iq), key=lambda region: region.low)
    assert [region.centre for region in regions] == pytest.approx([-0.08, 0.05], abs=0.005)
    assert [region.noise for region in regions] == pytest.approx([1e-3, 1e-3], rel=0.2)
