"""Many recordings, in this process or on workers, and the writing of their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from amrkit.outputs.picture_files import write_picture
from amrkit.outputs.text import answer, json_line
from amrkit.recordings.opening import is_pipe
from amrkit_core.faults import explain
from amrkit_core.terminal import printable
from amrkit_core.workers import check_jobs, run_tasks

from .survey import Report, Request, survey, survey_whole
from .watching import Watcher, show, transient_bar


@dataclass
class Batch:
    """Runs a request on recordings. Only this process prints, or writes files.

    Attributes
    ----------
    json : bool
        Whether to print JSON lines instead of tables.
    out : Path
        The folder for pictures.
    n_failed : int
        Recordings that met an error so far.
    """

    request: Request
    json: bool = False
    out: Path = field(default_factory=Path)
    n_failed: int = 0
    _n_tables: int = 0

    def run(
        self, names: Sequence[str], jobs: int | None = None, scheduler: str | None = None
    ) -> None:
        """Report on each recording, in order. Several files spread over the cores."""
        is_spread = scheduler or min(len(names), check_jobs(jobs)) > 1
        if is_spread and not any(map(is_pipe, names)):
            self._run_on_workers(names, jobs, scheduler)
            return
        for index, name in enumerate(names, 1):
            self._run_here(name, f"{index}/{len(names)} " if len(names) > 1 else "")

    def _run_here(self, name: str, label: str) -> None:
        report = Report(name)
        with Watcher(label) as watcher:
            for signal in survey(report, self.request, watcher):
                watcher.found(answer(signal))
                if self.json:
                    show(json_line(signal))
        self._finish(report)
        if watcher.interrupted:
            raise KeyboardInterrupt

    def _run_on_workers(
        self, names: Sequence[str], jobs: int | None, scheduler: str | None
    ) -> None:
        tasks = [(name, self.request) for name in names]
        with transient_bar(total=len(names), unit="file") as bar:
            for report, signals in run_tasks(survey_whole, tasks, jobs, scheduler):
                if self.json and signals:
                    show("\n".join(map(json_line, signals)))
                self._finish(report)
                bar.update()

    def _finish(self, report: Report) -> None:
        if report.table is not None and not self.json:
            gap = "\n" if self._n_tables else ""
            show(f"{gap}{report.heading}\n{report.table}")
            self._n_tables += 1
        for note in report.notes:
            _tell(f"{report.name}: {note}")
        if annotator := report.annotator:
            notes: list[str] = []
            _save(report, "annotated", lambda: annotator.write(report.signals, notes))
            for note in notes:
                _tell(f"{report.name}: {note}")
        if png := report.png:
            _save(report, "drew", lambda: write_picture(png, report.name, self.out))
        for error in report.errors:
            _tell(f"error: {error}")
        self.n_failed += bool(report.errors)


def _save(report: Report, verb: str, write: Callable[[], Path]) -> None:
    try:
        path = write()
    except (OSError, ValueError) as error:
        report.errors.append(explain(error, report.name))
    else:
        _tell(f"{verb} {path}")


def _tell(message: str) -> None:
    show(f"amrkit: {printable(message)}", message=True)
