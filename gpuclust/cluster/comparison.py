"""`compare`: the methods side by side on one fleet."""

from __future__ import annotations

import dataclasses
import functools
import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..backend import Choice, get_backend
from ..distance.cost import expected_seconds
from ..distance.metrics import METRICS, Weights
from ..distance.tiling import n_pairs
from ..executor import Client
from ..fleet.readings import as_readings
from ..memory import Memory
from ..progress import Callback, Progress, Reporter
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
COMPARED_STEPS = 4e10  # pairs times steps for the dearest method: some seconds on two cores
COMPARED_METERS = 500, 20_000
WARM_UP_METERS, WARM_UP_STEPS = 70, 1e9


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
    return fleet.take(np.sort(evenly(by_usage, size)))


def _work(settings: Settings, n_steps: int) -> int:
    return settings.measure.on(n_steps).work(n_steps)


def compared_meters(fleet: Admitted, plans: Iterable[Settings], max_meters: int | None) -> Admitted:
    """Return the meters that all methods get: as many as the dearest can take in a short time."""
    work = max(_work(settings, fleet.matrix.shape[1]) for settings in plans)
    if max_meters is None:
        max_meters = int(np.clip((2 * COMPARED_STEPS / work) ** 0.5, *COMPARED_METERS))
    elif max_meters < 1:
        raise ValueError(f"max_meters must be at least 1, not {max_meters!r}")
    return fleet if len(fleet.matrix) <= max_meters else _sample(fleet, max_meters)


def _on_blocks(settings: Settings, width: int) -> Settings:
    """Return the settings for means of `width` steps, with a band of the same length in time."""
    if (band := settings.measure.band) is None:
        return settings
    measure = dataclasses.replace(settings.measure, band=math.ceil(band / width))
    return dataclasses.replace(settings, measure=measure)


def _block_width(fleet: Admitted, settings: Settings, max_steps: int | None) -> int:
    """Return how many steps a method must average, where even the fewest meters take too long."""
    if max_steps is not None and max_steps < 2:
        raise ValueError(f"max_steps must be at least 2, not {max_steps!r}")
    n_meters, n_steps = fleet.matrix.shape
    pairs, cycle = n_pairs(min(n_meters, COMPARED_METERS[0])), [*fleet.rules.gaps.cycles, 1][0]
    for width in range(1, n_steps):
        n_blocks = math.ceil(n_steps / width)
        if cycle % width and width % cycle and width > 1:
            continue  # blocks that drift through the day would invent a pattern
        if max_steps is not None:
            is_short_enough = n_blocks <= max_steps
        else:
            is_short_enough = pairs * _work(_on_blocks(settings, width), n_blocks) <= COMPARED_STEPS
        if is_short_enough:
            return width
    return math.ceil(n_steps / 2)


def _block_means(fleet: Admitted, width: int) -> Admitted:
    if width == 1:
        return fleet
    starts = np.arange(0, fleet.matrix.shape[1], width)
    means = np.add.reduceat(fleet.matrix, starts, axis=1)
    means /= np.diff(starts, append=fleet.matrix.shape[1])
    rules = dataclasses.replace(fleet.rules, used=fleet.rules.used[starts])
    return dataclasses.replace(fleet, matrix=means, rules=rules)


def _warm_up(fleet: Admitted, settings: Settings, peel: Any) -> None:
    """Load and compile off the clock, with enough meters for the rounds of a large tree."""
    n_meters, n_steps = fleet.matrix.shape
    metric = settings.measure.on(n_steps)
    size = int(np.clip((WARM_UP_STEPS / metric.work(n_steps)) ** 0.5, 2, WARM_UP_METERS))
    if not is_dense(n_meters, n_steps, metric):
        size += DENSE_METERS
    fit(_sample(fleet, size), settings.afterwards(), 1, peel)


