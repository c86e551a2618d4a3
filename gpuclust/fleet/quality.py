"""What is known about each meter's readings, beyond the readings that are left.

Resampling hides gaps, false readings and faults, so `read_fleet` records them in ``attrs``, where
the estimators look them up by id.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from .faults import FAULTS
from .screening import find_false_readings

NAMED = 6  # meters in a line of a summary


class ByMeter(dict[Any, Any]):
    """A dict by meter id that frames share, since pandas copies ``attrs`` in every operation."""

    def __deepcopy__(self, _: object) -> Self:
        return self


def fault_names(faults: Array) -> Array:
    """Spell faults out."""
    return np.array(list(FAULTS), object)[faults]


def by_meter(ids: Any, values: Array, is_listed: Array) -> ByMeter:
    """Return the values of the meters that `is_listed` marks."""
    return ByMeter(zip(ids[is_listed].tolist(), values[is_listed].tolist()))


def false_readings_line(counts: Mapping[Any, int], limit: int = NAMED) -> str:
    """Say how many false readings there were, and in which meters."""
    worst = sorted(counts, key=counts.__getitem__, reverse=True)[:limit]
    named = ", ".join(f"'{meter}' ({counts[meter]:,})" for meter in worst)
    if len(counts) > limit:
        named += f" and {len(counts) - limit:,} more meters"
    return f"False readings, taken for gaps: {sum(counts.values()):,}, in {named}."


def without_false_readings(fleet: pd.DataFrame, n_named: int) -> pd.DataFrame:
    """Return a fleet from `read_fleet` with NaN for its false readings, and list them in it."""
    matrix = fleet.to_numpy()
    false = find_false_readings(matrix)
    screened = pd.DataFrame(false.removed_from(matrix), fleet.index, fleet.columns, copy=False)
    outdated = false_readings_line(fleet.attrs["false_readings"])
    counts = Quality.from_attrs(fleet.attrs, fleet.index, len(fleet)).false_readings
    counts += false.counts(len(fleet))
    listed = by_meter(fleet.index, counts, counts > 0)
    summary = [line for line in fleet.attrs["summary"] if line != outdated]
    if listed:
        summary.append(false_readings_line(listed, n_named))
    screened.attrs = fleet.attrs | {"false_readings": listed, "summary": summary}
    return screened


class Quality(NamedTuple):
    """For each meter: its number of false readings, its fault, and its share of the raw steps."""

    false_readings: Array
    faults: Array
    coverage: Array

    @staticmethod
    def flawless(n_meters: int) -> Quality:
        """Return the quality of meters of which nothing bad is known."""
        return Quality(
            np.zeros(n_meters, np.int64), np.zeros(n_meters, np.uint8), np.ones(n_meters)
        )

    @staticmethod
    def from_attrs(attrs: Mapping[str, Any], ids: Any, n_meters: int) -> Quality:
        """Look some meters up in what `as_attrs` returned. `ids` is a pandas index."""
        quality = Quality.flawless(n_meters)
        for name, column in zip(Quality._fields, quality):
            if isinstance(listed := attrs.get(name), dict) and listed:
                rows, values = ids.get_indexer(list(listed)), list(listed.values())
                if name == "faults":
                    values = pd.Index(list(FAULTS)).get_indexer(pd.Index(values)).clip(0).tolist()
                column[rows[rows >= 0]] = np.array(values)[rows >= 0]
        return quality

    def as_attrs(self, ids: Any) -> dict[str, ByMeter]:
        """List the meters that have each kind of flaw."""
        return {
            "false_readings": by_meter(ids, self.false_readings, self.false_readings > 0),
            "faults": by_meter(ids, fault_names(self.faults), self.faults > 0),
            "coverage": by_meter(ids, self.coverage, self.coverage < 1),
        }

    def take(self, rows: Array) -> Quality:
        """Keep some meters."""
        return Quality(*(column[rows] for column in self))
