"""`generate` beside komm, the fastest simulator in Python that we know of."""

from collections.abc import Iterator
from functools import partial

import komm
import numpy as np

from benchmarks.timing import Row, best_seconds, one_core
from simulate import generate


def komm_frames(n_frames: int, n_samples: int) -> None:
    """Make 16QAM in noise, at one sample per symbol."""
    rng, constellation = np.random.default_rng(0), komm.QAMConstellation(16)
    channel = komm.GaussianChannel(noise_power=1.0, rng=rng)
    step = max(1, (1 << 15) // n_samples)  # it is fastest on blocks that stay in cache
    out = np.empty((n_frames, n_samples), np.complex64)
    for first in range(0, n_frames, step):
        indices = rng.integers(16, size=out[first : first + step].shape)
        out[first : first + step] = channel.transmit(constellation.indices_to_symbols(indices))


def run() -> Iterator[Row]:
    with one_core():
        for n_frames, n_samples in ((100, 1024), (40_000, 128), (5000, 1024), (5, 1_000_000)):
            ours = partial(generate, "16QAM", n_frames, n_samples, rng=0)
            jobs = (
                ours,
                partial(ours, samples_per_symbol=8),
                partial(komm_frames, n_frames, n_samples),
            )
            plain, shaped, peer = (n_frames * n_samples / 1e6 / t for t in best_seconds(*jobs))
            size = f"{n_frames:,} x {n_samples:,}"
            yield Row(f"{size}, 1 sample per symbol, one core", plain, "MS/s", peer, "komm", 3)
            name = f"{size}, 8 samples per symbol, one core"
            yield Row(name, shaped, "MS/s", peer, "komm unshaped", 1.5)
        cases = [(name, "awgn") for name in ("GMSK", "FM", "OFDM")]
        for name, channel in [*cases, ("QPSK", "multipath"), ("QPSK", "doppler")]:
            (seconds,) = best_seconds(partial(generate, name, 500, 2000, 10, channel, 8), repeats=2)
            yield Row(f"{name}, {channel}, 8 samples per symbol, one core", 1 / seconds, "MS/s")
