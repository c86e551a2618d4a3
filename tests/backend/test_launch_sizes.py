"""Launches are short whatever a pair costs, and yet fill the card."""

import itertools
import math
import re

import numpy as np
import pytest

import gpuclust as gc
from gpuclust.backend import get_backend
from gpuclust.backend.cuda import CudaBackend, warp
from gpuclust.backend.protocol import Population, Series
from gpuclust.backend.turns import taking_turns
from gpuclust.distance.metrics import Measure
from gpuclust.distance.tiling import fill_matrix, n_pairs
from gpuclust.executor import Executor
from gpuclust.tricluster.scores import ALL_TERMS

from ..emulator.dry_run import DryRun, Placeholder
from ..support import awkward_readings

H100 = {"multiprocessors": 132, "memory_bytes": 80 << 30, "float64_slowdown": 2}
LAPTOP = {"multiprocessors": 20, "memory_bytes": 6 << 30, "float64_slowdown": 64}


def dry_run(card, measure, n_meters, n_steps, dtype="float32"):
    """Return a back end that only records, a formula, and series without contents."""
    values = Placeholder((n_meters, n_steps), dtype)
    series = Series(values, values, Placeholder(n_meters, np.int32))
    backend = CudaBackend(DryRun(**card), "a test", check=False)
    return backend, measure.on(n_steps).formula(np.dtype(dtype)), series


def launched_pairs(launch, n_steps):
    """Return the pairs that a launch computes; a partly aligned pair counts in part."""
    if launch.name.startswith("warped"):
        first_pair, stop_pair, first_step, stop_step = map(int, launch.arguments[-4:])
        return (stop_pair - first_pair) * (stop_step - first_step) / n_steps
    if shape := re.fullmatch(r"distances<.*, (\d+), (\d+), \d+>", launch.name):
        return math.prod(launch.grid) * 256 * int(shape[1]) * int(shape[2])
    return 0


def store(backend, formula, series):
    out = Placeholder(n_pairs(len(series.meters)), formula.weights.dtype)
    fill_matrix(Executor(backend), formula, series, None, out, 0)


def near(backend, formula, series):
    whole = np.array([[0, len(series.meters)] * 2], np.int32)
    backend.near(formula, series, whole, 1.0, len(series.meters) ** 2)


def farthest(backend, formula, series):
    probes = np.tile(np.array([0, 2, 2, 3], np.int32), (60_000, 1))
    backend.farthest(formula, series, series, probes, np.zeros(len(probes), np.float32), np.inf)


@pytest.mark.parametrize("path", [store, near, farthest])
@pytest.mark.parametrize("card", [H100, LAPTOP], ids=["H100", "laptop"])
@pytest.mark.parametrize(
    ("measure", "n_meters", "n_steps"),
    [
        (Measure("gak", sigma=9), 4000, 365),
        (Measure("dtw"), 300, 17_520),
        (Measure("rdpc", 0.2), 4000, 17_520),
    ],
    ids=["gak", "dtw", "rdpc"],
)
def test_no_launch_exceeds_a_job(path, card, measure, n_meters, n_steps):
    backend, formula, series = dry_run(card, measure, n_meters, n_steps)
    path(backend, formula, series)
    pairs = [launched_pairs(launch, n_steps) for launch in backend.xp.launches]
    assert sum(pairs) >= n_pairs(300)
    assert max(pairs) * formula.work(n_steps) <= card["multiprocessors"] << 28


@pytest.mark.parametrize(
    ("measure", "dtype"), [(Measure("dtw"), "float32"), (Measure("gak", sigma=9), "float64")]
)
@pytest.mark.parametrize(("card", "least_blocks"), [(H100, 4 * 132), (LAPTOP, 2 * 20)])
def test_long_series_fill_the_card_within_its_memory(measure, dtype, card, least_blocks):
    backend, formula, series = dry_run(card, measure, 370, 17_520, dtype)
    store(backend, formula, series)
    first = backend.xp.launches[0]
    arrays = [a for a in first.arguments if isinstance(a, Placeholder)]
    assert first.grid[0] >= least_blocks and first.grid[0] % card["multiprocessors"] == 0
    assert max(a.size * a.dtype.itemsize for a in arrays) <= card["memory_bytes"] / 4
    done = sum(launched_pairs(launch, 17_520) for launch in backend.xp.launches)
    assert done == pytest.approx(n_pairs(370))  # so no thread idles below the diagonal


def test_a_few_long_pairs_take_many_launches():
    """They are little work for a card, but each is seconds of work for its one thread."""
    backend, formula, series = dry_run(H100, Measure("dtw"), 3, 17_520)
    store(backend, formula, series)
    assert len(backend.xp.launches) > 100


