"""From a fleet with gaps to a cluster and a status for every meter."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array
from ..fleet.readings import Readings, refuse_cells, refuse_repeated_ids
from .linkage import Settings, Tree, build_tree
from .tree import check_n_clusters, cut_tree

STATUSES = {
    "ok": "clustered",
    "constant": "clustered; they never vary, so their correlation with the rest counts as 0",
    "gaps": "left out for missing readings",
    "empty": "left out for having no readings",
}


class Hierarchy(NamedTuple):
    """A label and a status for every input row, and the tree over the rows with a label."""

    labels: Array
    statuses: Array
    mean_readings: Array  # of each cluster
    tree: Tree


def _statuses(matrix: Array) -> Array:
    missing = np.isnan(matrix)
    conditions = [missing.all(axis=1), missing.any(axis=1), (matrix == matrix[:, :1]).all(axis=1)]
    names = np.array(["empty", "gaps", "constant", "ok"], object)
    return names[np.select(conditions, [0, 1, 2], 3)]


def _number_by_usage(labels: Array, matrix: Array) -> tuple[Array, Array]:
    """Renumber clusters by rising mean reading. Returns the labels, and those means."""
    usage = matrix.mean(axis=1, dtype=np.float64)
    order = np.argsort(usage)  # summed in this order, the means do not depend on the rows' order
    means = np.bincount(labels[order], usage[order]) / np.bincount(labels)
    ranking = np.argsort(means, kind="stable")
    return np.argsort(ranking)[labels], means[ranking]


def fit_hierarchy(fleet: Readings, n_clusters: int, settings: Settings) -> Hierarchy:
    """Cluster the meters that have every reading, and label the others -1."""
    if fleet.ids is not None:
        refuse_repeated_ids(fleet.ids)
    refuse_cells(fleet, np.isinf(fleet.matrix), "Correct it, or leave the cell empty (NaN).")
    statuses = _statuses(fleet.matrix)
    complete = np.flatnonzero(~np.isnan(fleet.matrix).any(axis=1))
    if len(statuses) == 0:
        raise ValueError("there are no meters to cluster")
    if len(complete) == 0:
        n_missing = np.isnan(fleet.matrix).sum(axis=0)
        raise ValueError(
            f"every meter has a gap (NaN); {fleet.step(int(n_missing.argmax()))} lacks the most "
            f"readings, {n_missing.max():,} of {len(statuses):,}. Fill or drop such columns."
        )
    check_n_clusters(n_clusters, len(complete))
    kept = fleet if len(complete) == len(statuses) else fleet.take(complete)
    tree, labels = build_tree(kept, settings), np.full(len(statuses), -1)
    labels[complete], means = _number_by_usage(cut_tree(tree.matrix, n_clusters), kept.matrix)
    return Hierarchy(labels, statuses, means, tree)
