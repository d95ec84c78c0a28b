"""Many recordings, in this process or on workers, and the writing of their results."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from amrkit.outputs.picture_files import write_picture
from amrkit.outputs.text import answer, json_line
from amrkit.recordings import open_recording
from amrkit.recordings.opening import is_pipe
from amrkit.recordings.sigmf import find_metadata, is_archive
from amrkit_core.faults import explain
from amrkit_core.terminal import printable
from amrkit_core.workers import run_tasks

from .survey import Report, Request, survey, survey_whole
from .watching import Watcher, show, transient_bar

# Rough seconds of work on one core. They decide only whether starting workers will pay.
_PER_FILE, _PER_SAMPLE, _PER_PICTURE, _WORTH_WORKERS = 0.05, 1e-7, 0.7, 8.0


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
        """Report on each recording once, in order."""
        names = _distinct(names)
        if any(map(is_pipe, names)):
            parallel = False
        elif scheduler or len(names) == 1:
            parallel = bool(scheduler)
        else:
            parallel = self._is_long(names) if jobs is None else jobs != 1
        if parallel:
            self._run_on_workers(names, jobs, scheduler)
            return
        for index, name in enumerate(names, 1):
            self._run_here(name, f"{index}/{len(names)} " if len(names) > 1 else "")

    def _is_long(self, names: Sequence[str]) -> bool:
        seconds = len(names) * (_PER_FILE + self.request.plot * _PER_PICTURE)
        for name in names:
            if seconds > _WORTH_WORKERS:
                break
            seconds += _PER_SAMPLE * self._length(name)
        return seconds > _WORTH_WORKERS

    def _length(self, name: str) -> int:
        try:
            if is_archive(Path(name)):  # opening one may mean decompressing it
                return os.path.getsize(name) // 4
            return open_recording(name, **self.request.opening).n_samples or 0
        except (OSError, ValueError):
            return 0  # it is reported in its turn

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

    def _run_on_workers(self, names: list[str], jobs: int | None, scheduler: str | None) -> None:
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
            _save(report, "annotated", lambda: annotator.write(report.signals))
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


def _distinct(names: Sequence[str]) -> list[str]:
    """Drop repeats, such as the two files of a SigMF pair that ``*`` matches."""
    chosen: dict[str, str] = {}
    for name in names:
        try:
            metadata = find_metadata(Path(name))
        except (OSError, ValueError):
            metadata = None
        key = os.path.abspath(metadata or name)
        if key not in chosen or metadata == Path(name):
            chosen[key] = name
    return list(chosen.values())
