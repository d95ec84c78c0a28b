import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from genetic import SuperCumulants, operators
from genetic.fitness import Separation
from genetic.search import Strategy, evolve

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(2, 200), st.integers(1, 400))
def test_selection_gives_each_rank_its_due_to_within_one(seed, n, n_parents):
    rng = np.random.default_rng(seed)
    fitness = rng.normal(size=n) - 5
    chosen = np.bincount(operators.select_stochastic_uniform(fitness, n_parents, rng), minlength=n)
    due = 1 / np.sqrt(stats.rankdata(-fitness))
    assert np.abs(chosen - due / due.sum() * n_parents).max() < 1


def test_heuristic_crossover_overshoots_the_better_parent_within_bounds():
    child = operators.cross_heuristic(np.float32([[0.5, 1.0]]), np.float32([[0.0, 0.0]]))
    np.testing.assert_allclose(child, [[0.6, 1.0]])


@given(seeds, st.floats(1e-3, 1))
def test_mutation_takes_one_feasible_step_or_none(seed, step):
    rng = np.random.default_rng(seed)
    parents = rng.uniform(-1, 1, (100, 5)).astype(np.float32)
    children = operators.mutate_adaptive_feasible(parents, step, rng)
    moved = np.linalg.norm(children - parents, axis=1)
    assert np.abs(children).max() <= 1 and (moved > 0).mean() > 0.5
    np.testing.assert_allclose(moved[moved > 0], step, rtol=1e-3)


def test_the_step_quadruples_or_quarters():
    steps = [operators.adapt_step(*case) for case in [(0.1, True), (0.5, True), (0.4, False)]]
    assert steps == [0.4, 1, 0.1]
    assert operators.adapt_step(1e-8, False) == operators.SMALLEST_STEP


def test_a_generation_is_elites_then_crossed_then_mutated():
    rng = np.random.default_rng(0)
    genes = rng.uniform(-0.1, 0.1, (22, 4)).astype(np.float32)
    strategy = Strategy(genes, 2, 0.25, rng)
    strategy.scores, strategy.step = np.arange(22.0), 1e-4
    strategy.generate()
    nearest = np.linalg.norm(strategy.genes[:, None] - genes, axis=2).min(axis=1)
    assert np.array_equal(strategy.genes[:2], genes[[21, 20]])
    assert np.isclose(nearest, 1e-4, rtol=0.01).tolist() == [False] * 7 + [True] * 15


def test_the_search_finds_a_known_optimum_without_global_randomness():
    rng, goal, state = np.random.default_rng(0), np.linspace(-0.8, 0.8, 6), random.getstate()
    best, history = evolve(
        lambda genes: -np.sum((genes - goal) ** 2, axis=1),
        rng.uniform(-1, 1, (64, 6)).astype(np.float32),
        n_generations=80,
        n_elites=2,
        crossover_fraction=0.25,
        rng=rng,
    )
    np.testing.assert_allclose(best, goal, atol=0.02)
    assert len(history["best"]) == 81 and (np.diff(history["best"]) >= 0).all()
    assert random.getstate() == state


def test_fitness_estimates_the_overlap_whatever_the_scale():
    labels = np.arange(40_000) % 2
    features = np.random.default_rng(0).normal(size=(40_000, 2)) + np.outer(labels, [2, 0])
    values = Separation(features, labels, 1)(np.float32([[1, 0], [0.01, 0], [0, 1]]))
    tail = stats.norm.sf(1)
    np.testing.assert_allclose(10**-values, [tail / (1 + tail)] * 2 + [1 / 3], atol=0.015)


def test_one_combination_finds_fishers_direction():
    rng, labels = np.random.default_rng(0), np.arange(4000) % 2
    shared = rng.normal(size=4000)
    features = np.c_[10 * shared + labels + rng.normal(size=4000) / 4, 1000 * shared]
    model = SuperCumulants(1, n_generations=40, n_slices=1, random_state=0).fit(features, labels)
    weights = model.named_weights(["C40", "C42"])
    assert weights["C42"] / weights["C40"] == pytest.approx(-0.01, rel=0.01)


@parametrize_with_checks([SuperCumulants(2, population_size=8, n_generations=2)])
def test_follows_the_estimator_contract(estimator, check):
    check(estimator)
