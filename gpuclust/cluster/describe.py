"""A few plain words for each cluster.

They describe its median meter, as the charts do. The mean would follow a few large members.
"""

from __future__ import annotations

import bisect
import calendar
import collections
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from .admission import Admitted
from .profiles import TREND, slot_name, yearly_changes
from .views import View, shown_members, view_by, views

LEVELS = {0.35: "very low", 0.75: "low", 1.35: "typical", 2.95: "high", float("inf"): "very high"}
PARTS_OF_DAY = {
    5: "night",
    11: "morning",
    14: "midday",
    17: "afternoon",
    23: "evening",
    24: "night",
}
# How far from its mean a cluster must go to be called so.
SEASONAL, DAILY, WEEKEND = 1.15, 1.3, 0.15
# A mean under this share of the readings' size makes any ratio to it meaningless.
NEAR_ZERO = 0.2
NEAR_PEAK = 1 / 8  # of a cycle: three hours, or a month


def _lookup(table: dict[float, str] | dict[int, str], value: float) -> str:
    return list(table.values())[min(bisect.bisect(list(table), value), len(table) - 1)]


def _times(ratio: float) -> str:
    if ratio < 0.1:
        return f"{ratio:.2f}x" if ratio >= 0.01 else "under 0.01x"
    return f"{ratio:.1f}x" if ratio < 100 else f"{ratio:,.0f}x"


def _median_size(members: Array) -> float:
    return float(np.median(np.abs(members).mean(axis=1, dtype=np.float64)))


class _Peak:
    """The highest point of some members' median curve, and how many of them peak near it."""

    def __init__(self, view: View, members: Array, has_true_zero: bool) -> None:
        curves = view.of(members)
        median, n_points = np.median(curves, axis=0), len(view.names)
        self.name = view.names[place := int(median.argmax())]
        self.is_flat = bool(np.ptp(median) <= 1e-9 * np.abs(median).max())
        self.ratio: float | None = None
        if has_true_zero and median.mean() > NEAR_ZERO * np.abs(median).mean():
            self.ratio = float(median[place] / median.mean())
        apart = np.abs(curves.argmax(axis=1) - place)
        self.share = float(np.mean(np.minimum(apart, n_points - apart) <= NEAR_PEAK * n_points))

    def stands_out(self, least_ratio: float) -> bool:
        """Say whether it is worth calling a peak."""
        return not self.is_flat and (self.ratio is None or self.ratio > least_ratio)

    def remarks(self, with_ratio: bool = False) -> str:
        """Give its height if asked, and say so if it is not that of most members."""
        remarks = []
        if with_ratio and self.ratio is not None:
            remarks.append(f"{_times(self.ratio)} its mean")
        if self.share < 0.5:
            remarks.append(f"shared by {self.share:.0%} of its meters")
        return f" ({'; '.join(remarks)})" if remarks else ""


