"""How often a family withheld from training is called unknown.

``python -m benchmarks.receiver_withheld LABELS.csv`` simulates one set of scenes, trains a
recogniser without each family in turn, and classifies the labelled recordings with it. All
share the shipped model's ranker of symbol rates.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver import Recogniser, classify, load_shipped_model
from amrkit.receiver.training.naming import class_rows, round_of
from benchmarks.receiver_accuracy import Row, answer, read_labels
from simulate.modulations import MODULATIONS

FAMILY = {name: modulation.family for name, modulation in MODULATIONS.items()}


def study(features: NDArray, labels: NDArray, rows: list[Row]) -> None:
    total: Counter[bool] = Counter()
    for family in sorted(set(FAMILY.values())):
        kept = np.array([FAMILY.get(label) != family for label in labels])
        model = Recogniser(n_epochs=15).fit(
            features[kept], labels[kept], load_shipped_model().ranker_
        )
        files = [row["file"] for row in rows if FAMILY.get(row["modulation"]) == family]
        answers = Counter(answer(classify(file, model=model))[0] for file in files)
        n_unknown = answers.pop("unknown", 0)
        total.update({True: n_unknown, False: answers.total()})
        print(f"{family}: {n_unknown}/{len(files)} unknown; the rest {dict(answers)}", flush=True)
    print(f"all: {total[True]}/{total.total()} unknown")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--scenes", type=int, default=20_000)
    args = parser.parse_args()
    examples = class_rows(round_of(), args.scenes, 0, load_shipped_model().ranker_)
    study(*examples, read_labels(args.labels))


if __name__ == "__main__":
    main()
