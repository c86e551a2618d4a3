"""Exact selection among the gaps of long series. Twin of kernels/select.cu.

A sorted sample of the gaps says roughly where the r-th largest lies. One pass over each pair
keeps the gaps in that band, and only those are sorted, a pair to a lane. A sample that misleads
costs another pass and never changes the result.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ...compiling import inlined, subroutine
from ..protocol import Array, Formula
from .simd import (
    VECTOR_BYTES,
    address,
    advance,
    aligned_zeros,
    lanes_of,
    larger,
    largest_lane,
    like,
    load,
    load_first,
    magnitude,
    midpoint,
    next_up,
    smaller,
    smallest_lane,
    splat,
    store,
    store_within,
    zeros,
)
from .sort import sort_gaps, sort_table, table_row, table_rows

SHORT_LIST = 64  # sorting this many costs less than narrowing them once more
DEVIATIONS = 2.5  # a band's half width: about one in a hundred misses


class Selection(NamedTuple):
    """The steps to sample, the ranks among them that enclose the r-th largest gap, and room."""

    sample_size: int
    upper_rank: int  # negative: no upper end
    lower_rank: int  # past the sample: no lower end
    table: Array
    kept: Array
    spare: Array
    bands: Array
    ranks: Array
    zero: Array


def plan_selection(formula: Formula, n_steps: int) -> Selection:
    """Size the sample so that sorting it costs about as much as the band that it leaves."""
    share, dtype = len(formula.weights) / n_steps, formula.weights.dtype
    deviation = math.sqrt(share * (1 - share))
    size = 16 * math.ceil((2.5 * n_steps * max(deviation, 0.2)) ** (2 / 3) / 16)
    slack, lanes = DEVIATIONS * deviation * math.sqrt(size), VECTOR_BYTES // dtype.itemsize
    return Selection(
        size,
        upper_rank=round(size * share - slack) - 1,
        lower_rank=round(size * share + slack),
        table=aligned_zeros(table_rows(n_steps) * lanes, dtype),
        kept=aligned_zeros(n_steps + 2 * lanes, dtype),
        spare=aligned_zeros(n_steps + 2 * lanes, dtype),
        bands=aligned_zeros(2 * lanes, dtype),
        ranks=np.zeros(lanes, np.int64),
        zero=aligned_zeros(lanes, dtype),
    )


@subroutine
def _sieve(x: Any, y: Any, y_step: int, count: int, low: Any, high: Any, kept: Any) -> Any:
    """Copy the gaps within [low, high] to `kept`. Returns how many lie above, and within."""
    lanes = lanes_of(x)
    lows, highs = splat(low), splat(high)
    n_above = n_kept = 0
    # Eight at a time: some processors hold a load back until they know where earlier stores go.
    whole = count - count % (8 * lanes)
    for start in range(0, whole, 8 * lanes):
        gaps = load(advance(x, start), lanes, 8) - load(
            advance(y, start * y_step), lanes * y_step, 8
        )
        above, within = store_within(magnitude(gaps), lows, highs, advance(kept, n_kept))
        n_above, n_kept = n_above + above, n_kept + within
    for start in range(whole, count, lanes):  # extra zeros change no rank
        left = count - start
        gap = load_first(advance(x, start), left) - load_first(advance(y, start * y_step), left)
        above, within = store_within(magnitude(gap), lows, highs, advance(kept, n_kept))
        n_above, n_kept = n_above + above, n_kept + within
    return n_above, n_kept


@inlined
def _keep_band(
    x: Any, y: Any, y_step: int, count: int, rank: int, band: Any, limits: Any, kept: Any
) -> Any:
    """Keep the gaps in `band` or, if the `rank`-th largest is not there, on its side of it."""
    low, high = band
    while True:
        n_above, n_kept = _sieve(x, y, y_step, count, low, high, kept)
        if rank <= n_above:
            low, high = next_up(high), limits[1]
        elif rank > n_above + n_kept:
            low, high = limits[0], low
        else:
            return n_kept, rank - n_above, low, high


@subroutine
def _sample_bands(row: Any, panel: Any, selection: Any) -> None:
    """Sort the sample's gaps into the table, and note each lane's low and high end."""
    table, bands, lanes = address(selection.table), address(selection.bands), lanes_of(panel)
    size = selection.sample_size
    sort_gaps(row, panel, size, table)
    low, high = selection.lower_rank, selection.upper_rank
    store(load(table_row(table, low)) if low < size else zeros(table), bands)
    infinite = splat(like(np.inf, row[0]))
    store(load(table_row(table, high)) if high >= 0 else infinite, advance(bands, lanes))


@inlined
def _enlist(kept: Any, count: int, table: Any, lane: int, n_rows: int) -> int:
    """Put a list in a lane of the table, which has `n_rows` in use. Returns those now in use."""
    for row in range(n_rows, count):
        store(zeros(table), table_row(table, row))
    for row in range(count):
        table_row(table, row)[lane] = kept[row]
    return max(n_rows, count)


@subroutine
def _narrow(kept: Any, spare: Any, zero: Any, state: Any) -> Any:
    """Shorten a list, keeping its `rank`-th largest value."""
    count, rank, low, high = state
    trusted = high < np.inf
    while count > SHORT_LIST:
        if trusted and low < high:  # within a narrow band, values are spread about evenly
            slack = DEVIATIONS * math.sqrt(rank * (count - rank) / count) + 4
            spacing = (high - low) / count
            lower, upper = high - (rank + slack) * spacing, high - (rank - slack) * spacing
            band = max(low, like(lower, low)), min(high, like(upper, low))
        else:  # ties or a long tail: bisect between values that are really there
            lows = highs = load(advance(kept, count - lanes_of(kept)))
            for start in range(0, count - lanes_of(kept), lanes_of(kept)):
                values = load(advance(kept, start))
                lows, highs = smaller(lows, values), larger(highs, values)
            low, high = smallest_lane(lows), largest_lane(highs)
            if low == high:
                return kept, 1, 1
            band = low, midpoint(low, high)
        before = count
        count, rank, low, high = _keep_band(kept, zero, 0, count, rank, band, (low, high), spare)
        kept, spare = spare, kept
        trusted = 2 * count < before
    return kept, count, rank


@subroutine
def rth_largest(pairs: Any, readings: Array, r: int, selection: Any, out: Any) -> None:
    """Write each pair's r-th largest gap to `out`, a vector to a row. Columns lie in `readings`."""
    table, bands, ranks = address(selection.table), address(selection.bands), selection.ranks
    kept, spare, zero = address(selection.kept), address(selection.spare), address(selection.zero)
    lanes, n_steps = lanes_of(out), pairs.n_steps
    n_columns, limits = pairs.n_columns, (zero[0], like(np.inf, zero[0]))
    for k in range(pairs.n_rows):
        row, n_listed = advance(pairs.rows, k * pairs.stride), 0
        _sample_bands(row, pairs.panel, selection)
        for lane in range(n_columns):
            column = advance(address(readings), pairs.meters[lane] * n_steps)
            band = bands[lane], bands[lanes + lane]
            state = _keep_band(row, column, 1, n_steps, r, band, limits, kept)
            short, count, ranks[lane] = _narrow(kept, spare, zero, state)
            n_listed = _enlist(short, count, table, lane, n_listed)
        sort_table(table, n_listed)
        for lane in range(n_columns):
            out[k * lanes + lane] = table_row(table, ranks[lane] - 1)[lane]
        for lane in range(n_columns, lanes):  # spare lanes repeat the last meter
            out[k * lanes + lane] = out[k * lanes + n_columns - 1]
