"""``gpuclust assign``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from . import options
from .export import Export, print_source, reads_export
from .output import check_folder, first_ids, print_statuses, write_results

if TYPE_CHECKING:
    import pandas as pd


def _in_unit(fleet: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """Convert to the model's unit, where both exports name theirs."""
    from ..fleet.export.words import unit_in

    own, wanted = unit_in(fleet.attrs["unit"] or ""), unit_in(name or "")
    if own is None or wanted is None or own == wanted:
        return fleet
    if own.is_power != wanted.is_power:
        raise ValueError(f"the new readings are in {own.name}, but the model's are in {name}")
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

    Writes labels.csv. FILE is resampled as the model's own export was.
    """
    from ..cluster.model_file import read_model
    from ..fleet.readings import as_readings
    from ..fleet.write import write_csv
    from .bar import spinner

    fitted = read_model(model).running(memory, backend)
    check_folder(out, "assign", export.path)
    with options.connected(scheduler) as client:
        fleet = _in_unit(export.read_like(fitted.source), fitted.source.get("unit"))
        with spinner("Assigning"):
            labels = fitted.assign(as_readings(fleet), client)
    source = export.source(fleet)
    with write_results(out, "assign", [lambda file: write_csv(labels, file)], source):
        print_source(source)
        _print_assigned(labels)
