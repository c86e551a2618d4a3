"""Ways to show a long series in a few hundred points: over its span, or as its mean day.

The charts and the descriptions both start from these, so that they agree.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array
from ..fleet.steps import DAY
from ..sampling import evenly
from .admission import Admitted
from .profiles import slot_name

MAX_POINTS = 400
SHOWN_READINGS = 1 << 21  # of a cluster, that give its median and band


class View(NamedTuple):
    """Each step counts towards one point. `names` has a label for each point."""

    title: str
    points: Array
    names: list[str]

    def of(self, readings: Array) -> Array:
        """Return each meter's mean at each point."""
        order = np.argsort(self.points, kind="stable")
        starts = np.searchsorted(self.points[order], np.arange(len(self.names)))
        return np.add.reduceat(readings[:, order], starts, axis=1) / np.bincount(self.points)


def view_by(title: str, keys: Array, names: list[str]) -> View:
    """Return the view with a point for each different key. Steps have `keys` and `names`."""
    _, firsts, points = np.unique(keys, return_index=True, return_inverse=True)
    width = -(-len(firsts) // MAX_POINTS)
    return View(title, points // width, [names[k] for k in firsts[::width]])


def views(fleet: Admitted) -> dict[str, View]:
    """Return "span", and "day" too where the steps are shorter than one and there are several."""
    axis, steps, cycles = fleet.axis, fleet.rules.used, fleet.rules.gaps.cycles
    calendar, found = axis.calendar, {}
    if "clock" in calendar and calendar["clock"].duplicated().any():
        clocks = calendar["clock"].to_numpy()
        found["day"] = view_by("Mean day", clocks, [str(slot_name("time", c)) for c in clocks])
    elif calendar.columns.empty and cycles and cycles[0] >= 24:
        phases = steps % cycles[0]
        found["day"] = view_by(f"Mean cycle of {cycles[0]} steps", phases, list(map(str, phases)))
        return found | {"span": view_by("Mean of each cycle", steps // cycles[0], axis.names)}
    if "day" in found and axis.wall is not None and len(steps) > MAX_POINTS:
        dates = [name[:10] for name in axis.names]
        return found | {"span": view_by("Mean of each day", axis.wall // DAY, dates)}
    return found | {"span": view_by("", steps, axis.names)}


def shown_members(fleet: Admitted, usage: Array, leaves: Array) -> Array:
    """Return the readings that stand for a cluster. A large one is sampled evenly by usage."""
    size = min(max(SHOWN_READINGS // fleet.matrix.shape[1], 200), 5000)
    return fleet.matrix[evenly(leaves[np.argsort(usage[leaves])], size)]
