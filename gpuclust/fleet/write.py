"""Writing result tables."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from ..files import replacing


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table atomically. An apostrophe keeps spreadsheets from running text as a formula."""
    text = table.select_dtypes(exclude="number").astype(str)
    safe = {
        str(name): text[name].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in text
    }
    with replacing(path) as file:
        table.assign(**safe).to_csv(file, index=False, lineterminator="\n")
