"""Which meters are clustered, with which readings, and why the others are not."""

from __future__ import annotations

import functools
import numbers
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from ..fleet.axis import Axis, read_axis
from ..fleet.gaps import GapModel, fill_gaps, learn_gaps
from ..fleet.readings import Readings, refuse_cells, refuse_repeated_ids
from ..memory import free_host_bytes, require

MIN_COVERAGE = 0.8
# Model files hold a status as its place in this table.
STATUSES = {
    "ok": "clustered",
    "filled": "clustered, with their gaps filled",
    "constant": "clustered; they never vary, so their correlation with the rest counts as 0",
    "zero": "left out for having no usage at all",
    "gaps": "left out for lacking too many readings",
    "empty": "left out for having no readings",
}
OK, FILLED, CONSTANT, ZERO, GAPS, EMPTY = range(len(STATUSES))


def status_names(statuses: Array) -> Array:
    """Spell statuses out."""
    return np.array(list(STATUSES), object)[statuses]


@dataclass(frozen=True)
class Rules:
    """What a fit has learnt about readings, and applies to new meters too."""

    axis: Axis
    used: Array  # the steps that some meter has
    gaps: GapModel
    min_coverage: float


@dataclass(frozen=True)
class Admitted:
    """An id and a status for every meter, and the filled readings of those to be clustered."""

    ids: Array
    statuses: Array
    matrix: Array
    rules: Rules

    @property
    def rows(self) -> Array:
        """Where the rows of `matrix` were in the input."""
        return np.flatnonzero(self.statuses < ZERO)

    @functools.cached_property
    def axis(self) -> Axis:
        """The columns of `matrix`."""
        return self.rules.axis.take(self.rules.used)

    def readings(self) -> Readings:
        """Return `matrix` with the names that messages need."""
        return Readings(self.matrix, self.ids[self.rows], self.axis.names)

    def spread(self, values: Array, absent: object) -> Array:
        """Give every input meter an entry, from one for each row of `matrix`."""
        every = np.full(len(self.statuses), absent, values.dtype)
        every[self.rows] = values
        return every

    def table(self, **columns: Array) -> pd.DataFrame:
        """Return a row for every input meter: the `columns`, and its status."""
        index = pd.Index(self.ids, name="meter_id", tupleize_cols=False)
        return pd.DataFrame(columns | {"status": status_names(self.statuses)}, index)


def _statuses(matrix: Array, n_steps: int, min_coverage: float) -> Array:
    counts = np.count_nonzero(matrix == matrix, axis=1)
    low, high = np.fmin.reduce(matrix, axis=1), np.fmax.reduce(matrix, axis=1)
    conditions = {
        EMPTY: counts == 0,
        GAPS: counts < min_coverage * n_steps - 1e-9,
        ZERO: (low == 0) & (high == 0),
        CONSTANT: low == high,
        FILLED: counts < n_steps,
    }
    return np.select(list(conditions.values()), list(conditions), OK).astype(np.uint8)


def _check(fleet: Readings) -> Array:
    """Return the ids."""
    job = f"A copy of {len(fleet.matrix):,} meters' readings, to fill their gaps in,"
    require(fleet.matrix.nbytes, free_host_bytes(), job, "Take fewer steps, with resample=.")
    if fleet.ids is not None:
        refuse_repeated_ids(fleet.ids)
    refuse_cells(fleet, np.isinf(fleet.matrix), "Correct it, or leave the cell empty (NaN).")
    return np.arange(len(fleet.matrix)) if fleet.ids is None else fleet.ids.to_numpy()


def _columns(matrix: Array, columns: Array) -> Array:
    is_same = np.array_equal(columns, np.arange(matrix.shape[1]))
    return matrix if is_same else matrix.take(columns, axis=1)


def _filled(kept: Array, statuses: Array, rules: Rules) -> Array:
    """Fill a copy of the kept meters, while unused steps still hold the cycles' places."""
    if np.isin(statuses, (FILLED, CONSTANT)).any():
        fill_gaps(kept, rules.gaps)
    return _columns(kept, rules.used)


def admit(fleet: Readings, min_coverage: float) -> Admitted:
    """Sort the meters out, learn the rules from them, and fill their gaps."""
    if not isinstance(min_coverage, numbers.Real) or not 0 < min_coverage <= 1:
        raise ValueError(f"min_coverage= must be above 0 and at most 1, not {min_coverage!r}")
    ids = _check(fleet)
    if len(ids) == 0:
        raise ValueError("there are no meters to cluster")
    axis, order = read_axis(fleet.steps, fleet.matrix.shape[1])
    matrix = _columns(fleet.matrix, order)
    used = np.flatnonzero(~np.isnan(np.fmax.reduce(matrix, axis=0)))
    statuses = _statuses(matrix, len(used), min_coverage)
    if not (statuses < ZERO).any():
        counts = np.bincount(statuses)
        found = [f"{n:,} {why}" for n, why in zip(counts, STATUSES.values()) if n]
        remedy = " Take a span that more meters cover, or lower min_coverage=." * (GAPS in statuses)
        raise ValueError(f"there are no meters to cluster: {'; '.join(found)}.{remedy}")
    kept = matrix[statuses < ZERO]
    rules = Rules(axis, used, learn_gaps(kept, axis), float(min_coverage))
    return Admitted(ids, statuses, _filled(kept, statuses, rules), rules)


def admit_new(fleet: Readings, rules: Rules) -> Admitted:
    """Treat new meters as those of the fit were, once their columns are aligned."""
    ids, (axis, order) = _check(fleet), read_axis(fleet.steps, fleet.matrix.shape[1])
    columns = rules.axis.columns_in(axis, rules.used)
    matrix = _columns(fleet.matrix, order[columns])
    if len(rules.used) < len(columns):
        matrix = np.where(np.isin(np.arange(len(columns)), rules.used), matrix, np.nan)
    statuses = _statuses(matrix, len(rules.used), rules.min_coverage)
    return Admitted(ids, statuses, _filled(matrix[statuses < ZERO], statuses, rules), rules)
