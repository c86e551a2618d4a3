"""Telling a callback how far a long job has come."""

from __future__ import annotations

import datetime
import logging
import time
from collections.abc import Callable
from typing import NamedTuple

INTERVAL = 0.2  # seconds between reports
FIRST_ESTIMATE = 3  # seconds after which even a little progress gives an estimate
COMPILING = 30  # seconds in which the pace of a first run says little
LONG_JOB = 60  # seconds left, from which a job without a callback logs them


class Progress(NamedTuple):
    """What a `progress=` callback receives.

    `fraction` rises from 0 to 1. It is an estimate, as is `seconds_left`, which may start as None.
    """

    fraction: float
    seconds_left: float | None
    n_clusters: int


type Callback = Callable[[Progress], object] | None


def duration(seconds: float) -> str:
    """Write seconds as "1:02:03"."""
    return str(datetime.timedelta(seconds=round(seconds)))


class Reporter:
    """Calls back on the calling thread: at every milestone, and a few times a second between.

    Without a callback, a long `job` logs how long it will take, and again if that doubles.
    """

    def __init__(self, callback: Callback, job: str = "Clustering") -> None:
        self._callback, self._job = callback or self._log, job
        self._fraction, self._n_clusters, self._last = 0.0, 0, 0.0
        self._start: tuple[float, float] | None = None  # a resumed run does not start from 0
        self._expected: float | None = None
        self._logged = LONG_JOB / 2

    def __call__(self, fraction: float, n_clusters: int = 0, milestone: bool = False) -> None:
        self._fraction, self._n_clusters = max(self._fraction, float(fraction)), n_clusters
        self.repeat(milestone)

    def expect(self, seconds: float, n_clusters: int = 0) -> None:
        """Take an estimate from the amount of work, and report it at once if the job is long.

        It stands until progress can be measured.
        """
        self._expected, self._n_clusters = seconds, n_clusters
        if seconds > FIRST_ESTIMATE:
            self._callback(Progress(self._fraction, seconds, n_clusters))

    def repeat(self, milestone: bool = False) -> None:
        """Report the last figures again if it is time, so that a long step does not look stuck."""
        now = time.monotonic()
        if not (milestone or now - self._last >= INTERVAL):
            return
        self._start = started, first = self._start or (now, self._fraction)
        self._last, gained, elapsed = now, self._fraction - first, now - started
        seconds_left = self._expected if (self._expected or 0) > FIRST_ESTIMATE else None
        if self._fraction == 1:
            seconds_left = 0.0
        elif gained >= 0.01 or (gained > 0 and elapsed >= FIRST_ESTIMATE):
            seconds_left = elapsed * (1 - self._fraction) / gained
            if self._expected is not None and elapsed < COMPILING:
                seconds_left = min(seconds_left, 2 * self._expected)
        self._callback(Progress(self._fraction, seconds_left, self._n_clusters))

    def _log(self, progress: Progress) -> None:
        if (progress.seconds_left or 0) > 2 * self._logged:
            self._logged = progress.seconds_left or 0
            logger = logging.getLogger("gpuclust")
            logger.warning("%s will take about %s more.", self._job, duration(self._logged))


def announcer(job: str, expected_seconds: float) -> Reporter:
    """Return a reporter for a step that has no callback, and speaks only if it will take long."""
    reporter = Reporter(None, job)
    reporter.expect(expected_seconds)
    reporter(0, milestone=True)
    return reporter
