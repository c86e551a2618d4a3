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
from ..backend.protocol import Array, Probes, Series
from ..compiling import build_name
from .local import Executor
from .worker import KEPT_ARGUMENTS, Janitor, Parcel, other_build, run_job

FIRST_WORKER_SECONDS, DESERTED_SECONDS = 5, 60
INLINE_BYTES = 1 << 14  # a smaller argument travels with each job
LOCAL_STEPS = 1 << 31  # pairs times steps that two cores do in the time of a few round trips


def _describer() -> Callable[..., tuple[str, str, float, int, int]]:
    def describe(choice: str | None, is_worker: bool) -> tuple[str, str, float, int, int]:
        """Name this machine and its gpuclust; for a worker, give its speed and its jobs' size."""
        # Being nested, this travels as code, and so runs where gpuclust is missing or different.
        from importlib import import_module

        worker = import_module("distributed").get_worker() if is_worker else None
        who = f"worker {worker.address}" if worker else "scheduler"
        try:
            build = import_module("gpuclust.compiling").build_name()
            backend = worker and import_module("gpuclust.backend").get_backend(choice).in_job
        except (ImportError, AttributeError):
            return who, "none, or an older one", 0, 0, 0
        if worker is None or backend is None:
            return who, build, 0, 0, 0
        share = worker.state.nthreads if backend.info.name == "cpu" else 1
        return who, build, backend.speed * share, backend.job_steps, backend.busy_pairs

    return describe


class DaskExecutor(Executor):
    """Each worker picks its own back end. The driver's own small jobs run on its CPU."""

    is_remote = True

    def __init__(self, client: Any, choice: Choice, after_job: Callable[[], object]) -> None:
        if not isinstance(client, distributed.Client) or client.asynchronous:
            raise ValueError(f"client must be a blocking distributed.Client, not {client!r}")
        if client.status != "running":
            raise RuntimeError(f"the Dask client is {client.status}: its scheduler is out of reach")
        super().__init__(get_backend("cpu"), after_job)
        self._client: Any = client
        self._local = Executor(self.backend, after_job)
        self._choice = choice if choice is None or isinstance(choice, str) else choice.info.name
        self._run, self._numbers = f"gpuclust-{uuid.uuid4().hex}", itertools.count()
        # Elsewhere a firewall may hide the workers, so the client's own setting decides.
        self._is_local = isinstance(client.cluster, distributed.LocalCluster)
        self._is_proven = False
        self._held: dict[int, Array] = {}
        self._published: list[str] = []
        self._arguments: dict[int, tuple[Any, Any]] = {}
        self._survey()

    def _survey(self) -> None:
        """Check every machine's gpuclust, and learn how fast the workers are."""
        client, describe = self._client, _describer()
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise RuntimeError(
                f"the Dask cluster at {client.scheduler.address} has no workers. Start some first."
            ) from None
        self._count_workers()
        self._check(*client.run_on_scheduler(describe, None, False)[:2])
        placed = {"allow_other_workers": True, "pure": False}  # as tasks, to outlive a worker
        found = self._results(
            [
                client.submit(describe, self._choice, True, workers=at, **placed)
                for at in client.nthreads()
            ]
        )
        for who, build, *_ in found:
            self._check(who, build)
        self.speed = sum(worker[2] for worker in found) or self.speed
        self.job_steps = min((worker[3] for worker in found), default=self.job_steps)
        self.busy_pairs = min((worker[4] for worker in found), default=self.busy_pairs)

    @staticmethod
    def _check(who: str, build: str) -> None:
        if build != build_name():
            raise RuntimeError(other_build(who, build, build_name()))

    def _count_workers(self) -> int:
        n_threads = sum(self._client.nthreads().values())
        self.n_workers, self._counted = n_threads or self.n_workers, time.monotonic()
        return n_threads

    def hold(self, series: Series) -> None:
        self._held |= {id(array): array for array in (series.values, series.shapes)}

    def for_work(self, steps: float) -> Executor:
        # The first job always goes out, so that a faulty cluster shows at once, and at any size.
        return self._local if steps < LOCAL_STEPS * self._local.speed and self._is_proven else self

    def _publish(self, name: str, data: Any) -> None:
        if name not in self._published:
            if not self._published:
                self._client.register_plugin(Janitor(self._run, self._client.id))
            self._published.append(name)
            self._client.publish_dataset(data, name=name)

    def _reference(self, array: Array) -> str | Array:
        """Return the name of held readings, which leave this process on their first use."""
        if id(array) not in self._held:
            return array
        self._publish(name := f"{self._run}-readings-{id(array)}", array)
        return name

    def _pack(self, value: Any) -> Parcel:
        executor, file = self, io.BytesIO()

        class Packer(pickle.Pickler):
            def persistent_id(self, part: Any) -> Any:
                if isinstance(part, Series | Probes):
                    return [type(part), *map(executor._reference, part)]
                return None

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

    def _results(self, futures: list[Any]) -> list[Any]:
        try:
            self._wait(futures)
            return self._client.gather(futures, direct=self._is_local or None)
        finally:
            for future in futures:  # a traceback would keep them, and their tasks, alive
                future.release()

    def map[Result](
        self, work: Callable[..., Result], jobs: Iterable[Any], *shared: Any
    ) -> list[Result]:
        self._publish(self._run, "running")  # workers keep what they have while this is there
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
        results = self._results(futures)
        if time.monotonic() - self._counted > 1:
            self._count_workers()
        self._is_proven = True
        self.after_job()
        return results

    def close(self) -> None:
        """Take everything of this run off the cluster."""
        for _, future in self._arguments.values():
            future.release()
        if self._published and self._client.status == "running":
            for name in self._published:
                self._client.unpublish_dataset(name)
            self._client.unregister_scheduler_plugin(self._run)
