"""Trains the networks that rank symbol rates and name modulations."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.detect.detector import SHIPPED_DETECTOR
from amrkit.receiver.recognise.observation import NOISE, UNKNOWN
from amrkit.receiver.recognise.ranker import RateRanker
from amrkit.receiver.recognise.recogniser import Recogniser
from amrkit.receiver.training.examples import CLASSES, class_examples, rate_examples
from amrkit_core.checks import check_count
from amrkit_core.files import atomic_write
from amrkit_core.terminal import progress_bar
from amrkit_core.threads import one_thread
from amrkit_core.workers import run_tasks
from simulate.modulations import MODULATIONS, canonical_name

N_SCENES = 120_000
_RATE_SCENES = 14_000  # enough for the ranker of symbol rates
# Scenes of each class in one round; those that vary most on the air get more than the usual 2.
_SHARES = {"OOK": 8, "2FSK": 6, "4FSK": 6, NOISE: 5, UNKNOWN: 5, "OFDM": 5, "FM": 6, "8FSK": 4}
_SHARES |= dict.fromkeys(("MSK", "AM-DSB", "GFSK", "GMSK"), 4)
_SHARES |= dict.fromkeys(("BPSK", "QPSK", "AM-SSB", "chirp", "CW"), 3)
# In noise these look alike, and the commonest in training would take the others' names.
_SHARES |= dict.fromkeys(("16QAM", "32QAM", "64QAM", "16APSK"), 3)
_FAMILIES = {modulation.family for modulation in MODULATIONS.values()}


def train(
    n_scenes: int = N_SCENES,
    *,
    seed: int = 0,
    without: Collection[str] = (),
    jobs: int | None = None,
    detector: Path = SHIPPED_DETECTOR,
    checkpoints: Path | None = None,
) -> Recogniser:
    """Return a recogniser trained on about `n_scenes` simulated scenes.

    Parameters
    ----------
    n_scenes, seed : int
    without : collection of str
        Modulations or families to withhold.
    jobs : int, optional
        Processes that simulate; by default one for each core. The result does not depend on it.
    detector : Path
        The network that finds the signals in those scenes.
    checkpoints : Path, optional
        A folder for the examples as they are made, from which a stopped run goes on.
    """
    check_count("n_scenes", n_scenes, 100, 10_000_000)
    check_count("seed", seed, 0, 1 << 32)
    names = round_of(without)
    keyed = [
        name
        for name in names
        if (m := MODULATIONS.get(name)) and (m.n_tones or m.points is not None)
    ]
    if not keyed:
        raise ValueError("at least one digital modulation must be left to train on")

    with one_thread():
        tasks = [
            (keyed, (seed, 0, k), detector)
            for k in range(min(n_scenes // 4, _RATE_SCENES) // len(keyed) + 1)
        ]
        rows, is_true = _collect(rate_examples, tasks, jobs, "symbol rates", checkpoints)
        ranker = RateRanker().fit(rows, is_true, CLASSES, seed)
        features, labels = class_rows(names, n_scenes, seed, ranker, jobs, detector, checkpoints)
        return Recogniser(random_state=seed).fit(features, labels, ranker, jobs)


def round_of(without: Collection[str] = ()) -> list[str]:
    """Return the class of each scene in one round, less some modulations or families."""
    withheld = {name if name in _FAMILIES else canonical_name(name) for name in without}
    withheld |= {name for name, item in MODULATIONS.items() if item.family in withheld}
    return [name for name in CLASSES if name not in withheld for _ in range(_SHARES.get(name, 2))]


def class_rows(
    names: list[str],
    n_scenes: int,
    seed: int,
    ranker: RateRanker,
    jobs: int | None = None,
    detector: Path = SHIPPED_DETECTOR,
    checkpoints: Path | None = None,
) -> tuple[NDArray, NDArray]:
    """Return the features and labels of as many rounds of `names` as make `n_scenes`."""
    rounds = [(names, (seed, 1, k), ranker, detector) for k in range(n_scenes // len(names) + 1)]
    features, codes = _collect(class_examples, rounds, jobs, "modulations", checkpoints)
    return features, np.array(CLASSES)[codes]


def _collect(
    function: Callable[..., Any],
    tasks: Sequence[tuple],
    jobs: int | None,
    title: str,
    checkpoints: Path | None,
) -> tuple[NDArray, NDArray]:
    files = [checkpoints and checkpoints / f"{title} {k}.npz" for k in range(len(tasks))]
    work = [(function, task, file) for task, file in zip(tasks, files, strict=True)]
    results = list(
        progress_bar(iterable=run_tasks(_kept, work, jobs), desc=title, total=len(tasks))
    )
    return np.vstack([rows for rows, _ in results]), np.concatenate([codes for _, codes in results])


def _kept(function: Callable[..., Any], task: tuple, file: Path | None) -> tuple[NDArray, NDArray]:
    """Return the two arrays of ``function(*task)``, from `file` if an earlier run wrote it."""
    if file and file.exists():
        with np.load(file) as saved:
            return saved["rows"], saved["codes"]
    rows, codes = function(*task)
    if file:
        with atomic_write(file) as draft, draft.open("wb") as out:
            np.savez(out, rows=rows, codes=codes)
    return rows, codes
