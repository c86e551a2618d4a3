"""Recognising a sheet's layout from its headers and first rows."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import pyarrow as pa

from ..readings import ID_HEADER
from . import words
from .columns import Column, n_combinations, position_of, sample_columns
from .header import commonest
from .numbers import Numbers, is_number
from .options import Options, listed
from .roles import (
    choose_channel,
    choose_meter,
    choose_value,
    is_aside,
    is_generic,
    is_usage,
    times_repeat,
)
from .runs import Run, find_run
from .sheet import Sheet
from .time_columns import TimePart, find_step, find_time, marked_end
from .words import ID, METER, SUMMARY, plain, says

COLUMNS_SEEN = 48  # of a wide sheet; the rest must hold numbers


@dataclass
class Layout:
    """Where a sheet keeps what. Columns are positions, and `name` is a key of `LAYOUTS`."""

    name: str
    values: list[int]
    meter: int | None = None
    channel: int | None = None
    unit: int | None = None
    time: list[tuple[int, str]] = field(default_factory=list)  # each with its role
    steps: list[str] | None = None  # the time, or its end, that each column of values stands for
    meters: list[str] | None = None  # the meter that each column of values stands for
    value_name: str = ""  # where a unit may be named
    stamps: str | None = None
    has_prose_ids: bool = False
    skipped: list[str] = field(default_factory=list)

    @property
    def keys(self) -> list[int]:
        """The columns that say whose reading it is, and when."""
        keys = [self.meter, self.channel, self.unit, *(position for position, _ in self.time)]
        return [position for position in keys if position is not None]


def _is_one_meter(header: str) -> bool:
    return re.search(r"\d|\b[a-z]$", plain(header)) is not None


class _Recogniser:
    """Gives each column its role in turn. `spare` holds those that have none yet."""

    def __init__(self, sheet: Sheet, options: Options) -> None:
        self.sheet, self.options, self.headers = sheet, options, sheet.headers
        self.run: Run | None = None
        if options.layout not in ("long", "columns"):
            self.run = find_run(sheet, listed(options.value))
        in_run = set(self.run.positions[3:] if self.run else [])
        seen = [k for k in range(len(self.headers)) if k not in in_run]
        seen = seen[: COLUMNS_SEEN - 8] + seen[-8:] if len(seen) > COLUMNS_SEEN else seen
        given = [self._position(name, "time") for name in listed(options.time)]
        given += [self._position(name, "meter") for name in listed(options.meter)]
        given += [self._position(name, "channel") for name in listed(options.channel_column)]
        self.columns = sample_columns(sheet, sorted({*seen, *given}))
        self.spare = [column for column in self.columns if column.position not in given]
        self.n_rows = n_combinations(self.columns[:12])  # without exact duplicates

    def _position(self, name: str, option: str) -> int:
        return position_of(name, self.headers, option)

    def _given(self, names: object, option: str) -> list[Column]:
        positions = [self._position(name, option) for name in listed(names)]
        return [column for k in positions for column in self.columns if column.position == k]

    def _take(self, *columns: Column | None) -> None:
        self.spare = [column for column in self.spare if column not in columns]

    def _outside(self, positions: list[int]) -> list[Column]:
        inside = set(positions)
        return [column for column in self.spare if column.position not in inside]

    def _time(self, candidates: list[Column], by_day: bool = False) -> list[TimePart]:
        if not (given := self._given(self.options.time, "time")):
            return find_time(candidates, by_day=by_day)
        parts = find_time(given, named=True, by_day=by_day)
        if len(parts) != len(given) > 1:
            raise ValueError("time= must name a stamp, or a date and a clock time or period number")
        return parts or [TimePart(given[0], "step")]

    def _meter(self, candidates: list[Column], time: list[Column]) -> Column | None:
        given = self._given(self.options.meter, "meter")
        return given[0] if given else choose_meter(candidates, time, self.n_rows)

    def _channel(self, candidates: list[Column], keys: list[Column]) -> Column | None:
        given = self._given(self.options.channel_column, "channel")
        return given[0] if given else choose_channel(candidates, keys, self.options.channel_codes)

    def _layout(
        self, name: str, values: list[int], time: list[TimePart], meter: Column | None
    ) -> Layout:
        """Give the remaining columns their roles, and list those without one."""
        keys = [part.column for part in time] + ([meter] if meter else [])
        self._take(*keys)
        spare = self._outside(values)
        units = [c for c in spare if c.kind == "text" and all(map(words.is_unit, c.seen))]
        unit = units[0] if units else None
        channel = self._channel([c for c in spare if c not in units], keys)
        layout = Layout(name, values)
        layout.meter, layout.channel, layout.unit = (
            column.position if column else None for column in (meter, channel, unit)
        )
        layout.time = [(part.column.position, part.role) for part in time]
        layout.stamps = marked_end(time)
        layout.has_prose_ids = meter is not None and (
            sum(bool(re.search(r"[\s:]", cell)) for cell in meter.seen) > len(meter.seen) / 2
        )
        used = {*values, *layout.keys}
        blank = {c.position for c in self.columns if c.kind == "empty" and not c.header}
        unused = (k for k in range(len(self.headers)) if k not in used and k not in blank)
        layout.skipped = [f"column '{self.headers[k]}'" for k in unused]
        return layout

    def _named_values(self) -> list[int]:
        return [self._position(name, "value") for name in listed(self.options.value)]

    def _numeric(self) -> list[int]:
        """Return the spare columns that hold numbers, or are not known to hold anything else."""
        kinds = {column.position: column.kind for column in self.columns}
        spare = {column.position for column in self.spare}
        return [
            k
            for k in range(len(self.headers))
            if k not in kinds or (k in spare and kinds[k] in ("number", "empty"))
        ]

    def _one_value(self) -> int:
        if len(named := self._named_values()) == 1:
            return named[0]
        headers, numeric = self.headers, self._numeric()
        filled = {column.position for column in self.columns if column.kind != "empty"}
        by_name = [c.position for c in self.spare if c.kind == "text" and is_usage(c.header)]
        found = named or [k for k in numeric if not is_aside(headers[k])] or by_name
        return choose_value({k: headers[k] for k in found}, filled, [headers[k] for k in numeric])

    def _by_time(self, time: list[TimePart]) -> Layout:
        """Each row has its whole time: one reading a row, or meters as columns."""
        self._take(*(part.column for part in time))
        named, meter = self._named_values(), None
        numeric = [k for k in self._numeric() if not is_aside(self.headers[k])]
        if self.options.layout != "columns":
            candidates = self._outside(named)
            if len(numeric) > 1 and not times_repeat([p.column for p in time], self.n_rows):
                # "meter 1" and "meter 2" name columns of readings.
                candidates = [
                    c for c in candidates if not (c.says(METER, ID) and _is_one_meter(c.header))
                ]
            meter = self._meter(candidates, [part.column for part in time])
        self._take(meter)
        numeric = [k for k in numeric if not meter or k != meter.position]
        usage = [k for k in numeric if is_generic(self.headers[k])]
        is_named = meter is not None and (meter.says(METER, ID) or self.options.meter is not None)
        is_one = len(named) == 1 or (not named and (len(usage) == 1 or len(numeric) < 2))
        if self.options.layout == "long" or (
            self.options.layout is None and (is_one or is_named or (meter and meter.n_distinct > 1))
        ):
            value = self._one_value()
            layout = self._layout("long", [value], time, meter)
            layout.value_name = self.headers[value]
            return layout
        values = named or [k for k in numeric if not says(SUMMARY, self.headers[k])]
        if not values:
            raise ValueError("there is no column of readings")
        layout = self._layout("columns", values, time, None)
        layout.meters = [self.headers[k] for k in values]
        units = {words.unit_in(plain(name).rpartition(" ")[2]) for name in layout.meters}
        layout.value_name = layout.meters[0] if len(units) == 1 and None not in units else ""
        return layout

    def _id_column(self) -> Column:
        if given := self._given(self.options.meter, "meter"):
            return given[0]
        spare = self._outside(self.run.positions if self.run else [])
        named = [c for c in spare if ID_HEADER.fullmatch(c.header)]
        named += [c for c in spare if c.says(METER, ID) and c.n_distinct >= self.n_rows]
        first = next((c for c in self.columns if c.kind != "empty" or c.header), self.columns[0])
        if not named and self.run and first.position in self.run.positions:
            texts = [c for c in spare if c.kind == "text" and c.n_distinct >= self.n_rows]
            if not texts:
                raise ValueError(
                    f"the first column, '{first.header}', looks like a step. Add a meter_id column"
                )
            return texts[0]
        return named[0] if named else first

    def _refuse_readings_as_header(self, meter: Column, steps: list[str]) -> None:
        if ID_HEADER.fullmatch(meter.header) or not all(map(is_number, steps)):
            return
        numbers = list(Numbers(self.options, ",").from_text(pa.array(steps, pa.string())))
        if re.search(r"\d", meter.header) or numbers != sorted(set(numbers)):
            raise ValueError(
                f"line {self.sheet.first_line - 1} looks like the readings of meter "
                f"'{meter.header}'. Add a header line above it, or name the first column meter_id"
            )

    def _by_meter(self) -> Layout:
        """Meters are rows, and the headers name the steps."""
        meter, run, headers = self._id_column(), self.run, self.headers
        self._take(meter)
        others = [k for k in range(len(headers)) if k != meter.position and headers[k]]
        self._refuse_readings_as_header(meter, [headers[k] for k in others])
        plain_steps = [k for k in others if not says(SUMMARY, headers[k])]
        others = plain_steps if 2 * len(plain_steps) >= len(others) else others
        values, labels = others, None
        if run is not None:
            inside = [k for k in plain_steps if run.positions[0] <= k <= run.positions[-1]]
            if run.kind in ("dates", "clocks") and (run.words or len(inside) == len(run.positions)):
                values, labels = run.positions, run.labels if run.kind == "dates" else None
            elif 2 * len(run.positions) > len(others) and len(inside) <= len(run.positions):
                values = run.positions  # an odd name inside the run shows that names are no guide
        values = [k for k in values if k != meter.position]
        if not values:
            raise ValueError("there is no column of readings")
        if len(set(names := [headers[k] for k in values])) < len(names) and not labels:
            raise ValueError(f"two columns are named '{commonest(names)}'. Drop or rename one")
        layout = self._layout("rows", values, [], meter)
        layout.steps = (
            labels if labels and len(labels) == len(values) else [headers[k] for k in values]
        )
        layout.value_name = run.words if run and run.words != "w" else ""  # W1 is a week
        return layout

    def _by_day(self, run: Run, time: list[TimePart]) -> Layout | None:
        """Each row has a date, or a year, and the headers name its parts."""
        dates = [part.column for part in time]
        meter = self._meter([c for c in self._outside(run.positions) if c not in dates], dates)
        if self.options.layout is None and run.kind == "periods":
            if meter and meter.n_distinct >= self.n_rows and dates[0].says(words.BOOKKEEPING):
                return None
            if not meter and not says(words.PERIOD, self.headers[run.positions[0]]):
                if run.words or not self.headers[run.positions[0]].isdecimal():
                    return None
                raise ValueError(
                    f"the {len(run.positions)} numbered columns may be meters or the periods of a "
                    "day. Say which: layout='columns' or layout='days'"
                )
        layout = self._layout("days", run.positions, time, meter)
        layout.steps, layout.value_name = run.labels, run.words
        layout.stamps = "end" if says(words.END, run.words) else None
        return layout

    def recognise(self) -> Layout:
        run, wanted = self.run, self.options.layout
        outside = self._outside(run.positions if run else [])
        if run and wanted != "rows":
            years = [c for c in outside if words.DATE_PARTS["year"].fullmatch(plain(c.header))]
            time = [TimePart(c, "date") for c in years[:1] if run.kind == "months" and c.is_whole]
            if run.kind in ("clocks", "periods"):
                time = self._time(outside, by_day=True)
                is_daily = all(
                    part.column.kind != "stamp" or "00:00" in part.column.values[-1]
                    for part in time
                )
                time = [part for part in time if is_daily and part.role != "offset"]
            if time and (layout := self._by_day(run, time)):
                return layout
        if wanted == "days":
            raise ValueError("layout='days' needs a date column and a column for each period")
        has_ids = any(c.says(METER, ID) or c.kind == "text" for c in outside[:1]) or any(
            ID_HEADER.fullmatch(c.header) for c in outside
        )
        has_ids |= bool(run and run.kind == "dates" and outside and outside[0].is_whole)
        is_wide = run is not None and has_ids and len(run.positions) > 2 * (run.kind == "other")
        if wanted != "rows" and (not is_wide or self.options.time is not None):
            steps_only = [c for c in self.spare if not ID_HEADER.fullmatch(c.header)]
            time = self._time(steps_only)
            # Beside a row for each meter, "day" may be a step like "night".
            ids = [
                c for c in self.columns if c.says(METER, ID) and (c.kind == "text" or c.is_whole)
            ]
            if not time and (wanted or not any(c.n_distinct >= self.n_rows for c in ids)):
                time = find_step(steps_only)
            if time:
                return self._by_time(time)
        if wanted in ("long", "columns"):
            raise ValueError("found no column of dates or times. Name it with time=")
        return self._by_meter()


def recognise(sheet: Sheet, options: Options) -> Layout:
    """Find a sheet's layout, or raise if it can be read in two ways."""
    return _Recogniser(sheet, options).recognise()
