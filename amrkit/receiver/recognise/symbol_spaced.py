"""Constellations at one sample per symbol, as simulators and demodulators give them.

They fill the band with no excess for a clock to show in, so only their likelihood can name them.
"""

from collections.abc import Collection

import numpy as np
from scipy.special import softmax

from amrkit_core.dsp.likelihood import blind_fit
from amrkit_core.dsp.spectra import Samples
from simulate.modulations import MODULATIONS, Modulation

_FRAME, _MOST_FRAMES = 128, 32  # each frame has a gain and phase of its own
_NATS_PER_FRAME, _LEAST_NATS = 2.5, 12  # over Gaussian noise, which gains about 1.5 from a fit
_CARRIER_NATS = 1  # a frame's, in favour of levels of one sign over the same less their mean
_FEW_LEVELS = 16
_RING = Modulation.from_points("constant envelope", np.exp(2j * np.pi * np.arange(64) / 64))


def constellation_chances(
    samples: Samples, classes: Collection[str]
) -> tuple[dict[str, float], Samples] | None:
    """Return each constellation's probability and the symbols, or None if they show none."""
    length = min(len(samples), _FRAME)
    frames = samples[: min(len(samples) // length, _MOST_FRAMES) * length].reshape(-1, length)
    centred = frames - frames.mean()
    if (
        length < _FRAME // 2
        or not centred.std(axis=1).all()
        or not _is_white(centred)
        or _is_lattice(frames)
    ):
        return None
    tested = [
        m
        for n, m in MODULATIONS.items()
        if n in classes and m.points is not None and not m.staggered
    ]
    fits, nats, priors = [], [], []
    centred_power = np.mean(np.abs(centred) ** 2, axis=1)
    for modulation in (*tested, _RING):
        has_carrier = abs(np.mean(modulation.points)) > 0.1  # type: ignore[arg-type]
        own = frames if has_carrier else centred
        fit = blind_fit(own, [modulation])
        scale = np.mean(np.abs(own) ** 2, axis=1) / centred_power
        nats.append(float(np.sum(fit.evidence[:, 0] - length * np.log(scale))))
        priors.append(_CARRIER_NATS * has_carrier * len(frames))
        fits.append(own / (fit.gain * np.sqrt(np.mean(np.abs(own) ** 2, axis=1, keepdims=True))))
    chances = softmax(np.add(nats, priors))
    best = int(np.argmax(chances))
    # Noise around a carrier, or around an offset that wanders, must fit worse too.
    bare = length * np.log(centred_power / frames.var(axis=1)).sum()
    rival = max(_NATS_PER_FRAME * len(frames), bare + (_NATS_PER_FRAME - 1) * len(frames))
    if nats[best] < _LEAST_NATS + rival or chances[-1] > 0.1:
        return None
    return {m.name: float(p) for m, p in zip(tested, chances, strict=False)}, fits[
        best
    ].ravel().astype(np.complex64)


def _is_white(frames: Samples) -> bool:
    correlation = abs(np.vdot(frames[:, :-1], frames[:, 1:])) / np.vdot(frames, frames).real
    return bool(correlation < 0.1 + 3 / np.sqrt(frames.size))


def _is_lattice(frames: Samples) -> bool:
    """Return whether I and Q take a few levels independently, as faint noise in 8 bits does."""
    n_i, n_q = (len(np.unique(part)) for part in (frames.real, frames.imag))
    return max(n_i, n_q) <= _FEW_LEVELS and len(np.unique(frames)) > max(n_i, n_q)
