"""report.html for a TriGen search."""

from __future__ import annotations

import functools
from typing import Any

from ..tricluster.results import Results
from . import tricluster_figures as figures
from .page import render, svg

MAX_CARDS = 20


def report_page(results: Results, source: dict[str, Any]) -> str:
    """Return the page. `source` says how the cube's readings were read."""
    names = results.cube.names
    plots = [
        [
            svg(
                functools.partial(figures.tricluster, results, number, curves=curves),
                f"Tricluster {number}: its {name}",
                2.2,
            )
            for curves, name in zip(("attributes", "layers"), names[1:])
        ]
        for number in range(min(len(results.triclusters), MAX_CARDS))
    ]
    coverage = [
        svg(
            functools.partial(figures.coverage, results, axis=axis),
            f"The {name} of each tricluster",
        )
        for axis, name in enumerate(names)
    ]
    n_beating = sum(found.beats_chance for found in results.triclusters)
    return render(
        "triclusters.html",
        results=results,
        names=names,
        plots=plots,
        coverage=coverage,
        n_beating=n_beating,
        source=source,
    )
