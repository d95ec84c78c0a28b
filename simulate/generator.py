"""The simulator: modulation, channel, oscillators, noise and receiver, in that order."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amrkit_core.checks import check_count
from amrkit_core.threads import in_blocks
from simulate.channels import fade, margin
from simulate.frames import Frames
from simulate.impairments import detune, distort
from simulate.link import Link, Range, draw
from simulate.modulations import Modulation, ModulationsLike, resolve
from simulate.noise import add_noise
from simulate.waveforms import draw_clock, transmit

MAX_SAMPLES = 1 << 27
"""The longest frame."""
MAX_TOTAL = 1 << 31
"""The most samples in one call: 16 GiB."""

# Each block of frames has a seed of its own, so the result does not depend on the threads.
_BLOCK_SAMPLES = 1 << 17
_BLOCK_FRAMES = 1024


def check_snrs(snr_db: ArrayLike) -> NDArray[np.float64]:
    """Return one or more SNRs as a flat array. Infinity means no noise."""
    snrs = np.atleast_1d(snr_db)
    if snrs.dtype.kind not in "fiu" or snrs.ndim != 1 or not snrs.size or not (snrs >= -200).all():
        raise ValueError(f"snr_db must be one or more numbers from -200 up, not {snr_db!r}")
    return snrs.astype(float)


def check_total(n_frames: int, n_samples: int) -> None:
    """Refuse to hold more than MAX_TOTAL samples at once."""
    if n_frames * max(n_samples, 16) > MAX_TOTAL:
        raise ValueError(
            f"{n_frames:,} frames of {n_samples:,} samples are more than the limit of "
            f"{MAX_TOTAL:,} samples at once; ask for fewer or shorter frames"
        )


def generate(
    modulations: ModulationsLike,
    n_frames: int = 1000,
    n_samples: int = 512,
    snr_db: ArrayLike = 10.0,
    channel: str = "awgn",
    samples_per_symbol: Range = 1,
    rng: Any = None,
    **settings: Any,
) -> Frames:
    """Simulate labelled frames.

    Parameters
    ----------
    modulations : str, mapping, Modulation or a list of those
        Names from `MODULATIONS`, or your own constellations as ``{name: points}``.
    n_frames : int
        Frames for each modulation and SNR.
    n_samples : int
        Samples per frame.
    snr_db : float or array_like
        Mean signal power over noise power per sample, averaged over the fading.
    channel, samples_per_symbol, **settings
        See `Link`.
    rng : int, SeedSequence or Generator, optional

    Returns
    -------
    Frames
        complex64, ordered by modulation and then by SNR.

    Examples
    --------
    >>> data = generate(["BPSK", "qam16"], n_frames=10, snr_db=[0, 10], rng=0)
    >>> data.iq.shape, str(data.modulation[-1])
    ((40, 512), '16QAM')
    """
    chosen, snrs = resolve(modulations), check_snrs(snr_db)
    n_frames = check_count("n_frames", n_frames, 1, MAX_TOTAL)
    n_samples = check_count("n_samples", n_samples, 1, MAX_SAMPLES)
    link = Link.from_options(channel=channel, samples_per_symbol=samples_per_symbol, **settings)
    per_class = len(snrs) * n_frames
    check_total(len(chosen) * per_class, n_samples + margin(link))

    frame_snrs = np.tile(np.repeat(snrs, n_frames), len(chosen))
    noise_power = 10 ** (-frame_snrs / 10)
    iq = np.empty((len(frame_snrs), n_samples), np.complex64)
    gain = np.empty(len(iq), complex)
    entropy = np.random.default_rng(rng).integers(1 << 32, size=4, dtype=np.uint32)
    size = min(_BLOCK_FRAMES, max(1, _BLOCK_SAMPLES // (n_samples + margin(link))))
    n_blocks = -(-per_class // size)

    def fill(number: int, _: int) -> None:
        which, block = divmod(number, n_blocks)
        first = which * per_class
        rows = slice(first + block * size, first + min((block + 1) * size, per_class))
        seed = np.random.SeedSequence(entropy, spawn_key=(which, block))
        own = np.random.Generator(np.random.SFC64(seed))
        gain[rows] = _receive(chosen[which], link, noise_power[rows], own, iq[rows])

    in_blocks(fill, len(chosen) * n_blocks, 1)
    labels = np.repeat([modulation.name for modulation in chosen], per_class)
    return Frames(iq, labels, frame_snrs, gain if link.is_flat else None, noise_power)


def _receive(
    modulation: Modulation,
    link: Link,
    noise_power: NDArray[np.float64],
    rng: np.random.Generator,
    out: NDArray[np.complex64],
) -> NDArray[np.complex128]:
    """Fill `out` with received frames and return their gains."""
    clock = draw_clock(link, len(out), out.shape[1] + margin(link), rng)
    signal, gain = fade(transmit(modulation, clock, link, rng), clock, link, rng)
    gain = gain * np.exp(1j * draw(link.phase, len(out), rng))
    detune(signal, link, rng)
    add_noise(signal, noise_power, rng, gain, out)
    distort(out, link, rng)
    return gain
