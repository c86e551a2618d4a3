"""Meters that differ in their readings, but not once they are prepared for a metric.

Under correlation, all constant meters are such twins, and so are scaled copies of one profile.
Their pairs all tie at 0, which defeats the screen, so only the first of each set is clustered.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...backend.protocol import Array, Edges, Kind, Series
from ...distance.metrics import Metric
from ...distance.prepare import prepare
from ...fleet.canonical import canonical_order


class Twins(NamedTuple):
    """`firsts` has, for each row, the first row that is the same once prepared."""

    firsts: Array

    @property
    def kept(self) -> Array:
        """The rows that are the first of their kind."""
        return np.flatnonzero(self.firsts == np.arange(len(self.firsts)))

    def restore(self, merges: Edges) -> Edges:
        """Turn the merges of the kept rows into those that the tie rule gives for all rows.

        A twin is in and out of reach of the same clusters as its first, so it joins whichever
        cluster that is in at height 0.
        """
        kept, owners = self.kept, np.arange(len(self.firsts))
        later = np.flatnonzero(self.firsts != owners)
        merges = Edges(kept[merges.first], kept[merges.second], merges.distance)
        at_zero = merges.take(merges.distance == 0)
        owners[at_zero.second] = at_zero.first
        heights = np.zeros(len(later), merges.distance.dtype)
        return Edges.join([merges, Edges(owners[self.firsts[later]], later, heights)])


def _first_equal_rows(matrix: Array) -> Array:
    canonical, firsts = canonical_order(matrix), np.empty(len(matrix), np.intp)
    firsts[canonical.rows] = canonical.distinct[np.cumsum(canonical.is_new) - 1]
    return firsts


def _find_twins(series: Series, metric: Metric) -> Twins:
    if metric.kind == Kind.GAK:  # rounding can keep its distance between equal series from 0
        return Twins(series.meters)
    twins = Twins(_first_equal_rows(series.values))
    if series.shapes is series.values or len(twins.kept) == len(series.meters):
        return twins
    by_both = np.column_stack([twins.firsts, _first_equal_rows(series.shapes)])
    return Twins(_first_equal_rows(by_both))


def prepare_without_twins(
    matrix: Array, metric: Metric, dtype: np.dtype[Any], rows: Array
) -> tuple[Series, Twins]:
    """Prepare the first of each set of twins among `rows`, which are in canonical order."""
    series = prepare(matrix, metric, dtype, rows)
    twins = _find_twins(series, metric)
    if len(kept := twins.kept) < len(rows):
        del series  # the budget has no room for both
        series = prepare(matrix, metric, dtype, rows[kept])
    return series, twins
