"""`linkage`: from readings to a tree in SciPy's format."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..backend import Choice, beside
from ..backend.protocol import Array, Backend
from ..distance.balance import Calibrated, calibrate
from ..distance.cost import expected_seconds
from ..distance.metrics import PAPER_ALPHA, Measure, Metric, Weights
from ..distance.precision import FLOAT64, requested_dtype, working_dtype
from ..distance.prepare import prepare, prepared_bytes
from ..distance.space import Space, require_device_room
from ..distance.tiling import n_pairs
from ..executor import Client, open_executor
from ..fleet.canonical import Canonical, canonical_order
from ..fleet.readings import Readings, complete_readings
from ..memory import Memory, host_budget, require
from ..progress import Callback, Reporter
from .complete.budget import is_dense, plan_memory
from .complete.checkpoint import checkpointing
from .complete.sweep import complete_merges
from .complete.twins import prepare_without_twins
from .settings import Settings
from .tree import linkage_matrix

METHODS = "complete", "average", "single"
# SciPy wants float64, checks it with a mask, and for average linkage works on a copy.
PAIR_BYTES = {"average": 17, "single": 9}
UNPRUNED_SHARE = 0.25  # of all pairs' cost, that a typical sweep of a large fleet pays


def require_tree_room(
    shape: tuple[int, ...], settings: Settings, dtype: np.dtype[Any], budget: int
) -> None:
    """Refuse an unknown method, or a fleet of `shape` that the host's budget cannot hold."""
    method, metric = settings.method, settings.measure.on(shape[1])
    if method not in METHODS:
        raise ValueError(f"the linkage must be one of {', '.join(METHODS)}, not {method!r}")
    n_meters, n_steps = shape
    readings_bytes = prepared_bytes((n_meters, n_steps), metric, dtype)
    if method == "complete":
        plan_memory(n_meters, n_steps, metric, dtype, budget)
    else:
        job = f"{method.capitalize()} linkage stores every distance, and for {n_meters:,} meters"
        remedy = "Use complete linkage, which stores none, or raise memory=."
        require(readings_bytes + PAIR_BYTES[method] * n_pairs(n_meters), budget, job, remedy)


def _require_room(
    shape: tuple[int, ...], settings: Settings, dtype: np.dtype[Any], budget: int, backend: Backend
) -> None:
    require_tree_room(shape, settings, dtype, budget)
    require_device_room(shape, prepared_bytes(shape, settings.measure.on(shape[1]), dtype), backend)


def _first_estimate(shape: tuple[int, ...], method: str, metric: Metric, speed: float) -> float:
    """Return roughly how many seconds a tree will take."""
    is_pruned = method == "complete" and not is_dense(shape[0], shape[1], metric)
    pairs = n_pairs(shape[0]) * (UNPRUNED_SHARE if is_pruned else 1)
    return expected_seconds(pairs, metric.work(shape[1]), speed)


def _stored_linkage(space: Space, rows: Array, settings: Settings, reporter: Reporter) -> Array:
    from scipy.cluster import hierarchy

    checkpoint, method = settings.checkpoint, settings.method
    if checkpoint and (saved := checkpoint.resume(space, method)):
        tree = saved["tree"]
    else:
        reporter(0, len(rows), milestone=True)
        everyone = space.listing(space.host.meters)
        distances = space.condensed(
            everyone, None, FLOAT64, lambda share: reporter(share / 2, len(rows))
        )
        tree = hierarchy.linkage(distances, method)
        if checkpoint:
            checkpoint.save({"tree": tree}, is_finished=True)
    reporter(1, 1, milestone=True)
    nodes = np.concatenate([rows, len(rows) + np.arange(len(tree))])
    tree[:, :2] = np.sort(nodes[tree[:, :2].astype(np.intp)])
    return tree


class Tree(NamedTuple):
    """A linkage matrix, the measure that it was built with, and its leaves' canonical order."""

    matrix: Array
    distance: Calibrated
    canonical: Canonical


