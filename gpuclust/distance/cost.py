"""Roughly how long distances will take, for an estimate before any have been timed."""

from __future__ import annotations

STEPS_PER_SECOND = 5e9  # in the steps of `Formula.work`, on two cores; metrics differ fourfold


def expected_seconds(n_pairs: float, work: float, speed: float) -> float:
    """Return the time for pairs that cost `work` each, at a back end's or an executor's `speed`."""
    return n_pairs * work / (STEPS_PER_SECOND * speed)
