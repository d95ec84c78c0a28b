"""The fitness: distances between classes, scaled by the spread within them.

Noise smears each class along a curve, from its clean cumulants towards zero, so a class is cut
into slices along its main axis. Only each slice's mean and covariance are kept, which makes the
cost of scoring independent of the number of frames.
"""

import numpy as np
from numpy.typing import NDArray

from amrkit_core.kernels import kernel
from amrkit_core.threads import in_blocks
from genetic.operators import Genes

_LANES = 64  # individuals scored side by side
_BLUR = 0.05  # the neighbourhood's variance, as a share of a slice's mean variance
_N_RIVALS = 8  # each slice is compared with this many, and with the nearest of every class


class Separation:
    """Scores weights by -log10 of the estimated overlap of the classes after projection.

    Two slices of different classes overlap by about the Gaussian tail Q(z), where z is half the
    Mahalanobis distance between them. Their covariance is first blurred by a round
    neighbourhood, since nearest neighbours cannot use a direction that the weights make tiny.

    Parameters
    ----------
    features : ndarray, shape (n_frames, n_features)
    labels : int ndarray, shape (n_frames,)
        From 0 up.
    n_slices : int
        Per class.

    Attributes
    ----------
    centre, whitening : ndarray
        Weights apply to ``(features - centre) @ whitening``, in which the pooled covariance of
        the slices is the identity and the axes that part the slices best come first.
    """

    def __init__(
        self, features: NDArray[np.float64], labels: NDArray[np.intp], n_slices: int
    ) -> None:
        self.centre, spread = features.mean(axis=0), features.std(axis=0)
        spread[spread <= 1e-12 * np.abs(self.centre)] = np.inf  # constant, but for rounding
        standard = (features - self.centre) / spread
        slices, owners = [], []
        for label in range(labels.max() + 1):
            rows = standard[labels == label]
            axis = np.linalg.eigh(_covariance(rows))[1][:, -1]
            parts = np.array_split(rows[np.argsort(rows @ axis)], min(n_slices, len(rows)))
            slices += parts
            owners += [label] * len(parts)

        sizes = np.array([len(rows) for rows in slices])
        means = np.array([rows.mean(axis=0) for rows in slices])
        covariances = np.array([_covariance(rows) for rows in slices])
        n_features = features.shape[1]
        ridge = 1e-9 + max(0.0, 1 - (len(features) - len(slices)) / (3 * n_features))
        values, vectors = np.linalg.eigh(np.average(covariances, axis=0, weights=sizes))
        white = vectors / np.sqrt(values.clip(0) + ridge)
        white = white @ np.linalg.svd(means @ white)[2].T
        self.whitening = white / spread[:, None]

        # A small slice's covariance is drawn towards its own diagonal.
        covariances = white.T @ covariances @ white
        doubt = (n_features / (sizes + n_features))[:, None, None]
        covariances *= 1 - doubt * (1 - np.eye(n_features))
        covariances += 1e-9 * np.eye(n_features)
        self._means = (means @ white).astype(np.float32)
        self._roots = np.linalg.cholesky(covariances).transpose(0, 2, 1).astype(np.float32, "C")
        self._shares = (sizes / sizes.sum()).astype(np.float32)
        self._pairs = _rivals(means @ white, np.array(owners))

    def __call__(self, genes: Genes) -> NDArray[np.float64]:
        """Return the fitness of each row of `genes`, a flat ``(n_combinations, n_features)``."""
        overlap = np.empty(len(genes), np.float32)

        def score(start: int, stop: int) -> None:
            weights = np.ascontiguousarray(genes[start:stop].T, np.float32)
            weights = weights.reshape(-1, self._means.shape[1], stop - start)
            summary = self._means, self._roots, self._pairs, self._shares
            _overlap(weights, *summary, overlap[start:stop])

        in_blocks(score, len(genes), _LANES)
        return -np.log10(overlap.astype(float) + 1e-37)


