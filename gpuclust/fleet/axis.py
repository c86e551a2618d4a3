"""What a fleet's column labels say about time."""

from __future__ import annotations

import collections
import functools
import itertools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..backend.protocol import Array
from .export.options import Options, some
from .export.stamps import NONE, parse_clock
from .export.timeline import Hints, make_timeline
from .export.words import MONTHS, WEEKDAYS, plain
from .steps import DAY

_WEEKDAYS = {name[:length]: k for k, name in enumerate(WEEKDAYS) for length in (3, None)}


def _numbered(names: list[str]) -> list[str]:
    """Tell the two passes of a repeated hour apart."""
    seen: collections.Counter[str] = collections.Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return numbered


@dataclass(frozen=True)
class Axis:
    """The steps of a fleet. `wall` has their starts by the local clock, if they are dated.

    Dated steps have one name however their labels were spelled.
    """

    names: list[str]
    is_named: bool
    wall: Array | None = None
    seconds: int = 0  # of a dated step; 0 for months

    def take(self, columns: Array) -> Axis:
        """Keep some steps."""
        wall = None if self.wall is None else self.wall[columns]
        return Axis([self.names[k] for k in columns], self.is_named, wall, self.seconds)

    @functools.cached_property
    def calendar(self) -> pd.DataFrame:
        """Whichever of year, month, day, weekday and clock (in seconds) the steps have."""
        if self.wall is None:
            return pd.DataFrame(_undated_fields(self.names), range(len(self.names)))
        stamps = pd.DatetimeIndex(self.wall.astype("datetime64[s]"))
        fields = {"year": stamps.year, "month": stamps.month}
        if 0 < self.seconds <= DAY:
            fields |= {"day": pd.Index(self.wall // DAY), "weekday": stamps.day_of_week}
        if 0 < self.seconds < DAY:
            fields["clock"] = pd.Index(self.wall % DAY)
        return pd.DataFrame(fields)

    def cycles(self) -> list[int]:
        """Return the lengths in steps of the cycles that dated steps have, the shortest first."""
        if self.seconds == 0 or self.seconds == 7 * DAY:
            return [52 if self.seconds else 12]
        return [
            n // self.seconds for n in (DAY, 7 * DAY) if n % self.seconds == 0 and n > self.seconds
        ]

    def columns_in(self, other: Axis, needed: Array, is_common: Array) -> Array:
        """Return where `other` has each step, or -1 for one that is not `needed` and absent.

        It may have further steps, if `is_common` says that few of its meters have those.
        """
        n_steps = len(self.names)
        if other.names == self.names:
            return np.arange(n_steps)
        if not (self.is_named and other.is_named):
            if len(other.names) != n_steps:
                raise ValueError(
                    f"X has {len(other.names)} features, but gpuclust is expecting "
                    f"{n_steps} features as input: one for each step that it was fitted on"
                )
            return np.arange(n_steps)
        columns, known = pd.Index(other.names).get_indexer(pd.Index(self.names)), set(self.names)
        lacking = [self.names[k] for k in needed if columns[k] < 0]
        extra = [name for name in itertools.compress(other.names, is_common) if name not in known]
        if lacking or extra:
            problems = [f"lack {some(lacking)}"] * bool(lacking)
            problems += [f"have {some(extra)}, which the model does not"] * bool(extra)
            raise ValueError(
                f"the new meters {', and '.join(problems)}. They need the model's steps, "
                f"'{self.names[0]}' to '{self.names[-1]}'; a step without readings may be empty"
            )
        return columns


def _undated_fields(names: list[str]) -> dict[str, list[int]]:
    """Understand "Jan", "Mon", "07:30" and "Mon 07:30", as in a mean day or week."""
    if all(plain(name) in MONTHS for name in names):
        return {"month": [MONTHS[plain(name)] for name in names]}
    parts = [re.sub(r"^(?=\d)", " ", name.lower()).partition(" ") for name in names]
    weekdays = [_WEEKDAYS.get(weekday, NONE) for weekday, _, _ in parts]
    fields = {"weekday": weekdays, "clock": [parse_clock(clock)[0] for _, _, clock in parts]}
    return {name: values for name, values in fields.items() if NONE not in values}


def read_axis(labels: Any, n_steps: int) -> tuple[Axis, Array]:
    """Return the axis of a table's columns, and the columns in its order: by time, if dated."""
    each = np.arange(n_steps)
    if labels is None or labels.equals(pd.RangeIndex(n_steps)):
        return Axis(list(map(str, each)), False), each
    names = [str(label) for label in labels]
    undated = Axis(_numbered(names), True), each
    zone = getattr(getattr(labels, "tz", None), "key", None)
    hints, options = Hints(True, False, "start", zone), Options()
    timeline = make_timeline(pa.array(names), np.ones(n_steps, np.int64), options, hints)
    if (steps := timeline.steps) is None or (timeline.positions < 0).any():
        return undated
    order = np.argsort(timeline.positions, kind="stable")
    wall = steps.wall_clock()[timeline.positions[order]]
    if steps.in_months:
        names = list(timeline.columns[timeline.positions[order]])
    else:
        unit: Any = "s" if (wall % 60).any() else "m" if (wall % DAY).any() else "D"
        text = np.datetime_as_string(wall.astype("datetime64[s]"), unit).tolist()
        names = [name.replace("T", " ") for name in text]
    return Axis(_numbered(names), True, wall, 0 if steps.in_months else steps.step), order
