"""On a real cluster of worker processes, on loopback."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from sklearn.base import clone

import gpuclust as gc

from . import emulator
from .support import ROOT, need, optional_import, readings
from .timepoint.series import made_up

distributed = optional_import("distributed")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
FLEET = gc.datasets.make_fleet(12_000, 12).to_numpy()
TIGHT = "25MB"  # for many rounds and waves


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=2, **LOOPBACK) as running:
        yield running


def traces(client):
    """Return all that is ours on the scheduler and on the workers."""

    def on_scheduler(dask_scheduler):
        names = (
            *dask_scheduler.tasks,
            *dask_scheduler.plugins,
            *dask_scheduler.extensions["publish"].datasets,
        )
        return [name for name in names if "gpuclust" in str(name)]

    def on_worker(dask_worker):
        stores = getattr(sys.modules.get("gpuclust.executor.worker"), "STORES", ())
        return [name for name in (*dask_worker.data, *stores) if "gpuclust" in str(name)]

    return client.run_on_scheduler(on_scheduler) + sum(client.run(on_worker).values(), [])  # noqa: RUF017


def jobs_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.fixture
def client(cluster, monkeypatch):
    """Even small jobs go to the workers, and nothing may be left there."""
    monkeypatch.setattr("gpuclust.executor.driver.LOCAL_STEPS", 1 << 22)
    with distributed.Client(cluster, set_as_default=False) as connected:
        connected.wait_for_workers(2)
        yield connected
        deadline = time.monotonic() + 10
        while traces(connected) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert traces(connected) == []


def test_distances(client):
    X, before = readings(300, 12), sum(jobs_done(client).values())
    assert np.array_equal(gc.pdist(X, client=client), gc.pdist(X))
    assert sum(jobs_done(client).values()) > before
    A, B = X[:90], readings(70, 20)
    assert np.array_equal(gc.cdist(A, B, "gak", client=client), gc.cdist(A, B, "gak"))


def test_the_same_tree_with_the_readings_sent_once(client):
    def count_fetches(is_on):
        fetch = getattr(distributed.Client.get_dataset, "plain", distributed.Client.get_dataset)
        sizes, distributed.Client.get_dataset = getattr(distributed.Client, "sizes", []), fetch
        if is_on:

            def counting(self, name):
                self.sizes.append((array := fetch(self, name)).nbytes)
                return array

            distributed.Client.get_dataset, distributed.Client.sizes = counting, []
            counting.plain = fetch
        return sum(sizes)

    before, _ = jobs_done(client), client.run(count_fetches, True)
    assert gc.linkage(FLEET, client=client).tobytes() == gc.linkage(FLEET).tobytes()
    fetched = client.run(count_fetches, False)
    assert list(fetched.values()) == [8 * np.unique(FLEET, axis=0).size] * 2
    assert all(count > before[worker] for worker, count in jobs_done(client).items())


def test_the_estimators(client):
    X = FLEET[:6000]
    for model in (gc.HierarchicalClustering(4), gc.KMedoids(4), gc.KMeans(4, n_init=1)):
        known, remote = model.fit_predict(X), clone(clone(model).set_params(client=client))
        assert remote.client is client
        assert np.mean(remote.fit_predict(X) == known) >= 1 - 0.01 * isinstance(model, gc.KMeans)
        assert np.array_equal(remote.predict(X), remote.labels_)
        assert np.array_equal(pickle.loads(pickle.dumps(remote)).predict(X[:9]), remote.labels_[:9])
    cube, _ = gc.datasets.make_triclusters((60, 6, 5), (15, 3, 3), n_triclusters=1)
    here, there = (
        gc.TriGen(1, n_generations=3, random_state=0, client=c).fit(cube) for c in (None, client)
    )
    assert there.table().equals(here.table())
    here, there = (gc.TimePointClustering(client=c).fit(made_up()) for c in (None, client))
    assert np.array_equal(there.labels_, here.labels_)


def test_the_commands(client, run):
    address, before = client.scheduler.address, sum(jobs_done(client).values())
    assert run(f"cluster example -k 5 --out far --scheduler {address}")[0] == 0
    assert sum(jobs_done(client).values()) > before
    assert run(f"assign far/model.npz example --out new --scheduler {address}")[0] == 0
    assert run("cluster example -k 5 --out near")[0] == 0
    with open("far/labels.csv") as far, open("near/labels.csv") as near:
        assert far.read() == near.read()


def test_cpu_and_cuda_workers_mix(client):
    need(emulator.why_unavailable())

    def choose(name):
        import gpuclust.backend as selection
        from gpuclust.backend.cuda import CudaBackend
        from gpuclust.executor import worker
        from tests.emulator import Emulator

        used = (
            isinstance(getattr(worker.get_backend, "uses", None), list) and worker.get_backend.uses
        )
        worker.get_backend = selection.get_backend
        if name == "emulator":
            device, uses = CudaBackend(Emulator(), "a test"), []
            worker.get_backend = lambda _: uses.append(1) or device
            worker.get_backend.uses = uses
        return used

    one = list(client.nthreads())[:1]
    client.run(choose, "emulator", workers=one)
    try:
        X = FLEET[:2500, :4]
        tree = gc.linkage(X, memory="2MB", client=client)
    finally:
        (uses,) = client.run(choose, "cpu", workers=one).values()
    assert tree.tobytes() == gc.linkage(X).tobytes() and uses


def test_a_worker_is_killed_in_a_round_and_another_joins(client, cluster, monkeypatch):
    from gpuclust.executor.driver import DaskExecutor

    wait, waves, before = DaskExecutor._wait, [], set(client.nthreads())

    def meddle(self, futures):
        if len(futures) > 8 and not waves:
            waves.append(len(futures))
            os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
            deadline = time.monotonic() + 60  # its nanny starts a new one
            while set(client.nthreads()) <= before and time.monotonic() < deadline:
                time.sleep(0.05)
        wait(self, futures)

    monkeypatch.setattr(DaskExecutor, "_wait", meddle)
    monkeypatch.setattr(DaskExecutor, "job_size", lambda *_: 100_000)  # plenty for the newcomer
    assert gc.linkage(FLEET, memory=TIGHT, client=client).tobytes() == gc.linkage(FLEET).tobytes()
    (newcomer,) = set(client.nthreads()) - before
    assert jobs_done(client)[newcomer] > 0


def test_a_killed_driver_leaves_nothing_and_resumes(client, tmp_path):
    path, reports = tmp_path / "run.npz", []
    code = f"""
