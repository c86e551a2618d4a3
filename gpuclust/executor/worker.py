"""What runs on the cluster: keeping a run's readings, unpacking jobs, and clearing up."""

from __future__ import annotations

import ctypes
import io
import os
import pickle
import platform
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from distributed import SchedulerPlugin, WorkerPlugin, get_worker

from ..backend import get_backend
from ..backend.protocol import Array, Backend, Series

KEPT_ARGUMENTS = 8
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


class _Store:
    """One run's readings on one worker, and the arguments that its latest jobs shared."""

    def __init__(self) -> None:
        self.readings: dict[int, Any] = {}
        self.arguments: dict[str, Any] = {}
        self.lock = threading.Lock()


STORES: dict[tuple[str, str], _Store] = {}  # by worker and run; workers may share a process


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


class Readings(WorkerPlugin):
    """Some rows of an array of readings.

    As a plugin they reach each worker exactly once, also one that joins later. Scattered data
    would lose its copies to Dask's memory manager, and be lost with the last worker to hold it.
    """

    def __init__(self, run: str, number: int, whole: Array, start: int, stop: int) -> None:
        self.run, self.number, self.start = run, number, start
        self.shape, self.rows = whole.shape, whole[start:stop]

    def setup(self, worker: Any) -> None:
        readings = STORES.setdefault((worker.id, self.run), _Store()).readings
        if self.number not in readings:
            readings[self.number] = np.empty(self.shape, self.rows.dtype)
        readings[self.number][self.start : self.start + len(self.rows)] = self.rows
        del self.rows
        _keep_freed_memory(True)

    def teardown(self, worker: Any) -> None:
        STORES.pop((worker.id, self.run), None)
        _keep_freed_memory(bool(STORES))


class Janitor(SchedulerPlugin):
    """Removes a run's plugins if its driver dies. Dask itself then forgets the tasks."""

    def __init__(self, run: str, client_id: str) -> None:
        self.name, self._client_id = run, client_id

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client_id:
            for name in [name for name in scheduler.worker_plugins if name.startswith(self.name)]:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)
            scheduler.remove_plugin(self.name)


class _Unpacker(pickle.Unpickler):
    """Undoes the driver's packing, with each `Series` where this worker's kernels run."""

    def __init__(self, packed: bytes, store: _Store, backend: Backend) -> None:
        super().__init__(io.BytesIO(packed))
        self._readings, self._backend = store.readings, backend

    def _placed(self, array: int | Array) -> Any:
        if not isinstance(array, int):
            return self._backend.upload(array)
        if not self._backend.holds(self._readings[array]):
            self._readings[array] = self._backend.upload(self._readings[array])
        return self._readings[array]

    def persistent_load(self, parts: Any) -> Series:
        return Series(*map(self._placed, parts))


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
    from ..compiling import build_name

    worker = get_worker()
    if build_name() != build:  # one that joined after the driver's check
        raise RuntimeError(other_build(f"worker {worker.address}", build_name(), build))
    backend, store = get_backend(choice).in_job, STORES.get((worker.id, run)) or _Store()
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
