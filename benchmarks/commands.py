"""Whole commands in fresh processes, cold (nothing compiled yet) and warm."""

import os
import tempfile
from collections.abc import Iterator
from time import perf_counter

from benchmarks.timing import Row, best_seconds, command

_SCRIPT = "import numpy, cumulants; cumulants.extract_cumulants(numpy.arange(1000.0) * 1j)"


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:

        def once(*arguments: str, cache: str = "cache") -> float:
            environment = os.environ | {"NUMBA_CACHE_DIR": os.path.join(folder, cache)}
            start = perf_counter()
            command(*arguments, cwd=folder, env=environment)()
            return perf_counter() - start

        (seconds,) = best_seconds(command("-m", "amrkit", "--help"))
        yield Row("amrkit --help", seconds, "s", target=0.3)
        cold, *warm = (once("-c", _SCRIPT, cache="script") for _ in range(4))
        yield Row("a script's first extract_cumulants, cold", cold, "s")
        yield Row("a script's first extract_cumulants, warm", min(warm), "s", target=1.5)
        for state in ("cold", "warm"):
            seconds = once("-m", "simulate.sweep", "--channel", "rayleigh", "--out", state)
            yield Row(f"the default sweep, {state}", seconds, "s", target=30)
        for line in (
            "generate --out frames.npz",
            "generate --out few.npz --modulations OOK --frames 1",
            "train --method hybrid --out model.amr",
            "evaluate model.amr --dataset frames.npz",
            "enroll --model model.amr few.npz --out wider.amr",
        ):
            yield Row(f"amrkit {line}", once("-m", "amrkit", *line.split()), "s")
