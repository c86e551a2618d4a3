"""One tree for all windows, and where each window's own tree departs from it."""

from __future__ import annotations

import statistics
from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array
from ..cluster.stability import cross_table
from .cells import Cells
from .rules import Box, inside
from .tree import RegressionTree, fit_tree

LEAST_SHARE = 0.01  # of a window's rows, that make an exception
SAME_CELLS = 0.8  # the Jaccard index from which two windows have the same exception


def consensus_tree(cells: Cells, moments: Array, trees: list[RegressionTree]) -> RegressionTree:
    """Pool the windows, each standardised, and prune to their median number of leaves.

    Pruning the pooled tree at cp itself can lose a split that most windows have.
    """
    varying = [k for k, tree in enumerate(trees) if tree.figures[0, 2] > 0]
    if len(varying) < 2:
        return trees[varying[0] if varying else 0]
    counts, sums, squares = moments[varying].transpose(2, 0, 1)
    n_rows = counts.sum(axis=1, keepdims=True)
    means = sums.sum(axis=1, keepdims=True) / n_rows
    variances = np.array([[trees[k].figures[0, 2]] for k in varying]) / n_rows
    centred = sums - means * counts
    pooled = [
        counts,
        centred / np.sqrt(variances),
        (squares - means * (sums + centred)) / variances,
    ]
    tree = fit_tree(cells, np.ascontiguousarray(np.sum(pooled, axis=1).T), 0.0, trees[0].cp / 10)
    return tree.pruned_to(statistics.median_low(trees[k].n_leaves for k in varying))


def explained(labels: Array, moments: Array) -> float:
    """Return the R² of a labelling of the cells, in one window."""
    counts, sums, squares = (np.bincount(labels, column) for column in moments.T)
    base = sums.sum() ** 2 / counts.sum()
    between = (sums**2 / np.maximum(counts, 1)).sum() - base
    return float(between / (squares.sum() - base)) if squares.sum() > base else 0.0


class Departure(NamedTuple):
    """Times of `cluster` that some windows put with `joins`, or by themselves if that is None."""

    box: Box
    cluster: int
    joins: int | None
    windows: list[int]
    shares: list[float]


def _departures_of(
    consensus: RegressionTree, tree: RegressionTree, table: Array, window: int
) -> list[Departure]:
    found = []
    for cluster, leaf in np.argwhere(table >= LEAST_SHARE * table.sum()).tolist():
        main = int(table[:, leaf].argmax())
        if main != cluster or table[cluster].argmax() != leaf:
            sides = consensus.boxes[consensus.leaves[cluster]], tree.boxes[tree.leaves[leaf]]
            box, share = [a & b for a, b in zip(*sides)], table[cluster, leaf] / table.sum()
            found.append(
                Departure(box, cluster, None if main == cluster else main, [window], [share])
            )
    return found


def departures(
    cells: Cells, moments: Array, trees: list[RegressionTree], consensus: RegressionTree
) -> list[Departure]:
    """List the exceptions, the most frequent first. A cluster and a leaf agree if each is the
    other's largest overlap."""
    labels, weights = consensus.labels(cells.codes), moments[:, :, 0].sum(axis=0)
    merged: list[Departure] = []
    for window, tree in enumerate(trees):
        table = cross_table(labels, tree.labels(cells.codes), moments[window, :, 0])
        for new in _departures_of(consensus, tree, table, window):
            own = inside(new.box, cells.codes)
            for k, old in enumerate(merged):
                other = inside(old.box, cells.codes)
                # Rare days differ from year to year, so equal exceptions are seldom identical.
                if (
                    new[1:3] == old[1:3]
                    and weights[own & other].sum() >= SAME_CELLS * weights[own | other].sum()
                ):
                    box = [a & b for a, b in zip(old.box, new.box)]
                    merged[k] = Departure(
                        box, *old[1:3], old.windows + new.windows, old.shares + new.shares
                    )
                    break
            else:
                merged.append(new)
    return sorted(merged, key=lambda departure: -sum(departure.shares))
