"""What a step of training does, under the paper's recipe and under the default one.

A recipe is a module that holds the encoder and returns the loss of one freshly drawn batch.
It draws on the device and has fixed shapes, so a GPU can replay it as one captured graph.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from deep.muon import Muon


class Recipe(nn.Module):
    """An encoder with the unit-power `frames` and class `codes` that it is trained on."""

    frames: Tensor
    rows: Tensor
    counts: Tensor
    starts: Tensor

    def __init__(
        self, encoder: nn.Module, frames: NDArray[np.complex64], codes: NDArray[Any]
    ) -> None:
        super().__init__()
        self.encoder = encoder
        counts = np.bincount(codes)
        self.n_classes = len(counts)
        data = {"frames": frames, "rows": codes.argsort(kind="stable"), "counts": counts}
        for name, array in (data | {"starts": counts.cumsum() - counts}).items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

    def draw(self, classes: Tensor) -> Tensor:
        """Return one random frame of each of `classes`."""
        picks = torch.randint_like(classes, 1 << 31) % self.counts[classes]
        return self.frames[self.rows[self.starts[classes] + picks]]

    def random(self, *shape: int) -> Tensor:
        """Return uniform numbers on the frames' device."""
        return torch.rand(shape, device=self.frames.device)

    def encode(self, frames: Tensor) -> Tensor:
        """Return the features of complex `frames`."""
        return self.encoder(torch.stack([frames.real, frames.imag], 1))

    def optimizers(self, rate: Tensor) -> list[torch.optim.Optimizer]:
        """Return optimisers that read their learning rate from the tensor `rate`."""
        raise NotImplementedError

    @staticmethod
    def rate(step: int, steps: int) -> float:
        """Return the learning rate of `step`."""
        raise NotImplementedError

    @staticmethod
    def default_steps(n_frames: int, n_samples: int) -> int:
        """Return the amount of training for a set of this shape."""
        raise NotImplementedError


def triplet_loss(support: Tensor, queries: Tensor, margin: float) -> Tensor:
    """Return the mean hinge on every query being nearer its own prototype than each other one.

    These are equations 9 to 11 of FSOS-AMC, with the printed sign corrected. Both tensors are
    ``(n_classes, n_frames, n_features)``.
    """
    n_ways, n_queries, _ = queries.shape
    distances = ((queries[:, :, None] - support.mean(1)).square().sum(3) + 1e-12).sqrt()
    own = distances.diagonal(dim1=0, dim2=2).T[:, :, None]
    others = 1 - torch.eye(n_ways, device=queries.device)[:, None]
    hinges = (own - distances + margin).relu() * others
    return hinges.sum() / (n_ways * n_queries * (n_ways - 1))


class Episodes(Recipe):
    """FSOS-AMC as published: 5-way 10-shot episodes, a triplet loss, and Adam from 0.001."""

    WAYS, SHOTS, QUERIES, MARGIN = 5, 10, 5, 0.5

    def forward(self) -> Tensor:
        ways = self.random(self.n_classes).topk(min(self.WAYS, self.n_classes)).indices
        classes = ways[:, None].expand(-1, self.SHOTS + self.QUERIES).flatten()
        features = self.encode(self.draw(classes)).unflatten(0, (len(ways), -1))
        return triplet_loss(features[:, : self.SHOTS], features[:, self.SHOTS :], self.MARGIN)

    def optimizers(self, rate: Tensor) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.parameters(), rate, fused=True, capturable=rate.is_cuda)]

    @staticmethod
    def rate(step: int, steps: int) -> float:
        return 1e-3 * (1 + math.cos(math.pi * step / steps)) / 2

    @staticmethod
    def default_steps(n_frames: int, n_samples: int) -> int:
        """Return the paper's 10,000 episodes, or fewer for small sets and long frames."""
        return max(200, round(min(10_000, 0.4 * n_frames) * min(1, 128 / n_samples)))


