"""Running compiled jobs on all cores.

numba's own pools abort or hang after a fork, so each call starts plain threads and joins them.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def n_threads() -> int:
    """Return the cores that this process may use, or NUMBA_NUM_THREADS if that is set."""
    import numba

    return numba.config.NUMBA_NUM_THREADS


def each_result[Job, Result](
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


def results_in_step[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], n_workers: int
) -> Generator[Result, None, None]:
    """Like `each_result`, but draw a job only when a worker is nearly free, to bound the memory."""
    pool = ThreadPoolExecutor(n_workers)
    running: collections.deque[Future[Result]] = collections.deque()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > n_workers + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_threads[Job, Result](
    work: Callable[[Job], Result], jobs: list[Job], n_workers: int | None = None
) -> list[Result]:
    """Run `work` on every job, by default on all cores."""
    return list(each_result(work, jobs, n_workers or n_threads()))


def spans(start: int, stop: int, length: int) -> list[tuple[int, int]]:
    """Cut a range into (start, stop) pieces of at most `length`, or of one if that is less."""
    length = max(length, 1)
    return [(first, min(first + length, stop)) for first in range(start, stop, length)]
