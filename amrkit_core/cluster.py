"""A Dask cluster as a pool of workers, which says so when it has none."""

import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from typing import Any, Self

from amrkit_core.terminal import printable

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 60  # long enough for a worker that died to be restarted


class Cluster:
    """The workers of the scheduler at `address`, within a ``with`` block."""

    def __init__(self, address: str) -> None:
        self._address = address

    def __enter__(self) -> Self:
        try:
            from distributed import Client
        except ImportError:
            raise ImportError('a scheduler needs Dask: pip install ".[cluster]"') from None
        try:
            self._client = Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OSError(f"cannot reach a Dask scheduler at {self._address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()

    def n_slots(self) -> int:
        """Return how many tasks can run at once. While none can, say so and wait a while."""
        if slots := self._count():
            return slots
        lack = f"the Dask scheduler at {self._address} has no workers"
        print(printable(f"amrkit: {lack}; waiting {WORKERLESS_SECONDS} s for one"), file=sys.stderr)
        deadline = time.monotonic() + WORKERLESS_SECONDS
        while not (slots := self._count()):
            if time.monotonic() > deadline:
                raise OSError(f"{lack}; start some, and run this again")
            time.sleep(0.5)
        return slots

    def submit(self, function: Callable[..., bytes], *arguments: Any) -> Future[bytes]:
        """Start ``function(*arguments)``."""
        # Dask would have large arguments scattered, but those are lost with their worker.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return self._executor.submit(function, *arguments)

    def result(self, future: Future[bytes]) -> bytes:
        """Return a finished task's result, or raise `BrokenExecutor` if it was lost."""
        from distributed import KilledWorker

        try:
            return future.result()
        except (KilledWorker, CancelledError) as error:
            raise BrokenExecutor(str(error)) from error

    def _count(self) -> int:
        if self._client.status != "running":
            raise OSError(f"the connection to the Dask scheduler at {self._address} was lost")
        return sum(self._client.nthreads().values())
