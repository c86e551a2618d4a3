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
from ..distance.nearest import nearest
from ..distance.precision import FLOAT64, requested_dtype, working_dtype
from ..distance.prepare import prepare, prepared_bytes
from ..distance.space import Space
from ..executor import Client, Executor, open_executor
from ..fleet.canonical import Canonical, canonical_order
from ..fleet.readings import Readings
from ..memory import Memory, host_budget, require
from .admission import Admitted, admit_new
from .describe import describe
from .profiles import by_year, mean_series, members
from .scores import Scores
from .settings import Settings
from .stability import Stability

SAMPLE_STEPS = 6e9  # pairs times steps that a sample may cost
SAMPLE_METERS = 500, 4096
NEAREST_WORDS = 60  # for each meter in a search: its sketch, orders and results
UNUSUAL = 0.99


def rank_by_usage(labels: Array, usage: Array) -> Array:
    """Return each cluster's place in the order of rising mean usage."""
    order = np.argsort(usage)  # summed in this order, the means do not depend on the rows' order
    means = np.bincount(labels[order], usage[order]) / np.bincount(labels)
    return np.argsort(np.argsort(means, kind="stable"))


def sample_size(n_steps: int, work: float, budget: int) -> int:
    """Return how many meters' distances cost little, at `work` a pair, and fit in the budget."""
    size = np.clip(math.sqrt(SAMPLE_STEPS / work), *SAMPLE_METERS)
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
    def stability(self) -> Stability:
        """The agreement between fits on subsamples, with the same distance, peeling and k."""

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
        """Return every input meter's cluster and status."""
        return self.fleet.table(cluster=self.fleet.spread(self.leaf_labels, -1))

    @functools.cached_property
    def means(self) -> pd.DataFrame:
        """The mean series, with a column for each cluster."""
        return mean_series(self.fleet.matrix, self.clusters)

    @functools.cached_property
    def profiles(self) -> pd.DataFrame:
        """A row for each cluster and year, with the cluster's description."""
        table = by_year(self.fleet.matrix, self.clusters, self.means, self.fleet.axis)
        median = float(np.median(self.usage))
        return table.join(describe(self.means, table["change"], median, self.fleet))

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
        return sample_size(n_steps, work, host_budget(self.settings.memory))

    def assign(self, readings: Readings, client: Client = None) -> pd.DataFrame:
        """Give each new meter the cluster of the nearest landmark."""
        new, (known, clusters, usual) = admit_new(readings, self.fleet.rules), self._landmarks()
        distances, found, settings = np.empty(0), np.empty(0, np.intp), self.settings
        if len(new.matrix):
            n_meters, n_steps = len(clusters) + len(new.matrix), new.matrix.shape[1]
            metric = self.distance.measure.on(n_steps)
            needed = prepared_bytes((n_meters, n_steps), metric, self._least_dtype())
            needed += n_meters * (16 * n_steps + 4 * NEAREST_WORDS)
            job = f"Assigning {len(new.matrix):,} meters to a model of {len(clusters):,}"
            remedy = "Assign fewer at a time, or raise memory=."
            require(needed, host_budget(settings.memory), job, remedy)
            with open_executor(settings.backend, client) as executor:
                space = self._space([known, new.readings()], executor)
                distances, found = nearest(space, len(clusters))
        table = new.table(cluster=new.spread(clusters[found], -1))
        table["distance"] = new.spread(distances.astype(np.float64), np.nan)
        if known.ids is not None:
            table["nearest_meter"] = new.spread(known.ids[found].astype(object), None)
        table["unusual"] = table["distance"] > usual
        return table
