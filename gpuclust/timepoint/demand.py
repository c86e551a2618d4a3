"""The demand series that a fit uses: checked, screened, and for a fleet averaged."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from ..fleet.period import common_steps
from ..fleet.screening import find_false_readings, usual_peak_for
from ..threads import spans

LARGEST = 1e100
BATCH_READINGS = 1 << 20


def demand_values(demand: Any, screen: bool) -> tuple[Array, Array]:
    """Return a Series' readings with NaN for the false ones, and the positions of those."""
    if not isinstance(demand, pd.Series) or not isinstance(demand.index, pd.DatetimeIndex):
        raise ValueError(
            "demand must be a Series on a DatetimeIndex. For a fleet, see timepoint_trees"
        )
    if demand.dtype.kind not in "biuf":
        raise ValueError(f"demand must hold numbers, not {demand.dtype}")
    values = demand.to_numpy(np.float64, na_value=np.nan)
    if len(values) == 0 or np.isnan(low := np.fmin.reduce(values, keepdims=True)):
        raise ValueError("demand has no readings")
    high = np.fmax.reduce(values, keepdims=True)
    if max(high[0], -low[0]) > LARGEST:
        place = int((np.abs(values) > LARGEST).argmax())
        raise ValueError(f"demand is {values[place]} at {demand.index[place]}")
    false = find_false_readings(values[None], usual_peak_for(screen), (low, high))
    return false.removed_from(values[None])[0], false.columns


def mean_demand(fleet: pd.DataFrame) -> pd.Series:
    """Return the mean of a fleet's meters, or NaN at a step that few of them have.

    Each meter counts by its departure from its own mean, so the result does not fall whenever a
    large one has a gap.
    """
    matrix, n_steps = fleet.to_numpy(), fleet.shape[1]
    departures, counts, means = np.zeros(n_steps), np.zeros(n_steps, np.int64), []
    for start, stop in spans(0, len(matrix), BATCH_READINGS // n_steps):
        rows = matrix[start:stop]
        rows = rows[(rows == rows).any(axis=1)]
        means.append(np.nanmean(rows, axis=1))
        departures += np.nansum(rows - means[-1][:, None], axis=0)
        counts += np.count_nonzero(rows == rows, axis=0)
    if not counts.any():
        raise ValueError("the fleet has no readings")
    demand = np.concatenate(means).mean() + departures / np.maximum(counts, 1)
    return pd.Series(np.where(common_steps(counts), demand, np.nan), fleet.columns)
