import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from amrkit_core.iq import unit_frames
from deep import CNN, HarmonicNet, MSANet, MSNet, ResNet
from deep._convolution import convolve, pack
from deep.inference import Embedder, cut_windows
from deep.training import seeded

CPU = torch.device("cpu")


def noise(*shape):
    return unit_frames(np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j])


@pytest.mark.parametrize(
    "build", [MSANet, MSNet, CNN, ResNet, *(lambda p=p: HarmonicNet(p) for p in (1.0, 3.3, 8.0))]
)
def test_compiled_encoders_agree_with_torch(build):
    with seeded(0), torch.no_grad():
        encoder = build()
        for _ in range(8):  # move the normalisations away from the identity
            encoder(torch.randn(8, 2, 32))
    ours, eager = (Embedder(encoder, 128, CPU, compiled=c) for c in (True, False))
    for frames in (noise(70, 128), noise(1, 37), noise(2, 3), noise(2, 300)):
        expected = eager(frames)
        np.testing.assert_allclose(ours(frames), expected, atol=1e-3 * abs(expected).max())
    np.testing.assert_allclose(ours(noise(70, 128))[69:], ours(noise(70, 128)[69:]), atol=1e-3)


@given(*(st.integers(1, n) for n in (20, 9, 40, 3)), st.sampled_from([1, 3, 7]), st.booleans())
def test_integer_convolution(n_steps, n_in, n_out, stride, width, saturated):
    rng = np.random.default_rng(0)
    x, weights = (rng.normal(size=s) for s in [(2, n_steps, n_in), (width, n_in, n_out)])
    if saturated:  # the largest sums that there can be must not overflow
        x, weights = np.ones_like(x), np.ones_like(weights)
    expected = torch.conv1d(
        torch.tensor(x).mT, torch.tensor(weights).permute(2, 1, 0), None, stride, width // 2
    ).mT.numpy()
    packed, bias = pack(weights.reshape(-1, n_out)), np.zeros(n_out, np.float32)
    result = convolve(x.astype(np.float32), None, *packed, bias, width, stride, False)
    np.testing.assert_allclose(result, expected, atol=1e-3 * (1 + abs(expected).max()))


def test_windows_cover_the_frame_and_silence_has_no_say():
    frame = np.concatenate([noise(1, 64), np.zeros((1, 128), np.complex64)], 1)
    np.testing.assert_allclose(cut_windows(frame, 64)[1], [[1, 0, 0]], atol=1e-6)
    assert cut_windows(noise(1, 130), 64)[1].shape == (1, 3)
    with seeded(0):
        embed = Embedder(HarmonicNet(), 64, CPU, compiled=True)
    np.testing.assert_allclose(embed(frame), embed(frame[:, :64].copy()), atol=1e-3)
