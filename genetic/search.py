"""The genetic search, as a strategy for DEAP's generate-and-update loop."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from deap import algorithms, base, tools
from numpy.typing import NDArray

from genetic.operators import (
    Genes,
    adapt_step,
    cross_heuristic,
    mutate_adaptive_feasible,
    select_stochastic_uniform,
)


class Fitness(base.Fitness):
    """One objective, to be maximised."""

    weights = (1.0,)


class Individual:
    """A place in the population. Its genes are a row of one array, so nothing is ever cloned."""

    __slots__ = ("fitness",)

    def __init__(self) -> None:
        self.fitness = Fitness()


class Strategy:
    """Breeds generations: elites survive, and every other child is crossed or mutated, not both.

    It draws only from `rng`, never from DEAP's global generator, so searches may run in threads.
    """

    def __init__(
        self, genes: Genes, n_elites: int, crossover_fraction: float, rng: np.random.Generator
    ) -> None:
        self.genes, self.n_elites, self.rng = genes, n_elites, rng
        self.n_crossed = round(crossover_fraction * (len(genes) - n_elites))
        self.population = [Individual() for _ in genes]
        self.scores: NDArray[np.float64] | None = None
        self.best, self.best_score, self.step = genes[0], -np.inf, 1.0
        self.logbook = tools.Logbook()

    def generate(self) -> list[Individual]:
        """Return the first population, or breed the next."""
        if self.scores is None:
            return self.population
        genes, scores, n_crossed = self.genes, self.scores, self.n_crossed
        n_parents = len(genes) - self.n_elites + n_crossed
        parents = select_stochastic_uniform(scores, n_parents, self.rng)
        one, other = parents[: 2 * n_crossed].reshape(2, -1)
        better = np.where(scores[one] >= scores[other], one, other)
        elites = genes[np.argsort(-scores, kind="stable")[: self.n_elites]]
        crossed = cross_heuristic(genes[better], genes[one + other - better])
        mutated = mutate_adaptive_feasible(genes[parents[2 * n_crossed :]], self.step, self.rng)
        self.genes = np.concatenate([elites, crossed, mutated])
        return self.population

    def update(self, population: list[Individual]) -> None:
        """Take note of a generation's fitness."""
        self.scores = np.array([individual.fitness.wvalues[0] for individual in population])
        top = int(self.scores.argmax())
        improved = self.scores[top] > self.best_score
        if improved:
            self.best, self.best_score = self.genes[top], self.scores[top]
        self.step = adapt_step(self.step, improved)
        self.logbook.record(best=self.scores[top], mean=self.scores.mean(), step=self.step)


def evolve(
    fitness: Callable[[Genes], NDArray[np.floating]],
    genes: Genes,
    *,
    n_generations: int,
    n_elites: int,
    crossover_fraction: float,
    rng: np.random.Generator,
) -> tuple[Genes, dict[str, NDArray[np.float64]]]:
    """Maximise `fitness`, which scores a whole population, starting from the population `genes`.

    Returns the best genes found, and the "best" and "mean" fitness and the mutation "step" of
    the first population and of each generation after it.
    """
    strategy = Strategy(genes, n_elites, crossover_fraction, rng)

    def score_all(evaluate: Any, _: list[Individual]) -> Iterable[tuple[float]]:
        return zip(evaluate(strategy.genes).tolist())

    toolbox = base.Toolbox()
    toolbox.register("generate", strategy.generate)
    toolbox.register("update", strategy.update)
    toolbox.register("evaluate", fitness)
    toolbox.register("map", score_all)
    algorithms.eaGenerateUpdate(toolbox, n_generations + 1, verbose=False)
    columns = ("best", "mean", "step")
    return strategy.best, {name: np.array(strategy.logbook.select(name)) for name in columns}
