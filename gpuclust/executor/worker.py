"""What runs on the cluster: keeping a run's readings, unpacking jobs, and clearing up."""

from __future__ import annotations

import contextlib
import ctypes
import io
import os
import pickle
import platform
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from distributed import Client, SchedulerPlugin, get_worker

from ..backend import get_backend
from ..backend.protocol import Array, Backend, Probes, Series
from ..compiling import build_name

KEPT_ARGUMENTS = 8
WATCH_SECONDS = 0.5
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


class _Store:
    """One run's readings on one worker, and the arguments that its latest jobs shared.

    Readings are datasets on the scheduler, which a worker fetches once, when it first needs them.
    Scattered data would lose its copies to Dask's memory manager, and be lost with the last worker
    to hold it; and broadcasting a plugin can hang if a worker dies meanwhile.
    """

    def __init__(self, worker: Any, run: str) -> None:
        self.readings: dict[str, Any] = {}
        self.arguments: dict[str, Any] = {}
        self.lock = threading.Lock()
        self.client = Client(
            worker.scheduler.address, security=worker.security, set_as_default=False
        )
        _keep_freed_memory(True)
        threading.Thread(target=self._watch, args=(worker.id, run), daemon=True).start()

    def _watch(self, worker_id: str, run: str) -> None:
        """Go away once the run has ended, however it did."""
        with contextlib.suppress(Exception), self.client:  # the scheduler may go first
            while run in self.client.list_datasets():
                time.sleep(WATCH_SECONDS)
        with _OPENING:
            del STORES[worker_id, run]
            _keep_freed_memory(bool(STORES))


STORES: dict[tuple[str, str], _Store] = {}  # by worker and run; workers may share a process
_OPENING = threading.Lock()


def _keep_freed_memory(keep: bool) -> None:
    """Let glibc reuse a job's temporary arrays while a run lasts.

    Dask's nanny has it return them to the system, and mapping them again took a fifth of a
    worker's time.
    """
    usual = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if usual.isdecimal() and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 1 << 26 if keep else int(usual))
        mallopt(
            M_MMAP_THRESHOLD, 1 << 24 if keep else int(os.getenv("MALLOC_MMAP_THRESHOLD_", 1 << 17))
        )


class Janitor(SchedulerPlugin):
    """Removes a run's datasets if its driver dies. Dask itself then forgets the tasks."""

    def __init__(self, run: str, client_id: str) -> None:
        self.name, self._client_id = run, client_id

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client_id:
            datasets = scheduler.extensions["publish"].datasets
            for name in [name for name in datasets if str(name).startswith(self.name)]:
                del datasets[name]
            scheduler.remove_plugin(self.name)


class _Unpacker(pickle.Unpickler):
    """Undoes the driver's packing, with `Series` and `Probes` where this worker's kernels run."""

    def __init__(self, packed: bytes, store: _Store, backend: Backend) -> None:
        super().__init__(io.BytesIO(packed))
        self._store, self._backend = store, backend

    def _placed(self, array: str | Array) -> Any:
        if not isinstance(array, str):
            return self._backend.upload(array)
        if array not in (readings := self._store.readings):
            fetched = np.require(self._store.client.get_dataset(array), None, ("C", "A", "W"))
            readings[array] = self._backend.upload(fetched)
        return readings[array]

    def persistent_load(self, parts: Any) -> Series | Probes:
        kind, *arrays = parts
        return kind(*map(self._placed, arrays))


class Parcel:
    """Packed arguments. Dask would look inside plain containers, and warn of large ones."""

    def __init__(self, name: str, packed: bytes) -> None:
        self.name, self.packed = name, packed

    def deliver(self) -> Parcel:
        """As a task, this makes a future that Dask can bring back if its worker dies."""
        return self


def run_job(
    job: Parcel,
    run: str,
    build: str,
    choice: str | None,
    work: Callable[..., Any],
    *shared: Parcel,
) -> Any:
    """Return ``work(backend, job, *shared)``, on the one thread that Dask gives a task."""
    worker = get_worker()
    if build_name() != build:  # one that joined after the driver's check
        raise RuntimeError(other_build(f"worker {worker.address}", build_name(), build))
    with _OPENING:
        store = STORES[worker.id, run] = STORES.get((worker.id, run)) or _Store(worker, run)
    backend = get_backend(choice).in_job
    with store.lock:
        arguments = []
        for parcel in shared:
            if parcel.name not in store.arguments:
                store.arguments[parcel.name] = _Unpacker(parcel.packed, store, backend).load()
            arguments.append(store.arguments[parcel.name])
        for name in list(store.arguments)[:-KEPT_ARGUMENTS]:
            del store.arguments[name]
        own = _Unpacker(job.packed, store, backend).load()
    return work(backend, own, *arguments)


def other_build(who: str, theirs: str, ours: str) -> str:
    """Word the refusal of a machine whose gpuclust is not the driver's."""
    return (
        f"the Dask {who} has another version of gpuclust: {theirs}, where this process has {ours}. "
        "Install the same one on the scheduler and on every worker."
    )
