"""A generation of the search beside DEAP's stock `eaSimple`, with the same fitness."""

import random
from collections.abc import Iterator
from functools import partial

import numpy as np
from deap import algorithms, base, tools

from amrkit.models.methods import PAPER_SUPER
from benchmarks.timing import Row, best_seconds
from classifiers import CumulantFeatures
from genetic.fitness import Separation
from genetic.search import Fitness, evolve
from simulate import generate
from simulate.sweep.presets import REFERENCE

_POPULATION = 1024
_GENERATIONS = 10


class StockIndividual(list[float]):
    def __init__(self, genes: list[float]) -> None:
        super().__init__(genes)
        self.fitness = Fitness()


def stock(fitness: Separation, genes: np.ndarray) -> None:
    """Run eaSimple with its usual operators, scoring one individual at a time."""
    random.seed(0)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda individual: tuple(fitness(np.array([individual], "f4"))))
    toolbox.register("mate", tools.cxBlend, alpha=0.2)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.1, indpb=0.2)
    toolbox.register("select", tools.selTournament, tournsize=3)
    population = [StockIndividual(row) for row in genes.tolist()]
    algorithms.eaSimple(population, toolbox, 0.5, 0.2, _GENERATIONS, verbose=False)


def run() -> Iterator[Row]:
    data = generate(REFERENCE, 50, snr_db=range(21), rng=0)
    labels, rng = np.unique(data.modulation, return_inverse=True)[1], np.random.default_rng(0)
    paper = CumulantFeatures(PAPER_SUPER["cumulants"], normalize=False)  # type: ignore[arg-type]
    for name, features, n_combinations, n_slices, fraction in (
        ("the paper's one combination", paper, 1, 1, 0.25),
        ("the default six combinations", CumulantFeatures(extended=True), 6, 8, 0.8),
    ):
        rows = features.transform(data.iq)
        fitness = Separation(rows, labels, n_slices)
        genes = rng.uniform(-0.5, 0.5, (_POPULATION, n_combinations * rows.shape[1])).astype("f4")
        settings = {"n_generations": _GENERATIONS, "n_elites": 2, "crossover_fraction": fraction}
        jobs = partial(evolve, fitness, genes, rng=rng, **settings), partial(stock, fitness, genes)
        ours, peer = ((_GENERATIONS + 1) / seconds for seconds in best_seconds(*jobs, repeats=2))
        yield Row(f"1,024 individuals, {name}", ours, "gen./s", peer, "eaSimple", 10)
