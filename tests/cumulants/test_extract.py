import math
import tracemalloc
from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amrkit_core.iq import as_frames, unit_frames
from cumulants import CUMULANT_NAMES, extract_cumulants, theoretical_cumulants
from simulate import constellation, generate


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for k in range(len(rest)):
            yield [*rest[:k], [items[0], *rest[k]], *rest[k + 1 :]]


@cache
def terms(p, q):
    """Count the set partitions of p - q plain and q conjugated factors by their blocks."""
    return Counter(
        tuple(sorted((len(block) - sum(block), sum(block)) for block in partition))
        for partition in partitions([0] * (p - q) + [1] * q)
    )


def by_definition(frame, normalize=True):
    x = np.asarray(frame, complex)
    x = x - x.mean()
    power = cache(lambda a: power(a - 1) * x if a else np.ones_like(x))
    moment = cache(lambda a, b: np.vdot(power(b), power(a)) / len(x))
    values = []
    for name in CUMULANT_NAMES:
        p, q = int(name[1]), int(name[2])
        total = 0
        for blocks, count in terms(p, q).items():
            sign = (-1) ** (len(blocks) - 1) * math.factorial(len(blocks) - 1)
            total += count * sign * math.prod(moment(*block) for block in blocks)
        values.append(total / moment(1, 1) ** (p / 2 * normalize))
    return np.array(values)


def assert_close(got, expected):
    assert np.max(np.abs(got - expected) / (1 + np.abs(expected))) < 1e-4


