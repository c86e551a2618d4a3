"""``gpuclust tricluster``."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated

from typer import Option

from . import options
from .export import Export, print_source, reads_export
from .output import check_folder, write_results

if TYPE_CHECKING:
    from ..tricluster.results import Results

Size = Annotated[
    str | None,
    Option(metavar="50x2x3", help="Slots, months or meters, and years or days. Default: to suit."),
]


def _sizes(text: str | None) -> list[int] | None:
    if text is not None and not re.fullmatch(r"\d+([x,]\d+){2}", text):
        raise ValueError(f"--min-size and --max-size must look like 50x2x3, not {text!r}")
    return None if text is None else [int(size) for size in re.split("[x,]", text)]


def _print_results(results: Results) -> None:
    print("\n  tricluster   TRIQ  random  shuffled  beats chance")
    for number, found in enumerate(results.triclusters):
        scores = f"{found.scores['triq']:.3f} {found.random_triq:>7.3f} {found.shuffled_triq:>9.3f}"
        verdict = "yes" if found.beats_chance else "no"
        print(f"{number:>12}  {scores}  {verdict:<12}  {found.description}")


@reads_export(example="france")
def tricluster(
    export: Export,
    out: options.Folder,
    n_triclusters: Annotated[
        int, Option("-n", "--triclusters", metavar="N", help="How many to find.")
    ] = 10,
    measure: Annotated[str, Option(metavar="NAME", help="msl, lsl, msr3d or triq.")] = "msl",
    min_size: Size = None,
    max_size: Size = None,
    contiguous: Annotated[
        bool, Option("--contiguous/--free", help="Whether slots are consecutive.")
    ] = True,
    overlap: Annotated[bool, Option("--overlap", help="Let triclusters share cells.")] = False,
    by: Annotated[
        str | None,
        Option(metavar="LAYER", help="A layer of a fleet's cube: day, week or a number of steps."),
    ] = None,
    slope_scale: Annotated[
        float | None,
        Option(
            metavar="NUMBER", help="Divides the values. Default: 1, or for a fleet its median step."
        ),
    ] = None,
    seed: options.Seed = 0,
    backend: options.Backend = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find slots, months and years that behave alike; or, in a fleet, slots, meters and days.

    Writes triclusters.csv, members.csv and report.html.
    """
    from ..fleet.write import write_csv
    from ..report.triclusters import report_page
    from ..tricluster.cube import demand_cube, fleet_cube
    from ..tricluster.results import find_triclusters
    from ..tricluster.search import Strategy
    from .bar import progress_bar

    sizes = _sizes(min_size), _sizes(max_size)
    check_folder(out, "tricluster", export.path)
    source = export.source(fleet := export.read_screened())
    if len(fleet) == 1 and by is None:
        cube = demand_cube(fleet.iloc[0], screen=False)
    else:
        cube = fleet_cube(fleet, int(by) if by and by.isdecimal() else by, screen=False)
    with (
        options.connected(scheduler) as client,
        progress_bar("Searching", "triclusters") as progress,
    ):
        strategy = Strategy(measure, overlap=overlap)
        results = find_triclusters(
            cube,
            strategy,
            n_triclusters,
            *sizes,
            contiguous,
            slope_scale,
            seed,
            backend,
            progress,
            client,
        )
    writers = (
        lambda file: write_csv(results.table(), file),
        lambda file: write_csv(results.members(), file),
        lambda file: file.write(report_page(results, source).encode()),
    )
    with write_results(out, "tricluster", writers, source):
        print_source(source)
        _print_results(results)
