"""Choosing a round's height from a sample. A poor choice costs time, and never changes the tree."""

from __future__ import annotations

import math

import numpy as np

from ...backend.protocol import Edges
from ...distance.space import Space
from ...distance.tiling import n_pairs
from .clusters import Clusters, exact_within

SAMPLED_EDGES = 256
EDGE_STEPS = 2000  # storing an edge and chaining over it, in pairs times steps of a kernel's work
PROBE_PAIRS = 200  # the looks at an edge's clusters and at their near misses, in pairs
# Edges may cost this share of comparing all leaders, plus this share of comparing all meters.
LEADER_SHARE, FLEET_SHARE = 0.25, 0.01


def choose_height(space: Space, clusters: Clusters, capacity: int) -> float:
    """Return a height whose edges fit, and cost about as much as another round would.

    It is the exact distance of some pair, so the round will merge something.
    """
    n_clusters, edge_cost = len(clusters.first), EDGE_STEPS / space.n_steps
    work = LEADER_SHARE * n_pairs(n_clusters) + FLEET_SHARE * n_pairs(space.n_meters)
    n_edges = min(0.6 * capacity, work / edge_cost, 0.05 * n_pairs(n_clusters))
    size = min(n_clusters * math.sqrt(SAMPLED_EDGES / n_edges), math.sqrt(capacity))
    size = min(max(int(size), 256), math.isqrt(capacity), n_clusters)
    sample = clusters.take(np.random.default_rng(0).choice(n_clusters, size, replace=False))
    scale = n_pairs(n_clusters) / n_pairs(size)

    def affordable(edges: Edges, slack: float = 1) -> Edges:
        edges = edges.take(np.argsort(edges.distance)[: math.ceil(slack * n_edges / scale)])
        pairs = np.multiply(sample.sizes[edges.first], sample.sizes[edges.second], dtype=float)
        costs = np.cumsum(edge_cost + pairs + PROBE_PAIRS * (pairs > 1)) * scale
        return edges.take(slice(np.searchsorted(costs, slack * work) + 1))

    first, second = (side.astype(np.int32) for side in np.triu_indices(size, 1))
    bounds = Edges(first, second, space.condensed(space.listing(sample.leaders)))
    count = min(math.ceil(2 * n_edges / scale), len(first) - 1)
    likely = affordable(bounds.take(np.argpartition(bounds.distance, count)[: count + 1]), slack=2)
    ceiling = float(affordable(exact_within(space, sample, likely, 1, np.inf)).distance[-1])
    closer = exact_within(space, sample, bounds.take(bounds.distance <= ceiling), 1, ceiling)
    return float(affordable(closer).distance[-1])