class _Describer:
    """Holds what the descriptions of one fleet's clusters have in common."""

    def __init__(self, fleet: Admitted, usage: Array) -> None:
        self._fleet, self._usage, self._known = fleet, usage, fleet.axis.calendar
        size = _median_size(shown_members(fleet, usage, np.arange(len(usage))))
        median = float(np.median(usage))
        # In centred or standardised series, a negative value is no export.
        self._is_centred = min(abs(median), abs(usage.mean())) < 0.01 * size
        self._median = median if median > NEAR_ZERO * size else None
        self._months = self._day = self._steps = None
        known, steps, cycles = self._known, fleet.rules.used, fleet.rules.gaps.cycles
        if "month" in known and known["month"].nunique() >= 6:
            months = known["month"].to_numpy()
            self._months = view_by("", months, np.array(calendar.month_name)[months].tolist())
        if "clock" in known:
            clocks = known["clock"].to_numpy()
            self._day = view_by("", clocks, [str(slot_name("time", clock)) for clock in clocks])
        if known.columns.empty and cycles:
            phases = steps % cycles[0]
            self._steps = view_by("", phases, [f"step {k} of each {cycles[0]}" for k in phases])
        elif known.columns.empty:
            self._steps = view_by("", steps, [f"step {name}" for name in fleet.axis.names])

    def _level(self, net: float, size: float) -> Iterator[str]:
        if abs(net) <= NEAR_ZERO * size:
            if not self._is_centred:
                yield "net use near zero"
        elif self._is_centred:
            yield "above the average" if net > 0 else "below the average"
        elif net < 0:
            yield "net export"
        elif self._median is None:
            yield "net import"
        else:
            ratio = net / self._median
            yield f"{_lookup(LEVELS, ratio)} use ({_times(ratio)} the median)"

    def _peaks(self, members: Array, noun: str) -> Iterator[str]:
        has_true_zero = not self._is_centred
        if self._months is not None:
            peak = _Peak(self._months, members, has_true_zero)
            words = f"{peak.name} {noun}{peak.remarks(with_ratio=True)}"
            yield words if peak.stands_out(SEASONAL) else "steady through the year"
        if self._day is not None:
            peak = _Peak(self._day, members, has_true_zero)
            part = _lookup(PARTS_OF_DAY, int(peak.name[:2]))
            words = f"{part} {noun} at {peak.name}{peak.remarks()}"
            yield words if peak.stands_out(DAILY) else "steady through the day"
        if self._steps is not None:
            peak = _Peak(self._steps, members, has_true_zero)
            yield f"{noun} at {peak.name}{peak.remarks()}" if peak.stands_out(DAILY) else "steady"

    def _changes(self, members: Array) -> Iterator[str]:
        known = self._known
        if "weekday" in known and known["weekday"].nunique() == 7:
            is_weekend = (known["weekday"] >= 5).to_numpy()
            workdays = members[:, ~is_weekend].mean(axis=1)
            weekends = members[:, is_weekend].mean(axis=1)
            ratios = weekends[workdays > 0] / workdays[workdays > 0]
            if len(ratios) and abs(more := np.median(ratios) - 1) > WEEKEND:
                yield f"{abs(more):.0%} {'more' if more > 0 else 'less'} at weekends"
        if "year" in known and known["year"].nunique() > 1:
            changes = pd.DataFrame(yearly_changes(pd.DataFrame(members.T), known)).median().dropna()
            for year in sorted(changes.abs()[changes.abs() > TREND].nlargest(2).index):
                direction = "up" if changes[year] > 0 else "down"
                yield f"{direction} {abs(changes[year]):.0%} in {year}"

    def words(self, leaves: Array) -> str:
        """Describe one cluster."""
        members = shown_members(self._fleet, self._usage, leaves)
        net, size = float(np.median(self._usage[leaves])), _median_size(members)
        phrases = list(self._level(net, size))
        if phrases == ["net export"]:
            phrases += self._peaks(-members, "export peak")
        else:
            phrases += self._peaks(members, "peak")
        if not self._is_centred and net > NEAR_ZERO * size:
            phrases += self._changes(members)
        return ", ".join(phrases) or "around zero"

    def difference(self, leaves: Array, other: int, other_leaves: Array) -> str:
        """Say where a cluster's median curve is farthest from another's."""
        view = self._day or self._steps or self._months or views(self._fleet)["span"]
        own, theirs = (
            np.median(view.of(shown_members(self._fleet, self._usage, rows)), axis=0)
            for rows in (leaves, other_leaves)
        )
        place = int(np.abs(own - theirs).argmax())
        if own[place] == theirs[place]:
            return f"like cluster {other}"
        side = "above" if own[place] > theirs[place] else "below"
        preposition = "in" if view is self._months else "at"
        return f"{side} cluster {other} {preposition} {view.names[place]}"


def describe(fleet: Admitted, usage: Array, clusters: dict[int, Array]) -> pd.Series:
    """Describe the clusters, no two in the same words. `usage` is each leaf's mean reading."""
    describer = _Describer(fleet, usage)
    descriptions = {number: describer.words(leaves) for number, leaves in clusters.items()}
    alike = collections.defaultdict(list)
    for number, words in descriptions.items():
        alike[words].append(number)
    for numbers in alike.values():
        for number, other in zip(numbers, numbers[1:] + numbers[:1]):
            if other != number:
                difference = describer.difference(clusters[number], other, clusters[other])
                descriptions[number] += f", {difference}"
    return pd.Series(descriptions, name="description").rename_axis("cluster")
