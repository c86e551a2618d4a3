"""The jobs that are timed. Each is checked against its baseline first."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..backend.protocol import Array, Backend
from ..cluster.linkage import linkage
from ..datasets import make_fleet
from ..distance.metrics import PAPER_ALPHA, Measure
from ..distance.pairwise import pdist
from ..distance.precision import FLOAT32
from ..distance.prepare import prepare, upload
from ..distance.tiling import fill_matrix, n_pairs
from ..executor import Executor
from ..memory import host_budget
from ..tricluster.operators import RANDOM, Limits, draw
from ..tricluster.scores import MEASURES, Scorer
from .baselines import array_rdpc, loop_warping
from .numpy_trigen import numpy_scores

KERNEL_STEPS, BASELINE_STEPS = 1e10, 3e8  # pairs times steps, for some tenths of a second
MAX_PAIRS = 2.5e8
MAX_SPEED = 30  # a fleet of long series for a faster back end would take too long to generate
REPEATS = 3
SELECTIONS = "sort", "partition"  # the faster one counts
SIGMA = 400.0


class Timing(NamedTuple):
    """`amount` of `unit` took `seconds`, the best of three runs.

    `first_call` is that of a tiny job, and so compiling or loading. `transfers` brought the input
    to the device and the result back. The baseline did `baseline_amount` on one core.
    """

    case: str
    unit: str
    amount: int
    seconds: float
    first_call: float
    transfers: float | None = None
    baseline: str | None = None
    baseline_amount: int | None = None
    baseline_seconds: float | None = None


def _timed(work: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    seconds = []
    for _ in range(repeats):
        started, result = time.perf_counter(), work()
        seconds.append(time.perf_counter() - started)
    return result, min(seconds)


def _check(case: str, found: Array, known: Array, tolerance: float) -> None:
    if not (np.abs(found - known) <= tolerance * (np.abs(known) + 0.5)).all():
        raise RuntimeError(f"{case} disagrees with its baseline, so it was not timed")


def _fleet(n_meters: int, n_steps: int) -> Array:
    """Without meters that never vary, on which the baselines have no rule."""
    step = "month" if n_steps <= 36 else "day" if n_steps <= 366 else "30min"
    X = make_fleet(n_meters + n_meters // 20 + 4, n_steps, step=step).to_numpy()
    return X[np.ptp(X, axis=1) > 0][:n_meters]


def _distances(backend: Backend, size: float, measure: Measure, n_steps: int) -> Timing:
    case, metric = f"{measure.metric.upper()}, {n_steps:,} steps", measure.on(n_steps)
    name, baselines = "NumPy", [functools.partial(array_rdpc, selection=way) for way in SELECTIONS]
    if metric.kind.warps:
        sigma = SIGMA * (measure.metric == "gak")
        name, baselines = "numba loop", [functools.partial(loop_warping, sigma=sigma)]
    pairs = size * KERNEL_STEPS * min(backend.speed, MAX_SPEED) / metric.work(n_steps)
    room = min(MAX_PAIRS, host_budget(None) / 16, backend.free_bytes() / 16)
    X = _fleet(int((2 * min(pairs, room)) ** 0.5) + 8, n_steps)
    few = X[: int((2 * size * BASELINE_STEPS / metric.work(n_steps)) ** 0.5) + 8]

    def public(meters: Array) -> Array:
        return pdist(meters, measure.metric, **measure.parameters, backend=backend)

    _, first_call = _timed(lambda: public(X[:24]))
    checked = public(few)
    for baseline in baselines:
        _check(case, checked, baseline(few)[np.triu_indices(len(few), 1)], 1e-3)
    host, out = prepare(X, metric, FLOAT32), backend.empty(n_pairs(len(X)), FLOAT32)

    def finished(result: Any, last: Any) -> Any:
        backend.download(last[:1])  # a copy to the host waits for the device
        return result

    def kernels() -> None:
        fill_matrix(Executor(backend), metric.formula(FLOAT32), series, None, out, 0)
        finished(None, out)

    series, sending = _timed(lambda: finished(sent := upload(backend, host), sent.meters))
    _, seconds = _timed(kernels, REPEATS)
    result, fetching = _timed(lambda: backend.download(out))
    _check(case, result[: len(few) - 1], checked[: len(few) - 1], 1e-3)
    transfers = None if backend.holds(host.values) else sending + fetching
    peer = name, n_pairs(len(few)), min(_timed(functools.partial(own, few))[1] for own in baselines)
    return Timing(case, "pairs", out.size, seconds, first_call, transfers, *peer)


def _linkage(backend: Backend, size: float, n_meters: int, has_baseline: bool) -> Timing:
    """From readings to tree, transfers included. SciPy is handed its matrix for free."""
    from scipy.cluster import hierarchy

    X = _fleet(int(n_meters * size**0.5), 36)
    case = f"Linkage, {len(X):,} meters"
    _, first_call = _timed(lambda: linkage(X[:2500], backend=backend))
    tree, seconds = _timed(lambda: linkage(X, backend=backend))
    timing = Timing(case, "pairs", n_pairs(len(X)), seconds, first_call)
    if not has_baseline:  # no peer reaches it, so check merges of two meters, and time it once
        for a, b, height, _ in tree[tree[:, 3] == 2][:: len(X) // 500 + 1]:
            _check(case, height, array_rdpc(X[[int(a), int(b)]])[0, 1], 1e-3)
        return timing
    matrix = pdist(X, backend="cpu").astype(np.float64)
    known, peer = _timed(lambda: hierarchy.linkage(matrix, "complete"))
    _check(case, tree[:, 2], known[:, 2], 0)
    _, seconds = _timed(lambda: linkage(X, backend=backend), REPEATS)
    return Timing(
        case, "pairs", timing.amount, seconds, first_call, None, "SciPy", timing.amount, peer
    )


def _trigen(backend: Backend, size: float, measure: str, n_instances: int) -> Timing:
    """Scoring a population. The cube stays on the device; members and scores travel each time."""
    case, rng = f"TriGen {measure.upper()}, {n_instances}x2x3", np.random.default_rng(0)
    values = rng.integers(-99, 100, (1344, 12, 9)).cumsum(axis=0) / 16
    shape, cost = np.array([n_instances, 2, 3]), n_instances * (1 + 4 * (measure == "triq"))
    limits = Limits(np.array(values.shape), shape, shape, True, 48)
    count = int(size * 2e7 * min(backend.speed, 8) / cost) + 20
    population = draw(rng, limits, np.full(count, RANDOM), np.zeros((3, 1), np.int32))
    few = population.take(slice(int(size * 2e6 / cost) + 20))
    cube, scorer = (
        np.ascontiguousarray(values.transpose(1, 2, 0), np.float32),
        Scorer(values, backend),
    )

    def scores(triclusters: Any) -> Array:
        return scorer.scores(triclusters, MEASURES[measure])[measure]

    _, first_call = _timed(lambda: scores(few.take(slice(2))))
    known, peer = _timed(lambda: numpy_scores(cube, few, measure), 2)
    _check(case, scores(few), known, 1e-3)
    _, seconds = _timed(lambda: scores(population), REPEATS)
    return Timing(case, "triclusters", count, seconds, first_call, None, "NumPy", len(known), peer)


CASES: list[tuple[Any, ...]] = [
    *((_distances, Measure("rdpc", PAPER_ALPHA), n_steps) for n_steps in (36, 365, 17_520)),
    *((_distances, Measure("dtw"), n_steps) for n_steps in (36, 365)),
    *((_distances, Measure("gak", sigma=SIGMA), n_steps) for n_steps in (36, 365)),
    (_linkage, 10_000, True),
    (_linkage, 100_000, False),
    (_trigen, "msl", 50),
    (_trigen, "triq", 500),
]


def run_cases(backend: Backend, size: float = 1.0) -> Iterator[Timing]:
    """Check and time each case. `size` scales the work."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # the baselines' one core
        for case, *parameters in CASES:
            yield case(backend, size, *parameters)
