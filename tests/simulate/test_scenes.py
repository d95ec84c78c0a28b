import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulate import MODULATIONS
from simulate.scenes import Emission, compose, eight_bit, random_scene
from simulate.scenes.messages import line_code
from simulate.scenes.transmission import low_pass


def test_compose_places_a_signal_at_its_time_frequency_and_snr():
    iq = compose([Emission("QPSK", 20_000, 40_000, 0.2, 10, 20)], 80_000, noise_dbfs=-30, rng=0)
    noise = np.mean(np.abs(iq[:20_000]) ** 2)
    burst = iq[20_000:60_000]
    assert noise == pytest.approx(1e-3, rel=0.03)
    assert (np.mean(np.abs(burst) ** 2) - noise) / (noise / 10) == pytest.approx(100, rel=0.05)
    assert np.angle(np.vdot(burst[:-1], burst[1:])) / (2 * np.pi) == pytest.approx(0.2, abs=0.002)


def test_compose_refuses_a_signal_beyond_the_end():
    with pytest.raises(ValueError, match="does not lie within"):
        compose([Emission("QPSK", 900, 200)], 1000)


@pytest.mark.parametrize("name", [*MODULATIONS, "noise", "unknown"])
def test_random_scenes_are_finite_and_repeatable(name):
    iq, emissions = random_scene(name, 1)
    assert iq.dtype == np.complex64
    assert np.isfinite(iq).all()
    assert np.array_equal(iq, random_scene(name, 1)[0])
    assert bool(emissions) == (name != "noise")
    assert all(0 <= item.start <= len(iq) - item.n_samples for item in emissions)


def test_eight_bit_matches_an_unsigned_converter():
    parts = eight_bit(np.array([0.001 - 0.001j, 5 - 5j])).view(np.float32) * 128 + 127.5
    assert parts.tolist() == [128, 127, 255, 0]


@given(st.integers(0, 1000))
def test_a_line_code_that_claims_a_chip_rate_has_whole_chips(seed):
    lengths, on_grid = line_code(30, np.random.default_rng(seed))
    assert len(lengths) % 2 == 0
    assert lengths.min() >= 1
    assert not on_grid or np.array_equal(lengths, np.rint(lengths))


def test_low_pass_halves_the_power_at_its_cutoff():
    tone = np.exp(2j * np.pi * 0.125 * np.arange(64))
    assert np.abs(low_pass(tone, 0.125, np.int64(4))) ** 2 == pytest.approx(0.5, abs=1e-5)
