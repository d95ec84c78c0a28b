"""The operators of the super-cumulant paper's Table 3, each on a whole population at once.

A population is ``(n_individuals, n_genes)``, and every gene lies from -1 to 1.
"""

import numpy as np
from numpy.typing import NDArray

Genes = NDArray[np.float32]

SMALLEST_STEP = float(np.sqrt(np.finfo(float).eps))
_TRIES = 4


def select_stochastic_uniform(
    fitness: NDArray[np.floating], n_parents: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Return parents' indices in random order; higher `fitness` is better.

    Each individual owns a stretch of a line in proportion to 1 / sqrt(rank). The line is
    sampled in equal steps from one random start.
    """
    ranked = np.argsort(-fitness, kind="stable")
    line = np.cumsum(1 / np.sqrt(np.arange(1, len(fitness) + 1)))
    marks = (rng.random() + np.arange(n_parents)) * (line[-1] / n_parents)
    return rng.permutation(ranked[np.searchsorted(line[:-1], marks, side="right")])


def cross_heuristic(better: Genes, worse: Genes, ratio: float = 1.2) -> Genes:
    """Return one child per pair, on the line from the worse parent to just past the better."""
    children = better - worse
    children *= ratio
    children += worse
    return np.clip(children, -1, 1, out=children)


def mutate_adaptive_feasible(parents: Genes, step: float, rng: np.random.Generator) -> Genes:
    """Move each parent by `step` in a random direction, or its opposite, that stays in bounds.

    A parent for which a few directions all fail is kept as it is.
    """
    children, pending = parents.copy(), np.arange(len(parents))
    for _ in range(_TRIES):
        moves = rng.random((len(pending), parents.shape[1]), np.float32) - np.float32(0.5)
        moves *= step / np.sqrt(np.einsum("ij,ij->i", moves, moves) + 1e-30)[:, None]
        for _ in range(2):
            trials = parents[pending] + moves
            feasible = (np.abs(trials) <= 1).all(axis=1)
            children[pending[feasible]] = trials[feasible]
            pending, moves = pending[~feasible], -moves[~feasible]
        if not len(pending):
            break
    return children


def adapt_step(step: float, improved: bool) -> float:
    """Return the next mutation step: four times as long after progress, otherwise a quarter."""
    return min(1.0, 4 * step) if improved else max(SMALLEST_STEP, step / 4)
