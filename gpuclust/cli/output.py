"""The output folder, and what commands say about meters."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..results.names import CHECKPOINT, OUTPUTS, RESULT_NAMES

if TYPE_CHECKING:
    import pandas as pd

    from ..files import Writer

IDS_SHOWN = 3
SPARE_FOLDER = "new-results"


def check_folder(out: Path, command: str, source: Path | None) -> None:
    """Fail now rather than after the work. `source` is the file, folder or pattern to be read."""
    from ..files import tidy
    from .protection import REMEDY, obstacle, protect_inputs, require_writable

    tidy(out, {*RESULT_NAMES, CHECKPOINT})
    if source is not None:
        protect_inputs(out, command, source)
    require_writable(out, command)
    if reason := obstacle(out, command):
        raise ValueError(f"{reason}. {REMEDY}")


@contextlib.contextmanager
def write_results(
    out: Path, command: str, writers: Sequence[Writer], source: dict[str, Any]
) -> Iterator[None]:
    """Write all the files or none, let the caller print its summary, and say where they are.

    If a file that may not be replaced has appeared since `check_folder`, the results go in a new
    folder inside `out`, and the command fails with its name.
    """
    from ..files import replace_together, unused_name
    from ..results.record import recording
    from .bar import spinner
    from .protection import obstacle

    folder, reason = out, None

    def destination() -> Path:
        nonlocal folder, reason
        if reason := obstacle(out, command):
            folder = unused_name(out / SPARE_FOLDER)
            folder.mkdir()
        return folder

    out.mkdir(parents=True, exist_ok=True)
    with spinner("Writing the results"):
        replace_together(out, recording(command, writers), destination)
    if reason:
        raise FileExistsError(f"{reason}, so it was kept. The results are in {folder} instead.")
    yield
    print(f"\nWrote {', '.join(OUTPUTS[command])} in {out}")
    print_credit(source)


def print_credit(source: dict[str, Any]) -> None:
    """Name the origin of an example's data."""
    if credit := source.get("credit"):
        print(credit)


def first_ids(ids: Any) -> str:
    """Name a few meters."""
    return ", ".join(map(str, ids[:IDS_SHOWN])) + ", ..." * (len(ids) > IDS_SHOWN)


def print_statuses(labels: pd.DataFrame) -> None:
    """Account for every meter, and then name those with flaws."""
    from ..cluster.admission import STATUSES
    from ..fleet.faults import FAULTS

    for status, meaning in STATUSES.items():
        if len(ids := labels.index[labels["status"] == status]):
            named = f" ({first_ids(ids)})" * (status not in ("ok", "filled"))
            print(f"{len(ids):>9,} {status}: {meaning}{named}")
    counts = labels["false_readings"]
    if len(worst := counts[counts > 0].sort_values(ascending=False, kind="stable")):
        meaning = f"{worst.sum():,} in all, taken for gaps"
        print(f"{len(worst):>9,} with false readings: {meaning} ({first_ids(worst.index)})")
    for fault, meaning in FAULTS.items():
        if fault and len(ids := labels.index[labels["fault"] == fault]):
            print(f"{len(ids):>9,} {fault}: {meaning} ({first_ids(ids)})")
    if (labels["status"] == "gaps").mean() > 0.25:
        print("To keep more meters, take a span that more of them cover: --start and --end.")
