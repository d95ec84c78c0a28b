"""Linear signals: which constellation the symbols fit, and the symbols held still."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import softmax

from amrkit.receiver.observation import Observation
from amrkit.receiver.spectra import Samples, power
from amrkit.receiver.symbols import Points, harmonic, lock_carrier, recover_points
from simulate.likelihood import blind_fit
from simulate.modulations import MODULATIONS, Modulation, square_grid
from simulate.scenes_transmitters import OBLONG_32QAM

_SYMMETRY = {"OOK": 1, "BPSK": 2, "PAM4": 2, "8PSK": 8, "16APSK": 12, "32APSK": 16, "oblong": 2}
_SYMMETRY |= {"16PSK": 16, "8ASK": 2}
_OBLONG = Modulation.from_points("oblong", OBLONG_32QAM)
_GRID = square_grid(12)
_128QAM = Modulation.from_points("128QAM", _GRID[np.minimum(abs(_GRID.real), abs(_GRID.imag)) < 8])
# The commonest orders outside the table, beside those they would be mistaken for.
_OUTSIDERS = {
    "8PSK": Modulation.from_points("16PSK", np.exp(2j * np.pi * np.arange(16) / 16)),
    "PAM4": Modulation.from_points("8ASK", np.arange(-7, 8, 2)),
    **dict.fromkeys(("32QAM", "64QAM", "256QAM", "32APSK"), _128QAM),
}
_RIVALS = ("QPSK", "8PSK", "16QAM", "32QAM", "64QAM", "256QAM", "16APSK", "32APSK")
_MAX_SYMBOLS = 4096
_TAPS = 7
# Real symbols are not independent draws in Gaussian noise, so their likelihood is discounted.
_WEIGHT, _MOST = 0.2, 5.0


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


def is_other_order(name: str, points: Points) -> bool:
    """Return whether an order outside the table fits the symbols clearly better than `name`."""
    values = points.values[: _MAX_SYMBOLS // 2]
    if name not in _OUTSIDERS or len(values) < 200 or points.noise > 0.04 or values.std() < 0.1:
        return False
    own = _fit(values, MODULATIONS[name])
    own = max(own, _fit(values, _OBLONG)) if name == "32QAM" else own
    if name == "8PSK" and _line(values, 16) < max(_line(values, 8), 14):
        return False  # smeared phases also favour a denser ring, but do not cluster on it
    if name == "PAM4" and _line(values, 1) > 0.1 * len(values):
        return False  # levels that are all of one sign
    return _fit(values, _OUTSIDERS[name]) > own + 10 + 0.02 * len(values)


def _line(values: Samples, order: int) -> float:
    """Return the strongest line in the `order`-th power of symbols, over the mean of all bins."""
    spectrum = power(np.fft.fft(harmonic(values, order), 2 * len(values)))
    return float(spectrum.max() / spectrum.mean())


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
