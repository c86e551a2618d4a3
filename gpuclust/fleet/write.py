"""Writing result tables."""

from __future__ import annotations

from typing import BinaryIO

import pandas as pd


def write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    """Write a table and its index. An apostrophe keeps spreadsheets from running text."""
    table = table.reset_index()
    text = table.select_dtypes(exclude=["number", "bool"]).astype("string")
    safe = {
        str(name): text[name].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in text
    }
    table.assign(**safe).to_csv(file, index=False, lineterminator="\n", float_format="%.10g")
