"""The one likelihood kernel: equally likely points in circular Gaussian noise.

Each hypothesis divides the frame by its gain, so that the points stay fixed. Loops run over
samples, in single precision, with exp and log as polynomials so that they fill vector lanes.
"""

import math

import numpy as np
from numba import float32 as f32
from numba import int32
from numpy.typing import NDArray

from amrkit_core.kernels import kernel

CHUNK = 256
_LEAST_NOISE = 1e-10  # relative to the frame; single precision resolves little more
_MOST_NOISE = 1e3  # relative to the signal
_MOST_STEPS = 30
_CONVERGED = 0.03  # nats gained by a step


@kernel(forceinline=True)
def _exp2(x: float) -> float:
    """Return 2**x for x <= 0, within 4e-6 of it."""
    x = max(x, f32(-60))
    whole = np.floor(x)
    r = x - whole
    tail = f32(0.24144275) + r * (f32(0.05201146) + r * f32(0.01353417))
    fraction = f32(1.0000026) + r * (f32(0.69300383) + r * tail)
    return fraction * np.int32((int32(whole) + 127) << 23).view(np.float32)


@kernel(forceinline=True)
def _log(x: float) -> float:
    """Return the natural logarithm of a positive x, within 2e-6 of it."""
    bits = np.float32(x).view(np.int32)
    mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
    t = (mantissa - f32(math.sqrt(2))) / (mantissa + f32(math.sqrt(2)))
    series = t * (f32(2) + t * t * (f32(2 / 3) + t * t * f32(2 / 5)))
    return series + (f32(int32(bits >> 23)) - f32(126.5)) * f32(math.log(2))


@kernel
def _expect(
    planes: NDArray, points: NDArray, gain: complex, noise: float, work: NDArray
) -> tuple[float, complex, float]:
    """Return the log-likelihood at `gain` and `noise`, and the two after one step of EM."""
    n_samples, gain_power = planes.shape[1], gain.real**2 + gain.imag**2
    a, b = f32(gain.real / gain_power), f32(gain.imag / gain_power)
    sharpness = f32(gain_power / noise / math.log(2))
    x, y, nearest, total, mean_x, mean_y, spread = (
        work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    )  # fmt: skip
    logs = closest = squares = along = across = energy = 0.0
    for start in range(0, n_samples, CHUNK):
        real, imag = planes[0, start:], planes[1, start:]
        size = min(CHUNK, n_samples - start)
        for n in range(size):
            x[n], y[n] = a * real[n] + b * imag[n], a * imag[n] - b * real[n]
        for n in range(size):
            nearest[n] = 1e30
            total[n] = mean_x[n] = mean_y[n] = spread[n] = 0
        for point in points:
            px, py = f32(point.real), f32(point.imag)
            for n in range(size):
                dx, dy = x[n] - px, y[n] - py
                nearest[n] = min(nearest[n], dx * dx + dy * dy)
        for point in points:
            px, py = f32(point.real), f32(point.imag)
            for n in range(size):
                dx, dy = x[n] - px, y[n] - py
                distance = dx * dx + dy * dy
                weight = _exp2(min(f32(0), (nearest[n] - distance) * sharpness))
                total[n] += weight
                mean_x[n] += weight * dx
                mean_y[n] += weight * dy
                spread[n] += weight * distance
        # Sums are of the residual d = sample - point, which keeps its precision at any SNR.
        s_log = s_near = s_dd = s_re = s_im = s_zz = f32(0)
        for n in range(size):
            share = f32(1) / max(total[n], f32(1e-30))
            s_log += _log(max(total[n], f32(1)))
            s_near += nearest[n]
            s_dd += spread[n] * share
            s_re += (mean_x[n] * x[n] + mean_y[n] * y[n]) * share
            s_im += (mean_y[n] * x[n] - mean_x[n] * y[n]) * share
            s_zz += x[n] * x[n] + y[n] * y[n]
        logs, closest, squares = logs + s_log, closest + s_near, squares + s_dd
        along, across, energy = along + s_re, across + s_im, energy + s_zz

    likelihood = logs - closest * gain_power / noise
    likelihood -= n_samples * math.log(math.pi * noise * len(points))
    point_energy = max(energy - 2 * along + squares, 1e-6 * n_samples)
    change = complex(along - squares, across) / point_energy
    residual = squares - (change.real**2 + change.imag**2) * point_energy
    return likelihood, gain * (1 + change), residual * gain_power / n_samples


