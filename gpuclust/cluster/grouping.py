"""A fleet in clusters, by any method, and the answers that follow from that."""

from __future__ import annotations

import abc
import copy
import dataclasses
import functools
import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ..backend import Choice, get_backend
from ..backend.protocol import Array
from ..distance.balance import Calibrated
from ..distance.cost import expected_seconds
from ..distance.nearest import nearest
from ..distance.precision import FLOAT64, requested_dtype, working_dtype
from ..distance.prepare import prepare, prepared_bytes
from ..distance.space import Space
from ..executor import Client, Executor, open_executor
from ..fleet.canonical import Canonical, canonical_order
from ..fleet.readings import Readings
from ..memory import Memory, host_budget, require
from ..progress import Reporter, announcer
from .admission import Admitted, admit_new
from .describe import describe
from .profiles import by_year, mean_series, members
from .scores import Scores
from .settings import Settings
from .stability import Refits, Stability

SAMPLE_STEPS = 6e9  # pairs times steps that a sample may cost
SAMPLE_METERS = 500, 4096
FEWEST_SAMPLED = 24
NEAREST_WORDS = 60  # for each meter in a search: its sketch, orders and results
UNUSUAL = 0.99
PRUNED_SEARCH = 10


def rank_by_usage(labels: Array, usage: Array) -> Array:
    """Return each cluster's place in the order of rising mean usage."""
    order = np.argsort(usage)  # summed in this order, the means do not depend on the rows' order
    means = np.bincount(labels[order], usage[order]) / np.bincount(labels)
    return np.argsort(np.argsort(means, kind="stable"))


def sample_size(n_steps: int, work: float, budget: int, least: float = SAMPLE_METERS[0]) -> int:
    """Return how many meters' distances cost little, at `work` a pair, and fit in the budget."""
    size = np.clip(math.sqrt(SAMPLE_STEPS / work), least, SAMPLE_METERS[1])
    return max(int(min(size, math.sqrt(budget / 24), budget / (80 * n_steps))), 2)


