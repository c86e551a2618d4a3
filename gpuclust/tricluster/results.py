"""Running a whole search, and what it returns."""

from __future__ import annotations

import numbers
import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..backend import Choice
from ..backend.protocol import Array, Backend
from ..executor import Client, open_executor
from ..memory import host_budget, require
from ..progress import Callback, Reporter
from .chance import Luck, badness
from .cube import CELL_BYTES, Cube, as_cube
from .limits import make_limits
from .operators import CROSSOVERS, Limits
from .refine import find
from .scores import MEASURES, check_lengths, resolve_scale, tricluster_scores
from .search import Search, Strategy


class Tricluster(NamedTuple):
    """Positions along each axis, ascending; the seven scores; and what chance would give.

    `random_triq` and `random_sd` are those of random triclusters of this size. `shuffled_triq` is
    what the same search finds once each instance's values are shuffled. `beats_chance` needs a
    clear lead over that in the measure, and a TRIQ above `random_triq`.
    """

    instances: Array
    attributes: Array
    layers: Array
    scores: dict[str, float]
    description: str
    random_triq: float
    random_sd: float
    shuffled_triq: float
    beats_chance: bool


@dataclass(frozen=True)
class Results:
    """The triclusters in the order in which they were found, and how."""

    cube: Cube
    triclusters: list[Tricluster]
    n_wanted: int
    limits: Limits
    strategy: Strategy
    slope_scale: float
    n_evaluations: int

    def table(self) -> pd.DataFrame:
        """Return a row for each tricluster."""
        rows = [
            {"description": found.description}
            | {name: len(own) for name, own in zip(self.cube.names, found[:3])}
            | found.scores
            | {name: getattr(found, name) for name in Tricluster._fields[5:]}
            for found in self.triclusters
        ]
        return pd.DataFrame(rows).rename_axis("tricluster")

    def members(self) -> pd.DataFrame:
        """Return a row for each index of each tricluster."""
        rows = [
            (number, name, position, labels[position])
            for number, found in enumerate(self.triclusters)
            for name, labels, own in zip(self.cube.names, self.cube.labels, found[:3])
            for position in own.tolist()
        ]
        return pd.DataFrame(rows, columns=["tricluster", "axis", "position", "label"]).set_index(
            "tricluster"
        )


def _check(n_triclusters: Any, strategy: Strategy) -> None:
    for name, value, choices in (
        ("measure", strategy.measure, MEASURES),
        ("crossover", strategy.crossover, CROSSOVERS),
    ):
        if value not in tuple(choices):
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    for name, count, least in (
        ("n_triclusters", n_triclusters, 1),
        ("population_size", strategy.population_size, 4),
        ("n_generations", strategy.n_generations, 0),
    ):
        if count is None and name != "n_triclusters":
            continue
        if not isinstance(count, numbers.Integral) or int(count) < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, not {count!r}")
    if not isinstance(strategy.mutation_rate, numbers.Real) or not 0 <= strategy.mutation_rate <= 1:
        raise ValueError(f"mutation_rate must be from 0 to 1, not {strategy.mutation_rate!r}")


def _search(backend: Backend, job: tuple[Results, np.random.Generator, Callback]) -> Results:
    """One job, since each generation and each tricluster depends on the last."""
    wanted, rng, progress = job
    cube, strategy, reporter = wanted.cube, wanted.strategy, Reporter(progress, "Searching")
    values, n_triclusters = cube.values / wanted.slope_scale, wanted.n_wanted
    triclusters: list[Tricluster] = []
    search = Search(values, wanted.limits, strategy, backend, rng)
    luck = Luck(values, search, backend)
    while len(triclusters) < n_triclusters and (found := find(search)) is not None:
        indices, chance = found.indices(0), luck.of(found)
        scores = tricluster_scores(values[np.ix_(*indices)])
        beats = (
            badness(scores, strategy.measure) < chance.bar and scores["triq"] > chance.random_triq
        )
        triclusters.append(
            Tricluster(*indices, scores, cube.describe(indices), *chance[:3], bool(beats))
        )
        reporter(len(triclusters) / n_triclusters, len(triclusters), milestone=True)
    return replace(wanted, triclusters=triclusters, n_evaluations=search.tally.total())


def find_triclusters(
    given: Any,
    strategy: Strategy,
    n_triclusters: int,
    min_size: Any = None,
    max_size: Any = None,
    contiguous: bool = True,
    slope_scale: float | str | None = None,
    random_state: Any = None,
    backend: Choice = None,
    progress: Callback = None,
    client: Client = None,
) -> Results:
    """Search a cube. The parameters are those of `TriGen`."""
    _check(n_triclusters, strategy)
    cube = as_cube(given)
    check_lengths(cube.shape, cube.names)
    limits = make_limits(cube, min_size, max_size, contiguous)
    n_bytes = (strategy.population_size or 0) * (200 + 4 * limits.empty(1).members.nbytes)
    needed = n_bytes + CELL_BYTES * cube.values.size
    remedy = "Take a smaller cube, or lower population_size."
    require(needed, host_budget(None), f"Searching a cube of shape {cube.shape}", remedy)
    scale = resolve_scale(cube.slope_scale if slope_scale is None else slope_scale, cube.values)
    wanted = Results(cube, [], n_triclusters, limits, strategy, scale, 0)
    with open_executor(backend, client) as executor:
        job = wanted, np.random.default_rng(random_state), None if executor.is_remote else progress
        (results,) = executor.map(_search, [job])
    triclusters = results.triclusters
    size = " by ".join(f"{count:,} {name}" for count, name in zip(limits.least, cube.names))
    if not triclusters:
        raise ValueError(f"found no complete block of {size}. Fill the gaps, or lower min_size")
    if len(triclusters) < n_triclusters:
        count = f"{len(triclusters)} of {n_triclusters}"
        message = f"found {count} triclusters, and no room for another of {size}"
        warnings.warn(message, stacklevel=3)
    return results
