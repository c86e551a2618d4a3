"""A few plain words for each cluster, computed from its figures."""

from __future__ import annotations

import bisect
import calendar
from collections.abc import Iterator

import pandas as pd

from .admission import Admitted
from .profiles import TREND, by_slot

LEVELS = {0.35: "very low", 0.75: "low", 1.35: "typical", 2.95: "high", float("inf"): "very high"}
PARTS_OF_DAY = {
    5: "night",
    11: "morning",
    14: "midday",
    17: "afternoon",
    23: "evening",
    24: "night",
}
SEASONAL, DAILY, WEEKEND = (
    1.15,
    1.3,
    0.15,
)  # how far from its mean a cluster must go to be called so


def _lookup(table: dict[float, str] | dict[int, str], value: float) -> str:
    return list(table.values())[min(bisect.bisect(list(table), value), len(table) - 1)]


def _shape(series: pd.DataFrame, fleet: Admitted) -> Iterator[str]:
    """`series` is one cluster's mean, divided by its own mean."""
    axis, known = fleet.axis, fleet.axis.calendar
    if "month" in known and known["month"].nunique() >= 6:
        months = by_slot(series, axis, "month").iloc[0]
        if months.max() > SEASONAL:
            month = months.index[int(months.argmax())]
            yield f"{calendar.month_name[month]} peak ({months.max():.1f}x its mean)"
        else:
            yield "steady through the year"
    if "clock" in known:
        times = by_slot(series, axis, "time").iloc[0]
        peak = str(times.idxmax())
        part = _lookup(PARTS_OF_DAY, int(peak[:2]))
        yield f"{part} peak at {peak}" if times.max() > DAILY else "steady through the day"
    if "weekday" in known and known["weekday"].nunique() == 7:
        workdays, weekends = series.iloc[:, 0].groupby(known["weekday"] >= 5).mean()
        if workdays > 0 and abs(more := weekends / workdays - 1) > WEEKEND:
            yield f"{abs(more):.0%} {'more' if more > 0 else 'less'} at weekends"
    if known.columns.empty:
        values, cycles = series.iloc[:, 0], fleet.rules.gaps.cycles
        if cycles:
            values = values.groupby(fleet.rules.used % cycles[0]).mean()
        peak = values.index[int(values.argmax())]
        where = f"step {peak} of each {cycles[0]}" if cycles else f"step {axis.names[peak]}"
        yield f"peak at {where}" if values.max() > DAILY else "steady"


def describe(means: pd.DataFrame, changes: pd.Series, median: float, fleet: Admitted) -> pd.Series:
    """Describe each column of `means`. `median` is the median meter's mean reading."""
    descriptions = {}
    for cluster, series in means.items():
        mean, phrases = series.mean(), []
        if mean < 0:
            phrases.append("net export")
        elif median > 0:
            phrases.append(
                f"{_lookup(LEVELS, mean / median)} use ({mean / median:.1f}x the median)"
            )
        # A mean near zero makes any ratio to it meaningless.
        if mean > 0.2 * series.abs().mean():
            phrases += _shape((series / mean).to_frame(), fleet)
        moves = changes.xs(cluster).dropna()
        for year in sorted(moves.abs()[lambda size: size > TREND].nlargest(2).index):
            phrases.append(
                f"{'up' if moves[year] > 0 else 'down'} {abs(moves[year]):.0%} in {year}"
            )
        descriptions[cluster] = ", ".join(phrases) or "use around zero"
    return pd.Series(descriptions, name="description").rename_axis("cluster")
