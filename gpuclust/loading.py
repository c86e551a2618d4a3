"""`load`."""

from __future__ import annotations

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from .archive import open_model_file

_HOMES = {
    "HierarchicalClustering": ".cluster.estimator",
    "KMeans": ".cluster.centres.estimators",
    "KMedoids": ".cluster.centres.estimators",
    "TimePointClustering": ".timepoint.estimator",
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` or a command wrote, as a fitted estimator. No code in it is run."""
    with open_model_file(Path(path), *_HOMES) as (header, arrays):
        return import_module(_HOMES[header["estimator"]], __package__).restore(header, arrays)
