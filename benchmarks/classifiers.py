"""The classical classifiers on the reference task, and blind likelihood beside plain NumPy EM."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import amrkit
from amrkit_core.dsp.likelihood import blind_fit
from benchmarks.timing import Row, best_seconds, one_core
from simulate import constellation, generate
from simulate.modulations import resolve
from simulate.sweep.presets import REFERENCE, REFERENCE_SNRS


def plain_em(iq: np.ndarray) -> None:
    """Run six steps of EM for each frame and hypothesis, about as many as ours takes."""
    for frame in iq:
        for points in (constellation(name).astype(np.complex64) for name in REFERENCE):
            gain, noise = np.complex64(1), np.float32(0.2)
            for _ in range(6):
                distances = np.abs(frame - gain * points[:, None]) ** 2
                weights = np.exp((distances.min(axis=0) - distances) / noise)
                weights /= weights.sum(axis=0)
                gain = np.vdot(points, weights @ frame) / (weights.sum(1) @ np.abs(points) ** 2)
                noise = np.vdot(weights, distances) / len(frame)


def run() -> Iterator[Row]:
    train = generate(REFERENCE, 150, snr_db=range(21), channel="rayleigh", rng=0)
    iq = generate(REFERENCE, 200, snr_db=REFERENCE_SNRS, channel="rayleigh", rng=1).iq
    for name, most_seconds, least_rate in (
        ("knn", None, None),
        ("super", 10, None),
        ("hybrid", None, 5000),
    ):
        model = amrkit.make_method(name)
        (fit,) = best_seconds(partial(model.fit, train.iq, train.modulation), repeats=1)
        batch, single = best_seconds(
            partial(model.predict, iq), partial(model.predict, iq[0]), repeats=3
        )
        yield Row(f"{name}: fit 15,750 frames", fit, "s", target=most_seconds)
        yield Row(f"{name}: predict 5,000 frames", len(iq) / batch, "frames/s", target=least_rate)
        yield Row(f"{name}: predict one frame", 1 / single, "frames/s")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.amr")
        seconds = best_seconds(lambda: (amrkit.save(model, path), amrkit.load(path)))
        yield Row("hybrid: save and load", seconds[0], "s")
    with one_core():
        few = np.ascontiguousarray(iq[::25])
        times = best_seconds(
            partial(blind_fit, few, resolve(REFERENCE)), partial(plain_em, few), repeats=2
        )
    ours, peer = (len(few) / seconds for seconds in times)
    yield Row("blind likelihood, five hypotheses, one core", ours, "frames/s", peer, "NumPy EM", 2)
