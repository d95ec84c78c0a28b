"""Where signals are: the network's answers as boxes, one for each signal in each row."""

from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import expit, logit

from amrkit.receiver.detect import spectrogram
from amrkit.receiver.detect.anchors import (
    LOG_WIDTH,
    NOISE,
    NOISE_DB,
    SCORE,
    SHIFT,
    USUAL_CELLS,
    anchors,
)
from amrkit.receiver.detect.changes import stand_ins
from amrkit.receiver.detect.lines import passing_lines
from amrkit.receiver.detect.plateaus import plateaus
from amrkit_core.dsp.spectra import TINY, Samples, power
from amrkit_core.kernels import kernel

SHIPPED_DETECTOR = Path(__file__).with_name("detector.onnx")
LEAST_SCORE = 0.15
"""The probability from which a box is kept, to be judged with the rest of its track."""
SURE_DETECTION = 0.5
"""The score from which a box is taken for a signal, even without a name."""
PLATEAU_SCORE = 0.24
"""Given to a plateau: it is looked at, and reported only if it is surely named."""
_LINE_SCORE = 0.55  # given to a passing line, which noise cannot make
_SAME_BOX = 0.4  # intersection over union
_EXAMINED = 1 << 14  # samples
_UNSEEN_SCORE, _UNSEEN_SNR = 0.35, 100  # assumed of a signal that leaves no floor to see


class Box(NamedTuple):
    """A signal in one row. Frequencies are in cycles per sample.

    Attributes
    ----------
    start, stop : int
        The row's samples.
    centre, width : float
    score : float
        The probability that it is one whole signal.
    noise : float
        The power density under it.
    centroid : float
        Of its power, which follows a drift more finely than `centre` does.
    """

    start: int
    stop: int
    centre: float
    width: float
    score: float
    noise: float
    centroid: float


def detect(
    samples: Samples, n_bins: int, origin: int = 0, network: Path = SHIPPED_DETECTOR
) -> list[list[Box]]:
    """Return the boxes of each row of `samples`, the first of which is sample `origin`."""
    rows = spectrogram.statistics_of(samples, n_bins)
    quietest, (searched, like) = rows.density.min(axis=0), stand_ins(rows)
    rows = spectrogram.Statistics._make(part[searched] for part in rows)
    fine, coarse, reference = spectrogram.network_inputs(rows)
    ((answers,),) = _session(network).run(None, {"fine": fine[None], "coarse": coarse[None]})
    proposed = [_proposals(answers[:, row], density) for row, density in enumerate(rows.density)]
    sure = [boxes[boxes[:, 2] > SURE_DETECTION] for boxes in proposed]
    edges = (origin + spectrogram.row_edges(len(samples), n_bins)).tolist()
    shapes = []
    for k, (candidates, density) in enumerate(zip(proposed, rows.density, strict=True)):
        lines = passing_lines(density, quietest, np.vstack(sure[max(k - 1, 0) : k + 2]))
        plain = np.vstack(
            [
                np.insert(plateaus(density), 2, PLATEAU_SCORE, axis=1),
                np.insert(lines, 2, _LINE_SCORE, axis=1),
            ]
        )
        plain[:, 3] = (plain[:, 3] - reference) / NOISE_DB
        candidates = np.vstack([candidates, plain])
        boxes = merge_overlaps(candidates[np.argsort(-candidates[:, 2], kind="stable")])
        boxes[:, 3] = 10 ** ((reference + NOISE_DB * boxes[:, 3]) / 10)
        centroids = _centroids(density, boxes) / n_bins - 0.5
        boxes[:, :2] = boxes[:, :2] / n_bins - [0.5, 0]
        shapes.append(np.c_[boxes, centroids].tolist())
    found = [
        [Box(*ends, *shape) for shape in shapes[place]]
        for ends, place in zip(pairwise(edges), like, strict=True)
    ]
    if max(
        (box.score for row in found for box in row), default=0
    ) < SURE_DETECTION and fills_the_band(samples):
        noise = float(np.mean(rows.density)) / _UNSEEN_SNR
        for in_row, (start, stop) in zip(found, pairwise(edges), strict=True):
            in_row.append(Box(start, stop, 0.0, 1.0, _UNSEEN_SCORE, noise, 0.0))
    return found


def _proposals(answers: NDArray, density: NDArray) -> NDArray:
    """Return the centre and width in bins, the score and the noise of a row's likely boxes."""
    centres, cells = anchors(len(density))
    chosen = np.flatnonzero((answers[SCORE] > logit(LEAST_SCORE)) & density.any())
    answer = answers[:, chosen]
    return np.column_stack(
        [
            centres[chosen] + answer[SHIFT] * cells[chosen],
            np.minimum(USUAL_CELLS * cells[chosen] * np.exp(answer[LOG_WIDTH]), len(density)),
            expit(answer[SCORE]),
            answer[NOISE],
        ]
    ).astype(float)


def fills_the_band(samples: Samples) -> bool:
    """Return whether samples with no edges in their spectrum still differ from Gaussian noise.

    Symbols have a steadier envelope, and a cyclic prefix repeats. Each test is at six sigmas.
    """
    part = samples[max(0, len(samples) - _EXAMINED) // 2 :][:_EXAMINED]
    energy = power(part).astype(float)
    if not energy.any():
        return False
    kurtosis = np.mean(energy**2) / np.mean(energy) ** 2
    spectrum = power(fft.fft(part, 2 * len(part)))
    echoes = power(fft.ifft(spectrum / spectrum.mean())[16 : len(part) // 2])
    return bool(
        kurtosis < 2 - 12 / np.sqrt(len(part))
        or (len(echoes) and echoes.max() > 36 * np.median(echoes))
    )


@kernel
def merge_overlaps(candidates: NDArray) -> NDArray:
    """Return one row of centre, width, score and noise for each cluster of `candidates`.

    This is non-maximum suppression on rows in falling order of score, in which those suppressed
    still vote on the box's shape.
    """
    leaders, sums = np.empty((len(candidates), 3)), np.zeros((len(candidates), 4))
    count = 0
    for centre, width, score, noise in candidates:
        for k in range(count + 1):
            if k == count:
                leaders[k, 0], leaders[k, 1], leaders[k, 2] = centre, width, score
                count += 1
            shared = min(
                (width + leaders[k, 1]) / 2 - abs(centre - leaders[k, 0]), width, leaders[k, 1]
            )
            if shared > _SAME_BOX * (width + leaders[k, 1] - shared):
                vote = score * score
                sums[k, 0] += vote * centre
                sums[k, 1] += vote * width
                sums[k, 2] += vote
                sums[k, 3] += vote * noise
                break
    for k in range(count):
        sums[k] /= sums[k, 2]
        sums[k, 2] = leaders[k, 2]
    return sums[:count]


@kernel
def _centroids(density: NDArray, boxes: NDArray) -> NDArray:
    out = np.empty(len(boxes))
    for k, (centre, width, _, noise) in enumerate(boxes):
        total, moment = TINY, 0.0
        for place in range(int(centre - 0.6 * width), int(centre + 0.6 * width) + 2):
            excess = max(density[place % len(density)] - noise, 0.0)
            total, moment = total + excess, moment + excess * (place - centre)
        out[k] = centre + moment / total
    return out


@cache
def _session(path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # blocks are spread over the cores instead
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
