"""What a sweep found, and the tables that can be read from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amrkit_core.checks import check_choice
from amrkit_core.labels import UNKNOWN
from simulate.sweep import metrics

Row = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Results:
    """A sweep's counts, and what they are counts of.

    Attributes
    ----------
    methods : list of str
        Those that were asked for, which are `listed`, and the bound where it applies.
    known, unknown : list of str
    conditions : list of dict
    snr_db : list of float
    counts : dict of ndarray
        See `simulate.sweep.tasks.count`; the leading axes are the condition and the SNR.
    trainings : list of dict
    settings : dict
    command : str
    notes : list of str
    """

    methods: list[str]
    listed: list[str]
    known: list[str]
    unknown: list[str]
    conditions: list[dict[str, Any]]
    snr_db: list[float]
    counts: dict[str, NDArray[Any]]
    trainings: list[dict[str, Any]]
    settings: dict[str, Any]
    command: str
    notes: list[str]

    def tally(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return right answers and frames, each ``(condition, snr, method, known class)``."""
        confusion = self.counts["confusion"][..., : len(self.known), :]
        return confusion.diagonal(axis1=-2, axis2=-1), confusion.sum(axis=-1)

    def accuracy(self, method: str) -> float:
        """Return a method's closed-set accuracy over all its test frames of known classes."""
        right, frames = (part[:, :, self._place(method)].sum() for part in self.tally())
        return float(right / frames)

    def confusion(
        self, method: str, condition: int = 0, snr: int | None = None
    ) -> tuple[list[str], list[str], NDArray[np.int64]]:
        """Return the true classes, the answers, and the counts; by default over all SNRs.

        `condition` and `snr` are places in `conditions` and `snr_db`.
        With unknown classes it is taken with rejection, and its last column is "unknown".
        """
        m = self._place(method)
        rejects = bool(self.unknown) and self.counts["rejecting"][condition, :, m].any()
        by_snr = self.counts["rejecting" if rejects else "confusion"][condition, :, m]
        matrix = by_snr.sum(axis=0) if snr is None else by_snr[snr]
        if rejects or by_snr[..., -1].any():
            return self.known + self.unknown, [*self.known, UNKNOWN if rejects else "other"], matrix
        return self.known + self.unknown, self.known, matrix[:, :-1]

    def rows(self, methods: list[str] | None = None) -> list[Row]:
        """Return results.csv: the accuracy of each method, condition, SNR and known class."""
        right, frames = self.tally()
        return [
            head
            | {"snr_db": snr, "modulation": name}
            | _share(right[c, s, m, k], frames[c, s, m, k])
            for head, c, m in self._series(methods or self.listed)
            for s, snr in enumerate(self.snr_db)
            for k, name in enumerate(self.known)
            if frames[c, s, m, k]
        ]

    def summary(self) -> list[Row]:
        """Return summary.csv: `rows` pooled over the classes, and then over the SNRs too."""
        right, frames = (part.sum(axis=-1) for part in self.tally())
        return [
            head | {"snr_db": snr} | _share(right[c, s, m].sum(), frames[c, s, m].sum())
            for head, c, m in self._series(self.methods)
            for snr, s in self._levels()
            if frames[c, s, m].sum()
        ]

    def open_set(self) -> list[Row]:
        """Return open_set.csv: how well each method tells each unknown class from the known."""
        rows, n = [], len(self.known)
        which = [("all", slice(n, None))]
        which += [(name, slice(n + k, n + k + 1)) for k, name in enumerate(self.unknown)]
        for head, c, m in self._series(self.methods if self.unknown else []):
            for snr, s in self._levels():
                scores = self.counts["scores"][c, s, m].sum(axis=0)
                answers = self.counts["rejecting"][c, s, m].sum(axis=0)
                closed = self.counts["confusion"][c, s, m].sum(axis=0)[:n]
                rows += [
                    head
                    | {
                        "snr_db": snr,
                        "unknown": name,
                        "n_known": int(answers[:n].sum()),
                        "n_unknown": int(answers[part].sum()),
                        "known_accuracy": float(closed.trace() / closed.sum()),
                        "auroc": metrics.binned_auroc(scores[:n].sum(0), scores[part].sum(0)),
                        "false_reject_rate": float(answers[:n, -1].sum() / answers[:n].sum()),
                        "unknown_rejected": float(answers[part, -1].sum() / answers[part].sum()),
                        "openness": metrics.openness(n, n + len(self.unknown)),
                    }
                    for name, part in which
                    if answers[:n].any() and answers[part].any()
                ]
        return rows

    def paired(self) -> list[Row]:
        """Return paired.csv: differences in accuracy on the same frames, with 95% intervals."""
        rows, frames = [], self.tally()[1].sum(axis=-1)
        for c, condition in enumerate(self.conditions):
            for b, a in combinations(range(len(self.methods)), 2):
                for snr, s in self._levels():
                    if not (n := int(min(frames[c, s, a].sum(), frames[c, s, b].sum()))):
                        continue
                    only = self.counts["only"][c, s].sum(axis=0)
                    values = map(float, metrics.paired_difference(only[a, b], only[b, a], n))
                    head = {"method": self.methods[a], "minus": self.methods[b], **condition}
                    figures = dict(zip(("difference", "ci_low", "ci_high"), values, strict=True))
                    rows.append(head | {"snr_db": snr, "n_frames": n} | figures)
        return rows

    def timings(self) -> list[Row]:
        """Return timings.csv: seconds of training, and test frames a second in one worker."""
        rows = []
        for head, c, m in self._series(self.methods):
            mine = [
                t for t in self.trainings if (t["method"], t["condition"]) == (head["method"], c)
            ]
            frames, seconds = (self.counts[key][c, :, m].sum() for key in ("confusion", "seconds"))
            speed = {"frames_per_second": float(frames / seconds)}
            rows.append(head | {"training_seconds": float(sum(t["seconds"] for t in mine))} | speed)
        return rows

    def _place(self, method: str) -> int:
        if method not in self.methods:
            method = check_choice("method", method, self.methods)
        return self.methods.index(method)

    def _series(self, methods: list[str]) -> Iterator[tuple[Row, int, int]]:
        """Yield the first columns and the places of each method and condition that was tested."""
        for method in methods:
            for c, condition in enumerate(self.conditions):
                if self.counts["confusion"][c, :, self._place(method)].any():
                    yield {"method": method, **condition}, c, self._place(method)

    def _levels(self) -> list[tuple[float | str, slice]]:
        single = [(snr, slice(s, s + 1)) for s, snr in enumerate(self.snr_db)]
        return [*single, ("all", slice(None))]


def _share(right: int, frames: int) -> Row:
    low, high = map(float, metrics.wilson(right, frames))
    return {
        "n_frames": int(frames),
        "accuracy": float(right / frames),
        "ci_low": low,
        "ci_high": high,
    }
