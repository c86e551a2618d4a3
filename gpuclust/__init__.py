"""Fast, exact clustering of smart-meter fleets, on a GPU or a laptop.

The names below load on first use, so importing the package is cheap.
"""

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

__all__ = [
    "BudgetError",
    "HierarchicalClustering",
    "KMeans",
    "KMedoids",
    "TimePointClustering",
    "TriGen",
    "backend_info",
    "calendar_predictors",
    "cdist",
    "compare",
    "cut_tree",
    "datasets",
    "demand_cube",
    "fleet_cube",
    "linkage",
    "load",
    "pdist",
    "plot",
    "read_fleet",
    "timepoint_trees",
    "tricluster_scores",
    "write_report",
]

_HOMES = {
    "BudgetError": "gpuclust.memory",
    "HierarchicalClustering": "gpuclust.cluster.estimator",
    "KMeans": "gpuclust.cluster.centres.estimators",
    "KMedoids": "gpuclust.cluster.centres.estimators",
    "TimePointClustering": "gpuclust.timepoint.estimator",
    "TriGen": "gpuclust.tricluster.estimator",
    "backend_info": "gpuclust.backend",
    "calendar_predictors": "gpuclust.timepoint.calendar",
    "cdist": "gpuclust.distance.pairwise",
    "compare": "gpuclust.cluster.comparison",
    "cut_tree": "gpuclust.cluster.tree",
    "demand_cube": "gpuclust.tricluster.cube",
    "fleet_cube": "gpuclust.tricluster.cube",
    "linkage": "gpuclust.cluster.linkage",
    "load": "gpuclust.loading",
    "pdist": "gpuclust.distance.pairwise",
    "read_fleet": "gpuclust.fleet.read",
    "timepoint_trees": "gpuclust.timepoint.fleet",
    "tricluster_scores": "gpuclust.tricluster.scores",
    "write_report": "gpuclust.report.write",
}
__lazy_modules__ = {"gpuclust", *_HOMES.values()}

if TYPE_CHECKING or sys.version_info >= (3, 15):
    from . import datasets, plot
    from .backend import backend_info
    from .cluster.centres.estimators import KMeans, KMedoids
    from .cluster.comparison import compare
    from .cluster.estimator import HierarchicalClustering
    from .cluster.linkage import linkage
    from .cluster.tree import cut_tree
    from .distance.pairwise import cdist, pdist
    from .fleet.read import read_fleet
    from .loading import load
    from .memory import BudgetError
    from .report.write import write_report
    from .timepoint.calendar import calendar_predictors
    from .timepoint.estimator import TimePointClustering
    from .timepoint.fleet import timepoint_trees
    from .tricluster.cube import demand_cube, fleet_cube
    from .tricluster.estimator import TriGen
    from .tricluster.scores import tricluster_scores
else:  # earlier versions ignore __lazy_modules__, and would load everything for --help

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        if name in __all__:
            return import_module(f"gpuclust.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
