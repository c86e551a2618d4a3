"""Fast, exact clustering of smart-meter fleets, on a GPU or a laptop.

The names below load on first use, so importing the package is cheap.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets, plot
    from .backend import backend_info
    from .cluster.estimator import HierarchicalClustering, load
    from .cluster.linkage import linkage
    from .cluster.tree import cut_tree
    from .distance.pairwise import cdist, pdist
    from .fleet.read import read_fleet
    from .memory import BudgetError
    from .report.write import write_report
    from .tricluster.cube import demand_cube, fleet_cube
    from .tricluster.estimator import TriGen
    from .tricluster.scores import tricluster_scores

__all__ = [
    "BudgetError",
    "HierarchicalClustering",
    "TriGen",
    "backend_info",
    "cdist",
    "cut_tree",
    "datasets",
    "demand_cube",
    "fleet_cube",
    "linkage",
    "load",
    "pdist",
    "plot",
    "read_fleet",
    "tricluster_scores",
    "write_report",
]

_HOMES = {
    "BudgetError": ".memory",
    "HierarchicalClustering": ".cluster.estimator",
    "TriGen": ".tricluster.estimator",
    "backend_info": ".backend",
    "cdist": ".distance.pairwise",
    "cut_tree": ".cluster.tree",
    "demand_cube": ".tricluster.cube",
    "fleet_cube": ".tricluster.cube",
    "linkage": ".cluster.linkage",
    "load": ".cluster.estimator",
    "pdist": ".distance.pairwise",
    "read_fleet": ".fleet.read",
    "tricluster_scores": ".tricluster.scores",
    "write_report": ".report.write",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    if name in ("datasets", "plot"):
        return import_module(f".{name}", __name__)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
