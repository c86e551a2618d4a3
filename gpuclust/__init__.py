"""Fast, exact clustering of smart-meter fleets, on a GPU or a laptop.

The names below load on first use, so importing the package is cheap.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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

__version__ = "0.3.0"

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
    "BudgetError": ".memory",
    "HierarchicalClustering": ".cluster.estimator",
    "KMeans": ".cluster.centres.estimators",
    "KMedoids": ".cluster.centres.estimators",
    "TimePointClustering": ".timepoint.estimator",
    "TriGen": ".tricluster.estimator",
    "backend_info": ".backend",
    "calendar_predictors": ".timepoint.calendar",
    "cdist": ".distance.pairwise",
    "compare": ".cluster.comparison",
    "cut_tree": ".cluster.tree",
    "demand_cube": ".tricluster.cube",
    "fleet_cube": ".tricluster.cube",
    "linkage": ".cluster.linkage",
    "load": ".loading",
    "pdist": ".distance.pairwise",
    "read_fleet": ".fleet.read",
    "timepoint_trees": ".timepoint.fleet",
    "tricluster_scores": ".tricluster.scores",
    "write_report": ".report.write",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    if name in ("datasets", "plot"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
