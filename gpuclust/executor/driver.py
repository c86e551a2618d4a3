"""The executor that hands jobs to the user's `distributed.Client`.

Dask does the scheduling, the transport and the retries.
"""

from __future__ import annotations

import io
import itertools
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import distributed

from ..backend import Choice, get_backend
from ..backend.protocol import Array, Series
from ..compiling import build_name
from ..threads import spans
from .local import Executor, Result
from .worker import KEPT_ARGUMENTS, Janitor, Parcel, Readings, other_build, run_job

FIRST_WORKER_SECONDS, DESERTED_SECONDS = 5, 60
PART_BYTES, MAX_PARTS = 1 << 22, 128  # of an array of readings; Dask copies large messages slowly
INLINE_BYTES = 1 << 14  # a smaller argument travels with each job
LOCAL_STEPS = 1 << 31  # pairs times steps that two cores do in the time of a few round trips


def _survey(client: Any, choice: str | None) -> list[tuple[float, int]]:
    """Check every machine's gpuclust. Returns each worker's speed, and the size of its jobs."""

    def describe(choice: str | None, dask_worker: Any = None) -> tuple[str, float, int]:
        # Being nested, this travels as code, and so runs where gpuclust is missing or different.
        import importlib

        try:
            build = importlib.import_module("gpuclust.compiling").build_name()
        except (ImportError, AttributeError):
            return "none, or an older one", 0, 0
        if not hasattr(dask_worker, "state"):  # the scheduler
            return build, 0, 0
        backend = importlib.import_module("gpuclust.backend").get_backend(choice).in_job
        share = dask_worker.state.nthreads if backend.info.name == "cpu" else 1
        return build, backend.speed * share, backend.job_steps

    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
    except TimeoutError:
        raise RuntimeError(
            f"the Dask cluster at {client.scheduler.address} has no workers. Start some first."
        ) from None
    workers = {f"worker {at}": found for at, found in client.run(describe, choice).items()}
    for who, (build, *_) in {
        **workers,
        "scheduler": client.run_on_scheduler(describe, None),
    }.items():
        if build != build_name():
            raise RuntimeError(other_build(who, build, build_name()))
    return [found[1:] for found in workers.values()]


class DaskExecutor(Executor):
    """Each worker picks its own back end. The driver's own small jobs run on its CPU."""

    is_remote = True

    def __init__(self, client: Any, choice: Choice, after_job: Callable[[], object]) -> None:
        if not isinstance(client, distributed.Client) or client.asynchronous:
            raise ValueError(f"client must be a blocking distributed.Client, not {client!r}")
        if client.status != "running":
            raise RuntimeError(f"the Dask client is {client.status}: its scheduler is out of reach")
        super().__init__(get_backend("cpu"), after_job)
        self._client, self._local = client, Executor(self.backend, after_job)
        self._choice = choice if choice is None or isinstance(choice, str) else choice.info.name
        speeds, job_steps = zip(*_survey(client, self._choice))
        self.speed, self.job_steps = sum(speeds), min(job_steps)
        self._count_workers()
        self._run, self._numbers = f"gpuclust-{uuid.uuid4().hex}", itertools.count()
        # Elsewhere a firewall may hide the workers, so the client's own setting decides.
        self._is_local = isinstance(client.cluster, distributed.LocalCluster)
        self._is_proven = False
        self._held: dict[int, Array] = {}
        self._sent: set[int] = set()
        self._plugins: list[str] = []
        self._arguments: dict[int, tuple[Any, Any]] = {}

    def _count_workers(self) -> int:
        n_threads = sum(self._client.nthreads().values())
        self.n_workers, self._counted = n_threads or self.n_workers, time.monotonic()
        return n_threads

    def hold(self, series: Series) -> None:
        self._held |= {id(array): array for array in (series.values, series.shapes)}

    def for_work(self, steps: float) -> Executor:
        # The first job always goes out, so that a faulty cluster shows at once, and at any size.
        return self._local if steps < LOCAL_STEPS * self._local.speed and self._is_proven else self

    def _reference(self, array: Array) -> int | Array:
        """Return the number of held readings, which travel on their first use."""
        if (number := id(array)) not in self._held:
            return array
        if number not in self._sent:
            self._sent.add(number)
            if not self._plugins:
                self._client.register_plugin(Janitor(self._run, self._client.id))
            for span in spans(
                0, len(array), max(PART_BYTES // array[0].nbytes, len(array) // MAX_PARTS)
            ):
                self._plugins.append(f"{self._run}-{len(self._plugins)}")
                part = Readings(self._run, number, array, *span)
                self._client.register_plugin(part, self._plugins[-1])
        return number

    def _pack(self, value: Any) -> Parcel:
        executor, file = self, io.BytesIO()

        class Packer(pickle.Pickler):
            def persistent_id(self, part: Any) -> Any:
                return [*map(executor._reference, part)] if isinstance(part, Series) else None

        Packer(file, pickle.HIGHEST_PROTOCOL).dump(value)
        return Parcel(f"{self._run}-{next(self._numbers)}", file.getvalue())

    def _shared(self, value: Any) -> Any:
        """Pack an argument. A large one becomes a future, which the next few calls can use too."""
        if id(value) not in self._arguments:
            parcel = self._pack(value)
            if len(parcel.packed) <= INLINE_BYTES:
                return parcel
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                future = self._client.submit(Parcel.deliver, parcel, key=(parcel.name, 0))
            self._arguments[id(value)] = value, future  # keeping the value keeps its id unique
        self._arguments[id(value)] = self._arguments.pop(id(value))
        for stale in list(self._arguments)[:-KEPT_ARGUMENTS]:
            self._arguments.pop(stale)[1].release()
        return self._arguments[id(value)][1]

    def _wait(self, futures: list[Any]) -> None:
        last_seen = time.monotonic()
        while pending := [future for future in futures if not future.done()]:
            try:  # distributed.wait would need the client to be the default one
                pending[-1].exception(timeout=0.2)
            except TimeoutError:
                self.after_job()
            if time.monotonic() - self._counted > 1 and self._count_workers():
                last_seen = time.monotonic()
            if time.monotonic() - last_seen > DESERTED_SECONDS:
                raise RuntimeError(f"the Dask cluster has had no workers for {DESERTED_SECONDS} s")

    def map(self, work: Callable[..., Result], jobs: Iterable[Any], *shared: Any) -> list[Result]:
        parcels = [*map(self._pack, jobs)]
        common = self._run, build_name(), self._choice, work, *map(self._shared, shared)
        name = f"{self._run}-{next(self._numbers)}"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self._client.map(
                run_job,
                parcels,
                *([part] * len(parcels) for part in common),
                key=[(name, k) for k in range(len(parcels))],
            )
        try:
            self._wait(futures)
            results = self._client.gather(futures, direct=self._is_local or None)
        finally:
            for future in futures:  # a traceback would keep them, and their tasks, alive
                future.release()
        if time.monotonic() - self._counted > 1:
            self._count_workers()
        self._is_proven = True
        self.after_job()
        return results

    def close(self) -> None:
        """Take everything of this run off the cluster."""
        for _, future in self._arguments.values():
            future.release()
        if self._plugins and self._client.status == "running":
            for name in self._plugins:
                self._client.unregister_worker_plugin(name)
            self._client.unregister_scheduler_plugin(self._run)
