"""The executor for this process."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..backend.protocol import Backend, Series
from ..backend.turns import run_jobs, taking_turns


class Executor:
    """Runs jobs in this process: on all cores for the CPU, one after another for a GPU.

    `n_workers` and `speed` are as in `Backend`, for all the workers together, and `job_steps` and
    `busy_pairs` for the weakest one. `after_job` is called on the calling thread, after every job
    and a few times a second during a long one.
    """

    is_remote = False

    def __init__(self, backend: Backend, after_job: Callable[[], object] = lambda: None) -> None:
        self.backend, self.after_job = backend, after_job
        self.n_workers, self.speed = backend.n_workers, backend.speed
        self.job_steps = backend.job_steps
        self.busy_pairs = backend.busy_pairs

    def hold(self, series: Series) -> None:
        """Note that many jobs will share these readings."""

    def for_work(self, steps: float) -> Executor:
        """Return the executor on which this many pairs times steps are done soonest."""
        return self

    def job_size(self, total_pairs: float, work: int) -> int:
        """Size jobs, in pairs, to keep all workers busy, be worth starting, and heed Ctrl-C."""
        longest = self.job_steps // work
        even_share = total_pairs / (8 * self.n_workers) if self.n_workers > 1 else longest
        return max(int(min(max(even_share, longest / 32), longest)), self.busy_pairs)

    def map[Result](
        self, work: Callable[..., Result], jobs: Iterable[Any], *shared: Any
    ) -> list[Result]:
        """Return ``work(backend, job, *shared)`` for every job, in order."""
        backend = self.backend
        with taking_turns(lambda _: self.after_job()):
            return run_jobs(lambda job: work(backend, job, *shared), list(jobs), backend.n_workers)
