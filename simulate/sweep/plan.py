"""What a sweep covers: its classes, its conditions, and the frames for each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from simulate.frames import Frames
from simulate.link import Link
from simulate.modulations import Modulation

Batch = Callable[[], Frames]
"""Makes frames when called, so that a worker can be sent the recipe and not the samples."""

BATCH_SAMPLES = 1 << 21
"""About how many samples of test frames exist at once in a worker."""


@dataclass(frozen=True)
class Stage:
    """One training set, and the test frames on which the models trained on it are scored.

    Attributes
    ----------
    condition : int
        Its place in `Plan.conditions`.
    training : Batch
    tests : list of (int, Batch)
        Each batch with the place of its SNR in `Plan.snr_db`.
    seed : int
        For estimators that have no `random_state` of their own.
    told : (list of Modulation, Link) or None
        What the bound needs, where it applies.
    """

    condition: int
    training: Batch
    tests: list[tuple[int, Batch]]
    seed: int
    told: tuple[list[Modulation], Link] | None = None


@dataclass(frozen=True)
class Plan:
    """Everything about a sweep but its methods.

    Attributes
    ----------
    known, unknown : list of str
        Classes that are trained on, and those that are only tested.
    conditions : list of dict
        Each has the columns that results.csv gives it.
    snr_db : list of float
    stages : list of Stage
    settings : dict
        As plain values; a sweep resumes only if they are the same.
    notes : list of str
        What the user should know before reading the figures.
    """

    known: list[str]
    unknown: list[str]
    conditions: list[dict[str, Any]]
    snr_db: list[float]
    stages: list[Stage]
    settings: dict[str, Any]
    notes: list[str] = field(default_factory=list)


def split_classes(classes: list[str], unknown: list[str], least: int) -> list[str]:
    """Return the classes that are not `unknown`, of which there must be at `least` so many."""
    known = [name for name in classes if name not in unknown]
    if len(known) < least:
        raise ValueError(
            f"at least {least} known modulations are needed, but there are {len(known)}"
        )
    return known
