"""The tones of a frequency-shift keying."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.measure.subject import PRECISION, Parameters, Subject, measures
from amrkit.receiver.recognise.symbols import recover_tones
from amrkit_core.dsp.spectra import quantile

_FEWEST = 16  # symbols
_FILTERED = 0.22  # of the spacing, which a narrow receiver takes from a comb
_BLURRED = 0.24  # of the spacing: evenly spread values lie 0.29 from the nearest tone
_CLEAR_SNR = 100


class Comb(NamedTuple):
    """Evenly spaced tones, in cycles per symbol.

    Attributes
    ----------
    centre, spacing, error : float
        The last is the spacing's standard error.
    blur : float
        The symbols' RMS distance from their tones, in spacings.
    counts : ndarray
        Of the symbols on each tone.
    carrier : ndarray
        Each symbol's frequency, less what its data account for.
    """

    centre: float
    spacing: float
    error: float
    blur: float
    counts: NDArray[np.intp]
    carrier: NDArray[np.float64]


def fit_comb(frequencies: NDArray, n_tones: int) -> Comb | None:
    """Return the tones that explain each symbol's frequency.

    A filter before the modulator shares each symbol's deviation with its neighbours, so the
    spacing is the sum of the three weights of a regression on the decisions. The centre may drift.
    """
    if len(frequencies) < _FEWEST:
        return None
    ends = 0.3 / n_tones if n_tones <= 4 else 0.01
    low, high = float(quantile(frequencies, ends)), float(quantile(frequencies, 1 - ends))
    if not high > low:
        return None
    centre, spacing, reach = (low + high) / 2, (high - low) / (n_tones - 1), (n_tones - 1) / 2
    if n_tones > 4:  # the outer tones may be rare, so the spacing comes from the comb's period
        trials = spacing * np.exp(np.arange(-0.3, 0.45, 0.1 / n_tones))
        turns = (2 * np.pi * (frequencies[:400] - centre) / trials[:, None]).astype(np.float32)
        sums = np.cos(turns).sum(axis=1) + 1j * np.sin(turns).sum(axis=1)
        spacing, phase = trials[np.argmax(np.abs(sums))], np.angle(sums[np.argmax(np.abs(sums))])
        centres = centre + spacing * (
            phase / (2 * np.pi) + reach % 1 + np.arange(-n_tones // 2, n_tones // 2)
        )
        inside = (np.abs(frequencies - centres[:, None]) < (reach + 0.4) * spacing).sum(axis=1)
        centre = float(centres[np.argmax(inside - np.abs(centres - centre) / spacing / n_tones)])
    times, level = np.linspace(-1, 1, len(frequencies)), np.full(len(frequencies), centre)
    own = spacing
    for _ in range(4):
        steps = np.rint((frequencies - level) / own + reach).clip(0, n_tones - 1) - reach
        beside = np.convolve(steps, [1, 0, 1], "same") - 2 * steps
        design = np.column_stack([steps, beside, np.ones_like(times), times])
        is_near = np.abs(frequencies - level - own * steps) < 0.7 * own
        rows = design[is_near]
        covariance = np.linalg.inv(rows.T @ rows + np.diag([1e-9, 1, 1e-9, 1e-9]))
        weights = covariance @ (rows.T @ frequencies[is_near])
        spacing, centre, own = weights[0], weights[2], weights[0] - 2 * weights[1]
        if not min(spacing, own) > 0:
            return None
        level = design[:, 2:] @ weights[2:] + weights[1] * (beside + 2 * steps) * (n_tones > 2)
    scatter = float(np.std((frequencies - design @ weights)[is_near]))
    carrier = np.where(
        is_near, frequencies - design[:, :2] @ weights[:2], design[:, 2:] @ weights[2:]
    )
    counts = np.bincount((steps + reach).astype(np.intp), minlength=n_tones)
    return Comb(
        float(centre),
        float(spacing),
        scatter * covariance[0, 0] ** 0.5,
        scatter / own,
        counts,
        carrier,
    )


def _contradicts(comb: Comb | None, index: float) -> bool:
    """Return whether a comb rules out MSK's index, which its name and its clock fix more finely."""
    if comb is None:
        return False
    doubt = 3 * comb.error / index
    return not -_FILTERED - doubt < comb.spacing / index - 1 < PRECISION + doubt


@measures("tone_spacing_hz", "index", "n_tones")
def tones(subject: Subject) -> Parameters:
    """Return the tones' spacing, also in symbol rates, and judge the name by how they are used."""
    n_tones, rate = subject.modulation.n_tones, subject.verdict.rate
    if not n_tones:
        return {}
    comb = fit_comb(recover_tones(subject.baseband.samples, rate)[0], n_tones) if rate else None
    if rate and (index := subject.modulation.index) and not _contradicts(comb, index):
        return {"tone_spacing_hz": index * rate * subject.hertz, "index": index, "n_tones": n_tones}
    if not (rate and comb):
        return {"n_tones": n_tones}
    if comb.blur > _BLURRED:
        subject.misfit = 0.3 * (subject.baseband.snr > _CLEAR_SNR and n_tones > 2)
    elif (
        comb.counts.sum() > 50 * n_tones and np.mean(comb.counts < comb.counts.mean() / 30) >= 0.25
    ):
        subject.misfit = 1.0
        return {}
    if comb.error > PRECISION * comb.spacing or (comb.blur > _BLURRED and n_tones > 2):
        return {"n_tones": n_tones}
    return {
        "tone_spacing_hz": comb.spacing * rate * subject.hertz,
        "index": comb.spacing,
        "n_tones": n_tones,
    }
