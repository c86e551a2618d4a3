"""A fitted regression tree: its nodes, its pruning sequence, and the leaf of any cell."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from . import grow
from .cells import Cells, Predictor
from .grow import ABSENT, LEFT, RIGHT


@dataclass(frozen=True)
class RegressionTree:
    """Nodes in pre-order. `splits` is each one's predictor, or -1 for a leaf.

    `figures` has each node's rows, mean and sum of squared errors; `sides` where its levels go.
    """

    predictors: list[Predictor]
    splits: Array
    sides: Array
    figures: Array
    cp: float

    @functools.cached_property
    def ends(self) -> Array:
        """Where each node's subtree ends. That of a left child is where the right one stands."""
        ends = list(range(1, len(self.splits) + 1))
        for node in np.flatnonzero(self.splits >= 0)[::-1].tolist():
            ends[node] = ends[ends[node + 1]]
        return np.array(ends)

    @functools.cached_property
    def leaves(self) -> Array:
        """The leaves by rising mean. A label is a place in this list."""
        leaves = np.flatnonzero(self.splits < 0)
        return leaves[np.argsort(self.figures[leaves, 1], kind="stable")]

    @property
    def n_leaves(self) -> int:
        """The number of clusters."""
        return (len(self.splits) + 1) // 2

    def goes_left(self, node: int) -> Array:
        """Mark a split's levels. One that was absent follows the larger child."""
        sides = self.sides[node, : self.predictors[self.splits[node]].n_levels]
        is_larger = self.figures[node + 1, 0] >= self.figures[self.ends[node + 1], 0]
        return np.where(sides == ABSENT, is_larger, sides == LEFT)

    def labels(self, codes: Any) -> Array:
        """Return the label of each combination of levels; `codes` has a row for each predictor."""
        nodes = np.zeros(len(codes[0]), np.intp)
        for node in np.flatnonzero(self.splits >= 0).tolist():
            here = np.flatnonzero(nodes == node)
            is_left = self.goes_left(node)[codes[self.splits[node]][here]]
            nodes[here] = np.where(is_left, node + 1, self.ends[node + 1])
        labels = np.empty(len(self.splits), np.int64)
        labels[self.leaves] = np.arange(self.n_leaves)
        return labels[nodes]

    @functools.cached_property
    def boxes(self) -> list[list[Array]]:
        """For each node, a mask of the levels that reach it, for each predictor."""
        boxes = [[np.ones(p.n_levels, bool) for p in self.predictors] for _ in self.splits]
        for node in np.flatnonzero(self.splits >= 0).tolist():
            is_left = self.goes_left(node)
            for child, mask in ((node + 1, is_left), (self.ends[node + 1], ~is_left)):
                boxes[child] = list(boxes[node])
                boxes[child][self.splits[node]] = boxes[node][self.splits[node]] & mask
        return boxes

    @functools.cached_property
    def _collapses(self) -> list[tuple[int, float, int, float]]:
        """Collapse the subtree of least gain per split, again and again.

        Lists the node, that gain, and the splits and the error that are left.
        """
        errors, is_split, steps = self.figures[:, 2], self.splits >= 0, []
        gains, inner = np.zeros(len(errors)), np.flatnonzero(is_split)
        gains[inner] = errors[inner] - errors[inner + 1] - errors[self.ends[inner + 1]]
        while is_split[0]:
            inner = np.flatnonzero(is_split)
            sums = np.zeros((2, len(errors) + 1))
            np.cumsum([gains * is_split, is_split], axis=1, out=sums[:, 1:])
            gain, n_splits = sums[:, self.ends[inner]] - sums[:, inner]
            weakest = int((gain / n_splits).argmin())
            is_split[inner[weakest] : self.ends[inner[weakest]]] = False
            left = int(is_split.sum()), errors[0] - gains @ is_split
            steps.append((int(inner[weakest]), gain[weakest] / n_splits[weakest], *left))
        return steps

    @property
    def cp_table(self) -> pd.DataFrame:
        """rpart's table: the cp from which each smaller tree is best, its splits and its error."""
        total = self.figures[0, 2] or 1.0
        rows = [(gain / total, n, error / total) for _, gain, n, error in self._collapses[::-1]]
        last = self.figures[self.splits < 0, 2].sum() / total if self.figures[0, 2] else 1.0
        return pd.DataFrame(
            [*rows, (self.cp, self.n_leaves - 1, last)], columns=["cp", "n_splits", "rel_error"]
        )

    def pruned_to(self, n_leaves: int) -> RegressionTree:
        """Return the smallest tree of the pruning sequence that has at least `n_leaves`."""
        splits, is_kept = self.splits.copy(), np.ones(len(self.splits), bool)
        for node, _, n_splits, _ in self._collapses:
            if n_splits + 1 < n_leaves:
                break
            splits[node], is_kept[node + 1 : self.ends[node]] = -1, False
        return RegressionTree(
            self.predictors, splits[is_kept], self.sides[is_kept], self.figures[is_kept], self.cp
        )

    def _levels(self, node: int, side: int) -> Any:
        if self.splits[node] < 0:
            return None
        predictor = self.predictors[self.splits[node]]
        codes = np.flatnonzero(self.sides[node, : predictor.n_levels] == side)
        if not predictor.is_numeric:
            return [predictor.levels[code] for code in codes]
        edges = [-np.inf, *predictor.levels, np.inf]
        return pd.Interval(edges[codes[0]], edges[codes[-1] + 1])

    @property
    def nodes(self) -> pd.DataFrame:
        """The nodes, numbered as by rpart: the root is 1, and i has the children 2i and 2i + 1."""
        numbers, each = np.ones(len(self.splits), np.int64), range(len(self.splits))
        for node in np.flatnonzero(self.splits >= 0).tolist():
            numbers[[node + 1, self.ends[node + 1]]] = 2 * numbers[node], 2 * numbers[node] + 1
        table = pd.DataFrame(self.figures, pd.Index(numbers, name="node"), ["n", "mean", "sse"])
        table["leaf"] = self.splits < 0
        table["predictor"] = [self.predictors[k].name if k >= 0 else None for k in self.splits]
        for name, side in (("left", LEFT), ("right", RIGHT)):
            table[name] = pd.Series(
                [self._levels(node, side) for node in each], table.index, object
            )
        return table.astype({"n": int})


def fit_tree(cells: Cells, moments: Array, origin: float, cp: float) -> RegressionTree:
    """Fit a tree to one series' `cell_moments`."""
    room = grow.make_room(cells, int(moments[:, 0].sum()))
    n_nodes = grow.grow(cells.codes, grow.design(cells), moments, cp, room)
    splits, parents = room.links[:n_nodes, grow.PREDICTOR], room.links[:n_nodes, grow.PARENT]
    is_kept = [True] * n_nodes
    for node, parent in enumerate(parents[1:].tolist(), 1):
        is_kept[node] = is_kept[parent] and splits[parent] >= 0
    kept = np.flatnonzero(is_kept)
    counts, sums, squares = room.figures[kept, :3].T
    means = sums / np.maximum(counts, 1)
    figures = np.column_stack([counts, origin + means, np.maximum(squares - sums * means, 0)])
    n_levels = np.array([p.n_levels for p in cells.predictors] + [0])[splits[kept]]
    sides = np.where(
        np.arange(room.sides.shape[1]) < n_levels[:, None], room.sides[kept], np.int8(ABSENT)
    )
    return RegressionTree(cells.predictors, splits[kept], sides, figures, cp)