def build_tree(fleet: Readings, settings: Settings) -> Tree:
    """Build the tree of one or more meters with finite readings."""
    shape, method, wanted = fleet.matrix.shape, settings.method, requested_dtype(settings.dtype)
    budget, reporter = host_budget(settings.memory), Reporter(settings.progress)
    with open_executor(settings.backend, settings.client, reporter.repeat) as executor:
        backend = executor.backend
        _require_room(shape, settings, wanted, budget, backend)
        metric = settings.measure.on(shape[1])
        reporter.expect(_first_estimate(shape, method, metric, executor.speed), shape[0])
        canonical = canonical_order(fleet.matrix)
        distance = calibrate(settings.measure, fleet, canonical.distinct, backend)
        if shape[0] < 2:
            return Tree(np.empty((0, 4)), distance, canonical)
        metric = distance.measure.on(shape[1])
        dtype = working_dtype([fleet], metric, wanted, FLOAT64)
        _require_room(shape, settings, dtype, budget, backend)
        metric = metric if method == "average" else metric.for_ordering()
        if method == "complete":
            series, twins = prepare_without_twins(fleet.matrix, metric, dtype, canonical.distinct)
            space = Space(executor, metric, series)
            plan = plan_memory(space.n_meters, space.n_steps, metric, dtype, budget)
            merges = complete_merges(space, plan, reporter, settings.checkpoint)
            tree = linkage_matrix(twins.restore(merges), canonical)
        else:
            space = Space(executor, metric, prepare(fleet.matrix, metric, dtype, canonical.rows))
            tree = _stored_linkage(space, canonical.rows, settings, reporter)
    np.minimum(tree[:, 2], metric.ceiling, out=tree[:, 2])
    return Tree(tree, distance, canonical)


def linkage(
    X: Any,
    method: str = "complete",
    metric: str = "rdpc",
    *,
    alpha: float | str = PAPER_ALPHA,
    p: float = 0.1,
    weights: Weights = "uniform",
    band: int | None = None,
    sigma: float | str = "auto",
    dtype: DTypeLike | None = None,
    memory: Memory = None,
    backend: Choice = None,
    client: Client = None,
    progress: Callback = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Array:
    """Build the exact hierarchical tree of a fleet.

    Parameters
    ----------
    X : array, DataFrame or CuPy array of shape (meters, steps)
        Readings, without NaN or inf. They are never taken for distances.
    method : {"complete", "average", "single"}
        Complete linkage never stores the distance matrix. The other two do.
    metric, p, weights, band, sigma, backend, client
        As in `pdist`.
    alpha : float from 0 to 1, or "auto"
        "auto" gives RDPC's two terms the same median.
    dtype : {float32, float64}, default float32
        Of the arithmetic. Where float32 would visibly move the distances, float64 is used.
    memory : bytes or a size like "4GB", optional
        The most to allocate on the host. By default, 80% of what is free. It affects speed only.
    progress : callable, optional
        Receives a `Progress` (fraction, seconds_left, n_clusters) as the work goes on.
    checkpoint : path, optional
        A file to save the work in and to resume from: each round of complete linkage, and any
        finished tree. It is deleted when the call succeeds.

    Returns
    -------
    float64 array of shape (meters - 1, 4)
        SciPy's linkage matrix: the two clusters, their distance, and the new cluster's size.

    Examples
    --------
    >>> linkage([[0, 0], [3, 4], [0, 1]], metric="euclidean")
    array([[0., 2., 1., 2.],
           [1., 3., 5., 3.]])
    """
    fleet = complete_readings(X)
    if len(fleet.matrix) == 0:
        raise ValueError("X has no meters")
    measure = Measure(metric, alpha, p, weights, band, sigma)
    with checkpointing(checkpoint) as saving:
        settings = Settings(measure, method, dtype, memory, backend, client, progress, saving)
        return beside(X, build_tree(fleet, settings).matrix)
