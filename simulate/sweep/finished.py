"""A finished sweep as users handle it: its results, with the means to show and store them."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from simulate.sweep.folder import Folder, read_json, write_json
from simulate.sweep.reports.text import as_text
from simulate.sweep.results import Results

FORMAT = 1


class SweepResult(Results):
    """Print it, `plot` it, `save` it, or read `rows` into ``pandas.DataFrame``."""

    def __repr__(self) -> str:
        return as_text(self)

    def plot(self) -> Any:
        """Return a matplotlib figure of accuracy by SNR, with intervals and the bound."""
        from simulate.sweep.reports.plots import accuracy_by_snr

        return accuracy_by_snr(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the tables, figures and report into a folder that holds no other sweep."""
        from simulate.sweep.reports.page import write_all

        folder = Folder(path, self.settings, self.command)
        if not folder.finished:
            write_all(self, folder.path)
            write_json(folder.path / "counts.json", {"format": FORMAT, **vars(self)})
            folder.tidy()
        return folder.path

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "SweepResult":
        """Return the finished sweep that a folder holds."""
        stored = read_json(Path(path, "counts.json"))
        if not isinstance(stored, dict) or stored.pop("format", None) != FORMAT:
            raise ValueError(f"{path} holds no sweep that this version of amrkit can read")
        stored["counts"] = {name: np.array(values) for name, values in stored["counts"].items()}
        return cls(**stored)
