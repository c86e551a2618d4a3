"""``gpuclust cluster``."""

from __future__ import annotations

import dataclasses
import math
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..results.names import CHECKPOINT
from . import options
from .export import Export, print_source, reads_export
from .output import IDS_SHOWN, check_folder, first_ids, print_statuses, write_results

if TYPE_CHECKING:
    from ..cluster.grouping import Grouping
    from ..cluster.settings import Settings

CHECKPOINT_AFTER = 10  # seconds; until then, unfinished work is not worth saving


def _print_summary(model: Grouping) -> None:
    from ..cluster.hierarchy import Hierarchy
    from ..report.clusters import overview
    from ..report.page import figure_text

    print_source(model.source)
    print_statuses(model.labels_table())
    if unused := model.fleet.rules.unused_note():
        print(unused)
    share, (k, reason) = model.distance.correlation_share, model.choice
    if (alpha := model.distance.number("alpha")) is not None:
        print(
            f"With alpha {alpha:.4g}, correlation makes {share:.1%} of the median pair's distance."
        )
    if (sigma := model.distance.number("sigma")) is not None:
        print(f"GAK's bandwidth, sigma, is {sigma:.4g}.")
    if model.n_peeled:
        print(f"Set {model.n_peeled:,} {model.peeled_noun} aside as cluster 0.")
    if reason:
        print(*textwrap.wrap(f"Chose k = {k}: {reason}.", 100), sep="\n")
    if k > 1:
        agreement = f"{model.stability.mean:.2f}"
        print(f"Fits on 80% of the meters agree to {agreement} (adjusted Rand index; 1 is fully).")
    print("\n  cluster     meters   mean reading  stability")
    for number, row in overview(model).iterrows():
        mean = figure_text(row["mean"])
        stability = "" if math.isnan(row["stability"]) else f"{row['stability']:.2f}"
        print(f"{number:>9} {row['meters']:>10,} {mean:>14} {stability:>10}   {row['description']}")
    if isinstance(model, Hierarchy) and len(leaves := model.most_isolated(IDS_SHOWN + 1)):
        print(f"\nMost isolated meters: {first_ids(model.fleet.ids[model.fleet.rows[leaves]])}")


def _fit(
    export: Export,
    out: Path,
    settings: Settings,
    min_coverage: float | None,
    wanted: int | str,
    peel: float | None,
) -> Grouping:
    from ..cluster.fitting import fit, room_check
    from .bar import progress_bar

    fleet, source = export.read_admitted(
        min_coverage, settings.memory, room_check(settings, wanted)
    )
    out.mkdir(parents=True, exist_ok=True)  # for the checkpoint
    with progress_bar("Clustering") as progress:
        model = fit(fleet, dataclasses.replace(settings, progress=progress), wanted, peel)
    model.source = source
    return model


def _recut(path: Path, wanted: int | str, peel: float | None) -> Grouping:
    from ..cluster.hierarchy import Hierarchy
    from ..cluster.model_file import read_model
    from ..cluster.peel import peel_share

    if not isinstance(model := read_model(path), Hierarchy):
        raise ValueError(f"{path} holds no tree to cut again. For another k, give the export.")
    share = model.peel if peel is None else peel_share(peel)
    return dataclasses.replace(model, wanted=wanted, peel=share)


def _write(model: Grouping, out: Path) -> None:
    from ..cluster.model_file import write_model
    from ..fleet.write import write_csv
    from ..report.clusters import report_page

    writers = (
        lambda file: write_csv(model.labels_table(), file),
        lambda file: write_csv(model.profiles, file),
        lambda file: write_model(model, file),
        lambda file: file.write(report_page(model, model.source).encode()),
    )
    with write_results(out, "cluster", writers, model.source):
        _print_summary(model)


@reads_export()
def cluster(
    export: Export,
    out: options.Folder,
    n_clusters: Annotated[
        str,
        Option("-k", "--clusters", metavar="K", help="Number of clusters, besides the high users."),
    ] = "auto",
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="hierarchical (default) builds the exact tree, kmedoids makes segments of like "
            "size, and kmeans sorts by amount.",
        ),
    ] = None,
    peel: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Most high users that a tree sets aside as cluster 0; 0 for none. Default: 0.15.",
        ),
    ] = None,
    linkage: Annotated[
        str | None, Option(metavar="NAME", help="Of a tree: complete (default), average or single.")
    ] = None,
    min_coverage: options.MinCoverage = None,
    seed: options.Seed = 0,
    metric: options.Metric = None,
    alpha: options.Alpha = None,
    p: options.P = None,
    weights: options.Weights = None,
    band: options.Band = None,
    sigma: options.Sigma = None,
    memory: options.Memory = None,
    backend: options.Backend = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Cluster meters, and write labels.csv, profiles.csv, model.npz and report.html.

    FILE may also be a tree's model.npz, to try another -k or --peel without a refit.

    A tree is kept in the output folder until the results are written. If the command is stopped
    or fails, repeat it to resume.
    """
    from ..cluster.complete.checkpoint import checkpointing
    from ..cluster.fitting import method_settings
    from ..cluster.linkage import METHODS as LINKAGES
    from .protection import protect_costly_tree

    wanted = options.or_auto(n_clusters, int, "-k", "a whole number")
    given = options.given_distance(
        alpha, sigma, linkage=linkage, metric=metric, p=p, weights=weights, band=band
    )
    if export.file.suffix != ".npz":
        given |= {"memory": memory, "backend": backend, "random_state": seed}
        settings = method_settings(method or "hierarchical", **given)
        check_folder(out, "cluster", export.path)
        is_tree = settings.method in LINKAGES
        if not is_tree:
            protect_costly_tree(out, settings.method)
        with checkpointing(out / CHECKPOINT if is_tree else None, CHECKPOINT_AFTER) as checkpoint:
            with options.connected(scheduler) as client:
                settings = dataclasses.replace(settings, client=client, checkpoint=checkpoint)
                model = _fit(export, out, settings, min_coverage, wanted, peel)
            _write(model, out)
    elif given or export.options or method or min_coverage is not None:
        raise ValueError(
            "a saved model takes only -k and --peel. For other options, give the export."
        )
    else:
        # The model may be the one in `out`, since its replacement holds the same tree.
        check_folder(out, "cluster", None)
        _write(_recut(export.file, wanted, peel).running(memory, backend), out)
