"""Fitting by any method, for the commands and the comparison."""

from __future__ import annotations

from typing import Any

from ..distance.precision import requested_dtype
from ..memory import host_budget
from .admission import Admitted, RoomCheck
from .centres.partition import fit_partition, require_partition_room
from .grouping import Grouping
from .hierarchy import fit_hierarchy
from .linkage import require_tree_room
from .settings import Settings

METHODS = "hierarchical", "kmedoids", "kmeans"


def method_settings(method: str, **given: Any) -> Settings:
    """Return the settings of a method. `given` may name a `linkage`, and a metric's parameters."""
    if method not in METHODS:
        raise ValueError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    if method == "hierarchical":
        return Settings.of(method=given.pop("linkage", "complete"), **given)
    if "linkage" in given:
        raise ValueError(f"linkage is a parameter of the hierarchical method, not of {method}")
    if method == "kmeans" and given.setdefault("metric", "euclidean") != "euclidean":
        raise ValueError(f"kmeans is Euclidean. For the metric {given['metric']}, use kmedoids.")
    return Settings.of(method=method, **given)


def room_check(settings: Settings, n_clusters: Any) -> RoomCheck:
    """Return a function that refuses a fleet's shape, if the method cannot fit it in the budget."""
    if settings.method in METHODS[1:]:
        return lambda shape: require_partition_room(shape, settings, n_clusters)
    dtype = requested_dtype(settings.dtype)
    return lambda shape: require_tree_room(shape, settings, dtype, host_budget(settings.memory))


def fit(fleet: Admitted, settings: Settings, n_clusters: Any, peel: Any = None) -> Grouping:
    """Cluster the admitted meters. Unless `peel` says otherwise, a tree's high users are peeled."""
    if settings.method not in METHODS[1:]:
        return fit_hierarchy(fleet, settings, n_clusters, True if peel is None else peel)
    if peel:
        raise ValueError(
            f"peel= is a parameter of the hierarchical method, not of {settings.method}"
        )
    return fit_partition(fleet, settings, n_clusters)
