"""Compiled counterparts of the layers other than convolutions, for inference on a CPU.

Each works through one frame at a time, so its operands stay in cache and a frame's result does
not depend on its batch.
"""

from typing import Any

import numpy as np

from amrkit_core.kernels import kernel


@kernel
def rescale(x: Any, scale: Any, shift: Any) -> Any:
    """Apply `deep.layers.Norm`."""
    out = np.empty_like(x)
    for frame in range(len(x)):
        for t in range(x.shape[1]):
            for c in range(x.shape[2]):
                out[frame, t, c] = x[frame, t, c] * scale[c] + shift[c]
    return out


@kernel
def compare_filters(z: Any) -> Any:
    """Turn `deep.harmonic.FilterBank`'s real and imaginary parts into its features."""
    n = z.shape[2] // 2
    out = np.empty_like(z)
    parts = np.empty((3, z.shape[1] * (n + 1)), np.float32)  # each step's last filter also leads
    real, imag, size = parts[0], parts[1], parts[2]
    cross = np.empty_like(size)
    for frame in range(len(z)):
        for t in range(z.shape[1]):
            for k in range(n + 1):
                source = k - 1 if k else n - 1
                real[t * (n + 1) + k] = z[frame, t, source]
                imag[t * (n + 1) + k] = z[frame, t, n + source]
        for i in range(len(size)):
            size[i] = np.sqrt(real[i] * real[i] + imag[i] * imag[i] + np.float32(1e-3))
        for i in range(len(size) - 1):
            cross[i] = (real[i + 1] * imag[i] - imag[i + 1] * real[i]) / (size[i + 1] + size[i])
        for t in range(z.shape[1]):
            for k in range(n):
                out[frame, t, k] = size[t * (n + 1) + k + 1]
                out[frame, t, n + k] = cross[t * (n + 1) + k]
    return out


@kernel
def describe(symbols: Any, harmonics: Any, radii: Any) -> Any:
    """Return `deep.harmonic.Constellation`'s density and its untrained features.

    The density is ``(n_frames, n_timings, n_rings, 2 * n_harmonics + 1)``: cosines, sines and
    the ring's share.
    """
    n_frames, n_timings, n = symbols.shape
    m, n_rings, size = len(harmonics), len(radii), n_timings * n
    density = np.zeros((n_frames, n_timings, n_rings, 2 * m + 1), np.float32)
    fixed = np.empty((n_frames, n_timings, 3 * m + n_rings + 1), np.float32)
    cos = np.empty((harmonics[-1] + 1, size), np.float32)
    sin = np.empty_like(cos)
    radius = np.empty(size, np.float32)
    waves = np.ones((size, 2 * m + 1), np.float32)
    rings = np.empty((n_rings, n), np.float32)
    one, per_ring = np.float32(1), np.float32(1 / (radii[1] - radii[0]))
    weight = np.float32(1 / n)
    for frame in range(n_frames):
        for p in range(n_timings):
            for k in range(n):
                cos[1, p * n + k] = symbols[frame, p, k].real
                sin[1, p * n + k] = symbols[frame, p, k].imag
        for i in range(size):
            r = radius[i] = np.sqrt(cos[1, i] * cos[1, i] + sin[1, i] * sin[1, i])
            cos[1, i] = cos[1, i] / r if r > 0 else one
            sin[1, i] = sin[1, i] / r if r > 0 else np.float32(0)
        for j in range(1, m):  # each harmonic is the sum of two before it
            h, a = harmonics[j], harmonics[j - 1]
            c, s, ca, sa, cb, sb = cos[h], sin[h], cos[a], sin[a], cos[h - a], sin[h - a]
            for i in range(size):
                c[i] = ca[i] * cb[i] - sa[i] * sb[i]
            for i in range(size):
                s[i] = sa[i] * cb[i] + ca[i] * sb[i]
        for j in range(m):
            for i in range(size):
                waves[i, j], waves[i, m + j] = cos[harmonics[j], i], sin[harmonics[j], i]
        for p in range(n_timings):
            rs, ws, row = radius[p * n : p * n + n], waves[p * n : p * n + n], fixed[frame, p]
            power = np.float32(1e-12)
            for k in range(n):
                power += rs[k] * rs[k] * weight
            row[-1] = np.log(power)
            for k in range(n):
                rs[k] /= np.sqrt(power)
            for ring in range(n_rings):
                for k in range(n):
                    offset = min(max(rs[k], radii[0]), radii[-1]) - radii[ring]
                    rings[ring, k] = max(one - abs(offset) * per_ring, np.float32(0)) * weight
            np.dot(rings, ws, density[frame, p])
            for ring in range(n_rings):
                row[3 * m + ring] = density[frame, p, ring, 2 * m]
            for j in range(m):
                x, y = rs[0] * ws[0, j], rs[0] * ws[0, m + j]
                real, imag, along, across = x, y, np.float32(0), np.float32(0)
                for k in range(1, n):
                    u, v = rs[k] * ws[k, j], rs[k] * ws[k, m + j]
                    real, imag = real + u, imag + v
                    along, across = along + u * x + v * y, across + v * x - u * y
                    x, y = u, v
                row[j] = np.sqrt(real * real + imag * imag) * weight
                row[m + j] = along * weight
                row[2 * m + j] = np.sqrt(along * along + across * across) * weight
        level = fixed[frame, :, -1].mean()
        for p in range(n_timings):
            fixed[frame, p, -1] -= level
    return density, fixed


@kernel
def match(density: Any, fixed: Any, chosen: Any, angular: Any, radial: Any, turns: Any) -> Any:
    """Return `deep.harmonic.Constellation`'s features: the templates' scores, then `fixed`."""
    n_frames, n_timings, n_rings, n_waves = density.shape
    n_symmetries, n_orders, _, n_templates = angular.shape
    m, n_scores = n_waves // 2, radial.shape[1]
    out = np.empty((n_frames, n_timings, n_scores + fixed.shape[2]), np.float32)
    series = np.empty((2 * n_orders, n_timings * n_scores), np.float32)
    values = np.empty((turns.shape[0], series.shape[1]), np.float32)
    for frame in range(n_frames):
        series[:] = 0
        for p in range(n_timings):
            for s in range(n_symmetries):
                start = np.uintp(p * n_scores + s * n_templates)
                for k in range(n_orders):
                    for ring in range(n_rings):
                        real = density[frame, p, ring, chosen[s, k]]
                        imag = density[frame, p, ring, m + chosen[s, k]]
                        for j in range(np.uintp(n_templates)):
                            series[k, start + j] += real * angular[s, k, ring, j]
                            series[n_orders + k, start + j] += imag * angular[s, k, ring, j]
        np.dot(turns, series, values)
        best = values[0]
        for turn in range(1, len(values)):
            for i in range(len(best)):
                best[i] = max(best[i], values[turn, i])
        for p in range(n_timings):
            row = out[frame, p]
            for j in range(n_scores):
                row[j] = best[p * n_scores + j]
            for ring in range(n_rings):
                for j in range(n_scores):
                    row[j] += density[frame, p, ring, 2 * m] * radial[ring, j]
            for j in range(fixed.shape[2]):
                row[n_scores + j] = fixed[frame, p, j]
    return out
