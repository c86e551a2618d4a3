"""`linkage`: from readings to a tree in SciPy's format."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..backend import Choice, beside, get_backend
from ..backend.protocol import Array, Backend
from ..distance.balance import sample_terms
from ..distance.metrics import Metric, Weights, get_metric
from ..distance.precision import FLOAT64, requested_dtype, working_dtype
from ..distance.prepare import prepare, prepared_bytes
from ..distance.space import Space
from ..distance.tiling import n_pairs
from ..executor import Executor
from ..fleet.readings import Readings, complete_readings
from ..memory import Memory, host_budget, require
from ..progress import Callback, Reporter
from .canonical import Canonical, canonical_order
from .complete.budget import plan_memory
from .complete.checkpoint import Checkpoint
from .complete.sweep import complete_merges
from .tree import linkage_matrix

METHODS = "complete", "average", "single"
# SciPy wants float64, checks it with a mask, and for average linkage works on a copy.
PAIR_BYTES = {"average": 17, "single": 9}


def _check_budget(
    method: str,
    shape: tuple[int, ...],
    metric: Metric,
    dtype: np.dtype[Any],
    budget: int,
    backend: Backend,
) -> None:
    """Refuse an unknown method, or a fleet of `shape` that the host or the device cannot hold."""
    if method not in METHODS:
        raise ValueError(f"the linkage must be one of {', '.join(METHODS)}, not {method!r}")
    n_meters, n_steps = shape
    readings_bytes = prepared_bytes(n_meters, n_steps, metric, dtype)
    if method == "complete":
        plan_memory(n_meters, n_steps, metric, dtype, budget)
    else:
        job = f"{method.capitalize()} linkage stores every distance, and for {n_meters:,} meters"
        remedy = "Use complete linkage, which stores none, or raise memory=."
        require(readings_bytes + PAIR_BYTES[method] * n_pairs(n_meters), budget, job, remedy)
    job = f"Holding {n_meters:,} meters with {n_steps:,} steps on {backend.info.device}"
    remedy = "Use fewer steps, or another back end."
    require(readings_bytes + backend.buffer_bytes, backend.free_bytes(), job, remedy)


def _stored_linkage(space: Space, method: Any, rows: Array) -> Array:
    from scipy.cluster import hierarchy

    distances = space.condensed(space.listing(space.host.meters), dtype=FLOAT64)
    tree = hierarchy.linkage(distances, method)
    nodes = np.concatenate([rows, len(rows) + np.arange(len(tree))])
    tree[:, :2] = np.sort(nodes[tree[:, :2].astype(np.intp)])
    return tree


@dataclass(frozen=True)
class Settings:
    """The parameters of `linkage`."""

    method: str = "complete"
    metric: str = "rdpc"
    alpha: float | str = "auto"
    p: float = 0.1
    weights: Weights = "uniform"
    dtype: DTypeLike | None = None
    memory: Memory = None
    backend: Choice = None
    progress: Callback = None
    checkpoint: str | os.PathLike[str] | None = None
    checkpoint_after: float = 0  # seconds

    def get_metric(self, n_steps: int, alpha: float | None) -> Metric:
        """Return the metric, at the `alpha` that a tree was built with."""
        return get_metric(self.metric, n_steps, alpha or 0.0, self.p, self.weights)


class Tree(NamedTuple):
    """A linkage matrix; for RDPC, also the alpha used and the correlation's median share."""

    matrix: Array
    alpha: float | None
    correlation_share: float | None


def _link(
    fleet: Readings, canonical: Canonical, metric: Metric, budget: int, settings: Settings
) -> Array:
    if len(fleet.matrix) < 2:
        return np.empty((0, 4))
    method, backend = settings.method, get_backend(settings.backend)
    reporter = Reporter(settings.progress)
    dtype = working_dtype([fleet], metric, requested_dtype(settings.dtype), FLOAT64)
    _check_budget(method, fleet.matrix.shape, metric, dtype, budget, backend)
    rows = canonical.distinct if method == "complete" else canonical.rows
    executor = Executor(backend, reporter.repeat)
    space = Space(executor, metric, prepare(fleet.matrix, metric, dtype, rows))
    if method != "complete":
        reporter(0, len(rows), milestone=True)
        tree = _stored_linkage(space, method, rows)
        reporter(1, 1, milestone=True)
        return tree
    plan, checkpoint = plan_memory(len(rows), space.n_steps, metric, dtype, budget), None
    if settings.checkpoint is not None:
        checkpoint = Checkpoint(Path(settings.checkpoint), settings.checkpoint_after, space)
    return linkage_matrix(complete_merges(space, plan, reporter, checkpoint), canonical)


def build_tree(fleet: Readings, settings: Settings) -> Tree:
    """Build the tree of one or more meters with finite readings."""
    shape, backend = fleet.matrix.shape, get_backend(settings.backend)
    budget = host_budget(settings.memory)
    is_auto = isinstance(settings.alpha, str) and settings.alpha == "auto"
    alpha: Any = 0.5 if is_auto else settings.alpha
    metric = get_metric(settings.metric, shape[1], alpha, settings.p, settings.weights)
    _check_budget(settings.method, shape, metric, requested_dtype(settings.dtype), budget, backend)
    canonical = canonical_order(fleet.matrix)
    if settings.metric != "rdpc":
        return Tree(_link(fleet, canonical, metric, budget, settings), None, None)
    terms = sample_terms(fleet, canonical.distinct, settings.p, settings.weights, backend)
    alpha = terms.balanced_alpha() if is_auto else float(alpha)
    metric = settings.get_metric(shape[1], alpha)
    return Tree(
        _link(fleet, canonical, metric, budget, settings), alpha, terms.correlation_share(alpha)
    )


def linkage(
    X: Any,
    method: str = "complete",
    metric: str = "rdpc",
    *,
    alpha: float | str = 0.2,
    p: float = 0.1,
    weights: Weights = "uniform",
    dtype: DTypeLike | None = None,
    memory: Memory = None,
    backend: Choice = None,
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
    metric, p, weights, backend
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
        For complete linkage: a file to save each round in and to resume from. It is deleted at
        the end.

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
    settings = Settings(
        method, metric, alpha, p, weights, dtype, memory, backend, progress, checkpoint
    )
    return beside(X, build_tree(fleet, settings).matrix)
