"""`read_fleet`: a table with one row per meter."""

from __future__ import annotations

import collections
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from .readings import ID_HEADER, refuse_repeated_ids
from .tables import id_column, read_table

_MONTHS = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
_MONTHS += "|oct(ober)?|nov(ember)?|dec(ember)?"
_DAYS = "(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
_TIME_WORD = re.compile(rf"\d+(\.\d+)?|(?<![a-z])({_MONTHS}|{_DAYS}|[ap]m)(?![a-z])")
_SUMMARY = re.compile(r"\b((grand )?totals?|sum|mean|average|avg)\b", re.I)
_TIME_HEADER = re.compile(r"(date|time)[ _]?(time|stamp)?|step|month|day|period|interval", re.I)
_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T].*)?)?|\d\d?/\d\d?/\d{4}( .*)?")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MISSING = "", "-", "na", "n/a", "nan", "null", "none"


def _pattern(header: str) -> str:
    """Make "2013-01" and "2013-02" alike, and "Jan" and "Feb"."""
    return _TIME_WORD.sub("#", header.lower())


def _refuse_other_layouts(id_header: str, ids: pd.Index, steps: Sequence[str]) -> None:
    are_dates = len(ids) > 0 and all(map(_DATE.fullmatch, ids[:20]))
    if _TIME_HEADER.fullmatch(id_header) or (are_dates and not ID_HEADER.fullmatch(id_header)):
        raise ValueError(
            f"the first column, '{id_header}', holds times. Save the table with one row per meter, "
            "or name that column meter_id if its rows are the series to cluster."
        )
    numbers = [float(step) for step in steps if _NUMBER.fullmatch(step)]
    all_numbers = len(numbers) == sum(map(bool, steps)) and not ID_HEADER.fullmatch(id_header)
    if all_numbers and (re.search(r"\d", id_header) or numbers != sorted(set(numbers))):
        raise ValueError(
            f"line 1 looks like the readings of meter '{id_header}'. Add a header line above it, "
            "or name the first column meter_id."
        )


def _step_columns(headers: Sequence[str], candidates: list[int]) -> list[int]:
    """Return the columns that are steps: not totals, nor odd ones around a run of times."""
    named = [k for k in candidates if headers[k]]
    plain = [k for k in named if not _SUMMARY.search(headers[k].replace("_", " "))]
    named = plain if 2 * len(plain) >= len(named) else named  # unless all steps are called totals
    patterns = {k: _pattern(headers[k]) for k in named}
    words = {k: " ".join(re.findall(r"[^\W\d_]{3,}", patterns[k])) for k in named}
    usual = collections.Counter(words.values()).most_common(1)
    timed = [k for k in named if "#" in patterns[k] and words[k] == usual[0][0]]
    # An odd name among the times, such as "Mai", shows that names are no guide here.
    is_run = 2 * len(timed) > len(named) and timed == [
        k for k in named if timed[0] <= k <= timed[-1]
    ]
    return timed if is_run else named


def _numbers(cells: pd.Series, ids: pd.Index) -> pd.Series:
    if cells.dtype.kind in "iuf":
        return cells
    text = cells.astype("string").str.strip()
    is_missing = text.isna() | text.str.lower().isin(_MISSING)
    numbers = pd.to_numeric(text.mask(is_missing), errors="coerce")
    if (bad := (numbers.isna() & ~is_missing).to_numpy()).any():
        row = int(bad.argmax())
        raise ValueError(
            f"meter '{ids[row]}' has '{text.iloc[row]}' in column '{cells.name}'. "
            "Readings must be numbers with a decimal point, or empty."
        )
    return text.mask(is_missing).astype("Float64")  # to_numeric's last digit can differ


def _meter_ids(table: pd.DataFrame, at: int) -> pd.Index:
    patterns = {_pattern(header) for header in table.columns[at : at + 4]}
    if len(patterns) == 1 and "#" in patterns.pop():
        header = table.columns[at]
        raise ValueError(f"the first column, '{header}', looks like a step. Add a meter_id column.")
    text = table.iloc[:, at].astype("string").str.strip().fillna("")
    return pd.Index(text.astype(str), name="meter_id")


def _to_fleet(table: pd.DataFrame) -> pd.DataFrame:
    headers, at = list(table.columns), id_column(list(table.columns))
    ids, others = _meter_ids(table, at), [k for k in range(len(headers)) if k != at]
    _refuse_other_layouts(headers[at], ids, [headers[k] for k in others])
    if not (steps := _step_columns(headers, others)):
        raise ValueError("there is no column of readings")
    for row in np.flatnonzero(ids == "").tolist():
        if table.iloc[row].iloc[steps].replace("", None).notna().any():
            raise ValueError(f"row {row + 1} under the header has readings but no meter id")
    is_summary = np.asarray(ids.str.fullmatch(_SUMMARY.pattern, case=False), bool)
    unused = sorted(set(others) - set(steps))
    skipped = [
        f"column '{headers[k]}'" for k in unused if headers[k] or table.iloc[:, k].notna().any()
    ]
    skipped += [f"row '{name}'" for name in ids[is_summary]]
    if not (is_meter := (ids != "") & ~is_summary).all():
        table, ids = table[is_meter], ids[is_meter]
    refuse_repeated_ids(ids)
    names, matrix = pd.Index([headers[k] for k in steps]), np.empty((len(steps), len(ids)))
    if not names.is_unique:
        raise ValueError(
            f"two columns are named '{names[names.duplicated()][0]}'. Drop or rename one."
        )
    for column, (_, cells) in zip(matrix, table.iloc[:, steps].items()):
        column[:] = _numbers(cells, ids).to_numpy(np.float64, na_value=np.nan)
    fleet = pd.DataFrame(np.ascontiguousarray(matrix.T), ids, names, copy=False)
    fleet.attrs["skipped"] = skipped
    return fleet


def read_fleet(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a table with one row per meter, an id column, and a column per step.

    Parameters
    ----------
    path : path
        Parquet, or UTF-8 CSV with a header line, which may be compressed (``.csv.gz``).

    Returns
    -------
    DataFrame of shape (meters, steps)
        Indexed by the ids as text, with NaN for gaps. ``attrs["skipped"]`` lists the totals and
        other columns and rows that were not taken for readings.

    Examples
    --------
    >>> from gpuclust.datasets import EXAMPLE_PATH
    >>> float(read_fleet(EXAMPLE_PATH).loc["MAC000002", "2013-01"])
    359.9
    """
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file")
    try:
        return _to_fleet(read_table(path))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: not UTF-8 text. Save it as UTF-8 CSV, or as Parquet.") from error
    except (ValueError, OSError, pa.ArrowException) as error:
        raise ValueError(f"{path}: {error}") from error
    finally:
        pa.default_memory_pool().release_unused()
