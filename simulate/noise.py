"""Complex Gaussian noise, which is most of the simulator's cost."""

import numpy as np
from numpy.typing import NDArray

from amrkit_core.kernels import kernel

_BLOCK = 1 << 14  # samples whose temporaries fit in cache


def add_noise(
    signal: NDArray[np.complex64],
    noise_power: NDArray[np.float64],
    rng: np.random.Generator,
    gain: NDArray[np.complex128] | None = None,
    out: NDArray[np.complex64] | None = None,
) -> NDArray[np.complex64]:
    """Return ``gain * signal`` plus circular Gaussian noise.

    `signal` is ``(n_frames, n_samples)``; `noise_power` and `gain` have one value per frame.
    Half of the noise power is in I and half in Q. The noise is Box-Muller on 32-bit uniforms,
    so its amplitude reaches 4.8 times its RMS, which is exceeded once in 10**10 samples.
    """
    signal = np.ascontiguousarray(signal, np.complex64)
    out = np.empty_like(signal) if out is None else out
    gains = np.ones(len(signal), np.complex64) if gain is None else gain.astype(np.complex64)
    levels = np.sqrt(noise_power).astype(np.float32)
    source, target = (a.reshape(-1).view(np.float32) for a in (signal, out))
    scratch = np.empty((3, min(_BLOCK, signal.size)), np.float32)
    for start in range(0, signal.size, _BLOCK):
        size = min(_BLOCK, signal.size - start)
        log, sine, cosine = scratch[:, :size]
        _uniforms(rng.integers(1 << 64, size=size, dtype=np.uint64).view(np.uint32), log, sine)
        np.log(log, out=log)
        np.cos(sine, out=cosine)
        np.sin(sine, out=sine)
        _mix(source, target, start, signal.shape[1], gains, levels, log, cosine, sine)
    return out


def gaussian(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.complex128]:
    """Return a few circular Gaussian values of unit power, in double precision."""
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


@kernel
def _uniforms(bits: NDArray, unit: NDArray, angle: NDArray) -> None:
    second = bits[unit.size :]
    for k in range(unit.size):
        unit[k] = (np.float32(bits[k]) + np.float32(0.5)) * np.float32(2.0**-32)
        angle[k] = np.float32(second[k]) * np.float32(2 * np.pi * 2.0**-32)


@kernel
def _mix(
    source: NDArray,
    target: NDArray,
    start: int,
    n_samples: int,
    gains: NDArray,
    levels: NDArray,
    log: NDArray,
    cosine: NDArray,
    sine: NDArray,
) -> None:
    done = 0
    while done < log.size:
        frame = (start + done) // n_samples
        stop = min(log.size, (frame + 1) * n_samples - start)
        a, b, level = gains[frame].real, gains[frame].imag, levels[frame]
        x, y = source[2 * (start + done) :], target[2 * (start + done) :]
        logs, cosines, sines = log[done:], cosine[done:], sine[done:]
        for k in range(stop - done):
            radius = level * np.sqrt(np.abs(logs[k]))
            i, q = x[2 * k], x[2 * k + 1]
            y[2 * k] = a * i - b * q + radius * cosines[k]
            y[2 * k + 1] = a * q + b * i + radius * sines[k]
        done = stop
