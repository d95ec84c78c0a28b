"""Running tasks on local cores or a Dask cluster, and surviving lost workers."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from amrkit_core.checks import check_count
from amrkit_core.cluster import Cluster
from amrkit_core.parcels import pack_result, pack_task, unpack_result
from amrkit_core.sources import PROJECT, is_users, package_digest

_ATTEMPTS = 3  # in a row without a finished task
_IDLE_SECONDS = 300  # for which local workers are kept for the next call
_POLL_SECONDS = 1.0
_THREAD_LIMITS = ("NUMBA", "OMP", "OPENBLAS", "MKL")
# loky would take a worker that has loaded a training set for one that leaks.
_NEVER_RESTART = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
_UNSENDABLE = "the work cannot be sent to another process ({}); run it in this one with jobs=1"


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
        Local processes; by default, or if -1, one per core. With one job or one task, the work
        is done in this process.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used instead.
    """
    pending = dict(enumerate(tasks))
    n_jobs = min(check_jobs(jobs), len(pending))
    if n_jobs <= 1 and not scheduler:
        yield from ((index, function(*task)) for index, task in pending.items())
        return
    failures = 0
    while pending:
        try:
            with Cluster(scheduler) if scheduler else _LocalPool(n_jobs) as pool:
                for index, result in _feed(pool, function, list(pending.items())):
                    del pending[index]
                    failures = 0
                    yield index, result
        except BrokenExecutor as error:
            if (failures := failures + 1) == _ATTEMPTS:
                raise OSError(
                    "workers keep dying; memory may be short, so try fewer jobs"
                ) from error


def check_jobs(jobs: int | None) -> int:
    """Return the number of local processes that `jobs` asks for."""
    import loky

    return loky.cpu_count() if jobs in (None, -1) else check_count("jobs", jobs, 1, 1024)


class _LocalPool:
    """Processes on this machine. They serve later calls too, for as long as no code changes."""

    def __init__(self, n_jobs: int) -> None:
        self._n_jobs = n_jobs

    def __enter__(self) -> "_LocalPool":
        import loky

        threads = str(max(1, loky.cpu_count() // self._n_jobs))
        limits = (f"{library}_NUM_THREADS" for library in _THREAD_LIMITS)
        with _deaf_children():
            self._executor = loky.get_reusable_executor(
                self._n_jobs,
                timeout=_IDLE_SECONDS,
                initializer=_leave_with,
                initargs=(os.getpid(), (os.getcwd(), _users_files())),
                env={name: os.environ.get(name, threads) for name in limits} | _NEVER_RESTART,
            )
            self._executor.submit(os.getpid)  # starts them
        return self

    def __exit__(self, error: type | None, *_: object) -> None:
        if error:
            self._executor.shutdown(kill_workers=True)

    def n_slots(self) -> int:
        return self._n_jobs

    def submit(self, function: Callable[..., bytes], *arguments: Any) -> Future[bytes]:
        return self._executor.submit(function, *arguments)

    def result(self, future: Future[bytes]) -> bytes:
        return future.result()


def _feed(
    pool: Cluster | _LocalPool, function: Callable[..., Any], tasks: list[tuple[int, Any]]
) -> Iterator[tuple[int, Any]]:
    """Keep two tasks for each worker under way, so that few exist as bytes at once."""
    source = [package_digest(name) for name in PROJECT]
    running: dict[Future[bytes], tuple[int, list[type]]] = {}
    tasks.reverse()
    while tasks or running:
        room = 2 * pool.n_slots()
        while tasks and len(running) < room:
            index, task = tasks.pop()
            try:
                parcel, classes = pack_task((function, task))
            except (pickle.PicklingError, TypeError, ValueError) as error:
                raise ValueError(_UNSENDABLE.format(error)) from error
            running[pool.submit(_call, parcel, source)] = index, classes
        for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
            index, classes = running.pop(future)
            yield index, unpack_result(pool.result(future), classes)


def _call(parcel: bytes, source: list[str]) -> bytes:
    """Do one task, in a worker."""
    if source != [package_digest(name) for name in PROJECT]:
        raise ValueError(
            "a worker runs another version of amrkit's source than this process; install the same "
            "everywhere, and restart both"
        )
    try:
        (function, task), classes = pickle.loads(parcel)
    except (ImportError, AttributeError) as error:
        raise ValueError(_UNSENDABLE.format(error)) from error
    result = function(*task)
    try:
        return pack_result(result, classes)
    except (pickle.PicklingError, TypeError) as error:
        raise ValueError(_UNSENDABLE.format(error)) from error


def _users_files() -> list[tuple[str, int]]:
    """Return the user's modules with the times of their last change."""
    modules = [module for name, module in list(sys.modules.items()) if is_users(name)]
    files = [vars(module).get("__file__") for module in modules if hasattr(module, "__dict__")]
    return [(file, os.stat(file).st_mtime_ns) for file in files if file and os.path.isfile(file)]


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


def _leave_with(parent_id: int, surroundings: object) -> None:
    """End this worker once its parent has been killed. New `surroundings` get new workers."""
    import psutil

    def watch() -> None:
        # Windows keeps a dead parent's id as getppid(), so ask after the process itself.
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_POLL_SECONDS / 2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
