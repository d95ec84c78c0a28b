import pytest

from amrkit_core.dsp.symbol_rate import samples_per_symbol
from simulate import generate


@pytest.mark.parametrize(
    ("period", "pulse"),
    [(1, "rrc"), (1.5, "rrc"), (2, "rrc"), (3.3, "rrc"), (8, "rrc"), (8, "rect"), (16, "rect")],
)
def test_the_symbol_period_is_found(period, pulse):
    names = ["QPSK", "16QAM", "OOK"]
    data = generate(names, 60, 256, [0, 15], samples_per_symbol=period, pulse=pulse, rng=0)
    assert samples_per_symbol(data.iq) == pytest.approx(period, rel=0.005)


def test_a_harmonic_of_the_rate_is_not_taken_for_it():
    data = generate(["GFSK", "2FSK", "4FSK"], 200, 256, 10, samples_per_symbol=8, rng=0)
    assert samples_per_symbol(data.iq) == 8


def test_the_slow_envelope_of_speech_is_no_line():
    names = ["QPSK", "PAM4", "GFSK", "FM", "AM-DSB", "AM-SSB"]
    assert samples_per_symbol(generate(names, 100, 128, 6, samples_per_symbol=8, rng=0).iq) == 8
