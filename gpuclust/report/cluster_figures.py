"""Figures of a fleet's clusters."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from ..backend.protocol import Array
from ..cluster.grouping import Grouping
from ..cluster.hierarchy import Hierarchy
from ..cluster.tree import crown
from ..cluster.views import View, shown_members, views
from .page import GREY, INK, axes_or_new, colour, fitted, label_y, spaced_ticks

MAX_LEAVES = 40


def _curve(model: Grouping, values: Array, ax: Axes) -> None:
    ks, k = np.arange(1, len(values) + 1), model.choice[0]
    ax.plot(ks, values, "o-", color=INK, markersize=3, linewidth=1.2)
    if k <= len(values):
        ax.axvline(k, color=colour(1), linestyle="--", linewidth=1, label=f"chosen: {k}")
    ax.set_xlabel("Number of clusters, k")
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))


def elbow(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the sum of distances within clusters against k, and ring the first three elbows."""
    model, ax = fitted(model), axes_or_new(ax)
    within, elbows = model.scores.within, np.array(model.scores.elbows()[:3], int)
    shares = 100 * within / (within[0] or 1)
    _curve(model, shares, ax)
    if len(elbows):
        ax.plot(
            elbows,
            shares[elbows - 1],
            "o",
            color=colour(0),
            fillstyle="none",
            markersize=11,
            label="elbows",
        )
    ax.set_ylim(0, 105)
    label_y(ax, "Distance within clusters, %")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, loc="upper right")
    return ax


def silhouettes(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the mean silhouette against k."""
    model, ax = fitted(model), axes_or_new(ax)
    _curve(model, model.scores.silhouettes, ax)
    ax.set_ylim(np.nanmin([0, *model.scores.silhouettes]), 1)
    label_y(ax, "Mean silhouette")
    return ax


def dendrogram(model: Any, ax: Axes | None = None, n_leaves: int = 20) -> Axes:
    """Plot the top of the tree, without peeled meters. A leaf shows its number of meters."""
    if not isinstance(model := fitted(model), Hierarchy):
        raise ValueError("only HierarchicalClustering has a tree to draw")
    ax = axes_or_new(ax)
    (leaves, tree), k = model.regular, model.choice[0]
    n_leaves = min(max(n_leaves, min(k, MAX_LEAVES)), len(leaves))
    groups, top = crown(tree, n_leaves)
    children, order, waiting = top[:, :2].astype(int), [], [2 * n_leaves - 2]
    while waiting:
        if (node := waiting.pop()) < n_leaves:
            order.append(node)
        else:
            waiting += children[node - n_leaves].tolist()
    labels = model.leaf_labels[leaves[np.unique(groups, return_index=True)[1]]]
    xs, ys = np.argsort(order).tolist(), [0.0] * n_leaves
    colours, lines = [colour(label) if k <= n_leaves else GREY for label in labels], []
    inks: list[str] = []
    for (a, b), height in zip(children, top[:, 2]):
        is_inside = len(xs) < 2 * n_leaves - k
        lines += [[(xs[c], ys[c]), (xs[c], height)] for c in (a, b)]
        lines.append([(xs[a], height), (xs[b], height)])
        xs.append((xs[a] + xs[b]) / 2)
        ys.append(height)
        colours.append(colours[a] if is_inside else GREY)
        inks += colours[a], colours[b], colours[-1]
    ax.add_collection(LineCollection(lines, colors=inks, linewidths=1.3))
    if 1 < k < n_leaves:
        ax.axhline(top[-k:][:2, 2].mean(), color=INK, linestyle="--", linewidth=0.8)
    sizes = np.bincount(groups)[order]
    text = [f"{size:,}" if size < 10_000 else f"{size / 1000:.0f}k" for size in sizes]
    ax.set_xticks(range(n_leaves), text, rotation=90, fontsize=8 if n_leaves <= 24 else 6)
    ax.set(xlim=(-0.7, n_leaves - 0.3), ylim=(0, 1.05 * max(ys) or 1))
    label_y(ax, "Distance at which they join")
    return ax


class Bands:
    """Draws clusters in one view, each beside the fleet's median."""

    def __init__(self, model: Grouping, view: View) -> None:
        self._model, self.view = model, view
        self._fleet_median = self._quantiles(np.arange(len(model.usage)))[1]

    def _quantiles(self, leaves: Array) -> Array:
        members = shown_members(self._model.fleet, self._model.usage, leaves)
        return np.quantile(self.view.of(members), [0.1, 0.5, 0.9], axis=0)

    def draw(self, number: int, ax: Axes) -> Axes:
        """Plot a cluster's median, and the band that holds 80% of its meters."""
        low, median, high = self._quantiles(self._model.clusters[number])
        xs = np.arange(len(median))
        ax.fill_between(xs, low, high, color=colour(number), alpha=0.18, linewidth=0)
        ax.plot(xs, self._fleet_median, color=GREY, linestyle="--", linewidth=1)
        ax.plot(xs, median, color=colour(number), linewidth=1.6, marker="o" * (len(xs) == 1))
        spaced_ticks(ax, self.view.names)
        ax.set_xlabel(self.view.title)
        ax.margins(x=0.01)
        ax.set_ylim(bottom=min(ax.get_ylim()[0], 0) if low.min() < 0 else 0)
        label_y(ax, self._model.source.get("unit") or "Reading")
        return ax


def cluster(model: Any, number: int, ax: Axes | None = None, view: str = "span") -> Axes:
    """Plot a cluster's median and the band that holds 80% of its meters, beside the fleet's median.

    `view` is "span", or for steps shorter than a day also "day".
    """
    model = fitted(model)
    available = views(model.fleet)
    if number not in model.clusters:
        raise ValueError(f"there is no cluster {number}")
    if view not in available:
        raise ValueError(f"view must be one of {', '.join(available)}, not {view!r}")
    return Bands(model, available[view]).draw(number, axes_or_new(ax))
