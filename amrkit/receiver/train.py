"""Trains the receiver's model on simulated scenes: ``python -m amrkit.receiver.train``."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from amrkit.models.file import save
from amrkit.receiver.recognise.recogniser import SHIPPED_MODEL
from amrkit.receiver.training.naming import N_SCENES, train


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