def each_fit(
    fleet: Admitted,
    plans: dict[str, Settings],
    n_clusters: int,
    peel: Any,
    max_steps: int | None = None,
    progress: Callback = None,
) -> Iterator[tuple[str, Grouping, dict[str, Any]]]:
    """Fit each method. Yields its name, the fit, and its row of figures."""
    n_meters, n_steps = fleet.matrix.shape
    check_n_clusters(n_clusters, n_meters)
    widths = {name: _block_width(fleet, plans[name], max_steps) for name in plans}
    plans = {name: _on_blocks(plans[name], widths[name]) for name in plans}
    costs = {}
    for name, settings in plans.items():
        work = _work(settings, math.ceil(n_steps / widths[name]))
        speed = get_backend(settings.backend).speed
        costs[name] = 1 + expected_seconds(n_pairs(n_meters), work, speed)
    reporter, total, done = Reporter(progress, "Comparing"), sum(costs.values()), 0.0
    reporter.expect(total, n_clusters)
    reporter(0, n_clusters, milestone=True)

    def report(name: str, now: Progress) -> None:
        reporter((done + now.fraction * costs[name]) / total, n_clusters)

    for name, settings in plans.items():
        own_peel = peel if name.startswith("hierarchical") else None
        own_fleet = _block_means(fleet, widths[name])
        _warm_up(own_fleet, settings, own_peel)
        settings = dataclasses.replace(settings, progress=functools.partial(report, name))
        started = time.perf_counter()
        model = fit(own_fleet, settings, n_clusters, own_peel)
        sizes = sorted(map(len, model.clusters.values()), reverse=True)
        seconds = time.perf_counter() - started
        amount, shape = variance_explained(fleet.matrix, model.clusters)
        row = {"sizes": tuple(sizes), "largest": sizes[0] / sum(sizes), "amount": amount}
        row |= {"shape": shape, "stability": model.stability.mean, "seconds": seconds}
        done += costs[name]
        yield name, model, row | {"steps": own_fleet.matrix.shape[1]}
    reporter(1, n_clusters, milestone=True)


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
    screen: bool = True,
    max_meters: int | None = None,
    max_steps: int | None = None,
    alpha: float | str = "auto",
    p: float = 0.1,
    weights: Weights = "uniform",
    band: int | None = None,
    sigma: float | str = "auto",
    memory: Memory = None,
    backend: Choice = None,
    client: Client = None,
    progress: Callback = None,
) -> pd.DataFrame:
    """Cluster one fleet by several methods, and describe each result.

    Parameters
    ----------
    methods : names
        "hierarchical", "kmedoids" or "kmeans", and after a colon any metric but RDPC.
    max_meters : int, optional
        A larger fleet is sampled, evenly by usage. By default it suits the dearest metric.
    max_steps : int, optional
        Longer series are averaged over blocks of steps. By default that happens only for a method
        that would take too long on 500 meters, as DTW and GAK do on a year of half-hours.
    X, n_clusters, peel, min_coverage, screen, memory, backend, client, progress
        As in `HierarchicalClustering`.
    alpha, p, weights, band, sigma
        As in `HierarchicalClustering`. Each reaches the methods that have it.

    Returns
    -------
    DataFrame, with a row for each method
        The clusters' `sizes` and the `largest` one's share; the share of the variance that they
        explain in `amount` (the readings) and in `shape` (normalised series); the `stability`
        under resampling; the fit's `seconds`, without compiling; and the `steps` that it saw.

    Examples
    --------
    >>> from gpuclust.datasets import load_example
    >>> table = compare(load_example(), 7, ["kmeans", "kmedoids"])
    >>> table["amount"].idxmax(), table["shape"].idxmax()
    ('kmeans', 'kmedoids')
    """
    measure = {"alpha": alpha, "p": p, "weights": weights, "band": band, "sigma": sigma}
    plans = plan_methods(methods, **measure, memory=memory, backend=backend, client=client)
    fleet = compared_meters(admit(as_readings(X), min_coverage, screen), plans.values(), max_meters)
    fits = each_fit(fleet, plans, n_clusters, peel, max_steps, progress)
    return comparison_table({name: row for name, _, row in fits})
