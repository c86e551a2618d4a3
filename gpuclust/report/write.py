"""`write_report`."""

from __future__ import annotations

__lazy_modules__ = {
    "gpuclust.report.clusters",
    "gpuclust.report.timepoints",
    "gpuclust.report.triclusters",
}

import os
from pathlib import Path
from typing import Any

from ..files import replacing
from .clusters import report_page as clusters_page
from .page import fitted
from .timepoints import report_page as time_points_page
from .triclusters import report_page as triclusters_page


def write_report(model: Any, path: str | os.PathLike[str]) -> None:
    """Write the report.html of the commands, for a fitted estimator."""
    result = fitted(model)
    match type(result).__name__:  # by name, so that one method's report loads no other method
        case "Hierarchy" | "Partition":
            page = clusters_page(result, result.source)
        case "Periods":
            page = time_points_page(result, {})
        case "Results":
            page = triclusters_page(result, {})
        case _:
            raise TypeError(f"expected a fitted gpuclust estimator, not {type(model).__name__}")
    with replacing(Path(path)) as file:
        file.write(page.encode())
