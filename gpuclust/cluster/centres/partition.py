"""A fleet divided among centres, by k-medoids or k-means."""

from __future__ import annotations

import dataclasses
import functools
import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...backend import get_backend
from ...backend.protocol import Array
from ...distance.balance import SAMPLE, calibrate
from ...distance.cost import expected_seconds
from ...distance.metrics import is_auto
from ...distance.nearest import nearest_of
from ...distance.precision import FLOAT64, requested_dtype, working_dtype
from ...distance.prepare import prepare, prepared_bytes
from ...distance.space import Space, require_device_room
from ...distance.tiling import n_pairs
from ...executor import Executor, open_executor
from ...fleet.canonical import canonical_order
from ...fleet.readings import Readings
from ...memory import host_budget, require
from ...progress import Reporter
from ...sampling import evenly
from ..admission import Admitted
from ..grouping import UNUSUAL, Grouping, rank_by_usage, sample_size
from ..scores import Scores
from ..settings import Settings
from ..stability import Refits
from ..tree import check_n_clusters
from .means import find_means, nearest_centres
from .medoids import N_SAMPLES, find_medoids
from .pam import BLOCK
from .trials import MAX_K, Verdict, try_ks

METER_BYTES = 160  # for each meter: its orders, labels, distances and chances
JOB_BYTES = 12 << 20  # the tiles of one worker
ALPHA_METERS, ALPHA_READINGS = 4096, 1 << 21
PASSES = 15  # over the fleet and the centres, that a sample's refinement typically takes
SEARCH_SHARE = 1 / 12  # the search is worth a sample of twelve times the scores' cost


class Centres(NamedTuple):
    """The centres, in the order that breaks ties, with all that a model file keeps of the fit."""

    readings: Array
    clusters: Array  # each centre's number
    rows: Array | None  # of medoids, in the input
    labels: Array  # of the leaves
    cost: float  # the sum of distances to medoids, or of squared distances to means
    usual_distance: float
    dtype: np.dtype[Any]  # of the arithmetic
    reason: str | None


@dataclass(kw_only=True)
class Partition(Grouping):
    """One that was loaded from a file has no rows in ``fleet.matrix``."""

    centres: Centres = dataclasses.field(init=False)

    @property
    def choice(self) -> tuple[int, str | None]:
        return len(self.centres.clusters), self.centres.reason

    @property
    def leaf_labels(self) -> Array:
        return self.centres.labels

    @functools.cached_property
    def verdict(self) -> Verdict:
        """What fits of a sample say about each k."""
        canonical, size = self.canonical, self._sample_size(1)
        places = evenly(np.arange(len(canonical.rows)), size)
        n_distinct = len(np.unique(np.cumsum(canonical.is_new)[places]))
        sample = np.random.default_rng(0).permutation(canonical.rows[places])
        space = self._space([Readings(self.fleet.matrix[sample])])
        given = None if isinstance(self.wanted, str) else int(self.wanted)
        return try_ks(space, sample, self.settings.method, len(canonical.rows), n_distinct, given)

    @property
    def scores(self) -> Scores:
        return self.verdict.scores

    @property
    def refits(self) -> Refits:
        return self.verdict.refits[self.choice[0]]

    def _least_dtype(self) -> np.dtype[Any]:
        """Narrower arithmetic than the fit's could move a meter across a border."""
        return self.centres.dtype if hasattr(self, "centres") else super()._least_dtype()

    def _landmarks(self) -> tuple[Readings, Array, float]:
        centres = self.centres
        ids = None if centres.rows is None else self.fleet.ids[centres.rows]
        return Readings(centres.readings, ids), centres.clusters, centres.usual_distance


def _spare_bytes(
    shape: tuple[int, ...], settings: Settings, k: int, dtype: Any, executor: Executor
) -> int:
    """Return what the budget leaves for a sample's distances, or refuse the job."""
    readings = prepared_bytes(shape, settings.measure.on(shape[1]), dtype)
    is_means = settings.method == "kmeans"  # its library works on a copy, and takes a variance
    fixed = readings * (3 if is_means else 1) + METER_BYTES * shape[0]
    fixed += min(JOB_BYTES * executor.backend.n_workers, 24 * shape[0] ** 2)
    table = 0 if is_means else 24 * (min(2 * k, shape[0]) + BLOCK) ** 2
    job = f"Dividing {shape[0]:,} meters with {shape[1]:,} steps into {k:,} clusters"
    budget = host_budget(settings.memory)
    require(fixed + table, budget, job, "Raise memory=, or use fewer steps.")
    require_device_room(shape, readings, executor.backend)
    return budget - fixed


