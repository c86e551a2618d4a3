"""Which meters are clustered, with which readings, and why the others are not."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from ..fleet.axis import Axis, read_axis
from ..fleet.export.options import some
from ..fleet.faults import MONTH, find_faults
from ..fleet.gaps import GapModel, fill_gaps, learn_gaps
from ..fleet.period import common_steps
from ..fleet.quality import Quality, fault_names
from ..fleet.readings import Readings, refuse_repeated_ids
from ..fleet.screening import usual_peak_for
from ..fleet.steps import DAY
from ..fleet.survey import Survey, survey_fleet
from ..memory import free_host_bytes, require
from ..threads import map_threads, spans

type RoomCheck = Callable[[tuple[int, int]], object]  # raises if a shape would not fit

JOB_READINGS = 1 << 19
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
    used: Array  # the steps that enough meters have
    gaps: GapModel
    min_coverage: float
    usual_peak: float  # that false readings are judged by; infinite if there is no screening

    def unused_note(self) -> str | None:
        """Name the steps that are not used, if there are any."""
        unused = np.delete(np.array(self.axis.names, object), self.used).tolist()
        if not unused:
            return None
        return f"Steps that too few meters have, which are not used: {some(unused)}."


@dataclass(frozen=True)
class Admitted:
    """An id and a status for every meter, and the filled readings of those to be clustered."""

    ids: Array
    statuses: Array
    matrix: Array
    rules: Rules
    quality: Quality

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

    def table(self, clusters: Array | None = None, **details: Array) -> pd.DataFrame:
        """Return a row for every input meter: its cluster, status, `details` and flaws."""
        columns = {} if clusters is None else {"cluster": clusters}
        columns |= {"status": status_names(self.statuses), **details}
        columns["false_readings"] = self.quality.false_readings
        columns["fault"] = fault_names(self.quality.faults)
        return pd.DataFrame(columns, pd.Index(self.ids, name="meter_id", tupleize_cols=False))

    def take(self, leaves: Array) -> Admitted:
        """Keep some rows of `matrix`, and no other meters."""
        rows = self.rows[leaves]
        matrix, quality = self.matrix[leaves], self.quality.take(rows)
        return Admitted(self.ids[rows], self.statuses[rows], matrix, self.rules, quality)


def _ids(fleet: Readings) -> Array:
    if fleet.ids is None:
        return np.arange(len(fleet.matrix))
    refuse_repeated_ids(fleet.ids)
    return fleet.ids.to_numpy()


def _earlier_quality(fleet: Readings) -> Quality:
    """Return what `read_fleet` found in the raw readings."""
    return Quality.from_attrs(fleet.attrs or {}, fleet.ids, len(fleet.matrix))


def _statuses(survey: Survey, columns: Array, quality: Quality, min_coverage: float) -> Array:
    """Judge the meters by their true readings in some `columns`."""
    counts, low, high = survey.within(columns)
    coverage = np.minimum(counts / max(len(columns), 1), quality.coverage)
    conditions = {
        EMPTY: survey.extent.n_read == 0,
        GAPS: coverage < min_coverage - 1e-12,
        ZERO: (low == 0) & (high == 0),
        CONSTANT: low == high,
        FILLED: coverage < 1,
    }
    return np.select(list(conditions.values()), list(conditions), OK).astype(np.uint8)


def _refuse_no_meters(statuses: Array) -> None:
    if (statuses < ZERO).any():
        return
    found = [f"{n:,} {why}" for n, why in zip(np.bincount(statuses), STATUSES.values()) if n]
    message = f"there are no meters to cluster: {'; '.join(found)}."
    if GAPS in statuses:
        message += " Take a span that more meters cover, or lower min_coverage=."
    raise ValueError(message)


def _columns(matrix: Array, columns: Array) -> Array:
    is_same = np.array_equal(columns, np.arange(matrix.shape[1]))
    return matrix if is_same else matrix.take(columns, axis=1)


def _kept(survey: Survey, statuses: Array, columns: Array, used: Array) -> Array:
    """Copy the true readings of the meters to cluster. Unused steps keep their places, empty."""
    rows = np.flatnonzero(statuses < ZERO)
    job = f"A copy of {len(rows):,} meters' readings, to fill their gaps in,"
    needed = len(rows) * len(columns) * survey.matrix.itemsize
    require(needed, free_host_bytes(), job, "Take fewer steps, with resample=.")
    kept = _columns(survey.false.take_without(survey.matrix, rows), columns)
    kept[:, np.delete(np.arange(len(columns)), used)] = np.nan
    return kept


def _filled(kept: Array, statuses: Array, rules: Rules) -> Array:
    """Fill the gaps in place, while unused steps still hold the cycles' places."""
    if np.isin(statuses, (FILLED, CONSTANT)).any():
        fill_gaps(kept, rules.gaps)
    return _columns(kept, rules.used)


