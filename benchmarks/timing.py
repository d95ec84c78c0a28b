"""Timing two ways of doing one job, in the same run."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple
from unittest import mock

from amrkit_core.threads import one_thread


class Row(NamedTuple):
    """One line of the table: our figure, and the peer's in the same unit.

    The unit is a rate, or "s" for a duration. `target` is the least ratio to the peer or, with no
    peer, the least rate or longest duration.
    """

    name: str
    ours: float
    unit: str
    peer: float | None = None
    peer_name: str = ""
    target: float | None = None


def best_seconds(*jobs: Callable[[], Any], repeats: int = 5) -> list[float]:
    """Return each job's least time. Jobs take turns, so that a busy spell touches all alike."""
    best = [float("inf")] * len(jobs)
    for repeat in range(repeats + 1):
        for k, job in enumerate(jobs):
            start = perf_counter()
            job()
            if repeat:  # the first turn compiles and fills caches
                best[k] = min(best[k], perf_counter() - start)
    return best


def command(*arguments: str, **options: Any) -> Callable[[], Any]:
    """Return a job that runs Python with these arguments, in a fresh process."""
    line = [sys.executable, *arguments]
    return lambda: subprocess.run(line, check=True, capture_output=True, **options)


@contextmanager
def one_core() -> Iterator[None]:
    """Keep the project's kernels, BLAS and torch to one thread."""
    with mock.patch("numba.config.NUMBA_NUM_THREADS", 1), one_thread():
        yield
