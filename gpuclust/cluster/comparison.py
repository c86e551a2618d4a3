"""`compare`: the methods side by side on one fleet."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..backend import Choice
from ..distance.metrics import METRICS, Weights
from ..executor import Client
from ..fleet.readings import as_readings
from ..memory import Memory
from ..sampling import evenly
from .admission import MIN_COVERAGE, Admitted, admit
from .complete.budget import DENSE_METERS, is_dense
from .fitting import fit, method_settings
from .grouping import Grouping
from .profiles import variance_explained
from .settings import Settings
from .tree import check_n_clusters

# The paper's five, and its future work.
DEFAULT_METHODS = (
    "hierarchical:rdpc",
    "hierarchical:correlation",
    "hierarchical:dtw",
    "hierarchical:gak",
    "kmeans",
    "kmedoids:rdpc",
)
COMPARED_STEPS = 1e11  # pairs times steps for the dearest method: some seconds on two cores
COMPARED_METERS = 500, 20_000


def plan_methods(names: Iterable[str] | str, **given: Any) -> dict[str, Settings]:
    """Read names such as "kmedoids:dtw". Each method takes the parameters of its own metric."""
    owners = {name: metric for metric, row in METRICS.items() for name in row.parameters}
    plans = {}
    for name in [names] if isinstance(names, str) else names:
        method, _, metric = name.partition(":")
        metric = metric or ("euclidean" if method == "kmeans" else "rdpc")
        own = {key: value for key, value in given.items() if owners.get(key, metric) == metric}
        plans[name] = method_settings(method, metric=metric, **own)
    if not plans:
        raise ValueError("there are no methods to compare")
    # Refuse a parameter that none of them has, as a single method would.
    used = {settings.measure.metric for settings in plans.values()}
    unused = {key: given[key] for key in given.keys() & owners.keys() if owners[key] not in used}
    dataclasses.replace(next(iter(plans.values())).measure, **unused)
    return plans


def _sample(fleet: Admitted, size: int) -> Admitted:
    """Return meters spread evenly by usage, in their own order."""
    by_usage = np.argsort(fleet.matrix.mean(axis=1, dtype=np.float64), kind="stable")
    leaves = np.sort(evenly(by_usage, size))

    return fleet.take(leaves)


def compared_meters(fleet: Admitted, plans: Iterable[Settings], max_meters: int | None) -> Admitted:
    """Return the meters that all methods get: as many as the dearest can take in a short time."""
    n_steps = fleet.matrix.shape[1]
    work = max(settings.measure.on(n_steps).work(n_steps) for settings in plans)
    if max_meters is None:
        max_meters = int(np.clip((2 * COMPARED_STEPS / work) ** 0.5, *COMPARED_METERS))
    elif max_meters < 1:
        raise ValueError(f"max_meters must be at least 1, not {max_meters!r}")
    return fleet if len(fleet.matrix) <= max_meters else _sample(fleet, max_meters)


def each_fit(
    fleet: Admitted, plans: dict[str, Settings], n_clusters: int, peel: Any
) -> Iterator[tuple[str, Grouping, dict[str, Any]]]:
    """Fit each method. Yields its name, the fit, and its row of figures."""
    check_n_clusters(n_clusters, len(fleet.matrix))
    for name, settings in plans.items():
        own_peel = peel if name.startswith("hierarchical") else None
        # Off the clock, load and compile, with enough meters for the rounds of a large tree.
        n_steps = fleet.matrix.shape[1]
        has_rounds = not is_dense(len(fleet.matrix), n_steps, settings.measure.on(n_steps))
        fit(_sample(fleet, 70 + DENSE_METERS * has_rounds), settings.afterwards(), 1, own_peel)
        started = time.perf_counter()
        model = fit(fleet, settings, n_clusters, own_peel)
        sizes = sorted(map(len, model.clusters.values()), reverse=True)
        seconds = time.perf_counter() - started
        amount, shape = variance_explained(fleet.matrix, model.clusters)
        row = {"sizes": tuple(sizes), "largest": sizes[0] / sum(sizes), "amount": amount}
        row |= {"shape": shape, "stability": model.stability.mean, "seconds": seconds}
        yield name, model, row


def comparison_table(rows: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """Gather the rows that `each_fit` yields."""
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def compare(
    X: Any,
    n_clusters: int = 7,
    methods: Iterable[str] = DEFAULT_METHODS,
    *,
    peel: bool | float = False,
    min_coverage: float = MIN_COVERAGE,
    max_meters: int | None = None,
    alpha: float | str = "auto",
    p: float = 0.1,
    weights: Weights = "uniform",
    band: int | None = None,
    sigma: float | str = "auto",
    memory: Memory = None,
    backend: Choice = None,
    client: Client = None,
) -> pd.DataFrame:
    """Cluster one fleet by several methods, and describe each result.

    Parameters
    ----------
    methods : names
        "hierarchical", "kmedoids" or "kmeans", and after a colon any metric but RDPC.
    max_meters : int, optional
        A larger fleet is sampled, evenly by usage. By default it suits the dearest metric.
    X, n_clusters, peel, min_coverage, alpha, p, weights, band, sigma, memory, backend, client
        As in `HierarchicalClustering`. Each reaches the methods that have it.

    Returns
    -------
    DataFrame, with a row for each method
        The clusters' `sizes` and the `largest` one's share; the share of the variance that they
        explain in `amount` (the readings) and in `shape` (normalised series); the `stability`
        under resampling; and the fit's `seconds`, without compiling.

    Examples
    --------
    >>> from gpuclust.datasets import load_example
    >>> table = compare(load_example(), 7, ["kmeans", "kmedoids"])
    >>> table["amount"].idxmax(), table["shape"].idxmax()
    ('kmeans', 'kmedoids')
    """
    measure = {"alpha": alpha, "p": p, "weights": weights, "band": band, "sigma": sigma}
    plans = plan_methods(methods, **measure, memory=memory, backend=backend, client=client)
    fleet = compared_meters(admit(as_readings(X), min_coverage), plans.values(), max_meters)
    fits = each_fit(fleet, plans, n_clusters, peel)
    return comparison_table({name: row for name, _, row in fits})