class Augmented(Recipe):
    """Cross-entropy on augmented frames, with sums of two frames as a class of their own.

    Parameters
    ----------
    n_features : int
        How many of the encoder's leading features the loss sees.
    period : float
        The samples per symbol, which scales the added noise.
    crop : bool
        Whether the encoder takes frames shorter than the training frames.
    """

    BATCH, SUMS = 64, 10
    NOISY, NOISE_ES_N0_DB = 0.8, (6, 21)

    def __init__(
        self,
        encoder: nn.Module,
        frames: NDArray[np.complex64],
        codes: NDArray[Any],
        *,
        n_features: int,
        period: float,
        crop: bool,
    ) -> None:
        super().__init__(encoder, frames, codes)
        self.n_features, self.period = n_features, period
        self.slack = min(frames.shape[1] // 16, round(period) if period > 1 else 0) if crop else 0
        self.logits = nn.Linear(n_features, self.n_classes + 1)
        # A mirror image may be of another class: upper and lower sideband, up and down chirp.
        # So each of the four may correct the logits, and the encoder can keep the difference.
        self.mirrored = nn.Parameter(torch.zeros(n_features, 4 * (self.n_classes + 1)))

    def forward(self) -> Tensor:
        device, n = self.frames.device, self.BATCH + self.SUMS
        classes = torch.randint(self.n_classes, (self.BATCH,), device=device)
        mirrors = torch.randint(4, (n,), device=device)
        frames = self.augment(self.draw(classes), mirrors[: self.BATCH, None])
        share = 0.25 + 0.25 * self.random(self.SUMS, 1)
        sums = frames[: self.SUMS] * share.sqrt() + frames[-self.SUMS :] * (1 - share).sqrt()
        frames = torch.cat([frames, sums])
        frames = (
            frames * (frames.real.square() + frames.imag.square() + 1e-12).mean(1, True).rsqrt()
        )
        features = self.encode(frames)[:, : self.n_features]
        corrections = (features @ self.mirrored).view(n, 4, -1)
        chosen = mirrors[:, None] == torch.arange(4, device=device)
        logits = self.logits(features) + (corrections * chosen[:, :, None]).sum(1)
        targets = functional.pad(classes, (0, self.SUMS), value=self.n_classes)
        return functional.cross_entropy(logits, targets)

    def augment(self, frames: Tensor, mirrors: Tensor) -> Tensor:
        """Crop, conjugate and reverse as `mirrors` say, turn the carrier and add noise."""
        n, length = frames.shape
        starts = torch.randint(self.slack + 1, (n, 1), device=frames.device)
        times = starts + torch.arange(length - self.slack, device=frames.device)
        frames = frames.gather(1, torch.where(mirrors >= 2, length - 1 - times, times))
        frames = torch.complex(frames.real, frames.imag * (1 - 2 * (mirrors % 2)))
        angles = 2 * math.pi * self.random(n, 1)
        low, high = self.NOISE_ES_N0_DB
        level = math.sqrt(self.period) * 10 ** (-(low + (high - low) * self.random(n, 1)) / 20)
        noise = torch.randn_like(frames) * (level * (self.random(n, 1) < self.NOISY))
        return frames * torch.complex(angles.cos(), angles.sin()) + noise

    def optimizers(self, rate: Tensor) -> list[torch.optim.Optimizer]:
        layers = (nn.Linear, nn.Conv1d, nn.Conv2d)
        matrices = {m.weight: None for m in self.encoder.modules() if isinstance(m, layers)}
        rest = [p for p in self.parameters() if p not in matrices]
        groups = [
            {"params": [p for p in rest if p.ndim > 1], "weight_decay": 0.3},
            {"params": [p for p in rest if p.ndim <= 1], "weight_decay": 0},
        ]
        adam = torch.optim.AdamW(groups, rate, fused=True, capturable=rate.is_cuda)
        return [adam, Muon(list(matrices), rate, weight_decay=0.3)] if matrices else [adam]

    @staticmethod
    def rate(step: int, steps: int) -> float:
        return 4e-3 * min((step + 1) / (0.05 * steps), 1, 1.4 * (1 - step / steps))

    @staticmethod
    def default_steps(n_frames: int, n_samples: int) -> int:
        """Return about 25 passes over the set, or fewer for large sets and long frames."""
        affordable = 20_000 * min(1, 128 / n_samples)
        return max(500, round(min(affordable, 0.4 * n_frames * min(1, 256 / n_samples))))
