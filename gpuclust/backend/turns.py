"""Giving the progress callback and Ctrl-C a turn while a long job runs.

Python can do neither inside a kernel. So the back ends keep every kernel call short, and call
`give_turn` after each. Whoever started the work says, with `taking_turns`, what happens then.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextvars import ContextVar

type Turn = Callable[[float], object]

WAIT_SECONDS = 0.2  # between two turns of a thread that waits for its workers

_TURN: ContextVar[Turn | None] = ContextVar("turn", default=None)


@contextlib.contextmanager
def taking_turns(turn: Turn) -> Iterator[None]:
    """Let `turn` receive every `give_turn` of this thread. It may raise to end the work."""
    token = _TURN.set(turn)
    try:
        yield
    finally:
        _TURN.reset(token)


def give_turn(share_done: float = 0.0) -> None:
    """Pause between two kernel calls, when about `share_done` of the current request is done."""
    if turn := _TURN.get():
        turn(share_done)


def run_jobs[Job, Result](
    work: Callable[[Job], Result], jobs: list[Job], n_workers: int
) -> list[Result]:
    """Return ``work(job)`` for every job, in order, and give this thread its turns meanwhile.

    After an error or Ctrl-C the waiting jobs never start, and the running ones end at their next
    turn.
    """
    results: list[Result] = []
    if min(n_workers, len(jobs)) < 2:
        for job in jobs:
            results.append(work(job))
            give_turn(len(results) / len(jobs))
        return results
    abandoned = threading.Event()

    def end_if_abandoned(_share_done: float) -> None:
        if abandoned.is_set():
            raise CancelledError

    def run(job: Job) -> Result:
        with taking_turns(end_if_abandoned):
            return work(job)

    pool = ThreadPoolExecutor(n_workers)
    try:
        for future in [pool.submit(run, job) for job in jobs]:
            while not future.done() and not wait([future], WAIT_SECONDS).done:
                give_turn(len(results) / len(jobs))
            results.append(future.result())
            give_turn(len(results) / len(jobs))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
    return results