def _step_seconds(rules: Rules) -> int | None:
    """Return a step's length: from its dates, or else from the cycle that the fleet shows."""
    axis, cycles = rules.axis, rules.gaps.cycles
    if axis.wall is not None or "month" in axis.calendar:
        return axis.seconds or MONTH
    if not cycles or not axis.calendar.columns.empty:
        return None
    return {7: DAY, 12: MONTH}.get(cycles[0], DAY // cycles[0])


def _with_flaws(earlier: Quality, survey: Survey, columns: Array, rules: Rules) -> Quality:
    """Add the false readings and the faults of the readings as they were given."""
    matrix, faults = survey.matrix, earlier.faults
    if len(matrix) and (seconds := _step_seconds(rules)):
        found = map_threads(
            lambda span: find_faults(_columns(matrix[slice(*span)], columns), seconds),
            spans(0, len(matrix), JOB_READINGS // matrix.shape[1]),
        )
        faults = np.maximum(faults, np.concatenate(found))
    false_readings = earlier.false_readings + survey.false.counts(len(matrix))
    return earlier._replace(false_readings=false_readings, faults=faults)


def admit(
    fleet: Readings,
    min_coverage: float,
    screen: bool = True,
    check_room: RoomCheck | None = None,
) -> Admitted:
    """Sort the meters out, learn the rules from them, and fill their gaps.

    `check_room` gets the shape to be clustered, so that it can refuse it before any copy is made.
    """
    if not isinstance(min_coverage, numbers.Real) or not 0 < min_coverage <= 1:
        raise ValueError(f"min_coverage= must be above 0 and at most 1, not {min_coverage!r}")
    ids, quality = _ids(fleet), _earlier_quality(fleet)
    if len(ids) == 0:
        raise ValueError("there are no meters to cluster")
    axis, order = read_axis(fleet.steps, fleet.matrix.shape[1])
    survey = survey_fleet(fleet, usual_peak_for(screen))
    used = np.flatnonzero(common_steps(survey.step_counts[order]))
    statuses = _statuses(survey, order[used], quality, min_coverage)
    _refuse_no_meters(statuses)
    if check_room is not None:
        check_room((int((statuses < ZERO).sum()), len(used)))
    kept = _kept(survey, statuses, order, used)
    rules = Rules(axis, used, learn_gaps(kept, axis), float(min_coverage), survey.false.usual_peak)
    quality = _with_flaws(quality, survey, order[used], rules)
    return Admitted(ids, statuses, _filled(kept, statuses, rules), rules, quality)


def admit_new(fleet: Readings, rules: Rules, check_room: RoomCheck) -> Admitted:
    """Treat new meters as those of the fit were, once their columns are aligned."""
    ids, quality = _ids(fleet), _earlier_quality(fleet)
    axis, order = read_axis(fleet.steps, fleet.matrix.shape[1])
    survey = survey_fleet(fleet, rules.usual_peak)
    is_common = common_steps(survey.step_counts[order])
    columns = order[rules.axis.columns_in(axis, rules.used, is_common)]
    statuses = _statuses(survey, columns[rules.used], quality, rules.min_coverage)
    check_room((int((statuses < ZERO).sum()), len(rules.used)))
    kept = _kept(survey, statuses, columns, rules.used)
    quality = _with_flaws(quality, survey, columns[rules.used], rules)
    return Admitted(ids, statuses, _filled(kept, statuses, rules), rules, quality)