def skewed(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.exponential(size=n) + 0.5j * rng.uniform(size=n) ** 2


@pytest.mark.parametrize(
    ("name", "row"),
    {
        "BPSK": [-2, -2, 16, 16, -272, -272],
        "PAM4": [-1.36, -1.36, 8.32, 8.32, -111.8464, -111.8464],
        "QPSK": [1, -1, 0, 4, -34, -34],
        "8PSK": [0, -1, 0, 4, 1, -33],
        "16QAM": [-0.68, -0.68, 0, 2.08, -13.9808, -13.9808],
        "64QAM": [-0.6190, -0.6190, 0, 1.7972, -11.5022, -11.5022],
    }.items(),
)
def test_theory_gives_the_textbook_values(name, row):
    names = ["C40", "C42", "C60", "C63", "C80", "C84"]
    np.testing.assert_allclose(theoretical_cumulants(constellation(name), names), row, atol=6e-5)


def test_theory_with_noise_matches_a_long_frame():
    iq = generate("QPSK", 1, 400_000, snr_db=3, phase=0, rng=0).iq[0]
    expected = theoretical_cumulants(constellation("QPSK"), ["C40", "C42"], snr_db=3)
    np.testing.assert_allclose(extract_cumulants(iq, ["C40", "C42"]), expected, atol=0.02)


@given(
    n=st.integers(3, 3000),
    seed=st.integers(0, 99),
    exponent=st.floats(-7, 7),
    angle=st.floats(0, 6.3),
    dc=st.sampled_from([0, 100]),
    dtype=st.sampled_from([np.complex64, np.complex128]),
    normalize=st.booleans(),
)
def test_matches_the_set_partition_definition(n, seed, exponent, angle, dc, dtype, normalize):
    iq = ((skewed(n, seed) + dc) * 10**exponent * np.exp(1j * angle)).astype(dtype)
    assert_close(extract_cumulants(iq, normalize=normalize), by_definition(iq, normalize))


def test_frames_that_single_precision_would_get_wrong():
    rng = np.random.default_rng(0)
    along_a_line = rng.standard_normal((60, 1024)) * np.exp(0.7j)
    noiseless = generate(["QPSK", "8PSK"], 20, 1024, np.inf, rng=0).iq
    one_spike = np.eye(2, 1024, 7) * 1e9
    iq = np.vstack([along_a_line, noiseless, one_spike]).astype(np.complex64)
    assert_close(extract_cumulants(iq), np.array([by_definition(frame) for frame in iq]))


@pytest.mark.parametrize("n", [15, 16, 17, 255, 257, 1023, 1024, 1025, 1040, 2049])
def test_lengths_at_the_edges_of_vectors_and_chunks(n):
    iq = skewed(3 * n).reshape(3, n).astype(np.complex64)
    assert_close(extract_cumulants(iq), np.array([by_definition(frame) for frame in iq]))


def test_a_frame_of_a_million_samples():
    iq = (skewed(1_000_003) + 100).astype(np.complex64)
    assert_close(extract_cumulants(iq), by_definition(iq))


LAYOUTS = {
    "complex128": lambda x: x.astype(complex),
    "big-endian": lambda x: x.astype(">c8"),
    "list": lambda x: x.tolist(),
    "int16 pairs": lambda x: np.stack([x.real, x.imag], -1).astype(np.int16),
    "uint8 pairs": lambda x: (np.stack([x.real, x.imag], -1) + 128).astype(np.uint8),
    "float planes": lambda x: np.stack([x.real, x.imag], -2),
    "int64 planes": lambda x: np.stack([x.real, x.imag], -2).astype(np.int64),
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "fortran": np.asfortranarray,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same(layout):
    iq = (8 * skewed(3 * 4 * 100)).round().astype(np.complex64).reshape(3, 4, 100)
    got = extract_cumulants(LAYOUTS[layout](iq))
    assert (got.shape, got.dtype) == ((3, 4, 14), np.complex128)
    assert_close(got, np.apply_along_axis(by_definition, -1, iq))


@pytest.mark.parametrize("shape", [(8_000_000, 2), (4000, 2, 2000)])
def test_a_memory_map_is_not_copied(tmp_path, shape):
    np.save(tmp_path / "iq.npy", np.random.default_rng(0).integers(-99, 99, shape, np.int8))
    iq = np.load(tmp_path / "iq.npy", mmap_mode="r")
    extract_cumulants(iq)
    tracemalloc.start()
    kurtosis = extract_cumulants(iq, "C42").real.mean()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kurtosis == pytest.approx(-0.6, abs=0.01)
    assert peak < 8e6 * 8 / 2


@pytest.mark.parametrize("check", [extract_cumulants, as_frames])
@pytest.mark.parametrize("n", [10, 300, 300_000])
@pytest.mark.parametrize(
    ("where", "value", "message"),
    [
        (7, np.nan, "holds NaN at sample 7"),
        (7, np.inf, "holds infinity at sample 7"),
        (slice(None), 0.1 + 0.3j, "is constant"),
        (slice(None), 0, "is constant"),
    ],
)
def test_a_bad_frame_is_named(check, n, where, value, message):
    iq = skewed(4 * n).reshape(2, 2, n).astype(np.complex64)
    iq[1, 0, where] = value
    with pytest.raises(ValueError, match=rf"frame \(1, 0\) {message}"):
        check(iq)


@pytest.mark.parametrize(
    ("iq", "message"),
    [
        ([], "frame 0 is empty"),
        (np.zeros((3, 0), complex), "frame 0 is empty"),
        (np.arange(10.0), "must be complex"),
        (np.ones((5, 2, 2)), "either of its last two axes"),
        ([[1j, 2], [3]], "ragged"),
        (["a"], "numbers"),
    ],
)
def test_input_that_is_not_iq(iq, message):
    with pytest.raises(ValueError, match=message):
        extract_cumulants(iq)


def test_a_mistyped_name_lists_the_valid_ones():
    with pytest.raises(ValueError, match=r"C43.*C20, C21"):
        extract_cumulants([1, 1j], ["C43"])


@given(st.floats(-30, 30))
def test_unit_frames_remove_the_gain(exponent):
    iq = skewed(64)
    expected = iq / np.sqrt(np.mean(np.abs(iq) ** 2))
    got = unit_frames((iq * 10**exponent).astype(np.complex64))
    np.testing.assert_allclose(got, expected[None], atol=1e-5)


def test_samples_too_small_to_scale_in_single_precision():
    iq = (skewed(500) * 1e-40).astype(np.complex64)
    assert_close(extract_cumulants(iq), by_definition(iq.astype(complex) * 1e40))
