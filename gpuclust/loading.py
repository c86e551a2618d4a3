"""`load`."""

from __future__ import annotations

__lazy_modules__ = {
    "gpuclust.cluster.centres.estimators",
    "gpuclust.cluster.estimator",
    "gpuclust.timepoint.estimator",
}

import os
from pathlib import Path
from typing import Any

from .archive import open_model_file
from .cluster.centres.estimators import restore as restore_centres
from .cluster.estimator import restore as restore_hierarchy
from .timepoint.estimator import restore as restore_time_points

ESTIMATORS = "HierarchicalClustering", "KMeans", "KMedoids", "TimePointClustering"


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` or a command wrote, as a fitted estimator. No code in it is run."""
    with open_model_file(Path(path), *ESTIMATORS) as (header, arrays):
        match header["estimator"]:
            case "HierarchicalClustering":
                return restore_hierarchy(header, arrays)
            case "TimePointClustering":
                return restore_time_points(header, arrays)
            case _:
                return restore_centres(header, arrays)
