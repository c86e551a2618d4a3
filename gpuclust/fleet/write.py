"""Writing result tables. Arrow joins their text several times faster than pandas writes it."""

from __future__ import annotations

from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..threads import spans

DIGITS = 10
BATCH_ROWS = 1 << 18
# Text that a spreadsheet would run gets an apostrophe in front. So does the same text after
# apostrophes of its own, or the two could not be told apart.
_FORMULA = r"'*[=+\-@\t\r\n]"
_NEEDS_QUOTES = r'[",;\t\r\n]'  # some spreadsheets split lines at semicolons and tabs


def _cells(column: pd.Series) -> Any:
    if column.dtype.kind == "f":
        values = column.to_numpy(np.float64, na_value=np.nan)
        with np.errstate(all="ignore"):
            scale = 10.0 ** np.clip(DIGITS - 1 - np.floor(np.log10(np.abs(values))), 0, 22)
        rounded = np.where(scale < 1e22, np.rint(values * scale) / scale, values)
        return pa.array(rounded, from_pandas=True).cast(pa.string())
    if column.dtype.kind in "iu":
        return pa.array(column).cast(pa.string())
    text = pa.array(column.astype("string")).cast(pa.string())
    if not pc.any(pc.match_substring_regex(text, f"^{_FORMULA}|{_NEEDS_QUOTES}")).as_py():
        return text
    text = pc.replace_substring_regex(text, f"^({_FORMULA})", r"'\1")
    doubled = pc.replace_substring(text, '"', '""')
    return pc.replace_substring_regex(doubled, f"(?s)^(.*{_NEEDS_QUOTES}.*)$", r'"\1"')


def original_text(cells: pa.Array) -> pa.Array:
    """Take off the apostrophes that `write_csv` added."""
    return pc.replace_substring_regex(cells, f"^'({_FORMULA})", r"\1")


def write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    """Write a table and its index."""
    table = table.reset_index()
    batches = (table[start:stop] for start, stop in spans(0, len(table), BATCH_ROWS))
    for rows in (pd.DataFrame([table.columns.astype(str)]), *batches):
        cells = (_cells(column).fill_null("") for _, column in rows.items())
        lines = pc.binary_join_element_wise(*cells, ",").to_pylist()
        file.write("\n".join([*lines, ""]).encode())
