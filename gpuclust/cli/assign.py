"""``gpuclust assign``."""

from __future__ import annotations

import dataclasses
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from . import options
from .export import Export, print_source, reads_export
from .output import check_folder, first_ids, print_statuses, write_results

if TYPE_CHECKING:
    import pandas as pd


def _in_unit(fleet: pd.DataFrame, source: dict[str, Any]) -> pd.DataFrame:
    """Convert to the model's unit, where both exports name theirs."""
    from ..fleet.export.words import unit_in

    name = source.get("unit")
    own, wanted = unit_in(fleet.attrs["unit"] or ""), unit_in(name or "")
    # A model from Python, or of a file that named nothing, does not know its quantity.
    is_power = source.get("is_power", wanted and wanted.is_power)
    is_known = is_power is not None and (wanted is not None or source.get("quantity") is not None)
    if own and is_known and is_power != (fleet.attrs["quantity"] == "power"):
        theirs = f"in {name}" if name else "power" if is_power else "energy"
        raise ValueError(f"the new readings are in {own.name}, but the model's are {theirs}")
    if own is None or wanted is None or own.size == wanted.size:
        return fleet
    fleet.attrs["summary"].append(f"Converted to {name}, the model's unit.")
    return fleet * (own.size / wanted.size)


def _print_assigned(labels: pd.DataFrame) -> None:
    print_statuses(labels)
    print("\n  cluster     meters")
    for number, size in (
        labels["cluster"][labels["cluster"] >= 0].value_counts().sort_index().items()
    ):
        print(f"{number:>9} {size:>10,}")
    if len(unusual := labels[labels["unusual"]].sort_values("distance", ascending=False).index):
        print(f"\nUnusually far from the model: {len(unusual):,} ({first_ids(unusual)})")


@reads_export()
def assign(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model.npz from gpuclust cluster.")],
    export: Export,
    out: options.Folder,
    memory: options.Memory = None,
    backend: options.Backend = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Give new meters the cluster of a model's nearest meter or centre, and say how near that is.

    Writes labels.csv. FILE is read with the options that the model's own export was read with.
    """
    from ..cluster.model_file import read_model
    from ..fleet.readings import as_readings
    from ..fleet.write import write_csv
    from .bar import spinner

    fitted = read_model(model).running(memory, backend)
    if not export.screens:
        rules = dataclasses.replace(fitted.fleet.rules, usual_peak=math.inf)
        fitted.fleet = dataclasses.replace(fitted.fleet, rules=rules)
    check_folder(out, "assign", export.path)
    with options.connected(scheduler) as client:
        fleet = _in_unit(export.read_like(fitted.source, memory), fitted.source)
        with spinner("Assigning"):
            labels = fitted.assign(as_readings(fleet), client)
    source = export.source(fleet)
    with write_results(out, "assign", [lambda file: write_csv(labels, file)], source):
        print_source(source)
        _print_assigned(labels)
