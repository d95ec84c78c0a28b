"""Running tasks through joblib, on local cores or a Dask cluster, and surviving lost workers."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import cache
from pickle import PicklingError
from typing import Any
from warnings import catch_warnings

from amrkit_core.checks import check_count

_ATTEMPTS = 3  # in a row without a finished task
_PATIENCE = 10  # seconds to wait for a scheduler, and six times that for its first worker


def run_tasks(
    function: Callable[..., Any],
    tasks: Iterable[tuple[Any, ...]],
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Any]:
    """Yield ``function(*task)`` for each task, in order. See `as_finished`."""
    early, due = {}, 0
    for index, result in as_finished(function, tasks, jobs, scheduler):
        early[index] = result
        while due in early:
            yield early.pop(due)
            due += 1


def as_finished(
    function: Callable[..., Any],
    tasks: Iterable[tuple[Any, ...]],
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[int, Any]]:
    """Yield each task's index and ``function(*task)`` as soon as it is done.

    Parameters
    ----------
    jobs : int, optional
        Local processes; by default, or if -1, one per core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used instead.
    """
    import joblib

    pending = dict(enumerate(tasks))
    n_jobs = min(check_jobs(jobs), len(pending))
    parent, failures = None if scheduler else os.getpid(), 0
    while pending and (scheduler or n_jobs > 1):
        try:
            with _backend(scheduler), catch_warnings(action="ignore", category=UserWarning):
                pool = joblib.Parallel(
                    -1 if scheduler else n_jobs,
                    return_as="generator_unordered",
                    batch_size=1,
                    max_nbytes=None,
                )
                # Arguments stay in a tuple: Dask would scatter large ones to a single worker,
                # and lose them with it.
                calls = [joblib.delayed(_call)(function, *item, parent) for item in pending.items()]
                with _deaf_children():
                    results = pool(calls)
                try:
                    for index, result in results:
                        del pending[index]
                        failures = 0
                        yield index, result
                finally:
                    results.close()
        except Exception as error:
            if type(error).__name__ not in ("TerminatedWorkerError", "KilledWorker"):
                if scheduler or not isinstance(error, BrokenExecutor | PicklingError):
                    raise
                n_jobs = 1  # what cannot be sent to another process can still run in this one
            elif (failures := failures + 1) == _ATTEMPTS:
                raise OSError(
                    "workers keep dying; memory may be short, so try fewer jobs"
                ) from error
    yield from ((index, function(*task)) for index, task in pending.items())


def check_jobs(jobs: int | None) -> int:
    """Return the number of local processes that `jobs` asks for."""
    import joblib

    return joblib.cpu_count() if jobs in (None, -1) else check_count("jobs", jobs, 1, 1024)


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    if not scheduler:
        yield
        return
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise ImportError('a scheduler needs Dask: pip install ".[cluster]"') from None
    try:
        client = Client(scheduler, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _PATIENCE)
        except TimeoutError:
            raise OSError(f"the Dask scheduler at {scheduler} has no workers") from None
        with joblib.parallel_config(backend="dask"):
            yield


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes started here ignore Ctrl-C, and leave it to their parent to stop them quietly."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _call(
    function: Callable[..., Any], index: int, task: tuple[Any, ...], parent: int | None
) -> tuple[int, Any]:
    if parent not in (None, os.getpid()):
        _leave_with(parent)
    return index, function(*task)


@cache
def _leave_with(parent: int) -> None:
    """End this worker once its parent has been killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
