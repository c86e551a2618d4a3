"""Fitting by any method, for the commands and the comparison."""

from __future__ import annotations

from typing import Any

from .admission import Admitted
from .centres.partition import fit_partition
from .grouping import Grouping
from .hierarchy import fit_hierarchy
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


def fit(fleet: Admitted, settings: Settings, n_clusters: Any, peel: Any = None) -> Grouping:
    """Cluster the admitted meters. Unless `peel` says otherwise, a tree's high users are peeled."""
    if settings.method not in METHODS[1:]:
        return fit_hierarchy(fleet, settings, n_clusters, True if peel is None else peel)
    if peel:
        raise ValueError(
            f"peel= is a parameter of the hierarchical method, not of {settings.method}"
        )
    return fit_partition(fleet, settings, n_clusters)
