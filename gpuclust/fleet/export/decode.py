"""The one pass over an export: every sheet's blocks go into a spool, decoded on all cores."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from ...threads import results_in_step
from . import words
from .blocks import Decoder, Part
from .layout import Layout, recognise
from .nem12 import Nem12
from .options import LAYOUTS, LineError, Options
from .roles import is_generic
from .sheet import Sheet
from .sources import Sources, reading
from .spool import Origin, Spool
from .words import ID, METER, Unit, says

MAX_THREADS = 8  # more cannot be fed by the one thread that reads

_Job = tuple[Origin, bool, Callable[[], Part]]


@dataclass
class Findings:
    """What the sheets had in common, and what was set aside."""

    layouts: dict[str, None] = field(default_factory=dict)
    skipped: dict[str, None] = field(default_factory=dict)
    n_sheets: int = 0
    n_named_by_file: int = 0
    are_dates: bool = False
    unit: Unit | None = None
    stamps: str | None = None
    zone: str | None = None
    nem12_minutes: set[int] = field(default_factory=set)

    @property
    def steps_are_headers(self) -> bool:
        """Whether every step was given a column by whoever made the export."""
        return list(self.layouts) == [LAYOUTS["rows"]]


def _unit(sheet: Sheet, layout: Layout) -> Unit | None:
    if unit := words.unit_in(layout.value_name):
        return unit
    cells = [cell for line in sheet.titles for cell in line]
    named = {words.unit_in(cell) for cell in cells if words.is_unit(cell) or "kw" in cell.lower()}
    return named.pop() if len(named) == 1 else None


def _id_in_titles(titles: list[list[str]]) -> str | None:
    """Find an id under, beside or after a word such as "meter"."""
    for line, below in itertools.pairwise([*titles, []]):
        for k, cell in enumerate(line):
            name, _, after = cell.partition(":")
            if len(name.split()) <= 3 and (says(METER, name) or says(ID, name)):
                for found in (after.strip(), *line[k + 1 : k + 2], *below[k : k + 1]):
                    if re.search(r"\d", found):
                        return found
    return None


class _Pass:
    def __init__(self, sources: Sources, options: Options) -> None:
        self.sources, self.options, self.findings = sources, options, Findings()
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._nem12: list[set[int]] = []

    def _series_name(self, sheet: Sheet, layout: Layout) -> str:
        if layout.meter is not None or layout.meters:
            return ""
        if found := _id_in_titles(sheet.titles):
            return found
        header = sheet.headers[layout.values[0]]
        if sheet.name == self.sources.name and layout.name == "long":
            if (header and not is_generic(header)) or not self.sources.is_path:
                return header
        self.findings.n_named_by_file += 1
        return self.sources.short_name(sheet.name)

    def _decoder(self, sheet: Sheet) -> Decoder:
        findings, key = self.findings, tuple(sheet.headers)
        layout = self._layouts[key] = self._layouts.get(key) or recognise(sheet, self.options)
        unit = _unit(sheet, layout)
        if unit and findings.unit and unit != findings.unit:
            raise ValueError(
                f"its readings are in {unit.name}, but earlier ones are in {findings.unit.name}. "
                "Read the two apart"
            )
        findings.unit, findings.stamps = findings.unit or unit, findings.stamps or layout.stamps
        findings.are_dates |= any(role == "date" for _, role in layout.time)
        findings.zone = findings.zone or sheet.zone
        findings.layouts[LAYOUTS[layout.name]] = None
        findings.skipped |= dict.fromkeys(layout.skipped)
        return Decoder(sheet, layout, self._series_name(sheet, layout))

    def _jobs(self) -> Iterator[_Job]:
        for sheet in self.sources:
            self.findings.n_sheets += 1
            with reading(sheet.name):
                if isinstance(sheet, Nem12):
                    self.findings.layouts["NEM12"], self.findings.stamps = None, "start"
                    self.findings.are_dates = True
                    self._nem12.append(sheet.minutes)
                parts = (sheet if isinstance(sheet, Nem12) else self._decoder(sheet)).parts()
                origin = Origin(sheet.name, sheet.line_word, sheet.first_line)
                yield from ((origin, k == 0, part) for k, part in enumerate(parts))

    def run(self, spool: Spool) -> Findings:
        def work(job: _Job) -> tuple[Origin, bool, Part | LineError]:
            origin, is_first, decode = job
            with reading(origin.name):
                try:
                    return origin, is_first, decode()
                except LineError as error:  # only the caller knows how many lines came before
                    return origin, is_first, error

        findings, line = self.findings, 0
        n_workers = min(pa.cpu_count(), MAX_THREADS)
        for origin, is_first, part in results_in_step(work, self._jobs(), n_workers):
            line = origin.first_line if is_first else line
            if isinstance(part, LineError):
                raise ValueError(f"{origin.name}: {origin.line_word} {line + part.line:,}: {part}")
            with reading(origin.name):
                for block in part.blocks:
                    spool.add(block, origin._replace(first_line=line))
            findings.skipped |= {f"row '{remark[:60]}'": None for remark in part.remarks}
            line += part.n_lines
        with reading(self.sources.name):
            spool.flush()
        findings.skipped |= dict.fromkeys(self.sources.skipped)
        findings.nem12_minutes.update(*self._nem12)
        return findings


def decode(sources: Sources, options: Options, spool: Spool) -> Findings:
    """Read every sheet into `spool`."""
    return _Pass(sources, options).run(spool)