@dataclass(kw_only=True)
class Grouping(abc.ABC):
    """Leaves are the rows of ``fleet.matrix``. `wanted` is a k or "auto"."""

    fleet: Admitted
    settings: Settings
    distance: Calibrated
    wanted: int | str
    peel: float = 0.0  # the largest share of the meters to set aside
    source: dict[str, Any] = field(default_factory=dict)  # how the fleet was read

    @property
    @abc.abstractmethod
    def choice(self) -> tuple[int, str | None]:
        """The number of regular clusters, and the reason if it was chosen here."""

    @property
    @abc.abstractmethod
    def leaf_labels(self) -> Array:
        """With peeling, 0 for the high users and 1 to k for the rest; else 0 to k - 1."""

    @property
    @abc.abstractmethod
    def scores(self) -> Scores:
        """The elbow curve and the silhouettes of the regular meters."""

    @property
    @abc.abstractmethod
    def refits(self) -> Refits:
        """Fits on subsamples, with the same distance, peeling and k."""

    @property
    def stability(self) -> Stability:
        """The agreement between those fits."""
        return self.refits.stability

    @abc.abstractmethod
    def _landmarks(self) -> tuple[Readings, Array, float]:
        """Return the series that new meters join, their clusters, and the usual distance."""

    def running(self, memory: Memory, backend: Choice) -> Self:
        """Return the same fit, to work on within another budget or on another back end."""
        if (memory, backend) == (self.settings.memory, self.settings.backend):
            return self
        other = copy.copy(self)
        other.settings = dataclasses.replace(self.settings, memory=memory, backend=backend)
        return other

    @property
    def n_peeled(self) -> int:
        """The number of high users that were set aside."""
        return int((self.leaf_labels == 0).sum()) if self.peel else 0

    @property
    def peeled_noun(self) -> str:
        """What to call those."""
        has_exporters = self.n_peeled and (self.usage[self.leaf_labels == 0] < 0).any()
        return "high users and exporters" if has_exporters else "high users"

    @functools.cached_property
    def usage(self) -> Array:
        """Each leaf's mean reading."""
        return self.fleet.matrix.mean(axis=1, dtype=np.float64)

    @functools.cached_property
    def canonical(self) -> Canonical:
        """The leaves in the order of their readings."""
        return canonical_order(self.fleet.matrix)

    @functools.cached_property
    def clusters(self) -> dict[int, Array]:
        """The leaves of each cluster that has any."""
        return members(self.leaf_labels)

    def labels_table(self) -> pd.DataFrame:
        """Return every input meter's cluster, status and flaws."""
        return self.fleet.table(self.fleet.spread(self.leaf_labels, -1))

    @functools.cached_property
    def means(self) -> pd.DataFrame:
        """The mean series, with a column for each cluster."""
        return mean_series(self.fleet.matrix, self.clusters)

    @functools.cached_property
    def profiles(self) -> pd.DataFrame:
        """A row for each cluster and year, with the cluster's stability and description."""
        table = by_year(self.fleet.matrix, self.clusters, self.means, self.fleet.axis)
        clusters = table.index.get_level_values("cluster")
        table["stability"] = self.refits.by_cluster(self.leaf_labels)[clusters]
        return table.join(describe(self.fleet, self.usage, self.clusters))

    def _least_dtype(self) -> np.dtype[Any]:
        return requested_dtype(self.settings.dtype)

    def _space(self, fleets: list[Readings], executor: Executor | None = None) -> Space:
        matrix = np.concatenate([fleet.matrix for fleet in fleets])
        metric = self.distance.measure.on(matrix.shape[1])
        dtype = working_dtype(fleets, metric, self._least_dtype(), FLOAT64)
        executor = executor or Executor(get_backend(self.settings.backend))
        return Space(executor, metric, prepare(matrix, metric, dtype))

    def _sample_size(self, n_passes: float) -> int:
        n_steps = self.fleet.matrix.shape[1]
        work = n_passes * self.distance.measure.on(n_steps).work(n_steps)
        # Where pairs are very expensive, judging a fit must still cost only a fraction of it.
        least = max(math.sqrt(4 * SAMPLE_STEPS / work), len(self.fleet.matrix) / 6, FEWEST_SAMPLED)
        budget = host_budget(self.settings.memory)
        return sample_size(n_steps, work, budget, min(least, SAMPLE_METERS[0]))

    def _require_assign_room(self, n_known: int, shape: tuple[int, int]) -> None:
        n_meters, n_steps = n_known + shape[0], shape[1]
        metric = self.distance.measure.on(n_steps)
        needed = prepared_bytes((n_meters, n_steps), metric, self._least_dtype())
        needed += n_meters * (16 * n_steps + 4 * NEAREST_WORDS)
        job = f"Assigning {shape[0]:,} meters to a model of {n_known:,}"
        remedy = "Assign fewer at a time, or raise memory=."
        require(needed, host_budget(self.settings.memory), job, remedy)

    def _announcer(self, job: str, n_pairs: float) -> Reporter:
        """Return a reporter for a step that takes so many distances."""
        n_steps = self.fleet.matrix.shape[1]
        work = self.distance.measure.on(n_steps).work(n_steps)
        speed = get_backend(self.settings.backend).speed
        return announcer(job, expected_seconds(n_pairs, work, speed))

    def _pairs_to_assign(self, n_known: int, shape: tuple[int, ...]) -> float:
        """Estimate a search's distances. Where bounds prune it, they grow slowly with the model."""
        metric = self.distance.measure.on(shape[1])
        if metric.has_bounds and not metric.kind.warps:
            return shape[0] * min(n_known, PRUNED_SEARCH * math.sqrt(n_known * shape[1]))
        return shape[0] * n_known

    def assign(self, readings: Readings, client: Client = None) -> pd.DataFrame:
        """Give each new meter the cluster of the nearest landmark."""
        known, clusters, usual = self._landmarks()
        check_room = functools.partial(self._require_assign_room, len(clusters))
        new = admit_new(readings, self.fleet.rules, check_room)
        distances, found, settings = np.empty(0), np.empty(0, np.intp), self.settings
        if len(new.matrix):
            with open_executor(settings.backend, client) as executor:
                self._announcer("Assigning", self._pairs_to_assign(len(clusters), new.matrix.shape))
                space = self._space([known, new.readings()], executor)
                distances, found = nearest(space, len(clusters))
        distances = new.spread(distances.astype(np.float64), np.nan)
        details: dict[str, Array] = {"distance": distances}
        if known.ids is not None:
            details["nearest_meter"] = new.spread(known.ids[found].astype(object), None)
        details["unusual"] = distances > usual
        return new.table(new.spread(clusters[found], -1), **details)