@pytest.mark.parametrize("card", [H100, LAPTOP], ids=["H100", "laptop"])
def test_the_sweeps_launches_share_out_one_huge_rectangle(card):
    backend, formula, series = dry_run(card, Measure("rdpc", 0.2), 32_000, 365)
    whole = np.array([[0, 32_000] * 2], np.int32)
    backend.near(formula, series, whole, 1.0, 32_000**2)
    backend.farthest(formula, series, series, whole, np.zeros(1, np.float32), np.inf)
    for name, side in (("candidates", 64), ("farthest_by_blocks", 16)):
        launches = [launch for launch in backend.xp.launches if launch.name.startswith(name)]
        pairs = [int(own.arguments[4] - own.arguments[3]) * side**2 for own in launches]
        assert sum(pairs) == 32_000**2
        assert max(pairs) * formula.work(365) <= card["multiprocessors"] << 28


def test_float64_and_sorting_shorten_launches():
    def largest(dtype, weights):
        measure = Measure("rdpc", 0.2, 0.5, weights)
        backend, formula, series = dry_run(LAPTOP, measure, 1000, 8760, dtype)
        store(backend, formula, series)
        return max(launched_pairs(launch, 8760) for launch in backend.xp.launches)

    assert largest("float32", "uniform") > 8 * largest("float32", "increasing")
    assert largest("float32", "uniform") > 32 * largest("float64", "uniform")


def test_jobs_fill_the_card():
    backend, formula, _ = dry_run(H100, Measure("gak", sigma=9), 2, 17_520)
    assert Executor(backend).job_size(1e9, formula.work(17_520)) >= 132 * 4 * warp.THREADS


def test_expensive_triclusters_are_spread_over_launches():
    backend = CudaBackend(DryRun(**LAPTOP), "a test", check=False)
    cube, members = Placeholder((9, 9, 5000), np.float32), np.zeros((5000, 19), np.int32)
    for shape, n_launches in (((50, 2, 3), 1), ((2000, 4, 4), 63)):
        backend.xp.launches.clear()
        population = Population(np.full((5000, 3), shape, np.int32), members, (0, 1, 10))
        backend.tricluster_terms(cube, population, ALL_TERMS)
        assert len(backend.xp.launches) == n_launches


def test_progress_follows_launches_that_have_ended():
    backend, formula, series = dry_run(H100, Measure("dtw"), 400, 17_520)
    shares, out = [], Placeholder(n_pairs(400), np.float32)

    def report(share):
        assert backend.xp.n_queued == 0
        shares.append(share)

    fill_matrix(Executor(backend), formula, series, None, out, 0, report)
    assert shares[-1] == 1
    assert all(0 < after - before < 0.01 for before, after in itertools.pairwise([0, *shares]))


@pytest.fixture
def hurried(gpu, monkeypatch):
    """A device with the shortest launches possible, and a list with an entry for each."""
    monkeypatch.setattr(gpu, "job_steps", 1)
    monkeypatch.setattr(gpu, "multiprocessors", 1)
    monkeypatch.setattr(gpu, "busy_pairs", 128)
    monkeypatch.setattr(warp, "MAX_BLOCKS", 2)
    launches, launch = [], gpu.launch
    monkeypatch.setattr(gpu, "launch", lambda *given: launches.append(launch(*given)), False)
    return gpu, launches


@pytest.mark.parametrize(
    ("n_meters", "n_steps", "parameters"),
    [
        (140, 36, {}),
        (12, 777, {"p": 0.5}),
        (30, 53, {"metric": "dtw"}),
        (30, 72, {"metric": "dtw", "band": 3}),
        (30, 35, {"metric": "gak", "sigma": 30}),
    ],
    ids=str,
)
def test_short_launches_give_the_same_bits(hurried, n_meters, n_steps, parameters):
    (backend, launches), X = hurried, awkward_readings(n_meters, n_steps)
    for compute in (gc.pdist, lambda X, **given: gc.cdist(X[:3], np.tile(X, (4, 1)), **given)):
        found = compute(X, backend=backend, **parameters)
        assert found.tobytes() == compute(X, backend="cpu", **parameters).tobytes()
    assert len(launches) >= 6


def test_short_launches_give_the_same_scores(hurried):
    (backend, launches), rng = hurried, np.random.default_rng(0)
    cube = rng.normal(size=(2, 3, 40))
    members = np.array([[start, 0, 1, 0, 1, 2] for start in range(5)], np.int32)
    population = Population(np.full((5, 3), (20, 2, 3), np.int32), members, (0, 1, 3))
    turns = []
    with taking_turns(turns.append):
        found = backend.tricluster_terms(backend.upload(cube), population, ALL_TERMS)
    known = get_backend("cpu").tricluster_terms(cube, population, ALL_TERMS)
    assert found == pytest.approx(known, rel=1e-12) and len(launches) == len(turns) == 5
