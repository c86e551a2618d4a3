"""Running independent jobs, here or on a Dask cluster, without knowing what they are for."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from ..backend import Choice, get_backend
from .local import Executor

Client = Any  # a distributed.Client, or None


@contextlib.contextmanager
def open_executor(
    backend: Choice, client: Client = None, after_job: Callable[[], object] = lambda: None
) -> Iterator[Executor]:
    """Yield an executor for this process, or for a Dask cluster, which it leaves as it was."""
    if client is None:
        yield Executor(get_backend(backend), after_job)
        return
    from .driver import DaskExecutor

    with contextlib.closing(DaskExecutor(client, backend, after_job)) as executor:
        yield executor
