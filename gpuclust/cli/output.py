"""The output folder, and what commands say about meters."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    import pandas as pd

IDS_SHOWN = 3

Memory = Annotated[str | None, Option(help="Budget such as 4GB. Default: 80% of what is free.")]
Backend = Annotated[str | None, Option(help="auto, cpu or cuda.")]


def prepare_folder(out: Path, names: list[str], source: Path | None) -> None:
    """Fail now rather than after the work."""
    out.mkdir(parents=True, exist_ok=True)
    if source is not None and source.is_dir() and out.resolve().is_relative_to(source.resolve()):
        raise ValueError(f"{out} is in the input folder, {source}. Choose another --out.")
    for path in (out / name for name in names):
        if not os.access(out, os.W_OK) or path.is_dir():
            raise ValueError(f"cannot write {path}. Choose another --out.")
        if source is not None and path.exists() and source.exists() and path.samefile(source):
            raise ValueError(f"{path} is the input file. Choose another --out.")


def first_ids(ids: pd.Index) -> str:
    """Name a few meters."""
    return ", ".join(map(str, ids[:IDS_SHOWN])) + ", ..." * (len(ids) > IDS_SHOWN)


def print_statuses(labels: pd.DataFrame) -> None:
    """Account for every meter."""
    from ..cluster.admission import STATUSES

    for status, meaning in STATUSES.items():
        if len(ids := labels.index[labels["status"] == status]):
            named = f" ({first_ids(ids)})" * (status not in ("ok", "filled"))
            print(f"{len(ids):>9,} {status}: {meaning}{named}")
    if (labels["status"] == "gaps").mean() > 0.25:
        print("To keep more meters, take a span that more of them cover: --start and --end.")
