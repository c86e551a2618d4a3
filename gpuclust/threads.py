"""Running compiled jobs on all cores.

numba's own pools abort or hang after a fork, so each call starts plain threads and joins them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Job = TypeVar("Job")
Result = TypeVar("Result")


def n_threads() -> int:
    """Return the cores that this process may use, or NUMBA_NUM_THREADS if that is set."""
    return numba.config.NUMBA_NUM_THREADS


def map_threads(
    work: Callable[[Job], Result], jobs: Iterable[Job], n_workers: int | None = None
) -> list[Result]:
    """Run `work` on every job. An error or Ctrl-C cancels the jobs that have not started."""
    jobs = list(jobs)
    n_workers = min(n_workers or n_threads(), len(jobs))
    if n_workers < 2:
        return [work(job) for job in jobs]
    pool = ThreadPoolExecutor(n_workers)
    try:
        return list(pool.map(work, jobs))
    finally:
        pool.shutdown(cancel_futures=True)


def spans(start: int, stop: int, length: int) -> list[tuple[int, int]]:
    """Cut a range into (start, stop) pieces of at most `length`, or of one if that is less."""
    length = max(length, 1)
    return [(first, min(first + length, stop)) for first in range(start, stop, length)]
