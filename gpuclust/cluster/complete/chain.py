"""The nearest-neighbour chain on a sparse graph: every merge that the edges allow.

Two clusters without an edge are too far apart for this round, and so is anything that they grow
into. A merge therefore keeps only the neighbours that both parts have, at the larger distance.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...backend.protocol import Array, Edges
from ...compiling import compiled, subroutine
from ...threads import spans

BATCH = 1 << 24  # edges to handle before Python gets a chance to see Ctrl-C


class _Graph(NamedTuple):
    """Cluster c's edges are ``lists[starts[c] : stops[c]]``; a dropped edge's distance is inf."""

    starts: Array
    stops: Array
    lists: Array
    ends: Array  # of each edge, combined by exclusive or
    distances: Array
    first: Array  # each cluster's first member
    marks: Array
    chain: Array


@compiled
def _count(first: Array, second: Array, degrees: Array) -> None:
    for edge in range(len(first)):
        degrees[first[edge]] += 1
        degrees[second[edge]] += 1


@compiled
def _enlist(first: Array, second: Array, start: int, stop: int, stops: Array, lists: Array) -> None:
    for edge in range(start, stop):
        a, b = first[edge], second[edge]
        lists[stops[a]] = lists[stops[b]] = edge
        stops[a] += 1
        stops[b] += 1
        first[edge] = a ^ b


@subroutine
def _nearest(graph: Any, a: int) -> tuple[int, Any]:
    """Return the nearest neighbour, or -1, and its distance. Clears the list of dropped edges."""
    _, stops, lists, ends, distances, first, _, _ = graph
    kept, nearest, least = graph.starts[a], -1, np.inf
    for k in range(kept, stops[a]):
        edge = lists[kept] = lists[k]
        distance = distances[edge]
        kept += distance < np.inf
        if distance <= least and distance < np.inf:
            b = ends[edge] ^ a
            if distance < least or first[b] < first[nearest]:
                nearest, least = b, distance
    stops[a] = kept
    return nearest, least


@subroutine
def _merge(graph: Any, a: int, b: int) -> None:
    """Merge b into a. Neither list holds a dropped edge."""
    starts, stops, lists, ends, distances, _, marks, _ = graph
    for k in range(starts[b], stops[b]):
        edge = lists[k]
        marks[ends[edge] ^ b], distances[edge] = distances[edge], np.inf
    for k in range(starts[a], stops[a]):
        edge = lists[k]
        distances[edge] = max(distances[edge], marks[ends[edge] ^ a])
    for k in range(starts[b], stops[b]):
        marks[ends[lists[k]] ^ b] = np.inf
    stops[b] = starts[b]


@compiled
def _advance(
    graph: Any, start: int, depth: int, merges: Any, count: int, batch: int
) -> tuple[int, int, int]:
    """Follow chains until a batch of work is done. Returns where to go on."""
    chain, first, work = graph.chain, graph.first, 0
    while start < len(first) and work < batch:
        if depth == 0:
            chain[0], depth = start, 1
        a = chain[depth - 1] + 0
        work += graph.stops[a] - graph.starts[a]
        b, distance = _nearest(graph, a)
        if b < 0:  # a merge further down the chain may have taken its last neighbour
            start, depth = start + (a == start), depth - 1
        elif depth == 1 or chain[depth - 2] != b:
            chain[depth], depth = b, depth + 1
        else:
            _nearest(graph, b)
            if first[b] < first[a]:
                a, b = b, a
            merges.first[count], merges.second[count] = first[a], first[b]
            merges.distance[count], count, depth = distance, count + 1, depth - 2
            _merge(graph, a, b)
    return start, depth, count


def sparse_merges(edges: Edges, first: Array) -> Edges:
    """Return the merges, by first members, of clusters joined by `edges`, which are used up."""
    n_clusters, dtype = len(first), edges.distance.dtype
    degrees, batches = np.zeros(n_clusters, np.int64), spans(0, len(edges.first), BATCH)
    for start, stop in batches:
        _count(edges.first[start:stop], edges.second[start:stop], degrees)
    starts = np.cumsum(degrees) - degrees
    stops, lists = starts.copy(), np.empty(2 * len(edges.first), np.int32)
    for start, stop in batches:
        _enlist(edges.first, edges.second, start, stop, stops, lists)
    marks = np.full(n_clusters, np.inf, dtype)
    graph = _Graph(starts, stops, lists, edges.first, edges.distance, first, marks, degrees)
    merges = Edges.empty(n_clusters, dtype)
    start = depth = count = 0
    while start < n_clusters:
        start, depth, count = _advance(graph, start, depth, merges, count, BATCH)
    return merges.take(slice(count))
