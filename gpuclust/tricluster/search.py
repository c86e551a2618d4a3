"""The search for one tricluster after another: evolve, climb, and then grow."""

from __future__ import annotations

import copy
import dataclasses
import math

import numpy as np

from ..backend.protocol import Array, Backend, Population
from .moves import additions, one_more, removals, with_lists
from .operators import BOX, LEAST_USED, RANDOM, Limits, combine, cross, draw, join, mutate, select
from .scores import MEASURES, Scorer
from .taken import Taken

INFEASIBLE = 10.0  # above any fitness; the share of barred cells is added, to lead the way out
WEIGHT, AXIS_WEIGHTS = 0.8, np.array([0.04, 0.03, 0.03])  # of the measure; of size and overlap
FRESH = 0.2  # the share of a later population that ignores the usage counts
SURVIVORS = 0.5
MANY_ATTRIBUTES, GATHERED = 100, 100
EFFORT = {True: (1000, 40), False: (8000, 60)}  # population and generations, if contiguous or not
ANOTHER_MOVE = 0.3
CLIMBERS, NEIGHBOURS, PATIENCE, MAX_STEPS = 4, 256, 3, 150
GROWTH = 0.55  # of a random tricluster's incoherence, that a new index may have
POLISH_COST = 0.3  # of the lead over chance
POLISHED = 0.1  # the scaled MSR3D of a block that is clearly additive; chance has 0.5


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

    def _by(self, measure: str) -> Search:
        """Return the same search, by another measure."""
        other = copy.copy(self)
        other.strategy = dataclasses.replace(self.strategy, measure=measure)
        return other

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

    def _full_fitness(self, population: Population) -> Array:
        """Return the paper's fitness, which is minimised."""
        smallness = (1 - population.sizes / self.limits.most) @ AXIS_WEIGHTS
        return self.fitness(population, repair=False) + smallness

    def _first_population(self) -> Population:
        size = self.strategy.population_size or EFFORT[self.limits.is_contiguous][0]
        n_fresh = int(FRESH * size) if self.taken.usage.any() else size
        kinds = np.repeat(
            [RANDOM, BOX, LEAST_USED], [n_fresh // 2, n_fresh - n_fresh // 2, size - n_fresh]
        )
        population = draw(self.rng, self.limits, kinds, self.taken.usage)
        if self.limits.lengths[1] < MANY_ATTRIBUTES:
            return population
        rows = self.rng.permutation(size)[: min(size // 2, GATHERED)]
        return join(population, *(self._gathered(population.take([row])) for row in rows))

    def _gathered(self, base: Population) -> Population:
        """Replace the attributes by those most like one of them, and then by those like the best.

        Random swaps take too long to collect a few dozen like meters out of thousands.
        """
        own, length = base.indices(0)[1], self.limits.lengths[1]
        base.sizes[0, 1:] = self.limits.least[1:]
        centre = self.rng.choice(own, 1)
        for _ in range(2):
            pairs, others = one_more(self.rng, base, 1, centre, length)
            ranked = np.append(centre, others[np.argsort(self.fitness(pairs, repair=False))])
            centre = ranked[1:2]
        return (
            with_lists(base, 1, ranked[None, : base.sizes[0, 1]])
            if len(ranked) >= base.sizes[0, 1]
            else base
        )

    def evolve(self) -> tuple[Population, Array]:
        """Return the last generation, and its fitness.

        Size is not rewarded yet. Before any pattern is found it would be all that counts, and
        would leave a population of large triclusters in which none can be.
        """
        strategy, rng, limits = self.strategy, self.rng, self.limits
        fitness = self.fitness(population := self._first_population())
        n_survivors = max(int(SURVIVORS * len(fitness)), 3)
        usual = EFFORT[limits.is_contiguous][1]
        for _ in range(usual if strategy.n_generations is None else strategy.n_generations):
            kept = select(rng, _without_copies(fitness), n_survivors)
            parents = population.take(kept)
            children = cross(rng, limits, parents, len(fitness) - len(kept), strategy.crossover)
            mutate(rng, limits, children, strategy.mutation_rate, ANOTHER_MOVE)
            fitness = np.concatenate([fitness[kept], self.fitness(children)])
            population = join(parents, children)
        return population, fitness

    def _neighbours(self, base: Population) -> Population:
        neighbours = base.take(np.zeros(NEIGHBOURS, np.intp))
        mutate(self.rng, self.limits, neighbours, 1.0, 0.0)
        return neighbours

    def _exchanges(self, best: Population) -> Population:
        """On each axis, drop the worst index and try every other in its place."""
        found = [self._neighbours(best)]
        for axis in range(best.is_contiguous, 3):
            if 2 < best.sizes[0, axis] < self.limits.lengths[axis]:
                fewer = removals(best, axis)
                fewer = fewer.take([self.fitness(fewer, repair=False).argmin()])
                found.append(additions(self.rng, self.limits, fewer, axis))
        return join(*found)

    def climb(self, best: Population) -> tuple[Population, float]:
        """Try random moves and the good ones together; when they fail, exchanges."""
        fitness, n_failures = float(self._full_fitness(best)[0]), 0
        for _ in range(MAX_STEPS):
            tried = self._exchanges(best) if n_failures == 1 else self._neighbours(best)
            found = self._full_fitness(tried)
            better = np.argsort(found)[: min(np.count_nonzero(found < fitness - 1e-9), 32)]
            if len(better) > 1:
                together = combine(self.limits, best, tried.take(better))
                tried, found = join(tried, together), np.append(found, self._full_fitness(together))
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

    def grow(self, best: Population) -> Population:
        """Add the indices that are much more like the members than chance would have them.

        The fitness rewards size too little for that: it drops the noisier half of a pattern.
        """
        if (best.sizes[0] == self.limits.most).all():
            return best
        if len((chance := self.random_like(best.sizes[0], 50, self.taken)).sizes) == 0:
            return best
        allowed = GROWTH * float(self.incoherence(chance).mean())
        while (now := float(self.incoherence(best)[0])) <= allowed:
            axes = np.flatnonzero(best.sizes[0] < self.limits.most).tolist()
            grown = join(
                best.take([]), *(additions(self.rng, self.limits, best, axis) for axis in axes)
            )
            overlaps_less = self.taken.overlaps(grown) <= self.taken.overlaps(best)
            grown = grown.take(overlaps_less & (self.taken.barred(grown) == 0))
            # The measure is a mean, so this is about what the new indices score by themselves.
            growth = grown.sizes.prod(axis=1) / best.sizes.prod()
            own = now + (self.incoherence(grown) - now) * growth / (growth - 1)
            if len(own) == 0 or own.min() > allowed:
                break
            best = grown.take([own.argmin()])
        return best

    def polish(self, best: Population) -> Population:
        """Among free instances, put members back in the place of strays.

        An angle jumps by a full turn where noise flips a small slope, so a stray whose signs
        happen to agree can score better than a member. Its residue gives it away.
        """
        if self.limits.is_contiguous or self.strategy.measure == "msr3d":
            return best
        if len((chance := self.random_like(best.sizes[0], 50, self.taken)).sizes) == 0:
            return best
        smooth = self._by("msr3d")
        smooth.incoherence(chance)  # sets its scale
        pair = join(best, smooth.grow(smooth.climb(best)[0]))
        (before, after), (coarse, fine) = self.incoherence(pair), smooth.incoherence(pair)
        costs_little = after - before < POLISH_COST * (self.incoherence(chance).mean() - before)
        return pair.take([1]) if costs_little and fine < min(coarse, POLISHED) else best

    def find(self) -> Population | None:
        """Return the next tricluster, or None if there seems to be no room for one."""
        population, fitness = self.evolve()
        n_climbers = CLIMBERS if self.limits.lengths[1] < MANY_ATTRIBUTES else 2  # long climbs
        starts = np.argsort(_without_copies(fitness))[:n_climbers]
        climbs = [self.climb(population.take([row])) for row in starts]
        if self.strategy.measure == "msr3d" and not self.limits.is_contiguous:
            # Residues barely fall until most members are right. Slopes show the way much earlier.
            population, fitness = (guide := self._by("msl")).evolve()
            climbs.append(self.climb(guide.climb(population.take([fitness.argmin()]))[0]))
        best, lowest = min(climbs, key=lambda climb: climb[1])
        if lowest >= INFEASIBLE:
            return None
        best = self.polish(self.grow(best))
        self.taken.add(best.indices(0))
        return best


def _without_copies(fitness: Array) -> Array:
    """Rank all but one of equally fit triclusters last, so that copies crowd none out."""
    order, ranked = np.argsort(fitness), fitness.copy()
    ranked[order[1:][np.diff(fitness[order]) == 0]] += 2 * INFEASIBLE
    return ranked
