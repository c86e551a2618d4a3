"""SciPy's linkage matrix: building it from merges, and cutting it. Nothing here recurses."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from ..backend import to_host
from ..backend.protocol import Array, Edges
from ..compiling import compiled
from ..fleet.canonical import Canonical


@compiled
def _number_nodes(first: Array, second: Array, nodes: Array, sizes: Array, tree: Array) -> None:
    for k in range(len(tree)):
        a, b = first[k], second[k]
        sizes[a] += sizes[b]
        tree[k, 0], tree[k, 1] = min(nodes[a], nodes[b]), max(nodes[a], nodes[b])
        tree[k, 3], nodes[a] = sizes[a], len(nodes) + k


def linkage_matrix(merges: Edges, canonical: Canonical) -> Array:
    """Build the tree from merges of the distinct series, each named by its clusters' first members.

    Identical meters join at height 0. Sorting by (height, first members) puts the merges in the
    order in which a greedy algorithm would have found them.
    """
    places, copies = np.flatnonzero(canonical.is_new), np.flatnonzero(~canonical.is_new)
    # A copy joins whichever cluster its original is in at height 0.
    owners, at_zero = places.copy(), merges.take(merges.distance == 0)
    owners[at_zero.second] = places[at_zero.first]
    originals = owners[np.searchsorted(places, copies) - 1]
    first = np.concatenate([originals, places[merges.first]])
    second = np.concatenate([copies, places[merges.second]])
    heights = np.concatenate([np.zeros(len(copies)), merges.distance])
    order = np.argsort(first * len(canonical.rows) + second)
    order = order[np.argsort(heights[order], kind="stable")]
    tree = np.empty((len(order), 4))
    tree[:, 2] = heights[order]
    nodes = canonical.rows.copy()
    _number_nodes(first[order], second[order], nodes, np.ones_like(nodes), tree)
    return tree


def roots(parents: Array) -> Array:
    """Follow every pointer to a node that points at itself."""
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents


def branch(tree: Array, node: int) -> tuple[Array, Array]:
    """Return the leaves under a node, in order, and the linkage matrix of those alone."""
    n_meters = len(tree) + 1
    if node == 2 * n_meters - 2:
        return np.arange(n_meters), tree
    children, parents = tree[: max(node + 1 - n_meters, 0), :2].astype(np.intp), np.arange(node + 1)
    parents[children] = n_meters + np.arange(len(children))[:, None]
    nodes = np.flatnonzero(roots(parents) == node)
    merges = tree[nodes[nodes >= n_meters] - n_meters]
    merges[:, :2] = np.searchsorted(nodes, merges[:, :2])
    return nodes[nodes < n_meters], merges


def check_n_clusters(n_clusters: Any, n_meters: int) -> None:
    """Raise unless `n_meters` can be cut into `n_clusters`."""
    whole = isinstance(n_clusters, numbers.Integral) and not isinstance(n_clusters, bool)
    if not whole or not 1 <= n_clusters <= n_meters:
        raise ValueError(
            f"the number of clusters (n_clusters, -k) must be a whole number from 1 to "
            f"{n_meters:,}, the number of meters to cluster, not {n_clusters!r}"
        )


def cut_tree(tree: Any, n_clusters: int) -> Array:
    """Cut a linkage matrix into exactly `n_clusters`, by undoing its last merges.

    SciPy's `fcluster` cuts at a height instead, and so returns fewer clusters where merges tie.

    Returns
    -------
    array of shape (meters,)
        Cluster numbers from 0, in the order of each cluster's first meter.

    Examples
    --------
    >>> cut_tree([[0, 2, 0.5, 2], [1, 3, 4.0, 3]], 2)
    array([0, 1, 0])
    """
    tree = np.asarray(to_host(tree))
    if tree.ndim != 2 or tree.shape[1] != 4:
        raise ValueError(f"expected a linkage matrix of shape (meters - 1, 4), not {tree.shape}")
    n_meters = len(tree) + 1
    check_n_clusters(n_clusters, n_meters)
    children = tree[: n_meters - n_clusters, :2].astype(np.intp)
    parents, nodes = np.arange(2 * n_meters), n_meters + np.arange(len(children))[:, None]
    if not ((children >= 0) & (children < nodes)).all():
        raise ValueError("not a linkage matrix: a row joins a cluster that does not exist yet")
    parents[children] = nodes
    _, firsts, labels = np.unique(roots(parents)[:n_meters], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[labels]


def crown(tree: Array, n_clusters: int) -> tuple[Array, Array]:
    """Return a cut's labels, and the merges above it as a linkage matrix of those clusters."""
    n_meters, labels = len(tree) + 1, cut_tree(tree, n_clusters)
    top, first_node = tree[n_meters - n_clusters :].copy(), 2 * n_meters - n_clusters
    # The first child of a node, followed down, is one of its leaves.
    leaves = roots(np.concatenate([np.arange(n_meters), tree[:, 0].astype(np.intp)]))
    children = top[:, :2].astype(np.intp)
    is_above = children >= first_node
    top[:, :2] = np.where(is_above, children - first_node + n_clusters, labels[leaves[children]])
    return labels, top
