"""A fitted tree with its fleet, and the answers that follow from them without a refit."""

from __future__ import annotations

import dataclasses
import functools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..backend import Choice, get_backend
from ..backend.protocol import Array
from ..distance.nearest import nearest
from ..distance.precision import FLOAT64, requested_dtype, working_dtype
from ..distance.prepare import prepare, prepared_bytes
from ..distance.space import Space
from ..executor import Executor
from ..fleet.readings import Readings
from ..memory import Memory, host_budget, require
from .admission import Admitted, admit, admit_new, status_names
from .canonical import Canonical, canonical_order
from .describe import describe
from .linkage import Settings, Tree, build_tree
from .peel import peel_share, regular_branch
from .profiles import by_year, mean_series
from .scores import Scores, score_cuts
from .stability import Stability, measure_stability
from .tree import check_n_clusters, cut_tree

CURVE_KS = 15, 60  # the least and the most that the elbow curve covers
SAMPLE_STEPS = 6e9  # pairs times steps that a sample may cost
SAMPLE_METERS = 500, 4096
NEAREST_WORDS = 60  # for each meter in a search: its sketch, orders and results
UNUSUAL = 0.99


def _is_auto(n_clusters: Any) -> bool:
    return isinstance(n_clusters, str) and n_clusters == "auto"


def _rank_by_usage(labels: Array, usage: Array) -> Array:
    order = np.argsort(usage)  # summed in this order, the means do not depend on the rows' order
    means = np.bincount(labels[order], usage[order]) / np.bincount(labels)
    return np.argsort(np.argsort(means, kind="stable"))[labels]


