"""``gpuclust compare``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from . import options
from .export import Export, print_source, reads_export
from .output import check_folder, print_credit, print_statuses, write_results

if TYPE_CHECKING:
    import pandas as pd

SIZES_SHOWN = 10


def _print_table(table: pd.DataFrame) -> None:
    print(f"\n{'':<26}variance explained")
    print(f"{'method':<26}{'amount':>8}{'shape':>10}{'stability':>11}{'seconds':>9}   sizes")
    for name, row in table.iterrows():
        sizes = " ".join(row["sizes"].split()[:SIZES_SHOWN])
        sizes += " ..." * (sizes != row["sizes"])
        figures = f"{row['amount']:>8.2f}{row['shape']:>10.2f}{row['stability']:>11.2f}"
        print(f"{name:<26}{figures}{row['seconds']:>9.2f}   {sizes}")
    print("\nAmount is in the readings, and shape in normalised series. Stability is the adjusted")
    print("Rand index between fits on 80% of the meters. For all three, 1 is the most.")


@reads_export()
def compare(
    export: Export,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A folder for the table and each method's labels.")
    ] = None,
    n_clusters: Annotated[
        int, Option("-k", "--clusters", metavar="K", help="Number of clusters.")
    ] = 7,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            metavar="NAME[:METRIC]",
            help="Such as kmedoids:dtw; repeat it. Default: the paper's five, and kmedoids.",
        ),
    ] = None,
    peel: Annotated[
        float,
        Option(metavar="SHARE", help="Most high users that trees set aside, as one more cluster."),
    ] = 0,
    min_coverage: options.MinCoverage = None,
    max_meters: Annotated[
        int | None,
        Option(metavar="N", help="Sample larger fleets. Default: to suit the dearest metric."),
    ] = None,
    max_steps: Annotated[
        int | None,
        Option(metavar="N", help="Average longer series. Default: only for a slow method."),
    ] = None,
    seed: options.Seed = 0,
    alpha: options.Alpha = None,
    p: options.P = None,
    weights: options.Weights = None,
    band: options.Band = None,
    sigma: options.Sigma = None,
    memory: options.Memory = None,
    backend: options.Backend = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Cluster meters by several methods, and show the results side by side."""

    from ..cluster import comparison
    from ..fleet.write import write_csv
    from .bar import progress_bar

    given = options.given_distance(alpha, sigma, p=p, weights=weights, band=band)
    given |= {"memory": memory, "backend": backend, "random_state": seed}
    if out is not None:
        check_folder(out, "compare", export.path)
    with options.connected(scheduler) as client:
        plans = comparison.plan_methods(
            methods or comparison.DEFAULT_METHODS, client=client, **given
        )
        fleet, source = export.read_admitted(min_coverage, memory)
        compared = comparison.compared_meters(fleet, plans.values(), max_meters)
        labels, rows = fleet.table(), {}
        with progress_bar(f"Comparing {len(plans)} methods", noun=None) as progress:
            fits = comparison.each_fit(compared, plans, n_clusters, peel, max_steps, progress)
            for name, model, row in fits:
                rows[name] = row | {"sizes": " ".join(map(str, row["sizes"]))}
                labels[name] = model.labels_table()["cluster"].astype("Int64")
    table = comparison.comparison_table(rows)

    def summarise() -> None:
        print_source(source)
        print_statuses(labels)
        if unused := fleet.rules.unused_note():
            print(unused)
        if compared is not fleet:
            print(f"Compared on {len(compared.matrix):,} of them, spread by usage (--max-meters).")
        for name, steps in table["steps"].items():
            if steps < fleet.matrix.shape[1]:
                print(f"{name} saw each series averaged down to {steps:,} steps (--max-steps).")
        _print_table(table)

    if out is None:
        summarise()
        print_credit(source)
        return
    by_method = labels[["status", *plans, "false_readings", "fault"]]
    writers = (lambda file: write_csv(table, file), lambda file: write_csv(by_method, file))
    with write_results(out, "compare", writers, source):
        summarise()
