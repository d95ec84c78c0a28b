"""The detector's network: a feature pyramid over frequency, with an answer at every level.

It follows FCOS (Tian et al., 2019) in one dimension. Detail passes up the pyramid and context
down it, so one network decides between a wide signal and many narrow ones. The upper levels
share their weights, which makes it much the same at any width.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from amrkit.receiver.detect.anchors import N_LEVELS
from amrkit.receiver.detect.spectrogram import N_CHANNELS

_WIDTHS = (16, 32, 32, 64)  # channels of each level; the last serves all above it
_COARSE_LEVEL = 3  # whose cells are the bins of the short transforms


class Residual(nn.Conv2d):
    """One convolution over rows and frequency, added to its input."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__(width, width, 3, padding=(dilation, 1), dilation=(dilation, 1))

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + super().forward(x))


class Halve(nn.Conv2d):
    """From one level to the next, of half as many cells."""

    def __init__(self, n_in: int, n_out: int, n_rows: int = 1) -> None:
        super().__init__(n_in, n_out, (n_rows, 4), (1, 2), (n_rows // 2, 0))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(functional.pad(x, (1, 2)))


class Pyramid(nn.Module):
    """Maps the two inputs ``(n, N_CHANNELS, n_rows, n_bins)`` to ``(n, 4, n_rows, n_anchors)``."""

    def __init__(self) -> None:
        super().__init__()
        top = _WIDTHS[-1]
        above = (*_WIDTHS[1:], top)
        self.stem = Halve(N_CHANNELS, _WIDTHS[0], 3)
        self.coarse = nn.Conv2d(N_CHANNELS, top, 3, padding=1)
        self.halve = nn.ModuleList(Halve(*pair) for pair in zip(_WIDTHS, above, strict=True))
        self.rising = nn.ModuleList(Residual(width) for width in above)
        self.context = nn.ModuleList(
            nn.Conv2d(a, b, 1) for a, b in zip(above, _WIDTHS, strict=True)
        )
        self.falling = nn.ModuleList(Residual(w, 1 + k % 2) for k, w in enumerate(_WIDTHS))
        self.heads = nn.ModuleList(nn.Conv2d(w, 4, (1, 3), padding=(0, 1)) for w in _WIDTHS)
        self.level_bias = nn.Parameter(torch.zeros(N_LEVELS, top, 1, 1))
        for head in self.heads:
            nn.init.constant_(head.get_parameter("bias")[:1], -4.0)  # signals are rare

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        levels = [functional.relu(self.stem(fine))]
        for level in range(1, N_LEVELS):
            own = min(level - 1, _COARSE_LEVEL)
            x = self.halve[own](levels[-1])
            if level == _COARSE_LEVEL:
                x = x + self.coarse(coarse)
            elif level > _COARSE_LEVEL:
                pooled = functional.avg_pool2d(levels[-1], (1, 2), ceil_mode=True)
                x = x + pooled / 2 + self.level_bias[level]
            levels.append(self.rising[own](functional.relu(x)))
        outputs, x = [], levels[-1]
        for level in reversed(range(N_LEVELS)):
            own = min(level, _COARSE_LEVEL)
            if level < N_LEVELS - 1:
                wider = functional.interpolate(self.context[own](x), scale_factor=(1.0, 2.0))
                x = levels[level] + wider[..., : levels[level].shape[-1]]
            x = self.falling[own](x)
            outputs.append(self.heads[own](x))
        return torch.cat(outputs[::-1], -1)