@dataclass(frozen=True)
class Hierarchy:
    """Leaves are the rows of ``fleet.matrix``. `peel` is a share, and `wanted` a k or "auto"."""

    fleet: Admitted
    tree: Tree
    settings: Settings
    peel: float
    wanted: int | str
    source: dict[str, Any] = field(default_factory=dict)  # how the fleet was read

    def __post_init__(self) -> None:
        if not _is_auto(self.wanted):
            check_n_clusters(self.wanted, len(self.fleet.matrix))

    def running(self, memory: Memory, backend: Choice) -> Hierarchy:
        """Return the same fit, to work on within another budget or on another back end."""
        if (memory, backend) == (self.settings.memory, self.settings.backend):
            return self
        settings = dataclasses.replace(self.settings, memory=memory, backend=backend)
        other = dataclasses.replace(self, settings=settings)
        other.keep_choice(*self.choice)
        return other

    @functools.cached_property
    def usage(self) -> Array:
        """Each leaf's mean reading."""
        return self.fleet.matrix.mean(axis=1, dtype=np.float64)

    @functools.cached_property
    def _canonical(self) -> Canonical:
        return canonical_order(self.fleet.matrix)

    @functools.cached_property
    def regular(self) -> tuple[Array, Array]:
        """The leaves that are not peeled, and their own tree."""
        n_least = 1 if isinstance(self.wanted, str) else self.wanted
        return regular_branch(self.tree.matrix, self.usage, self.peel, n_least)

    @functools.cached_property
    def choice(self) -> tuple[int, str | None]:
        """The number of regular clusters, and the reason if it was chosen here."""
        return self.scores.choose() if isinstance(self.wanted, str) else (int(self.wanted), None)

    def keep_choice(self, n_clusters: int, reason: str | None) -> None:
        """Take an earlier choice, which another sample or version might not repeat."""
        check_n_clusters(n_clusters, len(self.regular[0]))
        self.__dict__["choice"] = n_clusters, reason

    @functools.cached_property
    def leaf_labels(self) -> Array:
        """With peeling, 0 for the high users and 1 to k for the rest; else 0 to k - 1."""
        (leaves, tree), labels = self.regular, np.zeros(len(self.usage), np.int64)
        regular = _rank_by_usage(cut_tree(tree, self.choice[0]), self.usage[leaves])
        labels[leaves] = regular + (self.peel > 0)
        return labels

    def labels_table(self) -> pd.DataFrame:
        """Return every input meter's cluster and status."""
        return _table(self.fleet, cluster=self.fleet.spread(self.leaf_labels, -1))

    @functools.cached_property
    def means(self) -> pd.DataFrame:
        """The mean series, with a column for each cluster."""
        return mean_series(self.fleet.matrix, self.leaf_labels)

    @functools.cached_property
    def profiles(self) -> pd.DataFrame:
        """A row for each cluster and year, with the cluster's description."""
        table = by_year(self.fleet.matrix, self.leaf_labels, self.means, self.fleet.axis)
        median = float(np.median(self.usage))
        return table.join(describe(self.means, table["change"], median, self.fleet))

    def _space(self, fleets: list[Readings]) -> Space:
        settings = self.settings
        metric = settings.get_metric(self.fleet.matrix.shape[1], self.tree.alpha)
        dtype = working_dtype(fleets, metric, requested_dtype(settings.dtype), FLOAT64)
        matrix = np.concatenate([fleet.matrix for fleet in fleets])
        return Space(
            Executor(get_backend(settings.backend)), metric, prepare(matrix, metric, dtype)
        )

    def _sample_size(self, n_passes: float) -> int:
        """Return how many meters' distances cost little, and fit in the budget."""
        n_steps, budget = self.fleet.matrix.shape[1], host_budget(self.settings.memory)
        size = np.clip(math.sqrt(SAMPLE_STEPS / n_passes / n_steps), *SAMPLE_METERS)
        return max(int(min(size, math.sqrt(budget / 24), budget / (80 * n_steps))), 2)

    @functools.cached_property
    def scores(self) -> Scores:
        """The elbow curve and the silhouettes of the regular meters."""
        leaves, tree = self.regular
        beyond = 0 if isinstance(self.wanted, str) else self.wanted + 3
        max_k = min(max(CURVE_KS[0], min(beyond, CURVE_KS[1])), len(leaves))

        def square(sample: Array) -> Array:
            space = self._space([Readings(self.fleet.matrix[leaves[sample]])])
            return space.square(space.listing(space.host.meters))

        order = np.argsort(np.argsort(self._canonical.rows)[leaves])
        return score_cuts(tree, order, max_k, self._sample_size(1), square)

    @functools.cached_property
    def stability(self) -> Stability:
        """The agreement between fits on subsamples, with the same alpha, peeling and k."""
        alpha, rows = self.tree.alpha or 0.0, self._canonical.rows
        settings = dataclasses.replace(self.settings, alpha=alpha, progress=None, checkpoint=None)

        def refit(leaves: Array) -> Array:
            k, labels = min(self.choice[0], len(leaves)), np.zeros(len(leaves), np.int64)
            tree = build_tree(Readings(self.fleet.matrix[leaves]), settings).matrix
            kept, tree = regular_branch(tree, self.usage[leaves], self.peel, k)
            labels[kept] = cut_tree(tree, k) + 1
            return labels

        size = min(self._sample_size(3), len(rows))
        return measure_stability(rows[np.arange(size) * len(rows) // size], refit)

    def _usual_distance(self) -> float:
        """Return the height by which nearly all fitted meters have joined another."""
        tree = self.tree.matrix
        heights = np.repeat(tree[:, 2], (tree[:, :2] <= len(tree)).sum(axis=1))
        return float(np.quantile(heights, UNUSUAL)) if len(heights) else 0.0

    def assign(self, readings: Readings) -> pd.DataFrame:
        """Give each new meter the cluster of the nearest fitted one."""
        new, known = admit_new(readings, self.fleet.rules), self._canonical.distinct
        distances, leaves = np.empty(0), np.empty(0, np.intp)
        if len(new.matrix):
            n_meters, n_steps = len(known) + len(new.matrix), new.matrix.shape[1]
            metric = self.settings.get_metric(n_steps, self.tree.alpha)
            needed = prepared_bytes(n_meters, n_steps, metric, requested_dtype(self.settings.dtype))
            needed += n_meters * (16 * n_steps + 4 * NEAREST_WORDS)
            job = f"Assigning {len(new.matrix):,} meters to a model of {len(known):,}"
            remedy = "Assign fewer at a time, or raise memory=."
            require(needed, host_budget(self.settings.memory), job, remedy)
            space = self._space([self.fleet.readings().take(known), new.readings()])
            distances, found = nearest(space, len(known))
            leaves = known[found]
        table = _table(new, cluster=new.spread(self.leaf_labels[leaves], -1))
        table["distance"] = new.spread(distances.astype(np.float64), np.nan)
        table["nearest_meter"] = new.spread(
            self.fleet.ids[self.fleet.rows[leaves]].astype(object), None
        )
        table["unusual"] = table["distance"] > self._usual_distance()
        return table


def _table(fleet: Admitted, cluster: Array) -> pd.DataFrame:
    columns = {"cluster": cluster, "status": status_names(fleet.statuses)}
    return pd.DataFrame(columns, pd.Index(fleet.ids, name="meter_id", tupleize_cols=False))


def fit_hierarchy(
    readings: Readings,
    settings: Settings,
    n_clusters: Any,
    peel: Any,
    min_coverage: float,
) -> Hierarchy:
    """Fill the gaps of the meters that have enough readings, and build their tree."""
    share, fleet = peel_share(peel), admit(readings, min_coverage)
    if not _is_auto(n_clusters):
        check_n_clusters(n_clusters, len(fleet.matrix))
    return Hierarchy(fleet, build_tree(fleet.readings(), settings), settings, share, n_clusters)