import os, signal, distributed, gpuclust as gc
def die(progress):
    if os.path.exists({str(path)!r}):
        os.kill(os.getpid(), signal.SIGKILL)
gc.linkage(gc.datasets.make_fleet(12_000, 12), memory={TIGHT!r}, checkpoint={str(path)!r},
           progress=die, client=distributed.Client({client.scheduler.address!r}))
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == -signal.SIGKILL
    tree = gc.linkage(FLEET, checkpoint=path, progress=reports.append, client=client)
    assert tree.tobytes() == gc.linkage(FLEET).tobytes() and reports[0].fraction > 0


def test_a_failure_leaves_nothing(client):
    def interrupt(progress):
        if progress.fraction > 0:
            assert traces(client)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gc.linkage(FLEET, memory=TIGHT, client=client, progress=interrupt)


def test_a_worker_of_another_version(client):
    def relabel(version):
        import gpuclust

        gpuclust.__version__ = version

    (address,) = one = list(client.nthreads())[:1]
    client.run(relabel, "0.0.1", workers=one)
    try:
        with pytest.raises(
            RuntimeError, match=rf"{address} has another version of gpuclust: 0.0.1"
        ):
            gc.pdist(FLEET[:9], client=client)
    finally:
        client.run(relabel, gc.__version__, workers=one)


def test_no_workers_and_no_scheduler(run, monkeypatch):
    monkeypatch.setattr("gpuclust.executor.driver.FIRST_WORKER_SECONDS", 0.2)
    monkeypatch.setattr("gpuclust.cli.options.CONNECT_SECONDS", 0.5)
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty:
        status, _, error = run(f"cluster example --out a --scheduler {empty.scheduler_address}")
    assert status == 1 and "has no workers" in error
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        status, _, error = run(
            f"cluster example --out a --scheduler 127.0.0.1:{deaf.getsockname()[1]}"
        )
    assert status == 1 and "cannot reach a Dask scheduler at 127.0.0.1" in error
    with pytest.raises(ValueError, match="client must be a blocking distributed"):
        gc.pdist(FLEET[:9], client="tcp://127.0.0.1:8786")
