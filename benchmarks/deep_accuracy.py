"""The accuracy figures of docs/deep.md: ``python -m benchmarks.deep_accuracy STUDY ...``."""

import argparse
import copy
import time
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from amrkit.datasets import read_dataset
from amrkit_core.labels import hold_out
from classifiers import CumulantKNN
from deep import PrototypeClassifier
from simulate import Frames, generate

KNOWN = ("AM-DSB", "64QAM", "CPFSK", "GFSK", "8PSK", "PAM4")  # the paper's choice
REFERENCE = ("BPSK", "QPSK", "8PSK", "16QAM", "64QAM")
DRAWS = 30


def fit(train: Frames, **settings: Any) -> PrototypeClassifier:
    start = time.process_time()
    model = PrototypeClassifier(**settings).fit(train.iq, train.modulation, groups=train.groups)
    print(f"{model.n_steps_:,} steps in {time.process_time() - start:.0f} s of CPU time")
    return model


def closed_set(model: PrototypeClassifier, test: Frames) -> None:
    right = model.predict(test.iq, reject=False) == test.modulation
    print(f"accuracy on {len(model.classes_)} classes: {right.mean():.2%}")
    for column in (test.snr_db, test.modulation):
        print("  " + ", ".join(f"{v}: {right[column == v].mean():.1%}" for v in np.unique(column)))


def open_set(model: PrototypeClassifier, train: Frames, test: Frames) -> None:
    """Score rejection, then enrol the unknown classes from frames of `train`."""
    known = np.isin(test.modulation, model.classes_)
    closed_set(model, test[known])
    scores = model.unknown_score(test.iq)
    rejected = scores > model.threshold_
    print(f"AUROC {roc_auc_score(~known, scores):.3f}")
    print(
        f"rejected: {rejected[known].mean():.1%} of known, {rejected[~known].mean():.1%} of unknown"
    )
    new = np.unique(test.modulation[~known])
    for name in new:
        rows = known | (test.modulation == name)
        print(f"  {name}: AUROC {roc_auc_score(~known[rows], scores[rows]):.3f}")

    rng, features = np.random.default_rng(0), model.transform(test.iq)
    for shots in (1, 5, 10):
        results = []
        for _ in range(DRAWS):
            picks = [rng.choice(np.flatnonzero(train.modulation == n), shots, False) for n in new]
            few = train[np.concatenate(picks)]
            examples = model.transform(few.iq)
            head = copy.deepcopy(model.head_).enroll(examples, few.modulation)
            distances = head.distances(features)
            right = head.classes_[distances.argmin(1)] == test.modulation
            among = new[distances[:, np.isin(head.classes_, new)].argmin(1)] == test.modulation
            results.append([among[~known].mean(), right[~known].mean(), right[known].mean()])
        print(
            "{}-shot: {:.1%} among the new classes; among all, {:.1%} of new and {:.1%} of known"
            " frames".format(shots, *np.mean(results, 0))
        )
    others = train[rng.choice(np.flatnonzero(np.isin(train.modulation, new)), 10, False)]
    model.enroll_unknown(others.iq, known=test.iq[known])
    auroc = roc_auc_score(~known, model.unknown_score(test.iq))
    print(f"with a prototype of 10 unknown frames: AUROC {auroc:.3f}")


def reference(channel: str, **settings: Any) -> None:
    train = generate(REFERENCE, 150, 512, range(21), channel=channel, rng=0)
    test = generate(REFERENCE, 400, 512, range(0, 21, 5), channel=channel, rng=1)
    closed_set(fit(train, **settings), test)
    knn = CumulantKNN().fit(train.iq, train.modulation)
    print(f"textbook KNN: {knn.score(test.iq, test.modulation):.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("open", "closed", "awgn", "rayleigh"))
    parser.add_argument("train", nargs="?", help="a data set, for open and closed")
    parser.add_argument("test", nargs="?", help="default: a fifth of the first")
    parser.add_argument("--group", type=int, default=1, help="consecutive rows that go together")
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--encoder")
    parser.add_argument("--checkpoint")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    settings = {name: vars(args)[name] for name in ("recipe", "encoder", "checkpoint")}
    settings["random_state"] = args.seed
    if args.study in ("awgn", "rayleigh"):
        return reference(args.study, **settings)
    if args.train is None:
        parser.error(f"the {args.study} study needs a data set")

    data = read_dataset(args.train)
    train = Frames(data.iq, data.modulation, data.snr_db, groups=np.arange(len(data)) // args.group)
    if args.test:
        test = read_dataset(args.test)
    else:
        kept, held = hold_out(train.modulation, 0.2, groups=train.groups, rng=args.seed)
        train, test = train[kept], train[held]
    if args.study == "closed":
        return closed_set(fit(train, **settings), test)
    open_set(fit(train[np.isin(train.modulation, KNOWN)], **settings), train, test)


if __name__ == "__main__":
    main()
