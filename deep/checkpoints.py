"""Checkpoints: weights and optimiser state in one safetensors file, replaced atomically."""

import os
import zlib
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from amrkit_core.files import atomic_write

_KEY = "amrkit-checkpoint-1"


def _checksum(tensors: dict[str, Tensor]) -> str:
    return str(zlib.crc32(safetensors.torch.save(tensors)))


class Checkpoint:
    """The file at `path`, for the training run that `fingerprint` identifies.

    Attributes
    ----------
    step : int
        The steps that the file holds, or 0 if there is none yet.
    seed : int or None
        The seed that they were taken with.
    """

    def __init__(self, path: str | os.PathLike[str], fingerprint: str) -> None:
        self.path, self.fingerprint = Path(path), fingerprint
        self.tensors: dict[str, Tensor] = {}
        self.step, self.seed = 0, None
        if self.path.is_dir():
            raise ValueError(f"checkpoint {self.path} is a folder; give the name of a file")
        if self.path.exists() and self.path.stat().st_size:
            self._read()

    def _read(self) -> None:
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                fingerprint, checksum = (file.metadata() or {})[_KEY].split()
                self.tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            if checksum != _checksum(self.tensors):
                raise ValueError
            self.step, self.seed = self.tensors.pop("position").tolist()
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            raise ValueError(f"{self.path} is damaged or is not a training checkpoint") from None
        if fingerprint != self.fingerprint:
            raise ValueError(
                f"checkpoint {self.path} belongs to a run with other frames or settings, or with "
                "other code or first weights; delete it or choose another name"
            )

    def restore(self, recipe: nn.Module, optimizers: list[torch.optim.Optimizer]) -> None:
        """Put the file's state into `recipe` and its `optimizers`."""
        if not self.step:
            return
        weights = {}
        states: list[dict[int, dict[str, Tensor]]] = [{} for _ in optimizers]
        try:
            for name, tensor in self.tensors.items():
                owner, key = name.split("/", 1)
                if owner == "weights":
                    weights[key] = tensor
                else:
                    place, slot = key.split("/")
                    states[int(owner)].setdefault(int(place), {})[slot] = tensor
            recipe.load_state_dict(weights)
            for optimizer, state in zip(optimizers, states, strict=True):
                parameters = [p for group in optimizer.param_groups for p in group["params"]]
                for index, slots in state.items():
                    like = parameters[index].detach()  # fused optimisers need its very layout
                    optimizer.state[parameters[index]] = {
                        slot: value.to(like.device)
                        if slot == "step"
                        else torch.empty_like(like).copy_(value)
                        for slot, value in slots.items()
                    }
        except (RuntimeError, IndexError, ValueError):
            raise ValueError(f"checkpoint {self.path} does not fit this encoder") from None

    def save(
        self, recipe: nn.Module, optimizers: list[torch.optim.Optimizer], step: int, seed: int
    ) -> None:
        """Replace the file with the state after `step` steps."""
        tensors = {f"weights/{name}": value for name, value in recipe.state_dict().items()}
        for owner, optimizer in enumerate(optimizers):
            for index, slots in optimizer.state_dict()["state"].items():
                tensors |= {f"{owner}/{index}/{slot}": value for slot, value in slots.items()}
        tensors = {name: value.cpu().clone().contiguous() for name, value in tensors.items()}
        tensors["position"] = torch.tensor([step, seed])
        metadata = {_KEY: f"{self.fingerprint} {_checksum(tensors)}"}
        with atomic_write(self.path) as draft:
            draft.write_bytes(safetensors.torch.save(tensors, metadata))
