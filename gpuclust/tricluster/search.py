"""The state of a search, and the fitness that it minimises."""

from __future__ import annotations

import collections
import copy
import dataclasses
import math

import numpy as np

from ..backend.protocol import Array, Backend, Population
from .operators import RANDOM, Limits, draw
from .scores import MEASURES, Scorer
from .taken import Taken

INFEASIBLE = 10.0  # above any fitness; the share of barred cells is added, to lead the way out
WEIGHT, AXIS_WEIGHTS = 0.8, np.array([0.04, 0.03, 0.03])  # of the measure; of size and overlap


@dataclasses.dataclass(frozen=True)
class Strategy:
    """The parameters of `TriGen` that steer the search."""

    measure: str = "msl"
    population_size: int | None = None
    n_generations: int | None = None
    mutation_rate: float = 0.7
    crossover: str = "reference"
    overlap: bool = False


class Search:
    """Scores candidates in values that are already divided by the slope scale."""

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
        self.tally = collections.Counter[
            str
        ]()  # of evaluations; searches by other measures share it
        self._typical_residue: float | None = None

    def by(self, measure: str) -> Search:
        """Return the same search, by another measure."""
        other = copy.copy(self)
        other.strategy = dataclasses.replace(self.strategy, measure=measure)
        return other

    def incoherence(self, population: Population) -> Array:
        """Return the measure, from 0 at best to 1."""
        measure = self.strategy.measure
        scores = self.scorer.scores(population, MEASURES[measure])[measure]
        self.tally[measure] += len(scores)
        if measure == "triq":
            return 1 - scores
        if measure != "msr3d":
            return scores / (2 * math.pi)
        # Unscaled, MSR3D would drown the terms for size and overlap.
        if self._typical_residue is None and len(scores):
            self._typical_residue = float(np.median(scores)) or 1.0
        return scores / (scores + (self._typical_residue or 1.0))

    def fitness(self, population: Population, repair: bool = True) -> Array:
        """Return the fitness without its term for size. Repairing changes the population."""
        barred, overlaps = (
            self.taken.barred(population, self.rng if repair else None),
            self.taken.overlaps(population),
        )
        is_feasible = (barred == 0) & (overlaps < 1)
        feasible = population if is_feasible.all() else population.take(is_feasible)
        fitness = INFEASIBLE + barred
        fitness[is_feasible] = WEIGHT * self.incoherence(feasible)
        return fitness + AXIS_WEIGHTS.sum() * overlaps

    def full_fitness(self, population: Population) -> Array:
        """Return the paper's fitness, which is minimised."""
        smallness = (1 - population.sizes / self.limits.most) @ AXIS_WEIGHTS
        return self.fitness(population, repair=False) + smallness

    def random_like(self, sizes: Array, count: int, taken: Taken) -> Population:
        """Draw up to `count` random triclusters of one size that hold no barred cell."""
        limits = self.limits._replace(least=sizes.astype(np.int64), most=sizes.astype(np.int64))
        drawn = draw(self.rng, limits, np.full(4 * count, RANDOM), taken.usage)
        return drawn.take(np.flatnonzero(taken.barred(drawn, self.rng) == 0)[:count])
