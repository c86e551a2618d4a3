"""Running independent jobs on a back end, without knowing what they are for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from .backend.protocol import Backend
from .threads import map_threads

Result = TypeVar("Result")


@dataclass(frozen=True)
class Executor:
    """Runs jobs in this process: on all cores for the CPU, one after another for a GPU."""

    backend: Backend

    def map(self, work: Callable[..., Result], jobs: Iterable[Any], *shared: Any) -> list[Result]:
        """Return ``work(backend, job, *shared)`` for every job, in order."""
        return map_threads(
            lambda job: work(self.backend, job, *shared), jobs, self.backend.n_workers
        )
