"""The search for one tricluster after another: evolve, climb, and then grow."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..backend.protocol import Array, Backend, Population
from .operators import BOX, LEAST_USED, RANDOM, Limits, combine, cross, draw, join, mutate, select
from .scores import MEASURES, Scorer
from .taken import Taken

INFEASIBLE = 10.0  # above any fitness; the share of barred cells is added, to lead the way out
WEIGHT, AXIS_WEIGHTS = 0.8, np.array([0.04, 0.03, 0.03])  # of the measure; of size and overlap
FRESH = 0.2  # the share of a later population that ignores the usage counts
SURVIVORS = 0.5
ANOTHER_MOVE = 0.3
CLIMBERS, NEIGHBOURS, PATIENCE, MAX_STEPS = 4, 256, 3, 150
GROWTH = 0.4  # how far towards chance a new index may be, on its own


@dataclass(frozen=True)
class Strategy:
    """The parameters of `TriGen` that steer the search."""

    measure: str = "msl"
    population_size: int = 1000
    n_generations: int = 40
    mutation_rate: float = 0.7
    crossover: str = "reference"
    overlap: bool = False


class Search:
    """Finds triclusters in values that are already divided by the slope scale."""

    def __init__(
        self,
        values: Array,
        limits: Limits,
        strategy: Strategy,
        backend: Backend,
        rng: np.random.Generator,
    ) -> None:
        self.limits, self.strategy, self.rng = limits, strategy, rng
        self.scorer, self.taken = (
            Scorer(values, backend),
            Taken(np.isnan(values), limits, strategy.overlap),
        )
        self.n_evaluations = 0
        self._typical_residue: float | None = None

    def incoherence(self, population: Population) -> Array:
        """Return the measure, from 0 at best to 1."""
        measure = self.strategy.measure
        scores = self.scorer.scores(population, MEASURES[measure])[measure]
        self.n_evaluations += len(scores)
        if measure == "triq":
            return 1 - scores
        if measure != "msr3d":
            return scores / (2 * math.pi)
        # Unscaled, MSR3D would drown the terms for size and overlap.
        if self._typical_residue is None and len(scores):
            self._typical_residue = float(np.median(scores)) or 1.0
        return scores / (scores + (self._typical_residue or 1.0))

    def fitness(self, population: Population, repair: bool = True) -> Array:
        """Return the paper's fitness, which is minimised. Repairing changes the population."""
        barred, overlaps = (
            self.taken.barred(population, self.rng if repair else None),
            self.taken.overlaps(population),
        )
        is_feasible = (barred == 0) & (overlaps < 1)
        feasible = population if is_feasible.all() else population.take(is_feasible)
        smallness = AXIS_WEIGHTS.sum() - feasible.sizes @ (AXIS_WEIGHTS / self.limits.most)
        fitness = INFEASIBLE + barred
        fitness[is_feasible] = WEIGHT * self.incoherence(feasible) + smallness
        return fitness + AXIS_WEIGHTS.sum() * overlaps

    def _first_population(self) -> Population:
        size = self.strategy.population_size
        n_fresh = int(FRESH * size) if self.taken.usage.any() else size
        kinds = np.repeat(
            [RANDOM, BOX, LEAST_USED], [n_fresh // 2, n_fresh - n_fresh // 2, size - n_fresh]
        )
        return draw(self.rng, self.limits, kinds, self.taken.usage)

    def evolve(self) -> tuple[Population, Array]:
        """Return the last generation, and its fitness."""
        strategy, rng, limits = self.strategy, self.rng, self.limits
        fitness = self.fitness(population := self._first_population())
        n_survivors = max(int(SURVIVORS * len(fitness)), 3)
        for _ in range(strategy.n_generations):
            kept = select(rng, _without_copies(fitness), n_survivors)
            parents = population.take(kept)
            children = cross(rng, limits, parents, len(fitness) - len(kept), strategy.crossover)
            mutate(rng, limits, children, strategy.mutation_rate, ANOTHER_MOVE)
            fitness = np.concatenate([fitness[kept], self.fitness(children)])
            population = join(parents, children)
        return population, fitness

    def _neighbours(self, base: Population, limits: Limits) -> Population:
        neighbours = base.take(np.zeros(NEIGHBOURS, np.intp))
        mutate(self.rng, limits, neighbours, 1.0, 0.0)
        return neighbours

    def climb(self, best: Population, fitness: float) -> tuple[Population, float]:
        """Try random moves, and the good ones together, until none helps."""
        n_failures = 0
        for _ in range(MAX_STEPS):
            found = self.fitness(tried := self._neighbours(best, self.limits), repair=False)
            better = np.argsort(found)[: min(np.count_nonzero(found < fitness), 32)]
            if len(better) > 1:
                together = combine(self.limits, best, tried.take(better))
                tried, found = (
                    join(tried, together),
                    np.append(found, self.fitness(together, repair=False)),
                )
            n_failures = 0 if len(better) else n_failures + 1
            if len(better):
                best, fitness = tried.take([found.argmin()]), float(found.min())
            elif n_failures == PATIENCE:
                break
        return best, fitness

    def random_like(self, sizes: Array, count: int, taken: Taken) -> Population:
        """Draw up to `count` random triclusters of one size that hold no barred cell."""
        limits = self.limits._replace(least=sizes.astype(np.int64), most=sizes.astype(np.int64))
        drawn = draw(self.rng, limits, np.full(4 * count, RANDOM), taken.usage)
        return drawn.take(np.flatnonzero(taken.barred(drawn, self.rng) == 0)[:count])

    def _additions(self, best: Population, axis: int) -> Population:
        """Return `best` with each possible index more on one axis, or a sample of those."""
        own, length, at = best.indices(0)[axis], self.limits.lengths[axis], best.offsets[axis]
        is_interval = axis == 0 and best.is_contiguous
        others = np.setdiff1d([own[0] - 1, own[-1] + 1] if is_interval else np.arange(length), own)
        others = self.rng.permutation(others[(others >= 0) & (others < length)])[: 8 * NEIGHBOURS]
        grown = best.take(np.zeros(len(others), np.intp))
        grown.sizes[:, axis] += 1
        lists = np.sort(np.column_stack([np.tile(own, (len(others), 1)), others]))[
            :, : 1 if is_interval else None
        ]
        grown.members[:, at : at + lists.shape[1]] = lists
        return grown.take(
            (self.taken.barred(grown) == 0)
            & (self.taken.overlaps(grown) <= self.taken.overlaps(best))
        )

    def grow(self, best: Population) -> Population:
        """Add the indices that fit in about as well as the members do.

        The fitness rewards size too little for that: it drops a pattern's noisier half.
        """
        chance = (
            self.random_like(best.sizes[0], 50, self.taken)
            if (best.sizes[0] < self.limits.most).any()
            else None
        )
        if chance is None or len(chance.sizes) == 0:
            return best
        now = float(self.incoherence(best)[0])
        allowed = now + GROWTH * (float(self.incoherence(chance).mean()) - now)
        while True:
            offers = []
            for axis in np.flatnonzero(best.sizes[0] < self.limits.most):
                if len(found := self.incoherence(grown := self._additions(best, axis))):
                    own_part = now + (found.min() - now) * (best.sizes[0, axis] + 1)
                    offers.append((own_part, float(found.min()), grown.take([found.argmin()])))
            if not offers or (offer := min(offers, key=lambda offer: offer[0]))[0] > allowed:
                return best
            _, now, best = offer

    def find(self) -> Population | None:
        """Return the next tricluster, or None if there seems to be no room for one."""
        population, fitness = self.evolve()
        starts = np.argsort(_without_copies(fitness))[:CLIMBERS]
        climbs = [self.climb(population.take([row]), fitness[row]) for row in starts]
        best, lowest = min(climbs, key=lambda climb: climb[1])
        if lowest >= INFEASIBLE:
            return None
        best = self.grow(best)
        self.taken.add(best.indices(0))
        return best


def _without_copies(fitness: Array) -> Array:
    """Rank all but one of equally fit triclusters last, so that copies do not crowd the rest out."""
    order, ranked = np.argsort(fitness), fitness.copy()
    ranked[order[1:][np.diff(fitness[order]) == 0]] += 2 * INFEASIBLE
    return ranked
