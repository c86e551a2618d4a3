"""Figures of a TriGen search."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..tricluster.results import Results
from .page import GREY, INK, axes_or_new, colour, fitted, label_y, spaced_ticks

MAX_PANELS, MAX_NAMED, MAX_CURVES, MAX_POINTS = 6, 8, 30, 250


def tricluster(
    search: Any, number: int, ax: Axes | None = None, curves: str = "attributes"
) -> Axes:
    """Plot a tricluster's "attributes" as curves with a panel for each layer, or the reverse.

    For a demand cube these are the paper's month view and year view.
    """
    results: Results = fitted(search)
    if curves not in ("attributes", "layers"):
        raise ValueError(f"curves must be 'attributes' or 'layers', not {curves!r}")
    cube, indices, ax = results.cube, results.triclusters[number][:3], axes_or_new(ax)
    along, across = (1, 2) if curves == "attributes" else (2, 1)
    block = cube.values[np.ix_(*indices)].transpose(across, along, 0)
    block = block[..., :: -(-block.shape[2] // MAX_POINTS)]
    panels, names = ([cube.labels[axis][k][:12] for k in indices[axis]] for axis in (across, along))
    if len(panels) > MAX_PANELS:
        block, panels = np.median(block, axis=0)[None], [f"median of the {cube.names[across]}"]
    # NaN parts the panels, so that one line serves them all.
    padded = np.pad(block, ((0, 0), (0, 0), (0, block.shape[2] // 8 + 1)), constant_values=np.nan)
    lines, width = np.hstack(list(padded)), padded.shape[2]
    if len(names) <= MAX_NAMED:
        for k, (line, name) in enumerate(zip(lines, names)):
            ax.plot(line, color=colour(k), linewidth=1.1, label=name)
    else:
        ax.plot(lines[:: -(-len(lines) // MAX_CURVES)].T, color=GREY, linewidth=0.5, alpha=0.6)
        label = f"median of {len(lines):,} {cube.names[along]}"
        ax.plot(np.median(lines, axis=0), color=INK, linewidth=1.6, label=label)
    low, high = np.quantile(block, [0, 1 if len(names) <= MAX_NAMED else 0.99])
    if high > low:
        ax.set_ylim(
            low - 0.04 * (high - low), high + (0.2 + 0.15 * (len(names) > 4)) * (high - low)
        )
    legend = ax.legend(
        frameon=False,
        ncols=4,
        loc="upper left",
        fontsize=8,
        borderpad=0,
        borderaxespad=0,
        handlelength=1,
        columnspacing=0.8,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    centres = width * np.arange(len(panels)) + (block.shape[2] - 1) / 2
    ax.set_xticks(
        centres, panels, parse_math=False, fontsize=9 if len("".join(panels)) < 36 else 6.5
    )
    ax.tick_params("x", length=0)
    label_y(ax, "")
    return ax


def coverage(search: Any, ax: Axes | None = None, axis: int = 0) -> Axes:
    """Plot which instances (axis 0), attributes (1) or layers (2) each tricluster holds."""
    results: Results = fitted(search)
    labels, ax = results.cube.labels[axis], axes_or_new(ax)
    for number, found in enumerate(results.triclusters):
        own = found[:3][axis]
        runs = np.split(own, np.flatnonzero(np.diff(own) > 1) + 1)
        bars = [(run[0] - 0.5, max(len(run), len(labels) / 400)) for run in runs]
        ax.broken_barh(bars, (number - 0.35, 0.7), color=colour(number), linewidth=0)
    count = len(results.triclusters)
    ax.set(xlim=(-0.5, len(labels) - 0.5), ylim=(count - 0.5, -0.5), ylabel="Tricluster")
    ax.set_yticks(range(0, count, -(-count // 12)))
    spaced_ticks(ax, labels)
    ax.set_xlabel(results.cube.names[axis].capitalize())
    return ax