def _rivals(means: NDArray[np.float64], owners: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the pairs of slices that are worth comparing, ``(n_pairs, 2)``."""
    gaps = np.linalg.norm(means[:, None] - means, axis=2)
    foreign = owners[:, None] != owners
    close = np.where(foreign, gaps, np.inf).argsort(axis=1).argsort(axis=1) < _N_RIVALS
    for label in np.unique(owners):
        close[np.arange(len(means)), np.where(owners == label, gaps, np.inf).argmin(axis=1)] = True
    return np.ascontiguousarray(np.argwhere(np.triu((close | close.T) & foreign)))


def _covariance(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    centred = rows - rows.mean(axis=0)
    return centred.T @ centred / max(1, len(rows) - 1)


@kernel
def _overlap(
    weights: NDArray, means: NDArray, roots: NDArray, pairs: NDArray, shares: NDArray, out: NDArray
) -> None:
    """The last axis of every array here is the individual, which fills the vector lanes."""
    n_out, n_in, n = weights.shape
    n_slices = len(means)
    centres = np.zeros((n_slices, n_out, n), np.float32)
    spreads = np.zeros((n_slices, n_out * n_out, n), np.float32)
    mapped = np.zeros((n_out, n_in, n), np.float32)
    for s in range(n_slices):
        for c in range(n_out):
            for j in range(n_in):
                mean = means[s, j]
                for i in range(n):
                    centres[s, c, i] += mean * weights[c, j, i]
                    mapped[c, j, i] = 0
                for k in range(j, n_in):
                    root = roots[s, j, k]
                    for i in range(n):
                        mapped[c, j, i] += root * weights[c, k, i]
            for d in range(c + 1):
                for j in range(n_in):
                    for i in range(n):
                        spreads[s, c * n_out + d, i] += mapped[c, j, i] * mapped[d, j, i]

    errors, sums = np.zeros((n_slices, n), np.float32), np.zeros((2, n), np.float32)
    # The Cholesky factor of a pair's summed covariance, with reciprocals on its diagonal. One
    # more row starts as the gap between their centres, and ends as that gap whitened.
    factor = np.zeros(((n_out + 1) * n_out, n), np.float32)
    one, blur = np.float32(1), np.float32(_BLUR / n_out)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        for i in range(n):
            sums[0, i], sums[1, i] = 1e-30, 0
        for c in range(n_out):
            for i in range(n):
                sums[0, i] += blur * (spreads[a, c * n_out + c, i] + spreads[b, c * n_out + c, i])
        for c in range(n_out + 1):
            for d in range(min(c + 1, n_out)):
                at = c * n_out + d
                if c == n_out:
                    for i in range(n):
                        factor[at, i] = centres[a, d, i] - centres[b, d, i]
                else:
                    for i in range(n):
                        factor[at, i] = spreads[a, at, i] + spreads[b, at, i]
                for k in range(d):
                    for i in range(n):
                        factor[at, i] -= factor[c * n_out + k, i] * factor[d * n_out + k, i]
                if c == d:
                    for i in range(n):
                        factor[at, i] = one / np.sqrt(abs(factor[at, i]) + sums[0, i])
                else:
                    for i in range(n):
                        factor[at, i] *= factor[d * n_out + d, i]
        for d in range(n_out):
            for i in range(n):
                sums[1, i] += factor[n_out * n_out + d, i] * factor[n_out * n_out + d, i]
        for i in range(n):
            z = np.sqrt(np.float32(0.5) * sums[1, i])
            # Q(z) with a polynomial tail, which still rewards classes already far apart.
            root = one / (one + z * (np.float32(0.2) + np.float32(0.13) * z))
            tail = np.float32(0.5) * (root * root) * (root * root)
            errors[a, i] += tail
            errors[b, i] += tail
    for i in range(n):
        out[i] = 0
    for s in range(n_slices):
        for i in range(n):
            out[i] += shares[s] * errors[s, i] / (one + errors[s, i])
