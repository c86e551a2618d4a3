"""Parquet files and tables in memory as sheets."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from .numbers import Numbers
from .options import Options
from .sheet import Cells
from .words import ID, METER, says

PART_CELLS = 1 << 20
SAMPLE_ROWS = 100_000

type Batches = Callable[[list[int], int], Iterator[list[pa.Array]]]


def _distinct_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):  # whole numbers, once a gap has made floats of them
        column = pc.if_else(pc.is_nan(column), None, column)
        if pc.all(pc.and_(pc.equal(pc.floor(column), column), pc.less(column, 2.0**53))).as_py():
            column = column.cast(pa.int64(), safe=False)
    return column.cast(pa.string()).fill_null("")


def as_text(column: pa.Array) -> pa.Array:
    """Return text, or a dictionary of it where that spares writing every stamp and number."""
    if column.type in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string()).fill_null("")
    if pa.types.is_dictionary(column.type):  # keep the categories in use, in order of appearance
        used = column.indices.dictionary_encode("encode")
        distinct = column.dictionary.take(used.dictionary)
    else:
        used = column.dictionary_encode("encode")
        distinct = used.dictionary
    return pa.DictionaryArray.from_arrays(used.indices, _distinct_text(distinct))


def _as_readings(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind):
        return column if kind == pa.float64() else column.cast(pa.float64(), safe=False)
    return as_text(column).cast(pa.string())


class TypedSheet:
    """See `Sheet`. `batches(columns, n_rows)` yields those columns, some rows at a time."""

    first_line, line_word = 1, "row"

    def __init__(self, name: str, headers: list[Any], batches: Batches, options: Options) -> None:
        self.name, self.headers = name, [str(header).strip() for header in headers]
        self.titles: list[list[str]] = []
        self.numbers, self._batches = Numbers(options, ","), batches
        self.zone: str | None = None

    def sample(self, columns: list[int]) -> dict[int, pa.Array]:
        """See `Sheet`."""
        n_rows = max(min(SAMPLE_ROWS, PART_CELLS // len(self.headers)), 50)
        first = next(self._batches(columns, n_rows), [pa.array([], pa.string())] * len(columns))
        self.zone = next(filter(None, (getattr(column.type, "tz", None) for column in first)), None)
        return {k: as_text(column).cast(pa.string()) for k, column in zip(columns, first)}

    def parts(self, keys: list[int], values: list[int]) -> Iterator[Callable[[], Cells]]:
        """See `Sheet`."""
        columns = list(dict.fromkeys([*values, *keys]))

        def convert(batch: list[pa.Array]) -> Cells:
            pairs = zip(columns, batch)
            cells = {k: as_text(c) if k in keys else _as_readings(c) for k, c in pairs}
            return Cells(cells, None, len(batch[0]), [])

        for batch in self._batches(columns, max(PART_CELLS // len(columns), 256)):
            yield functools.partial(convert, batch)


def _holds_ids(index: pd.Index, headers: list[Any]) -> bool:
    """An unnamed index of whole numbers counts rows, unless nothing else can name them."""
    if any(index.names) or index.dtype.kind != "i":
        return True
    return not any(says(ID, str(name)) or says(METER, str(name)) for name in headers[:20])


def parquet_sheet(name: str, source: Any, options: Options) -> TypedSheet:
    """Open a Parquet file. An index that pandas has saved comes first."""
    # Pre-buffering would hold all of the file in memory.
    file = pyarrow.parquet.ParquetFile(source, buffer_size=1 << 16, pre_buffer=False)
    fields, saved = file.schema_arrow.names, file.schema_arrow.pandas_metadata or {}
    indices = saved.get("index_columns", [])
    first = [field for field in indices if field in fields]
    others = [field for field in fields if field not in first]
    kinds = [file.schema_arrow.field(field).type for field in first]
    if first == ["__index_level_0__"] and pa.types.is_integer(kinds[0]):
        first *= _holds_ids(pd.Index([0]), others)
    counters = [index for index in indices if isinstance(index, dict) and index["name"]]
    fields = [index["name"] for index in counters] + first + others

    def batches(columns: list[int], n_rows: int) -> Iterator[list[pa.Array]]:
        stored, done = [fields[k] for k in columns if k >= len(counters)], 0
        for batch in file.iter_batches(n_rows, columns=stored):
            found = dict(zip(batch.schema.names, batch.columns))
            for index in counters:  # a named RangeIndex is saved as its three numbers
                numbers = pd.RangeIndex(index["start"], index["stop"], index["step"])
                found[index["name"]] = pa.array(numbers[done : done + len(batch)].to_numpy())
            done += len(batch)
            yield [found[fields[k]] for k in columns]

    headers = ["" if field.startswith("__index_level") else field for field in fields]
    return TypedSheet(name, headers, batches, options)


def _from_pandas(column: Any) -> pa.Array:
    if column.dtype == object or isinstance(column.dtype, pd.PeriodDtype):
        column = column.astype("string")
    cells = pa.array(column, from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def frame_sheet(table: Any, options: Options) -> TypedSheet:
    """Open a pandas DataFrame or Series, or any table that Arrow can take, such as Polars'."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        table = pa.table(table).to_pandas(types_mapper=pd.ArrowDtype)
    frame = table.to_frame(table.name or "value") if isinstance(table, pd.Series) else table
    index, headers = frame.index, list(frame.columns.get_level_values(-1))
    all_floats = all(dtype.kind == "f" for dtype in frame.dtypes)
    is_counter = isinstance(index, pd.RangeIndex) and not index.name
    n_levels = index.nlevels * (all_floats if is_counter else _holds_ids(index, headers))
    if index.dtype.kind == "i" and not index.name and not all_floats:
        n_levels = 0
    columns = [index.get_level_values(level) for level in range(n_levels)]
    columns += [column.array for _, column in frame.items()]

    def batches(wanted: list[int], n_rows: int) -> Iterator[list[pa.Array]]:
        n_rows = max(n_rows, 4096)  # slicing a column costs more here than in a file
        for start in range(0, len(frame), n_rows):
            yield [_from_pandas(columns[k][start : start + n_rows]) for k in wanted]

    names = [name or "" for name in index.names[:n_levels]]
    return TypedSheet("the table", [*names, *headers], batches, options)
