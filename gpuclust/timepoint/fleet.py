"""`timepoint_trees`: a tree for every meter of a fleet."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..backend import Choice, get_backend
from ..backend.protocol import Array, Backend
from ..fleet.axis import read_axis
from ..fleet.readings import Readings, as_readings, refuse_cells, refuse_repeated_ids
from ..fleet.screening import find_false_readings, usual_peak_for
from ..memory import Memory, host_budget, require
from ..threads import map_threads, spans
from . import grow
from .cells import Cells, cell_moments, find_cells
from .demand import BATCH_READINGS, LARGEST
from .periods import Labelling, check_cp, make_labelling
from .rules import rule
from .tree import RegressionTree, fit_tree

JOB_CELLS = 1 << 17


@dataclass(frozen=True)
class FleetTrees:
    """Each meter's tree. `table` has its readings, leaves, R² and false readings."""

    table: pd.DataFrame
    _labelling: Labelling
    _origins: Array
    _moments: Array
    _labels: Array
    _cp: float

    def tree(self, meter: Any) -> RegressionTree:
        """Return one meter's tree, by its id."""
        row = self.table.index.get_loc(meter)
        return fit_tree(
            self._labelling.cells, self._moments[row], float(self._origins[row]), self._cp
        )

    def rules(self, meter: Any) -> list[str]:
        """Return one meter's rule for each of its labels."""
        tree = self.tree(meter)
        return [rule(tree.boxes[leaf], self._labelling.cells) for leaf in tree.leaves]

    def labels(self) -> Array:
        """Return each meter's label at each step, by rising mean; -1 if it has no readings."""
        return self._labels.take(self._labelling.cells.of_row, axis=1)

    def predict(self, times: Any, predictors: Any = None) -> Array:
        """Return each meter's label at other times."""
        known = self._labelling.cells
        codes = [
            np.append(*pair) for pair in zip(known.codes, self._labelling.codes(times, predictors))
        ]
        cells = find_cells(known.predictors, codes)  # the known ones keep their numbers
        moments = np.pad(
            self._moments, ((0, 0), (0, cells.codes.shape[1] - known.codes.shape[1]), (0, 0))
        )
        return _grow_all(cells, moments, self._cp)[0].take(
            cells.of_row[known.codes.shape[1] :], axis=1
        )


def _grow_all(cells: Any, moments: Array, cp: float) -> tuple[Array, Array]:
    labels = np.empty(moments.shape[:2], np.int16 if moments.shape[1] < 1 << 15 else np.int32)
    summary, kinds = np.empty((len(moments), 4)), grow.design(cells)

    def grow_some(span: tuple[int, int]) -> None:
        rows, room = slice(*span), grow.make_room(cells, grow.MIN_BUCKET * moments.shape[1])
        grow.grow_each(cells.codes, kinds, moments[rows], cp, room, labels[rows], summary[rows])

    map_threads(grow_some, spans(0, len(moments), JOB_CELLS // moments.shape[1]))
    return labels, summary


def _times(columns: Any) -> pd.DatetimeIndex:
    if isinstance(columns, pd.DatetimeIndex):
        return columns
    axis, order = read_axis(columns, 0 if columns is None else len(columns))
    if axis.wall is None:
        raise ValueError("the fleet must be a DataFrame whose columns are dates or stamps")
    return pd.DatetimeIndex(axis.wall[np.argsort(order)].astype("datetime64[s]"))


def _true_moments(
    readings: Readings, cells: Cells, screen: bool, backend: Backend
) -> tuple[Array, Array, Array]:
    """Return `cell_moments` without the false readings, and each meter's number of those."""
    matrix, n_cells = readings.matrix, cells.codes.shape[1]
    origins, moments = cell_moments(matrix, cells.of_row, n_cells, backend)
    # No reading is farther from its origin than the root of its cell's sum of squares. That spares
    # a pass over the readings, which would take as long as the fit.
    reach = np.sqrt(moments[:, :, 2].max(axis=1))
    if not (reach < LARGEST).all():
        refuse_cells(readings, np.abs(matrix) > LARGEST / 1e6, "Correct it, or make it NaN.")
    bounds = np.zeros(len(matrix)), np.abs(origins) + reach
    false = find_false_readings(matrix, usual_peak_for(screen), bounds)
    rows = np.unique(false.rows)
    for start, stop in spans(0, len(rows), BATCH_READINGS // matrix.shape[1]):
        batch = rows[start:stop]
        true_readings = false.take_without(matrix, batch)
        origins[batch], moments[batch] = cell_moments(true_readings, cells.of_row, n_cells, backend)
    return origins, moments, false.counts(len(matrix))


def timepoint_trees(
    fleet: pd.DataFrame,
    predictors: Any = None,
    *,
    cp: float = 0.02,
    country: str | None = None,
    calendar: Any = None,
    month: bool = False,
    timezone: str | None = None,
    screen: bool = True,
    memory: Memory = None,
    backend: Choice = None,
) -> FleetTrees:
    """Fit one regression tree to each meter, over its whole span, on all cores.

    `fleet` has a row for each meter and stamps as its columns, with NaN for gaps. The other
    parameters are those of `TimePointClustering`; all meters share the predictors.

    Returns
    -------
    FleetTrees
        With a `table`, and the methods `labels()`, `predict(times)`, `tree(id)` and `rules(id)`.

    Examples
    --------
    >>> from gpuclust.datasets import make_fleet
    >>> timepoint_trees(make_fleet(50, 24 * 60, step="hour")).labels().shape
    (50, 1440)
    """
    cp, readings = check_cp(cp), as_readings(fleet)
    labelling, _ = make_labelling(
        _times(readings.steps), predictors, country, calendar, month, timezone
    )
    refuse_repeated_ids(readings.ids)
    cells, n_meters = labelling.cells, len(readings.matrix)
    job = f"Summing {n_meters:,} meters in {cells.codes.shape[1]:,} cells"
    remedy = "Take fewer meters at a time, or fewer predictors."
    require(28 * n_meters * cells.codes.shape[1], host_budget(memory), job, remedy)
    origins, moments, n_false = _true_moments(readings, cells, screen, get_backend(backend))
    labels, summary = _grow_all(cells, moments, cp)
    counts = {"readings": summary[:, 0].astype(np.int64), "leaves": summary[:, 1].astype(np.int64)}
    table = pd.DataFrame(counts | {"r2": summary[:, 3], "false_readings": n_false}, readings.ids)
    return FleetTrees(table, labelling, origins, moments, labels, cp)
