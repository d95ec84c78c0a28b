"""Hands a plan's tasks to the workers, and keeps what comes back."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from amrkit_core.terminal import progress_bar
from amrkit_core.workers import as_finished
from simulate.sweep import tasks
from simulate.sweep.bound import Bound
from simulate.sweep.folder import Folder, read_json, write_json
from simulate.sweep.plan import Plan
from simulate.sweep.tasks import Counts, Trained

ModelFiles = tuple[Callable[[Any, Path], None], Callable[[Path], Any]]
Models = dict[tuple[int, int], Trained]
"""By the places of the stage and of the method."""


class Run:
    """The state of a sweep under way, starting from whatever its folder already holds.

    Attributes
    ----------
    totals : dict of ndarray
        The sums of `tasks.count`, with the condition and the SNR as two leading axes.
    trainings : dict
        Each training's time and, for a genetic search, its weights and history.
    """

    def __init__(
        self,
        plan: Plan,
        methods: dict[str, Any],
        folder: Folder | None,
        model_files: ModelFiles | None,
        workers: tuple[int | None, str | None],
        progress: bool,
    ) -> None:
        self.plan, self.methods, self.folder = plan, methods, folder
        self.model_files, self.workers, self.progress = model_files, workers, progress
        self.totals: Counts = {}
        self.trainings: dict[tuple[int, int], dict[str, Any]] = {}
        self.pending: list[tuple[int, int]] = []
        self.n_resumed = 0
        for s, stage in enumerate(plan.stages):
            for m in range(len(methods)):
                if record := self._recall(f"training-{s}-{m}"):
                    self.trainings[s, m] = record
            for t in range(len(stage.tests)):
                if counts := self._recall(f"test-{s}-{t}"):
                    self._add(s, t, counts)
                    self.n_resumed += 1
                else:
                    self.pending.append((s, t))

    def train(self) -> Models:
        """Return a fitted model for every stage that has tests left."""
        models: Models = {}
        keys, work = [], []
        for s, m, estimator in self._needed():
            stage, record = self.plan.stages[s], self.trainings.get((s, m))
            if isinstance(estimator, Bound):
                models[s, m] = Trained(estimator)
            elif record and record["saved"] and self.folder and self.model_files:
                model = self.model_files[1](self.folder.place(f"model-{s}-{m}.amr"))
                models[s, m] = Trained(
                    model, record["seconds"], record["edges"], record["threshold"]
                )
            else:
                keys.append((s, m))
                work.append((estimator, stage.training, stage.seed, bool(self.plan.unknown)))
        for index, trained in self._run("training", "model", tasks.train, work):
            s, m = keys[index]
            models[s, m] = trained
            self._note_training(s, m, trained)
        return models

    def as_they_are(self) -> Models:
        """Return the estimators themselves, for a sweep that does not train."""
        models: Models = {}
        for s, m, estimator in self._needed():
            models[s, m] = Trained(estimator)
            if self.plan.unknown and not isinstance(estimator, Bound):
                if not tasks.takes(estimator.predict, "reject"):
                    raise ValueError("with unknown classes, a fitted model needs predict(reject=)")
                batches = self.plan.stages[s].tests
                sample = batches[len(batches) // 2][1]()
                tasks.prepare_scores(models[s, m], sample)  # only places the histogram's bins
        return models

    def test(self, models: Models) -> None:
        """Count the answers on every batch not yet done."""
        plan, work = self.plan, []
        for s, t in self.pending:
            chosen, stage = [models[s, m] for m in range(len(self.methods))], plan.stages[s]
            work.append((chosen, stage.tests[t][1], plan.known, plan.unknown, stage.told))
        for index, counts in self._run("testing", "batch", tasks.count, work):
            s, t = self.pending[index]
            self._keep(f"test-{s}-{t}", counts)
            self._add(s, t, counts)

    def _needed(self) -> Iterator[tuple[int, int, Any]]:
        for s in sorted({s for s, _ in self.pending}):
            # Methods tend to be listed from quick to slow, and the slow should start first.
            for m, estimator in reversed(list(enumerate(self.methods.values()))):
                yield s, m, estimator

    def _run(self, title: str, unit: str, function: Any, work: list[Any]) -> Iterator[Any]:
        wanted = self.progress and bool(work)
        with progress_bar(wanted=wanted, desc=title, unit=unit, total=len(work)) as bar:
            for finished in as_finished(function, work, *self.workers):
                yield finished
                bar.update()

    def _note_training(self, s: int, m: int, trained: Trained) -> None:
        if saved := bool(self.folder and self.model_files):
            assert self.folder and self.model_files
            self.model_files[0](trained.model, self.folder.place(f"model-{s}-{m}.amr"))
        stage = self.plan.stages[s]
        snrs = {self.plan.snr_db[place] for place, _ in stage.tests}
        record = {
            "method": list(self.methods)[m],
            "condition": stage.condition,
            "snr_db": snrs.pop() if self.plan.settings.get("model_per_snr") else None,
            "saved": saved,
            **{name: getattr(trained, name) for name in ("seconds", "edges", "threshold")},
        }
        weights, history = (getattr(trained.model, n, None) for n in ("weights_", "history_"))
        if isinstance(weights, dict) and isinstance(history, dict):
            record |= {"weights": weights, "history": history}
        self.trainings[s, m] = record
        self._keep(f"training-{s}-{m}", record)

    def _add(self, s: int, t: int, counts: Counts) -> None:
        stage, grid = self.plan.stages[s], (len(self.plan.conditions), len(self.plan.snr_db))
        for name, values in counts.items():
            part = np.asarray(values)
            if name not in self.totals:
                self.totals[name] = np.zeros(grid + part.shape, part.dtype)
            self.totals[name][stage.condition, stage.tests[t][0]] += part

    def _keep(self, name: str, value: Any) -> None:
        if self.folder:
            write_json(self.folder.place(f"{name}.json"), value)

    def _recall(self, name: str) -> Any:
        path = self.folder.progress / f"{name}.json" if self.folder else None
        return read_json(path) if path and path.exists() else None