def require_partition_room(shape: tuple[int, int], settings: Settings, n_clusters: Any) -> None:
    """Refuse a fleet of this shape if the budget cannot hold it."""
    k = min(int(n_clusters), shape[0]) if isinstance(n_clusters, numbers.Integral) else 1
    executor = Executor(get_backend("cpu"))  # a device's own room is checked when the fit starts
    _spare_bytes(shape, settings, k, requested_dtype(settings.dtype), executor)


def _first_estimate(shape: tuple[int, ...], settings: Settings, wanted: Any, speed: float) -> float:
    """Return roughly how many seconds a search will take."""
    n_meters, n_steps = shape
    work, k = settings.measure.on(n_steps).work(n_steps), MAX_K / 2 if is_auto(wanted) else wanted
    size = sample_size(1, SEARCH_SHARE * work, host_budget(settings.memory))
    if settings.method == "kmedoids" and n_meters <= size:
        return expected_seconds(n_pairs(n_meters) + n_meters * k, work, speed)
    return expected_seconds(N_SAMPLES * (n_pairs(size) + PASSES * n_meters * k), work, speed)


def _too_few(n_found: int, k: int, settings: Settings) -> ValueError:
    return ValueError(
        f"cannot make {k:,} clusters: there are only {n_found:,} distinct meters under the metric "
        f"{settings.measure.metric}. Ask for at most that many (n_clusters, -k)."
    )


def _search(
    model: Partition, k: int, settings: Settings, executor: Executor, reporter: Reporter
) -> Centres:
    fleet, canonical, shape = model.fleet, model.canonical, model.fleet.matrix.shape
    distinct, metric = canonical.distinct, model.distance.measure.on(shape[1])
    if len(distinct) < k:
        raise _too_few(len(distinct), k, settings)
    dtype = working_dtype([fleet.readings()], metric, requested_dtype(settings.dtype), FLOAT64)
    spare = _spare_bytes(shape, settings, k, dtype, executor)
    space = Space(executor, metric, prepare(fleet.matrix, metric, dtype, distinct))
    counts = np.diff(np.flatnonzero(canonical.is_new), append=shape[0]).astype(np.float64)
    rng, rows = np.random.default_rng(settings.random_state), None
    if settings.method == "kmeans":
        readings = find_means(space, counts, k, settings.n_init, int(rng.integers(2**31)))
        distances, found = nearest_centres(space, readings)
        costs = np.square(distances, dtype=np.float64)
    else:
        size = max(sample_size(1, SEARCH_SHARE * space.work, spare), 2 * k)
        medoids = find_medoids(
            space, counts, k, settings.n_init, size, rng, lambda share: reporter(share, k)
        )
        distances, found = nearest_of(
            space, space.listing(medoids), space.listing(space.host.meters)
        )
        costs, readings, rows = (
            distances,
            fleet.matrix[distinct[medoids]],
            fleet.rows[distinct[medoids]],
        )
    if (n_found := int(np.count_nonzero(np.bincount(found)))) < k:
        raise _too_few(n_found, k, settings)
    labels, copies = np.empty(shape[0], np.int64), np.cumsum(canonical.is_new) - 1
    labels[canonical.rows] = found[copies]
    clusters, usual = rank_by_usage(labels, model.usage), np.quantile(distances[copies], UNUSUAL)
    cost = float((costs * counts).sum())
    return Centres(readings, clusters, rows, clusters[labels], cost, float(usual), dtype, None)


def fit_partition(fleet: Admitted, settings: Settings, n_clusters: Any) -> Partition:
    """Find the centres of the admitted meters."""
    wanted, reporter = "auto" if n_clusters is None else n_clusters, Reporter(settings.progress)
    if not is_auto(wanted):
        check_n_clusters(wanted, len(fleet.matrix))
    if not isinstance(settings.n_init, numbers.Integral) or settings.n_init < 1:
        raise ValueError(f"n_init must be a whole number of starts, not {settings.n_init!r}")
    with open_executor(settings.backend, settings.client, reporter.repeat) as executor:
        k, reason = (1 if is_auto(wanted) else int(wanted)), None
        _spare_bytes(fleet.matrix.shape, settings, k, requested_dtype(settings.dtype), executor)
        reporter.expect(_first_estimate(fleet.matrix.shape, settings, wanted, executor.speed), k)
        canonical = canonical_order(fleet.matrix)
        # Medoids follow alpha closely enough for the noise of a small sample to move them.
        size = max(min(ALPHA_METERS, ALPHA_READINGS // fleet.matrix.shape[1]), SAMPLE)
        distance = calibrate(
            settings.measure, fleet.readings(), canonical.distinct, executor.backend, size
        )
        model = Partition(
            fleet=fleet, settings=settings.afterwards(), distance=distance, wanted=wanted
        )
        model.canonical = canonical
        if is_auto(wanted):
            k, reason = model.verdict.choose()
        reporter(0, k, milestone=True)
        model.centres = _search(model, k, settings, executor, reporter)._replace(reason=reason)
    reporter(1, k, milestone=True)
    return model
