"""report.html for a fleet's clusters."""

from __future__ import annotations

import calendar
import functools
from typing import Any

import numpy as np
import pandas as pd

from ..cluster.admission import FILLED, STATUSES, ZERO, Admitted
from ..cluster.centres.partition import Partition
from ..cluster.grouping import Grouping
from ..cluster.hierarchy import Hierarchy
from ..cluster.profiles import by_slot, varying_slots
from ..cluster.stability import PARTLY_STABLE, STABLE
from ..cluster.views import views
from ..fleet.faults import FAULTS
from ..fleet.quality import fault_names
from . import cluster_figures as figures
from .page import figure_text, render, svg

IDS_SHOWN = 300
MOST_ISOLATED = 15
MAX_CARDS, MAX_ROWS = 24, 500
HEADINGS = {"sd": "Deviation", "correlation_mean": "Mean correlation", "max": "Highest"}
HEADINGS |= {"correlation_sd": "Correlation's deviation", "min": "Lowest"}


def _cell(column: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if column.endswith("_month"):
        return calendar.month_abbr[value]
    if column in ("meters", "steps"):
        return f"{value:,}"
    if column == "change":
        return f"{value:+.0%}"
    if column.startswith("correlation"):
        return f"{value:.2f}"
    return figure_text(value) if isinstance(value, float) else str(value)


def _table(table: pd.DataFrame) -> dict[str, Any]:
    table = table.reset_index()[:MAX_ROWS]
    names = list(map(str, table.columns))
    return {
        "headings": [HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in names],
        "rows": [list(map(_cell, names, row)) for row in table.itertuples(index=False)],
    }


def _slot_tables(model: Grouping) -> dict[str, Any]:
    axis, tables = model.fleet.axis, {}
    for by in varying_slots(axis):
        table = by_slot(model.means.iloc[:, :MAX_CARDS], axis, by)
        if by == "month":
            table = table.rename(columns=lambda month: calendar.month_abbr[month])
        if by == "time" and table.shape[1] > 24:
            table = table.T.groupby(table.columns.str[:2] + ":00").mean().T
        tables[{"time": "hour of the day"}.get(by, by)] = _table(table)
    return tables


def overview(model: Grouping) -> pd.DataFrame:
    """Return a row for each cluster: its size, stability, description, mean reading and shares."""
    table = model.profiles.groupby(level="cluster")[["meters", "stability", "description"]].first()
    table["mean"] = model.means.mean()
    usage = table["mean"] * table["meters"]
    table["share"] = table["meters"] / table["meters"].sum()
    table["usage_share"] = usage / usage.sum() if (usage >= 0).all() and usage.any() else np.nan
    return table


def _statuses(model: Grouping) -> list[dict[str, Any]]:
    fleet, found = model.fleet, []
    for code, (name, meaning) in enumerate(STATUSES.items()):
        if len(ids := fleet.ids[fleet.statuses == code]):
            shown = [str(id_)[:100] for id_ in ids[: IDS_SHOWN * (code > FILLED)]]
            found.append({"name": name, "meaning": meaning, "count": len(ids), "ids": shown})
    return found


def _flaws(fleet: Admitted) -> list[dict[str, Any]]:
    """List the meters with false readings, the worst first, and those that are dead or stuck."""
    counts, found = fleet.quality.false_readings, []
    if len(rows := np.flatnonzero(counts)):
        worst = rows[np.argsort(-counts[rows], kind="stable")[:IDS_SHOWN]]
        shown = [f"{str(fleet.ids[row])[:100]} ({counts[row]:,})" for row in worst]
        meaning = f"{counts.sum():,} in all, which were taken for gaps"
        name = "with false readings"
        found.append({"name": name, "meaning": meaning, "count": len(rows), "ids": shown})
    for code, (name, meaning) in enumerate(FAULTS.items()):
        if name and len(ids := fleet.ids[fleet.quality.faults == code]):
            shown = [str(id_)[:100] for id_ in ids[:IDS_SHOWN]]
            found.append({"name": name, "meaning": meaning, "count": len(ids), "ids": shown})
    return found


def _most_isolated(model: Grouping) -> dict[str, Any] | None:
    """Return a table of the meters that join the tree last, if there is a tree."""
    if not isinstance(model, Hierarchy) or len(leaves := model.most_isolated(MOST_ISOLATED)) == 0:
        return None
    rows = model.fleet.rows[leaves]
    columns = {
        "cluster": model.leaf_labels[leaves],
        "isolation": model.isolation[leaves],
        "mean_reading": model.usage[leaves],
        "fault": fault_names(model.fleet.quality.faults[rows]),
    }
    ids = pd.Index([str(id_)[:100] for id_ in model.fleet.ids[rows]], name="meter")
    usual = float(np.median(model.isolation))
    return _table(pd.DataFrame(columns, ids)) | {"usual": usual}


def report_page(model: Grouping, source: dict[str, Any]) -> str:
    """Return the page. `source` says how the fleet was read."""
    table, fleet, k = overview(model), model.fleet, model.choice[0]
    shown = {name: figures.Bands(model, view) for name, view in views(fleet).items()}
    plots = {
        number: [
            svg(
                functools.partial(bands.draw, number),
                f"Cluster {number}: {bands.view.title or 'all steps'}",
                2.3,
            )
            for bands in shown.values()
        ]
        for number in table["meters"].nlargest(MAX_CARDS).sort_index().index
    }
    tree = isinstance(model, Hierarchy) and functools.partial(figures.dendrogram, model)
    return render(
        "clusters.html",
        model=model,
        source=source,
        k=k,
        clusters=table.reset_index().to_dict("records")[:MAX_ROWS],
        plots=plots,
        n_meters=len(fleet.ids),
        n_left_out=int((fleet.statuses >= ZERO).sum()),
        n_peeled=model.n_peeled,
        largest=table["meters"].max() / len(model.usage),
        statuses=_statuses(model) + _flaws(fleet),
        unused=fleet.rules.unused_note(),
        isolated=_most_isolated(model),
        thresholds={"stable": STABLE, "partly": PARTLY_STABLE},
        elbow=svg(functools.partial(figures.elbow, model), "The elbow curve"),
        silhouettes=svg(functools.partial(figures.silhouettes, model), "The silhouette by k"),
        dendrogram=tree and svg(tree, "The top of the tree"),
        silhouette=model.scores.silhouettes[k - 1] if 1 < k <= len(model.scores.within) else None,
        yearly=_table(
            model.profiles.drop(columns=["description", "trend", "stability"]).dropna(
                axis=1, how="all"
            )
        ),
        slots=_slot_tables(model),
        measure=model.distance.measure,
        medoids=dict(zip(model.centres.clusters.tolist(), fleet.ids[model.centres.rows]))
        if isinstance(model, Partition) and model.centres.rows is not None
        else {},
    )
