"""`TriGen`, in scikit-learn's conventions."""

from __future__ import annotations

import dataclasses
from typing import Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..backend import Choice
from ..estimator import Estimator
from ..executor import Client
from ..progress import Callback
from .results import Results, find_triclusters
from .search import Strategy

type Sizes = tuple[int | None, int | None, int | None] | None


class TriGen(Estimator):
    """Find subsets of a cube's instances, attributes and layers whose curves behave alike.

    Parameters
    ----------
    n_triclusters : int
        If there is room for fewer, those are returned with a warning.
    measure : {"msl", "lsl", "msr3d", "triq"}
        What the search improves.
    min_size, max_size : three ints, optional
        For instances, attributes and layers. None, also for one axis, suits the cube.
    contiguous : bool
        Whether the instances are an interval, as in the paper.
    overlap : bool
        Let results share cells, at a cost in fitness.
    slope_scale : float or "auto", optional
        The values are divided by it, since angles depend on the unit. "auto" is the median step
        between instances, and the default for a `fleet_cube`. Otherwise the default is 1.
    population_size, n_generations, mutation_rate
        For each tricluster. By default 1,000 and 40, or 8,000 and 60 if not contiguous.
    crossover : {"reference", "paper"}
        That of the authors' program, or of their paper's equations.
    random_state : int, optional
        The same seed repeats a run on the same back end and machine.
    backend, progress
        As in `gpuclust.linkage`.
    client : distributed.Client, optional
        Runs the search on one of a Dask cluster's workers, without progress reports.

    Attributes
    ----------
    triclusters_ : list of Tricluster
        Each has `instances`, `attributes` and `layers` (positions), `scores`, `description`,
        `random_triq`, `random_sd`, `shuffled_triq` and `beats_chance`.
    slope_scale_ : float
    n_evaluations_ : int
        Of the search itself, without those for chance.

    Examples
    --------
    >>> from gpuclust.datasets import make_triclusters
    >>> cube, planted = make_triclusters((200, 10, 8), (30, 4, 4), n_triclusters=1)
    >>> found = TriGen(1, min_size=(20, 3, 3), random_state=0).fit(cube).triclusters_[0]
    >>> found.attributes.tolist() == planted[0][1].tolist(), found.beats_chance
    (True, True)
    """

    def __init__(
        self,
        n_triclusters: int = 10,
        *,
        measure: str = "msl",
        min_size: Sizes = None,
        max_size: Sizes = None,
        contiguous: bool = True,
        overlap: bool = False,
        slope_scale: float | str | None = None,
        population_size: int | None = None,
        n_generations: int | None = None,
        mutation_rate: float = Strategy.mutation_rate,
        crossover: str = Strategy.crossover,
        random_state: Any = None,
        backend: Choice = None,
        client: Client = None,
        progress: Callback = None,
    ) -> None:
        self.n_triclusters = n_triclusters
        self.measure = measure
        self.min_size = min_size
        self.max_size = max_size
        self.contiguous = contiguous
        self.overlap = overlap
        self.slope_scale = slope_scale
        self.population_size = population_size
        self.n_generations = n_generations
        self.mutation_rate = mutation_rate
        self.crossover = crossover
        self.random_state = random_state
        self.backend = backend
        self.client = client
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Search a cube, or an array of instances by attributes by layers. NaN marks a gap."""
        parameters = self.get_params(deep=False)
        strategy = Strategy(
            **{field.name: parameters.pop(field.name) for field in dataclasses.fields(Strategy)}
        )
        self._results = results = find_triclusters(X, strategy, **parameters)
        self.triclusters_, self.slope_scale_ = results.triclusters, results.slope_scale
        self.n_evaluations_ = results.n_evaluations
        return self

    def _fitted(self) -> Results:
        check_is_fitted(self)
        return self._results

    def table(self) -> pd.DataFrame:
        """Return a row for each tricluster: its description, size, scores and chance figures."""
        return self._fitted().table()

    def members(self) -> pd.DataFrame:
        """Return a row for each index of each tricluster: its axis, position and label."""
        return self._fitted().members()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.input_tags.two_d_array = False
        return tags
