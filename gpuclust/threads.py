"""Running compiled jobs on all cores.

numba's own pools abort or hang after a fork, so each call starts plain threads and joins them.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Job = TypeVar("Job")
Result = TypeVar("Result")


def n_threads() -> int:
    """Return the cores that this process may use, or NUMBA_NUM_THREADS if that is set."""
    return numba.config.NUMBA_NUM_THREADS


def each_result(
    work: Callable[[Job], Result], jobs: list[Job], n_workers: int
) -> Generator[Result, None, None]:
    """Yield ``work(job)`` in order. An error, Ctrl-C or closing cancels the waiting jobs."""
    if min(n_workers, len(jobs)) < 2:
        yield from map(work, jobs)
        return
    pool = ThreadPoolExecutor(n_workers)
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def map_threads(work: Callable[[Job], Result], jobs: list[Job]) -> list[Result]:
    """Run `work` on every job, on all cores."""
    return list(each_result(work, jobs, n_threads()))


def spans(start: int, stop: int, length: int) -> list[tuple[int, int]]:
    """Cut a range into (start, stop) pieces of at most `length`, or of one if that is less."""
    length = max(length, 1)
    return [(first, min(first + length, stop)) for first in range(start, stop, length)]
