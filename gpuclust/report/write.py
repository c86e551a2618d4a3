"""`write_report`."""

from __future__ import annotations

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from ..files import replacing
from .page import fitted

# By name, so that one method's report loads no other method.
_PAGES = {
    "Hierarchy": ".clusters",
    "Partition": ".clusters",
    "Periods": ".timepoints",
    "Results": ".triclusters",
}


def write_report(model: Any, path: str | os.PathLike[str]) -> None:
    """Write the report.html of the commands, for a fitted estimator."""
    result = fitted(model)
    if (module := _PAGES.get(type(result).__name__)) is None:
        raise TypeError(f"expected a fitted gpuclust estimator, not {type(model).__name__}")
    page = import_module(module, __package__).report_page(result, getattr(result, "source", {}))
    with replacing(Path(path)) as file:
        file.write(page.encode())
