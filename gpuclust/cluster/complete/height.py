"""Choosing a round's height from a sample. A poor choice costs time, and never changes the tree."""

from __future__ import annotations

import math

import numpy as np

from ...backend.protocol import Array, Edges
from ...distance.space import Space
from ...distance.tiling import n_pairs
from .clusters import Clusters
from .compare import ALL, LOOK, deepen, deeper_edges

SAMPLED_EDGES = 300
DECIDING_SHARE = 0.1  # of large clusters' edges end up being computed exactly
# The host's work, in the pairs times steps that two cores' kernels do meanwhile:
ROUND_STEPS, METER_STEPS = 3e8, 5000  # on any round, and for each meter in it
EDGE_STEPS = 3000  # storing an edge and chaining over it
PROBE_STEPS = 10_000  # arranging the looks at an edge's clusters and at their near misses
DEVICE_PROBE_STEPS = 2000  # the same where the near misses stay on the device
# Edges may cost this share of comparing the leaders, plus this share of comparing all meters.
LEADER_SHARE, FLEET_SHARE = 0.4, 0.008


class HeightSample:
    """The closest pairs in a sample of clusters, with what they say about a round's cost.

    Large clusters make most of that cost, so they are likelier to be drawn.
    """

    def __init__(self, space: Space, clusters: Clusters, capacity: int) -> None:
        n_clusters = len(clusters.first)
        self._space, self._n_pairs = space, n_pairs(n_clusters)
        self._host_cost = space.executor.speed / space.work
        can_probe = space.backend.can_probe(space.formula, space.n_steps)
        self._probe_steps = DEVICE_PROBE_STEPS if can_probe else PROBE_STEPS
        self._max_edges = min(0.6 * capacity, 0.05 * self._n_pairs)
        n_edges = min(self._max_edges, self._work(0.2) / (EDGE_STEPS * self._host_cost))
        size = min(max(n_clusters * math.sqrt(SAMPLED_EDGES / n_edges), 128), math.sqrt(capacity))
        chances = np.minimum(size / 2 * (1 / n_clusters + clusters.sizes / space.n_meters), 1)
        drawn = np.random.default_rng(n_clusters).random(n_clusters) < chances
        drawn[:2] = True
        self._clusters, self._stands_for = clusters.take(drawn), 1 / chances[drawn]

        bounds = space.condensed(space.listing(self._clusters.leaders))
        starts = np.cumsum([0, *range(len(self._stands_for) - 1, 1, -1)])

        def pairs_at(places: Array) -> Edges:
            first = np.searchsorted(starts, places, "right") - 1
            second = places - starts[first] + first + 1
            return Edges(first.astype(np.int32), second.astype(np.int32), bounds[places])

        count = min(4 * SAMPLED_EDGES, len(bounds) - 1)
        closest = np.flatnonzero(bounds <= np.partition(bounds, count)[count])
        closest = closest[np.argpartition(bounds[closest], count)[: count + 1]]  # many may tie
        ceiling = self._affordable(self._look(pairs_at(closest), np.inf), 1).distance[-1]
        self._edges = self._look(pairs_at(np.flatnonzero(bounds <= ceiling)), ceiling)

    def _look(self, edges: Edges, height: float) -> Edges:
        return deeper_edges(self._space, self._clusters, edges, 1, LOOK, float(height))

    def _work(self, unscreened: float) -> float:
        n_meters = self._space.n_meters
        host = (ROUND_STEPS + METER_STEPS * n_meters) * self._host_cost
        fixed = FLEET_SHARE * n_pairs(n_meters) + host
        return LEADER_SHARE * unscreened * self._n_pairs + fixed

    def _affordable(self, edges: Edges, unscreened: float) -> Edges:
        edges = edges.take(np.argsort(edges.distance))

        def product(factors: Array) -> Array:
            return np.multiply(factors[edges.first], factors[edges.second], dtype=float)

        counts, pairs = product(self._stands_for), product(self._clusters.sizes)
        looks = product(np.minimum(self._clusters.sizes, LOOK))
        host = (EDGE_STEPS + self._probe_steps * (pairs > 1)) * self._host_cost
        costs = counts * (host + looks + DECIDING_SHARE * pairs)
        fits = (np.cumsum(counts) <= self._max_edges) & (np.cumsum(costs) <= self._work(unscreened))
        return edges.take(slice(fits.sum() + 1))

    def height(self, unscreened: float) -> float:
        """Return a height whose edges fit, and cost less than another round would.

        `unscreened` is the share of the leaders' pairs that a round has to compute.
        """
        return float(self._affordable(self._edges, unscreened).distance[-1])

    def sure_height(self) -> float:
        """Return one pair's exact distance. A round to that height is sure to merge something."""
        best = self._edges.take(self._edges.distance.argmin(0, keepdims=True))
        return float(deepen(self._space, self._clusters, best, LOOK, ALL, np.inf)[0])
