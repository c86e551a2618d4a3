"""The genetic algorithm: from a first population to the last generation."""

from __future__ import annotations

import numpy as np

from ..backend.protocol import Array, Population
from .moves import one_more, with_lists
from .operators import BOX, LEAST_USED, RANDOM, cross, draw, join, mutate, select
from .search import INFEASIBLE, Search

FRESH = 0.2  # the share of a later population that ignores the usage counts
SURVIVORS = 0.5
MANY_ATTRIBUTES, GATHERED = 100, 100
EFFORT = {True: (1000, 40), False: (8000, 60)}  # population and generations, if contiguous or not
ANOTHER_MOVE = 0.3


def _gathered(search: Search, base: Population) -> Population:
    """Replace the attributes by those most like one of them, and then by those like the best.

    Random swaps take too long to collect a few dozen like meters out of thousands.
    """
    own, length = base.indices(0)[1], search.limits.lengths[1]
    base.sizes[0, 1:] = search.limits.least[1:]
    centre = search.rng.choice(own, 1)
    for _ in range(2):
        pairs, others = one_more(search.rng, base, 1, centre, length)
        ranked = np.append(centre, others[np.argsort(search.fitness(pairs, repair=False))])
        centre = ranked[1:2]
    return (
        with_lists(base, 1, ranked[None, : base.sizes[0, 1]])
        if len(ranked) >= base.sizes[0, 1]
        else base
    )


def _first_population(search: Search) -> Population:
    size = search.strategy.population_size or EFFORT[search.limits.is_contiguous][0]
    n_fresh = int(FRESH * size) if search.taken.usage.any() else size
    kinds = np.repeat(
        [RANDOM, BOX, LEAST_USED], [n_fresh // 2, n_fresh - n_fresh // 2, size - n_fresh]
    )
    population = draw(search.rng, search.limits, kinds, search.taken.usage)
    if search.limits.lengths[1] < MANY_ATTRIBUTES:
        return population
    rows = search.rng.permutation(size)[: min(size // 2, GATHERED)]
    return join(population, *(_gathered(search, population.take([row])) for row in rows))


def evolve(search: Search) -> tuple[Population, Array]:
    """Return the last generation, and its fitness.

    Size is not rewarded yet. Before any pattern is found it would be all that counts, and
    would leave a population of large triclusters in which none can be.
    """
    strategy, rng, limits = search.strategy, search.rng, search.limits
    fitness = search.fitness(population := _first_population(search))
    n_survivors = max(int(SURVIVORS * len(fitness)), 3)
    usual = EFFORT[limits.is_contiguous][1]
    for _ in range(usual if strategy.n_generations is None else strategy.n_generations):
        kept = select(rng, without_copies(fitness), n_survivors)
        parents = population.take(kept)
        children = cross(rng, limits, parents, len(fitness) - len(kept), strategy.crossover)
        mutate(rng, limits, children, strategy.mutation_rate, ANOTHER_MOVE)
        fitness = np.concatenate([fitness[kept], search.fitness(children)])
        population = join(parents, children)
    return population, fitness


def without_copies(fitness: Array) -> Array:
    """Rank all but one of equally fit triclusters last, so that copies crowd none out."""
    order, ranked = np.argsort(fitness), fitness.copy()
    ranked[order[1:][np.diff(fitness[order]) == 0]] += 2 * INFEASIBLE
    return ranked
