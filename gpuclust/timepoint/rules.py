"""Sets of levels in words: an exact rule, and a short name."""

from __future__ import annotations

import calendar

import numpy as np

from ..backend.protocol import Array
from .cells import Cells, Predictor

type Box = list[Array]  # for each predictor, a mask of its levels

PARTS_OF_DAY = {
    "nights": (22, 7),
    "mornings": (5, 12),
    "afternoons": (12, 18),
    "evenings": (17, 24),
    "daytime": (6, 19),
}


def inside(box: Box, codes: Array) -> Array:
    """Mark the cells in a box."""
    return np.all([mask[own] for mask, own in zip(box, codes)], axis=0)


def _runs(codes: Array, cycle: int = 0) -> list[tuple[int, int]]:
    """Return the first and last of each run. In a cycle, the last run may go on into the first."""
    parts = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
    runs = [(int(part[0]), int(part[-1])) for part in parts]
    if len(runs) > 1 and (runs[0][0], runs[-1][1]) == (0, cycle - 1):
        return [*runs[1:-1], (runs[-1][0], runs[0][1])]
    return runs


def listing(words: list[str]) -> str:
    """Write "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _spans(predictor: Predictor, codes: Array) -> str:
    levels = predictor.levels
    return ", ".join(
        f"{levels[a]} to {levels[b]}" if b > a + 1 else ", ".join(map(str, levels[a : b + 1]))
        for a, b in _runs(codes)
    )


def _condition(predictor: Predictor, mask: Array, occurs: Array) -> str:
    """`occurs` marks the levels that matter, given the other conditions."""
    name, levels, codes = predictor.name, predictor.levels, np.flatnonzero(mask)
    if predictor.is_numeric:
        above = [f"above {levels[codes[0] - 1]:.6g}"] if codes[0] else []
        below = [f"up to {levels[codes[-1]]:.6g}"] if codes[-1] < len(levels) else []
        return f"{name} {' and '.join(above + below)}"
    if predictor.is_calendar and name == "time":
        ends = [*levels[1:], "24:00"]
        return ", ".join(f"{levels[a]}-{ends[b]}" for a, b in _runs(codes, len(levels)))
    if predictor.is_calendar and name != "specialty":
        return _spans(predictor, codes)
    if all(type(level) is int for level in levels) and levels == list(
        range(levels[0], levels[0] + len(levels))
    ):
        return f"{name} {_spans(predictor, codes)}"
    taken, others = ([str(levels[k]) for k in np.flatnonzero(m & occurs)] for m in (mask, ~mask))
    if "none" in taken or (len(others) < len(taken) and "none" not in others):
        return f"{'' if predictor.is_calendar else name + ' '}not {', '.join(others)}"
    return f"{'only' if predictor.is_calendar else name} {', '.join(taken)}"


def _needed(box: Box, cells: Cells) -> dict[int, Array]:
    """Return the predictors whose conditions exclude some cell, and their levels that occur."""
    box, needed = list(box), {}
    for k in reversed(range(len(box))):
        loose = [*box[:k], np.ones_like(box[k]), *box[k + 1 :]]
        occurs = np.bincount(cells.codes[k, inside(loose, cells.codes)], minlength=len(box[k])) > 0
        if (occurs & ~box[k]).any():
            needed[k] = occurs
        else:
            box = loose
    return dict(reversed(needed.items()))


def rule(box: Box, cells: Cells) -> str:
    """Write a box as "09:00-19:00; Mon to Fri; not holiday"."""
    conditions = [
        _condition(cells.predictors[k], box[k], occurs) for k, occurs in _needed(box, cells).items()
    ]
    return "; ".join(conditions) or "always"


def _part_of_day(mask: Array) -> str:
    hours = (np.flatnonzero(mask) + 0.5) * 24 / len(mask)
    for name, (start, stop) in PARTS_OF_DAY.items():
        if ((hours - start) % 24 < (stop - start) % 24).mean() >= 0.8:
            return name
    return (
        "daytime and evenings"
        if (hours > 6).mean() > 0.85 and len(hours) > 0.4 * len(mask)
        else "shoulder hours"
    )


def name_of(box: Box, cells: Cells) -> str:
    """Name a box roughly, as "working-day evenings". Without a calendar there is no name."""
    masks = {
        cells.predictors[k].name: box[k]
        for k in _needed(box, cells)
        if cells.predictors[k].is_calendar
    }
    days = tuple(np.flatnonzero(masks["weekday"]).tolist()) if "weekday" in masks else None
    kinds = {(0, 1, 2, 3, 4): "working-day", (5, 6): "weekend", (0, 1, 2, 3, 4, 5): "Mon to Sat"}
    if "specialty" in masks and not masks["specialty"][0]:
        when = "special-day"
    elif days is not None:
        when = calendar.day_name[days[0]] if len(days) == 1 else kinds.get(days, "some days'")
    else:
        when = "ordinary-day" * ("specialty" in masks)
    hours = _part_of_day(masks["time"]) if "time" in masks else "hours" * bool(when)
    return f"{when} {hours}".strip()
