"""The receiver's speed on a busy 8-bit capture, and the time to answer a small file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from urh.ainterpretation import AutoInterpretation
from urh.signalprocessing.IQArray import IQArray

from amrkit.receiver import classify
from amrkit_core.threads import one_thread
from benchmarks.timing import Row, best_seconds, command, one_core
from simulate.scenes import Emission, compose, crowded_scene, eight_bit

RATE = 2_400_000


def sensors(seconds: float) -> NDArray[np.uint8]:
    """Return the bytes of an RTL-SDR that hears five bursts of 17 ms each second."""
    kinds = (("OOK", 0.1), ("2FSK", -0.2))
    starts = range(20_000, int(seconds * RATE) - 40_000, RATE // 5)
    sent = [
        Emission(kinds[k % 2][0], start, 40_000, kinds[k % 2][1], 100, 35, {"pulse": "rect"})
        for k, start in enumerate(starts)
    ]
    iq = eight_bit(compose(sent, int(seconds * RATE), rng=0))
    return (iq.view(np.float32) * 128 + 127.5).astype(np.uint8)


def urh_estimate(path: Path) -> None:
    """The peer: Universal Radio Hacker's automatic interpretation of the same file."""
    AutoInterpretation.estimate(IQArray.from_file(str(path)))


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        long, short = Path(folder, "long.cu8"), Path(folder, "short.cu8")
        sensors(8).tofile(long)
        sensors(0.05).tofile(short)
        for cores, limit in ("one core", one_core), ("all cores", one_thread):
            with limit():
                times = best_seconds(lambda: classify(long, RATE), lambda: urh_estimate(long))
            ours, peer = (8 * RATE / seconds / 1e6 for seconds in times)
            yield Row(f"receiver, five bursts a second, {cores}", ours, "MS/s", peer, "URH", 2)
        busy = crowded_scene(1 << 22, n_groups=8, rng=1).iq
        with one_thread():
            (seconds,) = best_seconds(lambda: classify(busy), repeats=1)
        yield Row(
            "receiver, a crowded band, all cores",
            len(busy) / seconds / 1e6,
            "MS/s",
            target=RATE / 1e6,
        )
        (seconds,) = best_seconds(command("-m", "amrkit", "classify", str(short)), repeats=2)
        yield Row("amrkit classify, a small file", seconds, "s", target=3)
