import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cumulants import extract_cumulants
from simulate import generate


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal((*shape, 2)) @ [1, 1j]


def test_the_noise_correction_restores_the_textbook_values():
    iq = generate("QPSK", 1, 400_000, 0, rng=0).iq[0]
    assert extract_cumulants(iq, "C42").real == pytest.approx(-0.25, abs=0.01)
    assert extract_cumulants(iq, ["C21", "C42"], noise_power=1).real == pytest.approx(
        [1, -1], abs=0.04
    )
    assert extract_cumulants(3 * iq, "C21", False, noise_power=9).real == pytest.approx(9, rel=0.02)


@pytest.mark.parametrize("window", [None, 100])
def test_each_frame_may_have_its_own_noise(window):
    iq = noise((3, 300))
    plain = extract_cumulants(iq, "C21", False, window=window)
    corrected = extract_cumulants(iq, "C21", False, window=window, noise_power=[0, 0.5, 1])
    assert (
        pytest.approx(np.tile([0, 0.5, 1], (3 if window else 1, 1)))
        == (plain - corrected).real.reshape(3, -1).T
    )


@pytest.mark.parametrize("n_samples", [10, 1000, 300_000])
def test_uncentred_cumulants_are_the_textbook_formulas(n_samples):
    x = noise((n_samples,)) + 1.5 - 0.5j
    m20, m21, m40, m42, m60 = (
        np.mean(x ** (p - q) * x.conj() ** q) for p, q in [(2, 0), (2, 1), (4, 0), (4, 2), (6, 0)]
    )
    expected = [
        m21,
        m40 - 3 * m20**2,
        m42 - abs(m20) ** 2 - 2 * m21**2,
        m60 - 15 * m20 * m40 + 30 * m20**3,
    ]
    found = extract_cumulants(x, ["C21", "C40", "C42", "C60"], False, center=False)
    assert found == pytest.approx(expected, rel=2e-4)


@given(st.integers(2, 200), st.integers(1, 300), st.sampled_from([(), (2,), (2, 3)]), st.booleans())
def test_windows_are_frames_cut_by_hand(window, step, leading, as_pairs):
    iq = noise((*leading, 200))
    cut = np.stack([iq[..., k : k + window] for k in range(0, 201 - window, step)], axis=-2)
    given = np.stack([iq.real, iq.imag], axis=-2) if as_pairs else iq
    assert extract_cumulants(given, window=window, step=step) == pytest.approx(
        extract_cumulants(cut)
    )


def test_dead_frames_give_nan_on_request():
    iq = noise((5, 100))
    iq[1], iq[2, 7], iq[3] = 0, np.nan, iq[3] / 10
    found = extract_cumulants(iq, noise_power=0.1, invalid="nan")
    assert np.isnan(found).all(axis=1).tolist() == [False, True, True, True, False]
    assert found[4] == pytest.approx(extract_cumulants(iq[4], noise_power=0.1))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"noise_power": 5}, "frame 0 has no more power"),
        ({"noise_power": -1}, "not negative"),
        ({"noise_power": [1, 1]}, "does not fit"),
        ({"window": 101}, "window"),
        ({"step": 5}, "needs a window"),
        ({"window": 10, "step": 0}, "step"),
        ({"invalid": "zero"}, "invalid"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        extract_cumulants(noise((3, 100)), **options)


def test_a_tensor_comes_back_as_a_tensor():
    torch = pytest.importorskip("torch")
    iq = noise((3, 100))
    found = extract_cumulants(torch.tensor(iq, requires_grad=True).conj())
    assert isinstance(found, torch.Tensor)
    assert found.numpy() == pytest.approx(extract_cumulants(iq.conj()))
