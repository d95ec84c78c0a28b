"""The default encoder: learned waveform and constellation features, blind to carrier phase."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.fft import next_fast_len
from torch import Tensor, nn
from torch.nn import functional

from deep.layers import Conv, Norm, Residual, average, join, namespace
from simulate.pulses import root_raised_cosine

HARMONICS = (1, 2, 3, 4, 6, 8, 12, 16)
SYMMETRIES = (1, 2, 4)  # a template of symmetry s holds the harmonics s, 2s, 3s and 4s
RADII = np.linspace(0.1, 1.8, 10)  # of rings, for symbols of unit power
N_TURNS = 16  # carrier phases at which a template is tried, within its symmetry
N_TIMINGS = 8
ROLL_OFF = 0.35


class FilterBank(nn.Module):
    """Learned complex filters. Gives each one's magnitude, and its cross product with the last.

    Both are unchanged by a turn of the carrier.
    """

    def __init__(self, period: float, n_filters: int = 16) -> None:
        super().__init__()
        self.stride = int(np.clip(round(period / 2), 4, 16))
        width = 8 * self.stride if period >= 2 else 8
        t = torch.arange(width) - (width - 1) / 2
        spans = torch.logspace(math.log10(width / 20), math.log10(width / 3), n_filters)
        tones = torch.exp(2j * math.pi * t * torch.randn(n_filters, 1) * 0.4 / period)
        taps = torch.exp(-0.5 * (t / spans[:, None]) ** 2) * (tones + 0.3 * torch.randn_like(tones))
        self.taps = nn.Parameter(torch.view_as_real(taps / taps.norm(dim=1, keepdim=True)).clone())

    def matrix(self) -> Tensor:
        """Return the map from a window of I, Q pairs to all real parts, then all imaginary."""
        real, imag = self.taps.unbind(-1)
        return torch.cat([torch.stack([real, -imag], 2), torch.stack([imag, real], 2)]).flatten(1).T

    def forward(self, iq: Tensor) -> Tensor:
        width = self.taps.shape[1]
        padded = functional.pad(iq, (width // 2, width // 2 - 1))
        windows = padded.unfold(2, width, self.stride).permute(0, 2, 3, 1).flatten(2)
        real, imag = (windows @ self.matrix()).chunk(2, -1)
        size = (real * real + imag * imag + 1e-3).sqrt()
        cross = real * imag.roll(1, -1) - imag * real.roll(1, -1)
        return join(size, cross / (size + size.roll(1, -1)))


@lru_cache(maxsize=32)
def _resampling(n_samples: int, period: float) -> tuple[NDArray[np.float32], int]:
    """Return a matched filter's spectrum, and the inverse FFT size for `N_TIMINGS` per symbol."""
    shortest = n_samples + math.ceil(4 * period)
    sizes = {next_fast_len(shortest + extra) for extra in range(0, shortest // 2 + 1, 4)}
    size = min(
        sorted(sizes), key=lambda n: round(abs(math.remainder(n * N_TIMINGS / period, 1)), 1)
    )
    t = np.fft.fftfreq(size) * size / period
    response = np.fft.fft(root_raised_cosine(t, ROLL_OFF) * (abs(t) <= 4)).real / period
    return response.astype(np.float32), max(round(size * N_TIMINGS / period), N_TIMINGS)


class Symbols(nn.Module):
    """Filter for `period` samples per symbol, and sample at each of `N_TIMINGS` timings.

    Gives complex ``(n_frames, n_timings, n_symbols)``. Frames at symbol rate have one timing.
    """

    def __init__(self, period: float) -> None:
        super().__init__()
        self.period = period
        self.responses: dict[Any, Tensor] = {}  # kept on their device

    def forward(self, iq: Any) -> Any:
        xp, n = namespace(iq), iq.shape[2]
        z = iq[:, 0] + 1j * iq[:, 1]
        if self.period == 1:
            return z[:, None]
        response, size = _resampling(n, self.period)
        if xp is torch:
            if (n, z.device) not in self.responses:
                self.responses[n, z.device] = torch.tensor(response, device=z.device)
            response = self.responses[n, z.device]  # type: ignore[assignment]
        spectrum = xp.fft.fft(z, len(response)) * response
        half = min(len(response), size) // 2
        gap = xp.zeros((len(z), size - 2 * half), dtype=z.dtype, device=z.device)
        z = xp.fft.ifft(join(spectrum[:, :half], gap, spectrum[:, -half:]))
        n_symbols = max(1, int(n / self.period + 0.1))
        return z[:, : n_symbols * N_TIMINGS].reshape(len(z), n_symbols, N_TIMINGS).swapaxes(1, 2)


class Constellation(nn.Module):
    """Describe each timing's symbols by their density in rings and its angular harmonics.

    A template is a learned function on the complex plane, summed over the symbols at its best
    carrier phase, as a constellation's log-likelihood would be. Beside the templates' scores
    come features that need no training: each harmonic's strength; that of its steps from symbol
    to symbol, which outlasts a carrier offset; the rings' shares; and the timing's power.
    """

    harmonics: Tensor
    radii: Tensor
    chosen: Tensor
    turns: Tensor

    def __init__(self, n_templates: int = 8) -> None:
        super().__init__()
        n_scores = len(SYMMETRIES) * n_templates
        self.n_features = n_scores + 3 * len(HARMONICS) + len(RADII) + 1
        self.angular = nn.Parameter(0.3 * torch.randn(len(SYMMETRIES), 4, len(RADII), n_templates))
        self.radial = nn.Parameter(0.3 * torch.randn(len(RADII), n_scores))
        angles = torch.outer(torch.arange(1, 5), torch.arange(N_TURNS)) * 2 * math.pi / N_TURNS
        for name, constant in {
            "harmonics": torch.tensor(HARMONICS).float(),
            "radii": torch.tensor(RADII).float(),
            "chosen": torch.tensor(
                [[HARMONICS.index(s * k) for k in range(1, 5)] for s in SYMMETRIES]
            ),
            "turns": torch.cat([angles.cos(), angles.sin()]),
        }.items():
            self.register_buffer(name, constant, persistent=False)

    def forward(self, symbols: Tensor) -> Tensor:
        real, imag = (part.contiguous().flatten(0, 1) for part in (symbols.real, symbols.imag))
        n = real.shape[1]
        squares = real * real + imag * imag
        power = squares.mean(1, keepdim=True) + 1e-12
        radius = (squares / power).sqrt()[:, None]
        offsets = radius.clamp(RADII[0], RADII[-1]) - self.radii[:, None]
        rings = (1 - offsets.abs() / (RADII[1] - RADII[0])).relu()
        angles = torch.atan2(imag, real)[:, None] * self.harmonics[:, None]
        cos, sin = angles.cos(), angles.sin()
        density = (torch.cat([cos, sin], 1) @ rings.mT / n).unflatten(1, (2, -1))
        shares = rings.mean(2)
        series = torch.einsum("bcskr,skrj->bsjck", density[:, :, self.chosen], self.angular)
        scores = (series.flatten(3) @ self.turns).amax(3).flatten(1) + shares @ self.radial

        cos, sin = cos * radius, sin * radius
        along = (cos[..., 1:] * cos[..., :-1] + sin[..., 1:] * sin[..., :-1]).sum(2) / n
        across = (sin[..., 1:] * cos[..., :-1] - cos[..., 1:] * sin[..., :-1]).sum(2) / n
        strength = torch.hypot(cos.mean(2), sin.mean(2))
        level = power.log().view(len(symbols), -1)
        level = (level - level.mean(1, keepdim=True)).view(-1, 1)
        features = join(scores, strength, along, torch.hypot(along, across), shares, level)
        return features.view(*symbols.shape[:2], -1)


class HarmonicNet(nn.Module):
    """Two branches whose pooled outputs meet in one dense layer.

    The waveform branch is a small residual network on a complex filter bank. The constellation
    branch describes the symbols at every timing, and attends to the timing that tells most.

    Only the first `n_learned` features are trained. The rest are the two branches' pooled inputs
    and outputs, which keep what the known classes did not need but a new one may.

    Parameters
    ----------
    period : float
        The samples per symbol; `PrototypeClassifier` estimates it from the training frames.
    """

    n_learned = 128

    def __init__(self, period: float = 8.0) -> None:
        super().__init__()
        self.bank = FilterBank(period)
        self.waveform = nn.Sequential(
            Norm(32), Conv(32, 32, 3), Residual(32), Conv(32, 48, 3, 2), Residual(48)
        )
        self.symbols = Symbols(period)
        self.constellation = Constellation()
        n_features = self.constellation.n_features
        self.hidden = nn.Sequential(Norm(n_features), Conv(n_features, 64, norm=False))
        self.value = Conv(64, 64, norm=False)
        self.attention = Conv(64, 1, norm=False, relu=False)
        self.merge = nn.Sequential(Norm(48 + 64), Conv(48 + 64, self.n_learned))

    def forward(self, iq: Any) -> Any:
        xp = namespace(iq)
        filtered = self.bank(iq)
        described = self.constellation(self.symbols(iq))
        hidden = self.hidden(described)
        logits = self.attention(hidden).swapaxes(1, 2)
        weights = xp.exp(logits - xp.amax(logits, 2)[..., None])
        weights = weights / weights.sum(2)[..., None]
        pooled = join(average(self.waveform(filtered)), weights @ self.value(hidden))
        spread = average(abs(filtered - (mean := average(filtered))))
        return join(self.merge(pooled), pooled, weights @ described, mean, spread)[:, 0]
