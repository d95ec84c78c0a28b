"""Settles close calls by direct tests: the likelihood of constellations, and simpler ones."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import softmax

from amrkit.receiver.baseband import Baseband
from amrkit.receiver.recognise.observation import Observation
from amrkit.receiver.recognise.symbol_features import line_pairs
from amrkit.receiver.recognise.symbols import Points, recover_points
from amrkit_core.dsp.carrier import lock_carrier
from amrkit_core.dsp.likelihood import blind_fit
from amrkit_core.dsp.spectra import TINY, Samples, power, smooth
from simulate.modulations import MODULATIONS, Modulation
from simulate.scenes.linear import OBLONG_32QAM

_SYMMETRY = {"OOK": 1, "BPSK": 2, "PAM4": 2, "8PSK": 8, "16APSK": 12, "32APSK": 16, "oblong": 2}
_SYMMETRY |= {"16PSK": 16, "PAM8": 2, "4ASK": 1}
_OBLONG = Modulation.from_points("oblong", OBLONG_32QAM)
_RIVALS: tuple[str, ...] = (
    "QPSK",
    "8PSK",
    "16QAM",
    "32QAM",
    "64QAM",
    "128QAM",
    "256QAM",
    "16APSK",
    "32APSK",
)
_RIVALS += ("PAM4", "PAM8")
_MAX_SYMBOLS = 4096
_TAPS = 7
_ALIGNED = 1000  # symbols that choose among a carrier's phases
# Real symbols are not independent draws in Gaussian noise, so their likelihood is discounted.
_WEIGHT, _MOST = 0.2, 5.0


def lock(values: Samples, modulation: Modulation) -> tuple[Samples, float]:
    """Return symbols without their carrier, and its frequency in cycles per symbol."""
    order = _SYMMETRY.get(modulation.name, 4)
    turn = np.exp(1j * modulation.rotation * np.arange(len(values))).astype(np.complex64)
    locked, frequency = lock_carrier(values * turn.conj(), order)
    assert modulation.points is not None
    upright = np.angle(np.sum(modulation.points**order)) / order
    if "APSK" in modulation.name:  # its outer ring has more symmetry than the whole has
        angles = upright + 2 * np.pi / order * np.arange(order // 4)
        turned = locked[:_ALIGNED, None, None] * np.exp(1j * angles)[:, None]
        upright = angles[power(turned - modulation.points).min(axis=2).sum(axis=0).argmin()]
    return locked * turn * np.complex64(np.exp(1j * upright)), frequency


def _without_echoes(locked: Samples, modulation: Modulation) -> Samples:
    """Equalise by decisions, which show echoes too faint for the blind equaliser."""
    if len(locked) <= 40 * _TAPS:
        return locked
    rows = sliding_window_view(np.pad(locked, _TAPS // 2), _TAPS)
    solver = np.linalg.pinv(rows.conj().T @ rows) @ rows.conj().T
    points = np.asarray(modulation.points, np.complex64)
    for _ in range(2):
        locked = rows @ (solver @ points[power(locked[:, None] - points).argmin(axis=1)])
    return locked


def _fit(values: Samples, modulation: Modulation) -> float:
    """Return the log-likelihood of symbols under `modulation`, above that of Gaussian noise."""
    locked = _without_echoes(lock(values, modulation)[0], modulation)
    return float(blind_fit(locked, [modulation]).evidence[0, 0])


def settle(chances: dict[str, float], seen: Observation) -> dict[str, float]:
    """Return `chances` with those of close rivals weighed by a test made for each group."""
    return _settle_carrier(_settle_index(_settle_order(chances, seen.points), seen), seen)


def _reweigh(chances: dict[str, float], shifts: dict[str, float]) -> dict[str, float]:
    """Return `chances` with the share of some rivals divided anew, given `shifts` in log-odds."""
    rivals = [name for name in shifts if name in chances]
    before = np.array([chances[name] for name in rivals])
    after = before.sum() * softmax(np.log(before + TINY) + [shifts[name] for name in rivals])
    return chances | dict(zip(rivals, after.tolist(), strict=True))


def _settle_index(chances: dict[str, float], seen: Observation) -> dict[str, float]:
    """Favour MSK if the signal's square has two lines that are one symbol rate apart."""
    if chances.get("MSK", 0) + chances.get("GMSK", 0) < 0.03:
        return chances
    pairs, step = line_pairs(seen.cyclic.powers[1], seen.rate)
    nearest = int(step / 3) + 4
    best = nearest + int(np.argmax(np.append(pairs[nearest:], 0)))
    if abs(best - step) > 0.005 * step + 0.6 or pairs.take(best, mode="clip") < 0.35:
        return chances
    return _reweigh(chances, {"MSK": 2.5, "GMSK": 2.5, "2FSK": 0, "GFSK": 0})


def _settle_carrier(chances: dict[str, float], seen: Observation) -> dict[str, float]:
    """Favour shallow AM over CW if the carrier varies more in amplitude than in phase."""
    if min(chances.get("CW", 0), chances.get("AM-DSB", 0)) < 0.03:
        return chances
    x = seen.cyclic.baseband.samples
    edge = len(x) // 10  # a burst's own start and end are changes of amplitude
    polar = np.array([np.abs(x), np.unwrap(np.angle(x))], float)
    along, across = (polar - smooth(polar, edge))[:, edge : len(x) - edge].var(axis=1) + TINY
    sigmas = np.log(along / across) * np.sqrt(0.8 * len(x) * seen.cyclic.baseband.passband / 4)
    return _reweigh(chances, {"AM-DSB": float(np.clip(sigmas - 1, 0, _MOST)), "CW": 0})


def _settle_order(chances: dict[str, float], points: Points) -> dict[str, float]:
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
    return _reweigh(chances, dict(zip(rivals, shifts.tolist(), strict=True)))


def constellation_of(
    baseband: Baseband, rate: float, modulation: Modulation, points: Points | None = None
) -> tuple[Samples, float]:
    """Return a linear signal's symbols, and its carrier in cycles per baseband sample.

    `points` are those already recovered at this rate, if any.
    """
    if points is None or modulation.staggered or modulation.name == "OOK":
        points = recover_points(baseband, rate, modulation)
    if modulation.staggered:
        return _without_echoes(points.values, modulation), 0.0
    symbols, frequency = lock(points.values, modulation)
    return symbols, frequency * rate if _SYMMETRY.get(modulation.name, 4) <= 4 else 0.0
