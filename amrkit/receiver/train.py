"""Trains the receiver's model on simulated scenes: ``python -m amrkit.receiver.train``."""

import argparse
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from amrkit.models.file import save
from amrkit.receiver.recognise.observation import CLASSES, NOISE, UNKNOWN
from amrkit.receiver.recognise.recogniser import SHIPPED_MODEL, Recogniser
from amrkit.receiver.training.examples import class_examples, rate_examples
from amrkit_core.checks import check_count
from amrkit_core.threads import one_thread
from amrkit_core.workers import run_tasks
from classifiers.network import Network
from simulate.modulations import MODULATIONS, canonical_name

N_SCENES = 70_000
_RATE_SCENES = 8750  # enough for the ranker of symbol rates
# Scenes of each class in one round; those that vary most on the air get more than the usual 2.
_SHARES = {"OOK": 8, "2FSK": 6, "4FSK": 5, NOISE: 4, "CW": 1}
_SHARES |= dict.fromkeys(("BPSK", "QPSK", "GFSK", "MSK", "FM", "OFDM", UNKNOWN), 3)
_FAMILIES = {modulation.family for modulation in MODULATIONS.values()}


def train(
    n_scenes: int = N_SCENES,
    *,
    seed: int = 0,
    without: Collection[str] = (),
    jobs: int | None = None,
) -> Recogniser:
    """Return a recogniser trained on about `n_scenes` simulated scenes.

    Parameters
    ----------
    n_scenes, seed : int
    without : collection of str
        Modulations or families to withhold.
    jobs : int, optional
        Processes that simulate; by default one for each core. The result does not depend on it.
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
            (keyed, (seed, 0, k)) for k in range(min(n_scenes // 4, _RATE_SCENES) // len(keyed) + 1)
        ]
        ranker = Network(hidden=(128, 64), n_epochs=10, dropout=0.05, random_state=seed)
        ranker.fit(*_collect(rate_examples, tasks, jobs, "symbol rates"))
        features, labels = class_rows(names, n_scenes, seed, ranker, jobs)
        return Recogniser(random_state=seed).fit(features, labels, ranker)


def round_of(without: Collection[str] = ()) -> list[str]:
    """Return the class of each scene in one round, less some modulations or families."""
    withheld = {name if name in _FAMILIES else canonical_name(name) for name in without}
    withheld |= {name for name, item in MODULATIONS.items() if item.family in withheld}
    return [name for name in CLASSES if name not in withheld for _ in range(_SHARES.get(name, 2))]


def class_rows(
    names: list[str], n_scenes: int, seed: int, ranker: Network, jobs: int | None = None
) -> tuple[NDArray, NDArray]:
    """Return the features and labels of as many rounds of `names` as make `n_scenes`."""
    rounds = [(names, (seed, 1, k), ranker) for k in range(n_scenes // len(names) + 1)]
    features, codes = _collect(class_examples, rounds, jobs, "modulations")
    return features, np.array(CLASSES)[codes]


def _collect(
    function: Callable[..., Any], tasks: Sequence[tuple], jobs: int | None, title: str
) -> tuple[NDArray, NDArray]:
    results = list(tqdm(run_tasks(function, tasks, jobs), title, len(tasks), disable=None))
    return np.vstack([rows for rows, _ in results]), np.concatenate([codes for _, codes in results])


def main(argv: Sequence[str] | None = None) -> None:
    """Train a model and write it."""
    parser = argparse.ArgumentParser(prog="python -m amrkit.receiver.train", description=__doc__)
    parser.add_argument(
        "--out", required=True, help=f"the shipped model is {SHIPPED_MODEL.name} in amrkit/receiver"
    )
    parser.add_argument("--scenes", type=int, default=N_SCENES, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--without",
        default="",
        metavar="NAMES",
        help="modulations or families to withhold, with commas",
    )
    parser.add_argument("--jobs", type=int, help="default: one for each core")
    args = parser.parse_args(argv)
    try:
        if not Path(args.out).absolute().parent.is_dir():  # better now than after half an hour
            raise ValueError(f"the folder of {args.out} does not exist")
        without = [name.strip() for name in args.without.split(",") if name.strip()]
        model = train(args.scenes, seed=args.seed, without=without, jobs=args.jobs)
        save(model, args.out)
    except (ValueError, OSError) as error:
        parser.exit(1, f"{parser.prog}: {error}\n")
    print(f"wrote {args.out}; {model.accuracy_:.1%} of held-out scenes were named rightly")


if __name__ == "__main__":
    main()
