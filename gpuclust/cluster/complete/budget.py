"""Sharing a memory budget among the readings, a round's edges and the final matrix."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ...distance.metrics import Metric
from ...distance.prepare import prepared_bytes
from ...distance.screen import block_size
from ...memory import require

METER_WORDS = 50  # floats or indices a meter: its sketch, orders, merges, and copies of those
EDGE_WORDS = 7  # three in the store, two in the adjacency lists, the rest on its way there
MAX_EDGES = 1 << 30  # their indices are int32
DENSE_METERS = 2000  # a fleet this small is done before a round has paid for itself
DENSE_FACTOR = 8  # times the root of the fleet: the clusters at which a matrix beats more rounds
DENSE_STEPS = 1000  # with series this long, storing a distance is far cheaper than computing it
DENSE_WARPING = 4000  # the same for DTW, in steps of work; its screen pays for longer


class Plan(NamedTuple):
    """The edges that a round may hold, and the number of clusters at which the rounds end."""

    capacity: int
    dense_clusters: int


def is_dense(n_meters: int, n_steps: int, metric: Metric) -> bool:
    """Say whether the whole matrix, if it fits, beats the rounds."""
    is_dear = metric.work(n_steps) >= (DENSE_WARPING if metric.kind.warps else DENSE_STEPS)
    return n_meters <= DENSE_METERS or is_dear or not metric.has_bounds


def plan_memory(
    n_meters: int, n_steps: int, metric: Metric, dtype: np.dtype[Any], budget: int
) -> Plan:
    """Divide the budget, or refuse it."""
    word = dtype.itemsize
    fixed = prepared_bytes((n_meters, n_steps), metric, dtype) + METER_WORDS * word * n_meters
    matrix = 1.5 * word * n_meters**2
    if is_dense(n_meters, n_steps, metric) and fixed + matrix <= budget:
        return Plan(0, n_meters)
    least = min(16 * block_size(n_meters) ** 2 * EDGE_WORDS * word, matrix)
    job = f"Complete linkage of {n_meters:,} meters with {n_steps:,} steps"
    require(fixed + least, budget, job, "Raise memory=, or use fewer steps.")
    spare = budget - fixed
    # With up to two groups a cluster: ten matrices' worth of bounds, and four series of centres.
    fitting = min(math.sqrt(spare / (16 * word)), spare / (12 * word * n_steps))
    wanted = min(DENSE_FACTOR * math.sqrt(n_meters), 8000, n_meters / 2)
    return Plan(min(spare // (EDGE_WORDS * word), MAX_EDGES), max(int(min(fitting, wanted)), 1))
