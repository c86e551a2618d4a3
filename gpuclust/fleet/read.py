"""`read_fleet`: from an export to a DataFrame of meters by steps."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..memory import Memory, host_budget
from .export.assemble import Assembly
from .export.decode import Findings, decode
from .export.fill import meter_at
from .export.options import ExportError, Options, StampError
from .export.sources import Sources, reading
from .export.spool import Spool
from .export.streams import Streams, find_streams
from .export.summary import summarise
from .export.timeline import Hints, Timeline, make_timeline
from .resample import PERIODS, Resampling, plan_resampling, resampling_name, totals
from .write import original_text

MAX_SKIPPED = 1000  # pandas copies `attrs` in every operation


def _located(spool: Spool, error: StampError) -> ValueError:
    """Name the first reading under a faulty label."""
    is_it, problem = (
        np.arange(len(spool.times)) == error.label,
        f"'{spool.times[error.label]}' {error}",
    )
    for block in map(spool.__getitem__, range(len(spool))):
        if (found := block.times.of_cells(is_it) & ~np.isnan(block.values)).any():
            row, column = divmod(int(found.argmax()), found.shape[1])
            meter = meter_at(spool, block, row, column)
            return ExportError(f"{block.place(row)}: meter '{meter}': {problem}")
    return ValueError(problem)


def _timeline(spool: Spool, findings: Findings, options: Options) -> Timeline:
    hints = Hints(findings.steps_are_headers, findings.are_dates, findings.stamps, findings.zone)
    try:
        timeline = make_timeline(spool.times, spool.n_readings, options, hints)
    except StampError as error:
        raise _located(spool, error) from None
    if timeline.steps is None and (options.start is not None or options.end is not None):
        raise ValueError("start= and end= need dated steps, and these have no dates")
    return timeline


def _streams(spool: Spool, findings: Findings, options: Options, name: str) -> Streams:
    """Files without ids are a meter each, unless they follow each other in time."""
    counts = spool.n_readings[spool.n_readings > 0]
    is_one = findings.n_named_by_file == len(spool.streams) > 1 and counts.sum() < 1.02 * len(
        counts
    )
    streams = find_streams(spool.streams, options, name if is_one else None)
    if is_one:
        streams.notes.append("The tables follow each other in time, and are joined as one series.")
    return streams


def _resampling(
    timeline: Timeline, findings: Findings, is_power: bool, options: Options
) -> Resampling | None:
    if options.resample is not None:
        return plan_resampling(options.resample, timeline.steps, is_power, options.coverage)
    if len(findings.nem12_minutes) > 1 and timeline.steps:
        common = math.lcm(*findings.nem12_minutes)
        timeline.notes.append(f"Shorter intervals are added up to {common} minutes.")
        return totals(timeline.steps, 60 * common, False, False, options.coverage)
    return None


def read_export(source: Any, options: Options) -> pd.DataFrame:
    """`read_fleet`, with its parameters in one object."""
    if options.resample is not None:
        options = dataclasses.replace(options, resample=resampling_name(options.resample))
    sources = Sources(source, options)
    with contextlib.closing(Spool(host_budget(options.memory))) as spool:
        findings = decode(sources, options, spool)
        with reading(sources.name):
            if len(spool) == 0:
                raise ValueError("there are no rows of readings")
            timeline = _timeline(spool, findings, options)
            streams = _streams(spool, findings, options, sources.short_name(sources.name))
            unit = streams.unit or findings.unit
            is_power = (
                options.quantity == "power" if options.quantity else bool(unit and unit.is_power)
            )
            resampling = _resampling(timeline, findings, is_power, options)
            steps = timeline.steps
            may_mix = bool(steps and not steps.in_months and not findings.steps_are_headers)
            assembly = Assembly(
                spool, timeline, streams, resampling, is_power, may_mix, options.screen
            )
            matrix = assembly.matrix(options.memory)
    id_text = original_text(streams.ids) if sources.are_results else streams.ids
    ids = pd.Index(id_text.to_pandas(), name="meter_id")
    fleet = pd.DataFrame(matrix, ids, (resampling or timeline).columns, copy=False)
    became_energy = is_power and options.resample in PERIODS
    fleet.attrs = assembly.quality.as_attrs(ids)
    fleet.attrs |= {
        "summary": list(summarise(fleet, findings, assembly, unit, options)),
        "skipped": list(findings.skipped)[:MAX_SKIPPED],
        "left_out": streams.left_out,
        "duplicates": assembly.n_duplicates,
        "unit": unit and (unit.energy_name if became_energy else unit.name),
        "file_unit": unit and unit.name,
        "quantity": "power" if is_power and not became_energy else "energy",
    }
    pa.default_memory_pool().release_unused()
    return fleet


def read_fleet(
    path: Any,
    *,
    meter: str | None = None,
    time: str | Sequence[str] | None = None,
    value: str | Sequence[str] | None = None,
    channel: str | Sequence[str] | None = None,
    layout: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] | None = None,
    dayfirst: bool | None = None,
    stamps: str | None = None,
    timezone: str | None = None,
    start: Any = None,
    end: Any = None,
    resample: str | None = None,
    quantity: str | None = None,
    coverage: float = 1.0,
    screen: bool = True,
    memory: Memory = None,
) -> pd.DataFrame:
    """Read a meter export, whatever its layout, as a table of meters by steps.

    Most exports need no parameter. One that can be read in two ways raises a ValueError that names
    the parameter to give.

    Parameters
    ----------
    path : path, folder, glob pattern, list of those, or DataFrame
        CSV or TSV (also compressed or in a zip file), NEM12, Parquet or Excel.
    meter : str
        The column of ids.
    time : str or list of str
        The column of stamps, or those of a date and of a clock time or period number.
    value : str or list of str
        The column of readings; or, where meters are columns, those to take.
    channel : str or list of str
        The code to take, or ``"COLUMN=CODE"``. Several codes are added up.
    layout : {"long", "days", "rows", "columns"}
        One reading a row, one meter-day a row, meters as rows, or meters as columns.
    sheet : str
        The worksheet. By default, all that hold a table.
    encoding : str, default UTF-8
    decimal : {".", ","}
    missing : str or list of str
        Further cells that mean a gap.
    dayfirst : bool
        Whether 03/04/2013 is in April.
    stamps : {"start", "end"}
        Which end of its interval a stamp marks.
    timezone : str
        Such as "Europe/Paris": the zone of stamps without an offset, and of the result.
    start, end : date or stamp
        The first and last time to keep.
    resample : {"hourly", "daily", "weekly", "monthly", "mean-day", "mean-week"}
        Totals, or mean shapes. Without it, readings stay as the file has them.
    quantity : {"energy", "power"}
        Totals of power are multiplied by the step's hours. By default the unit decides, and a file
        that names none holds energy.
    coverage : float, default 1
        The share of its readings that a total needs. It is then scaled up, and is else NaN.
    screen : bool, default True
        Whether to make gaps of false readings, such as 999999 in a home, before resampling.
    memory : bytes or a size like "4GB", optional
        A larger matrix is refused before it is allocated. By default, 80% of what is free.

    Returns
    -------
    DataFrame of shape (meters, steps)
        Float64 with NaN for gaps, indexed by the ids as text in order of appearance. The columns
        are the steps' starts as a DatetimeIndex, or text for months ("2013-01") and undated steps.
        ``attrs`` has "summary" (lines of text), "unit", "file_unit", "quantity", "duplicates",
        "left_out" (channels) and "skipped" (columns, rows and files that were not taken for
        readings). It also lists, by meter, the "false_readings" that became gaps, and the "faults"
        and "coverage" that resampling would hide. The estimators read those three.

    Examples
    --------
    >>> from gpuclust.datasets import EXAMPLE_PATH
    >>> float(read_fleet(EXAMPLE_PATH).loc["MAC000002", "2013-01"])
    359.9
    """
    given = locals()
    return read_export(
        path, Options(**{f.name: given[f.name] for f in dataclasses.fields(Options)})
    )
