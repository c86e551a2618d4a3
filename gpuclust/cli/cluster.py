"""``gpuclust cluster``."""

from __future__ import annotations

import dataclasses
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from .export import Export, print_source, reads_export
from .output import Backend, Folder, Memory, check_folder, print_statuses, write_results

if TYPE_CHECKING:
    from ..cluster.hierarchy import Hierarchy

CHECKPOINT_AFTER = 10  # seconds; a shorter run is simply repeated


def _or_auto(text: str, kind: type, option: str, meaning: str) -> Any:
    try:
        return text if text == "auto" else kind(text)
    except ValueError:
        raise ValueError(f"{option} must be auto or {meaning}, not {text!r}") from None


def _print_summary(model: Hierarchy) -> None:
    from ..report.clusters import overview
    from ..report.page import figure_text

    print_source(model.source)
    print_statuses(model.labels_table())
    alpha, share, (k, reason) = model.tree.alpha, model.tree.correlation_share, model.choice
    if alpha is not None:
        print(
            f"With alpha {alpha:.4g}, correlation makes {share:.1%} of the median pair's distance."
        )
    if n_peeled := len(model.usage) - len(model.regular[0]):
        print(f"Set {n_peeled:,} high users aside as cluster 0.")
    if reason:
        print(textwrap.fill(f"Chose k = {k}: {reason}.", 100))
    if k > 1:
        agreement = f"{model.stability.mean:.2f}"
        print(f"Fits on 80% of the meters agree to {agreement} (adjusted Rand index; 1 is fully).")
    print("\n  cluster     meters   mean reading")
    for number, row in overview(model).iterrows():
        mean = figure_text(row["mean"])
        print(f"{number:>9} {row['meters']:>10,} {mean:>14}   {row['description']}")


def _fit(export: Export, out: Path, given: dict[str, Any], **fitting: Any) -> Hierarchy:
    from ..cluster.hierarchy import fit_hierarchy
    from ..cluster.linkage import Settings
    from ..fleet.readings import as_readings
    from .bar import progress_bar

    check_folder(out, "cluster", export.path)
    fleet = export.read()
    out.mkdir(parents=True, exist_ok=True)  # for the checkpoint
    with progress_bar("Clustering") as progress:
        given |= {"checkpoint": out / "checkpoint.npz", "checkpoint_after": CHECKPOINT_AFTER}
        settings = Settings(progress=progress, **given)
        model = fit_hierarchy(as_readings(fleet), settings, **fitting)
    return dataclasses.replace(model, source=export.source(fleet))


@reads_export()
def cluster(
    export: Export,
    out: Folder,
    n_clusters: Annotated[
        str,
        Option("-k", "--clusters", metavar="K", help="Number of clusters, besides the high users."),
    ] = "auto",
    peel: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Most high users to set aside as cluster 0; 0 for none. Default: 0.15.",
        ),
    ] = None,
    min_coverage: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="Of the steps, that a meter needs to be filled. Default: 0.8."
        ),
    ] = None,
    alpha: Annotated[
        str | None,
        Option(
            help="Weight of amount against shape, 0 to 1; the paper has 0.2. Default: balanced."
        ),
    ] = None,
    p: Annotated[
        float | None,
        Option(
            "-p", "--p", help="Share of the steps whose differences make the amount. Default: 0.1."
        ),
    ] = None,
    weights: Annotated[
        str | None, Option(help="uniform (default), increasing or decreasing.")
    ] = None,
    linkage: Annotated[str | None, Option(help="complete (default), average or single.")] = None,
    metric: Annotated[str | None, Option(help="rdpc (default), correlation or euclidean.")] = None,
    memory: Memory = None,
    backend: Backend = None,
) -> None:
    """Cluster meters, and write labels.csv, profiles.csv, model.npz and report.html.

    FILE may also be a model.npz, to try another -k or --peel without a refit.

    A long run saves checkpoints in the output folder. Repeat the command to resume it.
    """
    from ..cluster.admission import MIN_COVERAGE
    from ..cluster.model_file import read_model, write_model
    from ..cluster.peel import peel_share
    from ..fleet.write import write_csv
    from ..report.clusters import report_page

    wanted = _or_auto(n_clusters, int, "-k", "a whole number")
    given = {"method": linkage, "metric": metric, "p": p, "weights": weights}
    given |= {"alpha": alpha and _or_auto(alpha, float, "--alpha", "a number from 0 to 1")}
    given = {name: value for name, value in given.items() if value is not None}
    if export.file.suffix != ".npz":
        fitting = {"n_clusters": wanted, "peel": True if peel is None else peel}
        fitting["min_coverage"] = MIN_COVERAGE if min_coverage is None else min_coverage
        model = _fit(export, out, given | {"memory": memory, "backend": backend}, **fitting)
    elif given or export.options or min_coverage is not None:
        raise ValueError(
            "a saved model takes only -k and --peel. For other options, give the export."
        )
    else:
        model = read_model(export.file).running(memory, backend)
        share = model.peel if peel is None else peel_share(peel)
        model = dataclasses.replace(model, wanted=wanted, peel=share)
        check_folder(out, "cluster", None)
    writers = (
        lambda file: write_csv(model.labels_table(), file),
        lambda file: write_csv(model.profiles, file),
        lambda file: write_model(model, file),
        lambda file: file.write(report_page(model, model.source).encode()),
    )
    with write_results(out, "cluster", writers, model.source):
        _print_summary(model)
