"""Running independent jobs on a back end, without knowing what they are for."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from .backend.protocol import Backend
from .threads import each_result

Result = TypeVar("Result")


@dataclass(frozen=True)
class Executor:
    """Runs jobs in this process: on all cores for the CPU, one after another for a GPU."""

    backend: Backend
    after_job: Callable[[], object] = lambda: None  # called on the calling thread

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
