"""What a tricluster of some size would score by luck, with and without a search behind it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..backend.protocol import Array, Backend, Population
from .refine import find
from .scores import MEASURES
from .search import Search
from .taken import Taken

N_RANDOM = 200
SMALL_CELLS, SMALL_REPEATS = 400, 4  # the best of small blocks varies most from shuffle to shuffle
MARGIN = 0.4  # of the factor that the search gains on shuffled values, that a result must add
RANDOM_PAIRS = 2e9  # of profiles, that the random triclusters of one size may cost


class Chance(NamedTuple):
    """The TRIQ of random triclusters, and of the one that the search finds in shuffled values."""

    random_triq: float
    random_sd: float
    shuffled_triq: float
    bar: float  # the measure that a result must be better than


def _shuffled(values: Array, rng: np.random.Generator) -> Array:
    """Shuffle each instance's readings among the attributes and layers. Gaps stay in place."""
    shuffled = np.array(values, order="C")
    for readings in shuffled:
        is_read = ~np.isnan(readings)
        readings[is_read] = rng.permutation(readings[is_read])
    return shuffled


def badness(scores: dict[str, Any], measure: str) -> Any:
    """Return the measure, turned so that lower is better."""
    return 1 - scores[measure] if measure == "triq" else scores[measure]


class Luck:
    """Repeats a search on shuffled values, once for each size that is asked about."""

    def __init__(self, values: Array, search: Search, backend: Backend) -> None:
        self._real, self._backend, self._values = search, backend, values
        self._gaps = Taken(np.isnan(values), search.limits, False)
        self._known: dict[tuple[int, ...], Chance] = {}

    def _measure(self, result: Population) -> Chance:
        real, sizes, measure = (
            self._real,
            result.sizes[0].astype(np.int64),
            self._real.strategy.measure,
        )
        limits, wanted = (
            real.limits._replace(least=sizes, most=sizes),
            MEASURES["triq"] | MEASURES[measure],
        )
        count = int(np.clip(RANDOM_PAIRS / float(sizes[0] * sizes[1]) ** 2, 20, N_RANDOM))
        random = real.random_like(sizes, count, self._gaps)
        # Where complete blocks are rare, the result's own place stands in for those not found.
        random, searches = random if len(random.sizes) else result, []
        for _ in range(SMALL_REPEATS if sizes.prod() <= SMALL_CELLS else 1):
            null = Search(
                _shuffled(self._values, real.rng), limits, real.strategy, self._backend, real.rng
            )
            searches.append(null.scorer.scores(find(null) or result, wanted))
        triq = real.scorer.scores(random, wanted)["triq"]
        lucky = min(searches, key=lambda scores: badness(scores, measure)[0])
        usual = null.scorer.scores(random, wanted)
        best, mean = badness(lucky, measure)[0], badness(usual, measure).mean()
        bar = best * (best / mean) ** MARGIN if mean > 0 else 0.0
        return Chance(float(triq.mean()), float(triq.std()), float(lucky["triq"][0]), float(bar))

    def of(self, result: Population) -> Chance:
        """Return the figures for a result's size."""
        if (size := tuple(result.sizes[0])) not in self._known:
            self._known[size] = self._measure(result)
        return self._known[size]
