"""Signals and artefacts that look like something else."""

import numpy as np
import pytest

from amrkit.receiver import classify
from amrkit.receiver.recognise.symbol_spaced import constellation_chances
from simulate import MODULATIONS, generate
from simulate.modulators import frequency_modulated
from simulate.scenes import Emission, compose


def names(signals):
    return [signal.modulation for signal in signals]


def tone(frequency, n_samples):
    return np.exp(2j * np.pi * frequency * np.arange(n_samples))


def test_gfsk_whose_clock_does_not_show_is_named_and_seldom_given_a_false_rate():
    sent = [Emission("GFSK", 10_000, 100_000, 0.1, 40, 14, {"index": 0.28, "bt": 0.3})]
    found = [classify(compose(sent, 120_000, rng=seed))[0] for seed in range(8)]
    assert names(found).count("GFSK") >= 6
    assert sum(s.samples_per_symbol in (None, pytest.approx(40, rel=0.02)) for s in found) >= 6


@pytest.mark.parametrize("seed", range(3))
def test_carriers_in_step_are_reported_together_or_apart_but_not_both(seed):
    rows = generate("QPSK", 16, 24_000, np.inf, samples_per_symbol=80, roll_off=0.5, rng=seed).iq
    iq = sum(row * tone(1.5 / 80 * (k - 8), 24_000) for k, row in enumerate(rows))
    found = classify(iq + compose([], len(iq), noise_dbfs=-30, rng=seed))
    power = sum(10 ** (signal.power_dbfs / 10) for signal in found)
    assert power == pytest.approx(16, rel=0.1)


def test_a_teleprinters_test_pattern_gives_its_bit_rate():
    r_then_y = [0, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 1]  # each with its start and stop
    halves = np.repeat(np.tile(r_then_y, 120), np.tile([2] * 6 + [3], 240))
    iq = frequency_modulated(np.repeat(halves - 0.5, 40) * 450 / 4000)
    (signal,) = classify(iq + compose([], len(iq), noise_dbfs=-12, rng=0), 4000)
    assert signal.symbol_rate_hz == pytest.approx(50, rel=0.01)


def test_noise_with_a_wandering_offset_is_no_constellation():
    for seed in range(10):
        noise = compose([], 4096, noise_dbfs=0, rng=seed)
        offset = 0.15 * np.repeat(compose([], 32, noise_dbfs=0, rng=seed + 10), 128)
        assert constellation_chances(noise + offset, MODULATIONS) is None


def test_a_neighbours_clicks_on_an_idle_channel_are_not_pulses():
    times = np.arange(100_000)
    sweeps = frequency_modulated(0.12 + 0.09 * (times / 6000 % 1 - 0.5)) * np.hanning(1e5) ** 0.05
    iq = compose([Emission("QPSK", 120_000, 130_000, 0.22, 60, 25)], 262_144, noise_dbfs=0, rng=0)
    iq[20_000:120_000] += 500 * sweeps
    assert names(classify(iq)) == ["chirp", "QPSK"]


def test_a_chirps_pause_does_not_lead_to_another_modulation():
    sent = [
        Emission("OFDM", 20_000, 66_000, 0.1, 10, 24),
        Emission("chirp", 89_000, 44_000, 0.1, 14, 34),
    ]
    assert names(classify(compose(sent, 262_144, rng=0))) == ["OFDM", "chirp"]
