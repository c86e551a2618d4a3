"""``gpuclust timepoints``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import options
from .export import Export, print_source, reads_export
from .output import check_folder, write_results

if TYPE_CHECKING:
    from ..timepoint.periods import Periods

EXCEPTIONS_SHOWN = 5


def _window(text: str) -> float | str | None:
    try:
        return {"auto": "auto", "none": None}[text] if text.isalpha() else float(text)
    except (KeyError, ValueError):
        raise ValueError(
            f"--window must be auto, none or a number of years, not {text!r}"
        ) from None


def _read_calendar(path: Path) -> Any:
    import pandas as pd

    from ..fleet.export.sources import reading

    with reading(str(path)):
        table = pd.read_csv(path, dtype=str, skipinitialspace=True).rename(columns=str.lower)
        if "date" not in table:
            raise ValueError("a calendar needs a column named date, with dates such as 2024-12-25")
        dates = pd.to_datetime(table["date"], format="ISO8601", errors="coerce")
        if (bad := dates.isna() & table["date"].notna()).any():
            raise ValueError(f"'{table['date'][bad].iloc[0]}' is not a date such as 2024-12-25")
    table = table.assign(date=dates).dropna(subset="date")
    return table if "specialty" in table else table["date"]


def _print_periods(periods: Periods) -> None:
    from ..report.page import figure_text

    print(periods.note)
    print("\n  cluster   share        mean")
    for number, row in periods.clusters.iterrows():
        words = ": ".join(filter(None, (row["name"], row["rule"])))
        print(f"{number:>9} {row['share']:>7.0%} {figure_text(row['mean']):>11}   {words}")
    r2 = (periods.window_table["r2"] - periods.window_table["r2_lost"]).mean()
    print(
        f"\nThese rules explain {r2:.0%} of the variance. --month or a lower --cp gives finer ones."
    )
    if count := len(periods.exceptions):
        print(f"\nExceptions ({min(count, EXCEPTIONS_SHOWN)} of {count}):")
        print(*(f"  {text}." for text in periods.exceptions["text"][:EXCEPTIONS_SHOWN]), sep="\n")


@reads_export(example="france")
def timepoints(
    export: Export,
    out: options.Folder,
    country: Annotated[
        str | None, Option(metavar="CODE", help="Whose holidays to use, such as FR or AU-VIC.")
    ] = None,
    calendar: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A CSV of your own holidays: a date column, and perhaps specialty."
        ),
    ] = None,
    month: Annotated[bool, Option("--month", help="Let rules use the month too.")] = False,
    cp: Annotated[
        float, Option(metavar="SHARE", help="The share of the variance that a split must explain.")
    ] = 0.02,
    window: Annotated[
        str, Option(metavar="YEARS", help="Years in a window, auto, or none for one tree.")
    ] = "auto",
    backend: options.Backend = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Group the times of a demand series by calendar rules. Of a fleet, its mean demand is taken.

    Writes labels.csv, rules.csv, model.npz and report.html.
    """
    import pandas as pd

    from ..fleet.write import write_csv
    from ..report.timepoints import report_page
    from ..timepoint.demand import mean_demand
    from ..timepoint.model_file import write_periods
    from ..timepoint.periods import fit_periods

    given: dict[str, Any] = {"cp": cp, "window": _window(window)}
    days = calendar and _read_calendar(calendar)
    check_folder(out, "timepoints", export.path)
    source = export.source(fleet := export.read_screened())
    if not isinstance(fleet.columns, pd.DatetimeIndex):
        raise ValueError(f"{export.file}: the steps must be dated, and a day long at most")
    if len(fleet) > 1:
        source["summary"].append(f"Demand is the mean of the {len(fleet):,} meters' readings.")
    country = country or ("FR" if export.is_example else None)
    demand = fleet.iloc[0] if len(fleet) == 1 else mean_demand(fleet)
    rules: dict[str, Any] = {"country": country, "calendar": days, "month": month, "timezone": None}
    with options.connected(scheduler) as client:
        periods = fit_periods(
            demand, **given, **rules, screen=False, backend=backend, client=client
        )
    labels = pd.DataFrame(
        {"cluster": periods.cell_labels[periods.labelling.cells.of_row]},
        demand.index.rename("time"),
    )
    writers = (
        lambda file: write_csv(labels, file),
        lambda file: write_csv(periods.clusters, file),
        lambda file: write_periods(periods, given | {"screen": export.screens}, file),
        lambda file: file.write(report_page(periods, source).encode()),
    )
    with write_results(out, "timepoints", writers, source):
        print_source(source)
        _print_periods(periods)
