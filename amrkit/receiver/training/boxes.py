"""The detector's examples: crowded scenes as its inputs, and their truth as boxes in rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from amrkit.receiver.detect import spectrogram
from amrkit.receiver.detect.anchors import NOISE_DB, USUAL_CELLS
from amrkit.receiver.detect.mixer import receiver_offset
from amrkit_core.dsp.spectra import TINY, decibels
from amrkit_core.kernels import kernel
from simulate.scenes import Scene, Truth, crowded_scene
from simulate.scenes.crowded import render
from simulate.scenes.front_end import FrontEnd
from simulate.scenes.plans import random_plan

_MAIN_LOBE = 3.6  # bins that the window gives a line
_SIGMAS = 5.0  # by which a signal must stand out in a row; a fainter one counts neither way
_GROUPS = (0, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 3, 4, 5, 7)


class Batch(NamedTuple):
    """Scenes of one shape. A box is its scene, row, centre, width, noise, and whether it counts."""

    fine: NDArray[np.float16]
    coarse: NDArray[np.float16]
    boxes: NDArray[np.float32]


def random_band(n_samples: int, names: Sequence[str], rng: np.random.Generator) -> Scene:
    """Return a scene for training: often of one emitter, and now and then silent between them."""
    n_groups = int(rng.choice(_GROUPS))
    if rng.random() < 0.04:
        front_end = FrontEnd.ideal()
        plan = random_plan(n_samples, front_end.band, names, rng, min(n_groups, 2))
        return render(plan, n_samples, front_end, rng, has_noise=False)
    # An image is a signal to the detector. Only its samples show what it is.
    scene = crowded_scene(n_samples, names, n_groups=n_groups, images=False, rng=rng)
    if rng.random() < 0.04:  # a recorder that starts late, or a squelch
        scene.iq[: min((sent.start for sent in scene.truth), default=n_samples // 3) * 4 // 5] = 0
    return scene


def make_batch(
    names: Sequence[str], n_bins: int, n_samples: int, n_scenes: int, seed: Sequence[int]
) -> Batch:
    """Return `n_scenes` scenes of `n_samples` each."""
    rng = np.random.default_rng(seed)
    edges = spectrogram.row_edges(n_samples, n_bins)
    inputs, boxes = [], [np.empty((0, 6))]
    for number in range(n_scenes):
        iq, truth = random_band(n_samples, names, rng)
        rows = spectrogram.statistics_of(iq - receiver_offset(iq), n_bins)
        *pair, reference = spectrogram.network_inputs(rows)
        inputs.append([part.astype(np.float16) for part in pair])
        totals = np.pad(rows.density, ((0, 0), (1, 0))).cumsum(axis=1, dtype=float)
        boxes += [_boxes(number, sent, edges, totals, reference) for sent in truth]
    fine, coarse = map(np.array, zip(*inputs, strict=True))
    return Batch(fine, coarse, np.vstack(boxes, dtype=np.float32))


def _boxes(number: int, sent: Truth, edges: NDArray, totals: NDArray, reference: float) -> NDArray:
    """Return a transmission's box in each row that it touches. `totals` sums the densities."""
    n_bins = totals.shape[1] - 1
    starts, stops = (
        np.maximum(edges[:-1], sent.start),
        np.minimum(edges[1:], sent.start + sent.n_samples),
    )
    rows = np.flatnonzero(stops > starts)
    during, length = (stops - starts)[rows], np.diff(edges)[rows]
    since = (starts + stops)[rows] / 2 - sent.start - sent.n_samples / 2
    centre = (sent.offset + sum(sent.visible) / 2 + sent.drift * since + 0.5) * n_bins
    width = np.hypot(
        (np.ptp(sent.visible) + abs(sent.drift) * during + 1 / sent.n_samples) * n_bins, _MAIN_LOBE
    )
    width = np.minimum(width, n_bins)
    # The deflection of an energy detector over the row or, less a toll for searching, the burst.
    cells = width / n_bins * np.minimum(length, 6 * during)
    deflection = sent.power * during / sent.noise / np.sqrt(np.maximum(cells, 1))
    low, high = (np.rint(centre + side * width / 2).clip(0, n_bins).astype(int) for side in (-1, 1))
    excess = (totals[rows, high] - totals[rows, low] - sent.noise * (high - low)) / n_bins
    counts = (deflection > _SIGMAS) & (sent.power * during / length > 0.05 * excess)
    lowest = np.diff(totals[rows]).max(initial=TINY) * 1e-9
    noise = np.full(len(rows), (decibels(max(sent.noise, lowest)) - reference) / NOISE_DB)
    return np.column_stack([np.full(len(rows), number), rows, centre, width, noise, counts])


@kernel
def fill_targets(boxes: NDArray, centres: NDArray, cells: NDArray, out: NDArray) -> None:
    """Fill zeros ``(n_scenes, 4, n_rows, n_anchors)`` with what the network should answer.

    The score is 1 in the middle of a box at the levels that suit it. Near there it is -2, which
    teaches only the box's shape, and in a box too faint to count -1, which teaches nothing.
    """
    firsts = np.append(np.flatnonzero(np.diff(cells)) + 1, len(cells))
    for box in boxes:
        scene, row, centre, width, noise, counts = (
            int(box[0]),
            int(box[1]),
            box[2],
            box[3],
            box[4],
            box[5],
        )
        for level in range(len(firsts)):
            first = firsts[level - 1] if level else 0
            cell = cells[first]
            ratio = max(width / cell, 2.0) if level == 0 else width / cell
            if not (1.3 < ratio < 6.2 or (not counts and 0.7 < ratio < 12)):
                continue
            begin = first + max(0, int((centre - width / 2) / cell))
            for k in range(begin, min(first + int((centre + width / 2) / cell) + 1, firsts[level])):
                apart = centre - centres[k]
                if counts and 1.8 < ratio < 4.4 and abs(apart) <= max(0.2 * width, 0.5 * cell):
                    out[scene, 0, row, k], out[scene, 1, row, k] = 1, apart / cell
                    out[scene, 2, row, k] = np.log(width / cell / USUAL_CELLS)
                    out[scene, 3, row, k] = noise
                elif out[scene, 0, row, k] == 0 and (not counts or abs(apart) < 0.3 * width):
                    out[scene, 0, row, k] = -1 - counts
                    out[scene, 1, row, k] = apart / cell
                    out[scene, 2, row, k] = np.log(width / cell / USUAL_CELLS)
                    out[scene, 3, row, k] = noise