@kernel
def _turn_back(frame: NDArray, rotation: float, planes: NDArray) -> None:
    turn, step = 1 + 0j, complex(math.cos(rotation), -math.sin(rotation))
    for n in range(len(frame)):
        sample = frame[n] * turn if rotation else complex(frame[n])
        planes[0, n], planes[1, n] = sample.real, sample.imag
        if rotation:
            turn *= step


@kernel
def known(
    frames: NDArray, points: NDArray, rotation: float, gain: NDArray, noise: NDArray, out: NDArray
) -> None:
    """Fill `out` with each frame's log-likelihood at its given gain and noise power."""
    planes, work = np.empty((2, frames.shape[1]), np.float32), np.empty((7, CHUNK), np.float32)
    for f in range(len(frames)):
        _turn_back(frames[f], rotation, planes)
        out[f] = _expect(planes, points, gain[f], max(noise[f], _LEAST_NOISE), work)[0]


@kernel
def _moments(planes: NDArray, harmonic: int, work: NDArray) -> tuple[float, complex]:
    """Return the means of |x|**4 and of x**harmonic."""
    fourth, power = 0.0, 0j
    u, v = work[0], work[1]
    for start in range(0, planes.shape[1], CHUNK):
        real, imag = planes[0, start:], planes[1, start:]
        size = min(CHUNK, planes.shape[1] - start)
        s_fourth = s_u = s_v = f32(0)
        for n in range(size):
            u[n], v[n] = real[n], imag[n]
            square = real[n] * real[n] + imag[n] * imag[n]
            s_fourth += square * square
        for _ in range(harmonic - 1):
            for n in range(size):
                u[n], v[n] = u[n] * real[n] - v[n] * imag[n], u[n] * imag[n] + v[n] * real[n]
        for n in range(size):
            s_u, s_v = s_u + u[n], s_v + v[n]
        fourth, power = fourth + s_fourth, power + complex(s_u, s_v)
    return fourth / planes.shape[1], power / planes.shape[1]


@kernel
def blind(
    frames: NDArray, points: NDArray, rotations: NDArray, harmonic: int, angles: NDArray,
    kurtosis: float, blur: float, out: NDArray, gains: NDArray, noises: NDArray,
) -> None:  # fmt: skip
    """Maximise the likelihood of frames of unit power over gain and noise power.

    The start comes from moments: noise from the fourth, but no less than `blur`, and phase from
    the `harmonic`-th, to which each of `angles` is added in turn. EM then climbs, with steps
    that lengthen for as long as they gain.
    """
    planes, work = np.empty((2, frames.shape[1]), np.float32), np.empty((7, CHUNK), np.float32)
    for f in range(len(frames)):
        _turn_back(frames[f], rotations[f], planes)
        fourth, power = _moments(planes, harmonic, work)
        signal = math.sqrt(max((2 - fourth) / (2 - kurtosis), 0.04)) if kurtosis < 1.9 else 0.9
        noise = start_noise = max(1 - signal, blur)
        phase = math.atan2(power.imag, power.real) / harmonic if abs(power) < np.inf else 0.0
        best, gain, next_gain, next_noise = -np.inf, 0j, 0j, noise
        for angle in angles:
            trial = math.sqrt(min(signal, 1.0)) * np.exp(1j * (phase + angle))
            value, new_gain, new_noise = _expect(planes, points, trial, start_noise, work)
            if value > best:
                best, gain, next_gain, next_noise = value, trial, new_gain, new_noise

        stride = 1.0
        for _ in range(_MOST_STEPS):
            trial = gain + stride * (next_gain - gain)
            trial_noise = max(noise * (max(next_noise, 0.0) / noise) ** stride, _LEAST_NOISE)
            if not abs(trial) ** 2 * _MOST_NOISE > trial_noise:
                break
            value, new_gain, new_noise = _expect(planes, points, trial, trial_noise, work)
            gained = value - best
            if gained > 0:
                best, gain, noise = value, trial, trial_noise
                next_gain, next_noise = new_gain, new_noise
            if gained < _CONVERGED and (gained > 0 or stride == 1):
                break
            stride = min(1.7 * stride, 8.0) if gained > 0 else 1.0
        out[f], gains[f], noises[f] = best, gain, noise
