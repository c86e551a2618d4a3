"""Saying in a few lines how an export was read."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..quality import false_readings_line
from ..resample import CYCLES
from ..steps import step_name
from .assemble import Assembly
from .decode import Findings
from .options import Options
from .words import Unit

SKIPPED_SHOWN = 8


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def _only_rise(fleet: pd.DataFrame) -> bool:
    rises = np.diff(fleet.to_numpy()[:: len(fleet) // 50 + 1, :2000], axis=1)
    return fleet.shape[1] >= 12 and not (rises < 0).any() and (rises > 0).mean() > 0.5


def _unit_lines(unit: Unit | None, assembly: Assembly, options: Options) -> Iterator[str]:
    quantity = "power" if assembly.is_power else "energy"
    named = f"{unit.name} ({quantity})" if unit else f"not named; taken for {quantity}"
    is_assumed = options.quantity is None and unit is None
    yield f"Unit: {named}." + " If it is power, say quantity='power'." * (
        is_assumed and options.resample is not None and options.resample not in CYCLES
    )
    if options.resample is None or assembly.timeline.steps is None:
        return
    made = f"Resampled from steps of {assembly.timeline.steps.length}"
    if options.resample in CYCLES:
        yield f"{made} to the {options.resample.replace('-', ' ')}, over the readings there are."
        return
    hours = f", multiplied by hours to give {unit.energy_name if unit else 'energy'}"
    yield f"{made} to {options.resample} totals{hours * assembly.is_power}."
    if assembly.n_partial and options.coverage == 1:
        yield (
            f"Totals left empty because they lack some readings: {assembly.n_partial:,}. "
            "coverage=0.9 would scale up those that have 90%."
        )
    elif assembly.n_partial:
        yield (
            f"Totals that lack some readings: {assembly.n_partial:,}. They are scaled up if they "
            f"have {options.coverage:.0%} of them, and else empty."
        )


def summarise(
    fleet: pd.DataFrame, findings: Findings, assembly: Assembly, unit: Unit | None, options: Options
) -> Iterator[str]:
    """Yield the lines of ``attrs["summary"]``."""
    timeline, streams = assembly.timeline, assembly.streams
    tables = f", in {findings.n_sheets:,} tables" * (findings.n_sheets > 1)
    yield f"Layout: {' and '.join(findings.layouts)}{tables}."
    length = f" of {timeline.steps.length}" if timeline.steps and not assembly.resampling else ""
    yield (
        f"Read {_count(len(fleet), 'meter')} with {_count(fleet.shape[1], 'step')}{length}, "
        f"{step_name(fleet.columns[0])} to {step_name(fleet.columns[-1])}."
    )
    yield from _unit_lines(unit, assembly, options)
    share = f" ({assembly.n_missing / max(assembly.n_expected, 1):.1%})" * (assembly.n_missing > 0)
    once = ", each counted once" * (assembly.n_duplicates > 0)
    if assembly.n_missing and options.resample in CYCLES:
        share += " of the readings before averaging"
    yield f"Gaps: {assembly.n_missing:,}{share}. Duplicates: {assembly.n_duplicates:,}{once}."
    if false_readings := fleet.attrs["false_readings"]:
        yield false_readings_line(false_readings)
    if timeline.marks_ends:
        yield "Stamps mark the ends of intervals; each step is named by its start."
    yield from timeline.notes + streams.notes
    if streams.left_out:
        yield f"Channels left out: {', '.join(streams.left_out)}."
    if skipped := list(findings.skipped):
        more = f" and {len(skipped) - SKIPPED_SHOWN:,} more" * (len(skipped) > SKIPPED_SHOWN)
        yield f"Not taken for readings: {', '.join(skipped[:SKIPPED_SHOWN])}{more}."
    if _only_rise(fleet):
        yield "The readings only ever rise. If they are register totals, take their differences."
