"""The executor for this process."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ..backend.protocol import Backend, Series
from ..threads import each_result

Result = TypeVar("Result")


class Executor:
    """Runs jobs in this process: on all cores for the CPU, one after another for a GPU.

    `n_workers`, `speed` and `job_steps` are as in `Backend`, for all the workers together.
    `after_job` is called on the calling thread.
    """

    is_remote = False

    def __init__(self, backend: Backend, after_job: Callable[[], object] = lambda: None) -> None:
        self.backend, self.after_job = backend, after_job
        self.n_workers, self.speed = backend.n_workers, backend.speed
        self.job_steps = backend.job_steps

    def hold(self, series: Series) -> None:
        """Note that many jobs will share these readings."""

    def for_work(self, steps: float) -> Executor:
        """Return the executor on which this many pairs times steps are done soonest."""
        return self

    def job_size(self, total_pairs: float, work: int) -> int:
        """Size jobs, in pairs, to keep all workers busy, be worth starting, and heed Ctrl-C."""
        longest = self.job_steps // work
        even_share = total_pairs / (8 * self.n_workers) if self.n_workers > 1 else longest
        return max(int(min(max(even_share, longest / 32), longest)), 1)

    def map(self, work: Callable[..., Result], jobs: Iterable[Any], *shared: Any) -> list[Result]:
        """Return ``work(backend, job, *shared)`` for every job, in order."""
        backend, results = self.backend, []
        running = each_result(
            lambda job: work(backend, job, *shared), list(jobs), backend.n_workers
        )
        with contextlib.closing(running):
            for result in running:
                results.append(result)
                self.after_job()
        return results
