"""Running independent jobs, here or on a Dask cluster, without knowing what they are for."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from ..backend import Choice, get_backend
from ..backend.turns import taking_turns
from .local import Executor

Client = Any  # a distributed.Client, or None


@contextlib.contextmanager
def open_executor(
    backend: Choice, client: Client = None, after_job: Callable[[], object] = lambda: None
) -> Iterator[Executor]:
    """Yield an executor for this process, or for a Dask cluster, which it leaves as it was."""
    if client is None:
        opened: contextlib.AbstractContextManager[Executor]
        opened = contextlib.nullcontext(Executor(get_backend(backend), after_job))
    else:
        from .driver import DaskExecutor

        opened = contextlib.closing(DaskExecutor(client, backend, after_job))
    # Preparing and uploading the readings are no jobs, but they can take long too.
    with opened as executor, taking_turns(lambda _: after_job()):
        yield executor
