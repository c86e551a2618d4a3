"""From the fittest of a generation to a result: climb, grow and polish."""

from __future__ import annotations

import numpy as np

from ..backend.protocol import Population
from .evolve import MANY_ATTRIBUTES, evolve, without_copies
from .moves import additions, removals
from .operators import combine, join, mutate
from .search import INFEASIBLE, Search

CLIMBERS, NEIGHBOURS, PATIENCE, MAX_STEPS = 4, 256, 3, 150
GROWTH = 0.55  # of a random tricluster's incoherence, that a new index may have
POLISH_COST = 0.3  # of the lead over chance
POLISHED = 0.1  # the scaled MSR3D of a block that is clearly additive; chance has 0.5


def _neighbours(search: Search, base: Population) -> Population:
    neighbours = base.take(np.zeros(NEIGHBOURS, np.intp))
    mutate(search.rng, search.limits, neighbours, 1.0, 0.0)
    return neighbours


def _exchanges(search: Search, best: Population) -> Population:
    """On each axis, drop the worst index and try every other in its place."""
    found = [_neighbours(search, best)]
    for axis in range(best.is_contiguous, 3):
        if 2 < best.sizes[0, axis] < search.limits.lengths[axis]:
            fewer = removals(best, axis)
            fewer = fewer.take([search.fitness(fewer, repair=False).argmin()])
            found.append(additions(search.rng, search.limits, fewer, axis))
    return join(*found)


def climb(search: Search, best: Population) -> tuple[Population, float]:
    """Try random moves and the good ones together; when they fail, exchanges."""
    fitness, n_failures = float(search.full_fitness(best)[0]), 0
    for _ in range(MAX_STEPS):
        tried = _exchanges(search, best) if n_failures == 1 else _neighbours(search, best)
        found = search.full_fitness(tried)
        better = np.argsort(found)[: min(np.count_nonzero(found < fitness - 1e-9), 32)]
        if len(better) > 1:
            together = combine(search.limits, best, tried.take(better))
            tried, found = join(tried, together), np.append(found, search.full_fitness(together))
        n_failures = 0 if len(better) else n_failures + 1
        if len(better):
            best, fitness = tried.take([found.argmin()]), float(found.min())
        elif n_failures == PATIENCE:
            break
    return best, fitness


def grow(search: Search, best: Population) -> Population:
    """Add the indices that are much more like the members than chance would have them.

    The fitness rewards size too little for that: it drops the noisier half of a pattern.
    """
    if (best.sizes[0] == search.limits.most).all():
        return best
    if len((chance := search.random_like(best.sizes[0], 50, search.taken)).sizes) == 0:
        return best
    allowed = GROWTH * float(search.incoherence(chance).mean())
    while (now := float(search.incoherence(best)[0])) <= allowed:
        axes = np.flatnonzero(best.sizes[0] < search.limits.most).tolist()
        grown = join(
            best.take([]), *(additions(search.rng, search.limits, best, axis) for axis in axes)
        )
        overlaps_less = search.taken.overlaps(grown) <= search.taken.overlaps(best)
        grown = grown.take(overlaps_less & (search.taken.barred(grown) == 0))
        # The measure is a mean, so this is about what the new indices score by themselves.
        growth = grown.sizes.prod(axis=1) / best.sizes.prod()
        own = now + (search.incoherence(grown) - now) * growth / (growth - 1)
        if len(own) == 0 or own.min() > allowed:
            break
        best = grown.take([own.argmin()])
    return best


def polish(search: Search, best: Population) -> Population:
    """Among free instances, put members back in the place of strays.

    An angle jumps by a full turn where noise flips a small slope, so a stray whose signs
    happen to agree can score better than a member. Its residue gives it away.
    """
    if search.limits.is_contiguous or search.strategy.measure == "msr3d":
        return best
    if len((chance := search.random_like(best.sizes[0], 50, search.taken)).sizes) == 0:
        return best
    smooth = search.by("msr3d")
    smooth.incoherence(chance)  # sets its scale
    pair = join(best, grow(smooth, climb(smooth, best)[0]))
    (before, after), (coarse, fine) = search.incoherence(pair), smooth.incoherence(pair)
    costs_little = after - before < POLISH_COST * (search.incoherence(chance).mean() - before)
    return pair.take([1]) if costs_little and fine < min(coarse, POLISHED) else best


def find(search: Search) -> Population | None:
    """Return the next tricluster, or None if there seems to be no room for one."""
    population, fitness = evolve(search)
    n_climbers = CLIMBERS if search.limits.lengths[1] < MANY_ATTRIBUTES else 2  # long climbs
    starts = np.argsort(without_copies(fitness))[:n_climbers]
    climbs = [climb(search, population.take([row])) for row in starts]
    if search.strategy.measure == "msr3d" and not search.limits.is_contiguous:
        # Residues barely fall until most members are right. Slopes show the way much earlier.
        population, fitness = evolve(guide := search.by("msl"))
        climbs.append(climb(search, climb(guide, population.take([fitness.argmin()]))[0]))
    best, lowest = min(climbs, key=lambda found: found[1])
    if lowest >= INFEASIBLE:
        return None
    best = polish(search, grow(search, best))
    search.taken.add(best.indices(0))
    return best
