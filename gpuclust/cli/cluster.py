"""``gpuclust cluster``."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from .export import Export, print_reading, reads_export

if TYPE_CHECKING:
    import pandas as pd

    from ..cluster.hierarchy import Hierarchy

CHECKPOINT_AFTER = 10  # seconds; a shorter run is simply repeated
IDS_SHOWN = 3


def _parse_alpha(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise ValueError(f"--alpha must be auto or a number from 0 to 1, not {text!r}") from None


def _check_folder(out: Path, labels: Path, source: Path) -> None:
    """Fail now rather than after the clustering."""
    out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK) or labels.is_dir():
        raise ValueError(f"cannot write {labels}. Choose another --out.")
    if labels.exists() and source.exists() and labels.samefile(source):
        raise ValueError(f"{labels} is the input file. Choose another --out.")


def _print_summary(fleet: pd.DataFrame, result: Hierarchy) -> None:
    from ..cluster.hierarchy import STATUSES

    print_reading(fleet)
    for status, meaning in STATUSES.items():
        if len(ids := fleet.index[result.statuses == status]):
            shown = ", ".join(ids[:IDS_SHOWN]) + ", ..." * (len(ids) > IDS_SHOWN)
            print(f"{len(ids):>9,} {status}: {meaning}" + f" ({shown})" * (status != "ok"))
    alpha, share = result.tree.alpha, result.tree.correlation_share
    if alpha is not None:
        print(
            f"With alpha {alpha:.4g}, correlation makes {share:.1%} of the median pair's distance."
        )
    print("\n  cluster     meters   mean reading")
    for label, mean in enumerate(result.mean_readings):
        print(
            f"{label:>9} {(result.labels == label).sum():>10,} {mean:>14,.{3 if mean < 10 else 1}f}"
        )


@reads_export
def cluster(
    export: Export,
    out: Annotated[Path, Option(metavar="DIR", help="Folder for labels.csv.")],
    n_clusters: Annotated[int, Option("-k", "--clusters", help="Number of clusters.")] = 7,
    alpha: Annotated[
        str,
        Option(
            help="Weight of amount against shape, 0 to 1. auto balances them; the paper has 0.2."
        ),
    ] = "auto",
    p: Annotated[
        float, Option("-p", "--p", help="Share of the steps whose gaps make the amount.")
    ] = 0.1,
    weights: Annotated[str, Option(help="uniform, increasing or decreasing.")] = "uniform",
    linkage: Annotated[str, Option(help="complete, average or single.")] = "complete",
    metric: Annotated[str, Option(help="rdpc, correlation or euclidean.")] = "rdpc",
    memory: Annotated[
        str | None, Option(help="Budget such as 4GB. Default: 80% of what is free.")
    ] = None,
    backend: Annotated[str | None, Option(help="auto, cpu or cuda.")] = None,
) -> None:
    """Cluster meters hierarchically, and write every meter's cluster to labels.csv.

    A long run saves checkpoints in the output folder. Repeat the command to resume it.
    """
    import pandas as pd

    from .. import datasets
    from ..cluster.hierarchy import fit_hierarchy
    from ..cluster.linkage import Settings
    from ..fleet.readings import as_readings
    from ..fleet.write import write_csv
    from .bar import progress_bar

    source, labels, is_example = export.path, out / "labels.csv", export.is_example
    chosen_alpha, fleet = _parse_alpha(alpha), export.read()
    _check_folder(out, labels, source)
    with progress_bar("Clustering") as progress:
        settings = Settings(
            linkage, metric, chosen_alpha, p, weights, None, memory, backend, progress,
            out / "checkpoint.npz", CHECKPOINT_AFTER,
        )  # fmt: skip
        result = fit_hierarchy(as_readings(fleet), n_clusters, settings)
    columns = {"meter_id": fleet.index, "cluster": result.labels, "status": result.statuses}
    write_csv(pd.DataFrame(columns), labels)
    _print_summary(fleet, result)
    print(f"\nWrote {labels}" + f"\n{datasets.EXAMPLE_CREDIT}" * is_example)
