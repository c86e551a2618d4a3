"""Loading a CSV or Parquet file as a DataFrame, with its ids as they were written."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .readings import ID_HEADER

BLOCK_BYTES = 1 << 24  # must hold the longest line


def id_column(headers: Sequence[str]) -> int:
    """Return the position of the first column that is named like ids, or else 0."""
    return next((k for k, header in enumerate(headers) if ID_HEADER.fullmatch(header)), 0)


def _read_csv(path: Path) -> pd.DataFrame:
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig") as text:
        first_line = text.readline()
    delimiter = max(",;\t", key=first_line.count)
    headers = [header.strip() for header in next(csv.reader([first_line], delimiter=delimiter), [])]
    if len(headers) < 2:
        raise ValueError(f"line 1 must name an id column and the steps, not {first_line[:60]!r}")
    ragged = []

    def skip(row: Any) -> str:
        if row.text.strip(f" {delimiter}"):
            ragged.append(row)
        return "skip"

    names = [str(k) for k in range(len(headers))]
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=1, block_size=BLOCK_BYTES),
        pyarrow.csv.ParseOptions(delimiter=delimiter, invalid_row_handler=skip),
        pyarrow.csv.ConvertOptions(
            column_types={names[id_column(headers)]: pa.string()}, true_values=[], false_values=[]
        ),
    )
    if ragged:
        raise ValueError(
            f"the row that starts {ragged[0].text[:40]!r} has {ragged[0].actual_columns} cells, "
            f"but the header has {len(headers)}. Give every row a cell, even an empty one, "
            "for each column."
        )
    return table.to_pandas().set_axis(headers, axis=1)


def _read_parquet(path: Path) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path) as file:
        frame = file.read().to_pandas(integer_object_nulls=True)
    frame.columns = [str(column).strip() for column in frame.columns]
    counts_rows = frame.index.name is None and frame.index.dtype.kind == "i"
    if counts_rows and (
        isinstance(frame.index, pd.RangeIndex) or any(map(ID_HEADER.fullmatch, frame))
    ):
        return frame
    return frame.reset_index()


def read_table(path: Path) -> pd.DataFrame:
    """Read Parquet, or UTF-8 CSV that is compressed as its suffix says."""
    return _read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _read_csv(path)
