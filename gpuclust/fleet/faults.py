"""Finding meters that are dead or stuck: those that repeat one reading for weeks."""

from __future__ import annotations

import math

import numpy as np

from ..backend.protocol import Array
from .steps import DAY

# Model files hold a fault as its place in this table.
FAULTS = {
    "": "none",
    "stuck": "repeated one reading for two weeks or more",
    "dead": "read zero for two weeks or more",
}
SOUND, STUCK, DEAD = range(len(FAULTS))
FAULT_SECONDS = 14 * DAY
MONTH = 30 * DAY
LEAST_REPEATS = 3  # two months can be equal by chance
PROBES = 4


def _suspects(readings: Array, n_dead: int, n_stuck: int) -> Array:
    """Rule most meters out from a few columns: a long run covers several probes in a row."""
    n_probes = min(n_stuck, PROBES)
    probes = readings[:, :: n_stuck // n_probes]
    width = probes.shape[1]
    is_suspect = np.zeros(len(readings), bool)
    # Working on all rows as one is faster, and at worst adds a suspect. A gap may hide a repeat.
    probes = probes.ravel()
    may_repeat = ~((probes[1:] < probes[:-1]) | (probes[1:] > probes[:-1]))
    for _ in range(n_probes - 2):
        may_repeat = may_repeat[1:] & may_repeat[:-1]
    is_suspect[np.flatnonzero(may_repeat) // width] = True
    if n_dead < n_stuck:
        is_suspect[np.flatnonzero(readings == 0) // readings.shape[1]] = True
    return np.flatnonzero(is_suspect)


def find_faults(readings: Array, step_seconds: int) -> Array:
    """Return SOUND, STUCK or DEAD for each row of readings in time order. Gaps break no run."""
    n_dead = math.ceil(FAULT_SECONDS / step_seconds)
    n_stuck = max(n_dead, LEAST_REPEATS)
    faults = np.zeros(len(readings), np.uint8)
    suspects = _suspects(readings, n_dead, n_stuck)
    readings = readings[suspects]
    is_read = readings == readings
    values, owners = readings[is_read], np.repeat(suspects, np.count_nonzero(is_read, axis=1))
    starts_run = np.ones(len(values), bool)
    starts_run[1:] = (values[1:] != values[:-1]) | (owners[1:] != owners[:-1])
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=len(values))
    faults[owners[starts[lengths >= n_stuck]]] = STUCK
    long_runs = starts[lengths >= n_dead]
    faults[owners[long_runs[values[long_runs] == 0]]] = DEAD
    return faults
