"""Telling a callback how far a long job has come."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

INTERVAL = 0.2  # seconds between reports


class Progress(NamedTuple):
    """What a `progress=` callback receives.

    `fraction` rises from 0 to 1 and is an estimate, as is `seconds_left`, which is None at first.
    """

    fraction: float
    seconds_left: float | None
    n_clusters: int


type Callback = Callable[[Progress], object] | None


class Reporter:
    """Calls back on the calling thread: at every milestone, and a few times a second between."""

    def __init__(self, callback: Callback) -> None:
        self._callback, self._fraction, self._n_clusters, self._last = callback, 0.0, 0, 0.0
        self._start: tuple[float, float] | None = None  # a resumed run does not start from 0

    def __call__(self, fraction: float, n_clusters: int, milestone: bool = False) -> None:
        self._fraction, self._n_clusters = max(self._fraction, float(fraction)), n_clusters
        self.repeat(milestone)

    def repeat(self, milestone: bool = False) -> None:
        """Report the last figures again if it is time, so that a long step does not look stuck."""
        now = time.monotonic()
        if self._callback is None or not (milestone or now - self._last >= INTERVAL):
            return
        self._start = started, first = self._start or (now, self._fraction)
        self._last, gained, seconds_left = now, self._fraction - first, None
        if gained >= 0.01 or self._fraction == 1:
            seconds_left = (now - started) * (1 - self._fraction) / max(gained, 0.01)
        self._callback(Progress(self._fraction, seconds_left, self._n_clusters))
