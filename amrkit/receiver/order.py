"""Linear signals: which constellation the symbols fit, and the symbols held still."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import softmax

from amrkit.receiver.observation import Observation
from amrkit.receiver.spectra import Samples, power
from amrkit.receiver.symbols import Points, lock_carrier, recover_points
from simulate.likelihood import blind_fit
from simulate.modulations import MODULATIONS, Modulation
from simulate.scenes_transmitters import OBLONG_32QAM

_SYMMETRY = {"OOK": 1, "BPSK": 2, "PAM4": 2, "8PSK": 8, "16APSK": 12, "32APSK": 16, "oblong": 2}
_OBLONG = Modulation.from_points("oblong", OBLONG_32QAM)
_RIVALS = ("QPSK", "8PSK", "16QAM", "32QAM", "64QAM", "256QAM", "16APSK", "32APSK")
_MAX_SYMBOLS = 4096
_TAPS = 7
# Real symbols are not independent draws in Gaussian noise, so their likelihood is discounted.
_WEIGHT, _MOST = 0.25, 5.0


def _lock(values: Samples, modulation: Modulation) -> tuple[Samples, float]:
    """Return symbols without their carrier, and its frequency in cycles per symbol."""
    order = _SYMMETRY.get(modulation.name, 4)
    turn = np.exp(1j * modulation.rotation * np.arange(len(values))).astype(np.complex64)
    locked, frequency = lock_carrier(values * turn.conj(), order)
    assert modulation.points is not None
    upright = np.angle(np.sum(modulation.points**order)) / order
    return locked * turn * np.complex64(np.exp(1j * upright)), frequency


def _fit(values: Samples, modulation: Modulation) -> float:
    """Return the log-likelihood of symbols under `modulation`, above that of Gaussian noise."""
    assert modulation.points is not None
    locked = _lock(values, modulation)[0]
    if len(locked) > 40 * _TAPS:  # decisions show echoes too faint for the blind equaliser
        rows = sliding_window_view(np.pad(locked, _TAPS // 2), _TAPS)
        solver = np.linalg.pinv(rows.conj().T @ rows) @ rows.conj().T
        points = modulation.points.astype(np.complex64)
        for _ in range(2):
            nearest = power(locked[:, None] - points).argmin(axis=1)
            locked = rows @ (solver @ points[nearest])
    return float(blind_fit(locked, [modulation]).evidence[0, 0])


def settle(chances: dict[str, float], points: Points) -> dict[str, float]:
    """Return `chances` with those of rival constellations weighed by their likelihoods."""
    rivals = [name for name in _RIVALS if chances.get(name, 0) > 0.01]
    total = sum(chances[name] for name in rivals)
    values = points.values[:_MAX_SYMBOLS]
    if len(rivals) < 2 or total < 0.5 or len(values) < 64 or values.std() < 0.1:
        return chances
    evidence = np.array([_fit(values, MODULATIONS[name]) for name in rivals])
    if "32QAM" in rivals:
        place = rivals.index("32QAM")
        evidence[place] = max(evidence[place], _fit(values, _OBLONG))
    shifts = np.maximum(_WEIGHT * (evidence - evidence.max()), -_MOST)
    shares = softmax(np.log([chances[name] for name in rivals]) + shifts)
    return chances | dict(zip(rivals, (total * shares).tolist(), strict=True))


def constellation_of(
    seen: Observation, rate: float, modulation: Modulation
) -> tuple[Samples, float]:
    """Return a linear signal's symbols, and its carrier in cycles per baseband sample."""
    points = seen.points
    if modulation.staggered or rate != seen.rate or modulation.name == "OOK":
        points = recover_points(seen.clues.baseband, rate, modulation)
    if modulation.staggered:
        return points.values, 0.0
    symbols, frequency = _lock(points.values, modulation)
    return symbols, frequency * rate if _SYMMETRY.get(modulation.name, 4) <= 4 else 0.0
