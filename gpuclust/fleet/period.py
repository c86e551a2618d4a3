"""Which steps make up a fleet's period."""

from __future__ import annotations

import numpy as np

from ..backend.protocol import Array

LEAST_SHARE = 0.5  # of the meters that a usual step has


def common_steps(n_readings: Array) -> Array:
    """Mark the steps that enough meters have, given the number of readings at each.

    A usual step's number is that of the block of best-covered steps which says the most: its meters
    times the logarithm of its length. So neither one meter's long history decides it, nor the one
    day on which all meters were read.
    """
    ranked = np.sort(n_readings)[::-1]
    usual = ranked[np.argmax(ranked * np.log(np.arange(1, len(ranked) + 1)))]
    return (n_readings >= LEAST_SHARE * usual) & (n_readings > 0)
