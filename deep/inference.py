"""Running a trained encoder: on compiled kernels where it is one of ours, else through torch."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor, nn

from amrkit_core.threads import in_blocks
from deep import _kernels
from deep._convolution import convolve, pack
from deep.harmonic import HARMONICS, Constellation, FilterBank
from deep.layers import Conv, Norm

_BLOCK = 1 << 12  # samples at a time, so that the activations stay in cache
_TORCH_BLOCK = {"cpu": 1 << 14, "cuda": 1 << 20}


def _array(tensor: Tensor) -> NDArray[Any]:
    return np.ascontiguousarray(tensor.detach().cpu().numpy())


def _affine(norm: Any) -> tuple[Tensor, Tensor]:
    """Return the scale and shift that a trained batch normalisation comes to."""
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return scale, norm.bias - norm.running_mean * scale


def _convolution(
    matrix: Tensor, bias: Tensor, width: int, stride: int, relu: bool
) -> Callable[..., Any]:
    settings = *pack(_array(matrix)), _array(bias), width, stride, relu
    return lambda x, skip=None: convolve(np.ascontiguousarray(x), skip, *settings)


def _conv(layer: Conv) -> Callable[..., Any]:
    conv = layer.conv
    scale, shift = (1, conv.bias) if layer.norm is None else _affine(layer.norm)
    assert shift is not None
    matrix = conv.weight[:, :, 0].permute(2, 1, 0).flatten(0, 1) * scale
    return _convolution(matrix, shift, conv.kernel_size[1], conv.stride[1], layer.relu)


def _norm(layer: Norm) -> Callable[..., Any]:
    scale, shift = map(_array, _affine(layer))
    return lambda x: _kernels.rescale(x, scale, shift)


def _filter_bank(layer: FilterBank) -> Callable[..., Any]:
    matrix = layer.matrix()
    filters = _convolution(matrix, 0 * matrix[0], len(matrix) // 2, layer.stride, False)
    return lambda iq: _kernels.compare_filters(filters(iq.swapaxes(1, 2)))


def _constellation(layer: Constellation) -> Callable[..., Any]:
    grid = np.array(HARMONICS), _array(layer.radii)
    templates = [_array(t) for t in (layer.chosen, layer.angular, layer.radial, layer.turns.T)]
    return lambda symbols: _kernels.match(
        *_kernels.describe(np.ascontiguousarray(symbols), *grid), *templates
    )


_COMPILED: dict[type, Callable[[Any], Callable[..., Any]]] = {
    Conv: _conv,
    Norm: _norm,
    FilterBank: _filter_bank,
    Constellation: _constellation,
}


def compile_encoder(encoder: nn.Module) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """Return one of this package's encoders as a function of float32 NumPy arrays."""
    encoder = copy.deepcopy(encoder)
    for layer in encoder.modules():
        if type(layer) in _COMPILED:
            layer.forward = _COMPILED[type(layer)](layer)
    return encoder


class Embedder:
    """Maps unit-power frames of any length to features, with an encoder trained at `length`.

    Longer frames are covered with windows of that length, whose features are averaged in
    proportion to their power. `compiled` says that the encoder is one of this package's.
    """

    def __init__(
        self, encoder: nn.Module, length: int, device: torch.device, *, compiled: bool
    ) -> None:
        self.encoder, self.length, self.device = encoder.to(device).eval(), length, device
        self.function = compile_encoder(encoder) if compiled and device.type == "cpu" else None

    def __call__(self, frames: NDArray[np.complex64]) -> NDArray[np.float32]:
        if frames.shape[1] <= self.length:
            return self._encode(frames)
        n_windows = -(-frames.shape[1] // self.length)
        step = max(1, _TORCH_BLOCK["cuda"] // frames.shape[1])
        parts = []
        for start in range(0, len(frames), step):
            windows, power = cut_windows(frames[start : start + step], self.length)
            features = self._encode(windows).reshape(len(power), n_windows, -1)
            parts.append(((power / power.sum(1, keepdims=True))[:, None] @ features)[:, 0])
        return np.concatenate(parts)

    def _encode(self, frames: NDArray[np.complex64]) -> NDArray[np.float32]:
        iq = frames.view(np.float32).reshape(*frames.shape, 2).swapaxes(1, 2)
        function = self.function or self._through_torch
        block = max(1, (_BLOCK if self.function else _TORCH_BLOCK[self.device.type]) // iq.shape[2])
        if len(iq) <= block:
            return function(iq)
        parts = {}

        def work(start: int, stop: int) -> None:
            parts[start] = function(iq[start:stop])

        if self.function:
            in_blocks(work, len(iq), block)
        else:  # torch has threads of its own
            for start in range(0, len(iq), block):
                work(start, start + block)
        return np.concatenate([parts[start] for start in sorted(parts)])

    def _through_torch(self, iq: NDArray[Any]) -> NDArray[np.float32]:
        with torch.no_grad():
            return _array(self.encoder(torch.from_numpy(iq.copy()).to(self.device)).float())


def cut_windows(
    frames: NDArray[np.complex64], length: int
) -> tuple[NDArray[np.complex64], NDArray[np.float32]]:
    """Cover each frame with the fewest windows of `length`.

    Returns the windows at unit power, ``(n_frames * n_windows, length)``, and the power that
    they had, ``(n_frames, n_windows)``.
    """
    n = frames.shape[1]
    starts = np.linspace(0, n - length, -(-n // length)).round().astype(int)
    windows = np.ascontiguousarray(sliding_window_view(frames, length, axis=1)[:, starts])
    power = np.vecdot(windows, windows).real / length
    windows /= np.sqrt(power + 1e-20)[..., None]
    return windows.reshape(-1, length), power
