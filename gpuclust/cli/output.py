"""The output folder, and what commands say about meters."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    import pandas as pd

IDS_SHOWN = 3
OUTPUTS = {
    "cluster": ["labels.csv", "profiles.csv", "model.npz", "report.html"],
    "compare": ["comparison.csv", "labels_by_method.csv"],
    "assign": ["labels.csv"],
    "tricluster": ["triclusters.csv", "members.csv", "report.html"],
    "timepoints": ["labels.csv", "rules.csv", "model.npz", "report.html"],
}


def check_folder(out: Path, command: str, source: Path | None) -> None:
    """Fail now rather than after the work."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if source is not None and source.is_dir() and out.resolve().is_relative_to(source.resolve()):
        raise ValueError(f"{out} is in the input folder, {source}. Choose another --out.")
    names = OUTPUTS[command]
    for other, theirs in OUTPUTS.items():  # replacing some of its files would leave a mixture
        if not set(theirs) <= set(names) and all((out / name).exists() for name in theirs):
            if set(theirs) & set(names):
                raise ValueError(
                    f"{out} holds another command's results ({other}). Choose another --out."
                )
    for path in (out / name for name in names):
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)) or path.is_dir():
            raise ValueError(f"cannot write {path}. Choose another --out.")
        if source is not None and path.exists() and source.exists() and path.samefile(source):
            raise ValueError(f"{path} is the input file. Choose another --out.")


@contextlib.contextmanager
def write_results(
    out: Path, command: str, writers: Sequence[Callable[[BinaryIO], object]], source: dict[str, Any]
) -> Iterator[None]:
    """Write all the files or none, let the caller print its summary, and say where they are."""
    from ..files import replace_together
    from .bar import spinner

    out.mkdir(parents=True, exist_ok=True)
    with spinner("Writing the results"):
        replace_together({out / name: write for name, write in zip(OUTPUTS[command], writers)})
    yield
    print(f"\nWrote {', '.join(OUTPUTS[command])} in {out}")
    print_credit(source)


def print_credit(source: dict[str, Any]) -> None:
    """Name the origin of an example's data."""
    if credit := source.get("credit"):
        print(credit)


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
