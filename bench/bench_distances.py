"""`gc.pdist` beside its baselines. docs/performance.md has the commands."""

import functools

import numpy as np
import pytest
from scipy.spatial import distance

import gpuclust as gc
from gpuclust.benchmark.baselines import array_rdpc

from .baselines import torch_rdpc

LENGTHS = 12, 24, 31, 36, 40, 48, 59, 64, 96, 168, 250, 365, 672, 1344, 4704, 17_520, 35_040
CASES = [(steps, 0.1, "uniform") for steps in LENGTHS] + [
    (steps, p, weights)
    for steps in (36, 365, 17_520)
    for p, weights in ((0.1, "increasing"), (0.5, "uniform"), (0.5, "increasing"), (1, "uniform"))
]
NUMPY = ["sort 15", "sort 17", "partition 15", "partition 17"]  # and the block's power of two


@functools.lru_cache(maxsize=1)
def fleet(n_steps, pair_steps):
    n_meters = max(int((2 * pair_steps / n_steps) ** 0.5), 400)
    X = gc.datasets.make_fleet(n_meters, n_steps, step="month" if n_steps <= 40 else "30min")
    X = X.to_numpy()[np.ptp(X.to_numpy(), axis=1) > 0]
    return X, len(X) * (len(X) - 1) // 2


def check_first_row(square_row, X, **parameters):
    assert np.allclose(square_row[1:], gc.cdist(X[:1], X[1:], **parameters)[0], 1e-3, 1e-4)


@pytest.mark.parametrize("contender", ["gpuclust", *NUMPY])
@pytest.mark.parametrize(("n_steps", "p", "weights"), CASES)
def test_cpu_rdpc(race, n_steps, p, weights, contender):
    X, n_pairs = fleet(n_steps, 4e8)
    group, parameters = f"cpu T={n_steps} p={p} {weights}", {"p": p, "weights": weights}
    if contender == "gpuclust":
        race(group, contender, n_pairs, lambda: gc.pdist(X, backend="cpu", **parameters))
        return
    selection, power = contender.split()
    baseline = functools.partial(array_rdpc, X, selection, 1 << int(power), **parameters)
    square = race(group, f"NumPy {selection} 2^{power}", n_pairs, baseline, rounds=1)
    check_first_row(square[0], X, **parameters)


@pytest.mark.parametrize("contender", ["gpuclust", "SciPy"])
@pytest.mark.parametrize("n_steps", [36, 365])
@pytest.mark.parametrize("metric", ["correlation", "euclidean"])
def test_cpu_other_metrics(race, metric, n_steps, contender):
    X, n_pairs = fleet(n_steps, 4e8)
    pdist = distance.pdist if contender == "SciPy" else functools.partial(gc.pdist, backend="cpu")
    race(f"cpu T={n_steps} {metric}", contender, n_pairs, lambda: pdist(X, metric))


@pytest.mark.parametrize("contender", ["gpuclust", "CuPy sort", "CuPy partition", "torch.topk"])
@pytest.mark.parametrize(("n_steps", "pair_steps"), [(36, 6e10), (365, 6e10), (17_520, 1e10)])
def test_gpu_rdpc(race, n_steps, pair_steps, contender):
    """Readings and result stay on the device; gpuclust's time includes preparing on the host."""
    if gc.backend_info().name != "cuda":
        pytest.skip("needs a GPU")
    import cupy

    X, n_pairs = fleet(n_steps, pair_steps)
    on_device = cupy.asarray(X)
    if contender == "gpuclust":
        compute = functools.partial(gc.pdist, on_device)
    elif contender == "torch.topk":
        torch = pytest.importorskip("torch")
        compute = functools.partial(torch_rdpc, torch, cupy, on_device, 1 << 28)
    else:
        compute = functools.partial(array_rdpc, on_device, contender.split()[1], 1 << 27, xp=cupy)

    def finished():
        result = compute()
        cupy.cuda.runtime.deviceSynchronize()
        return result

    result = race(f"gpu T={n_steps}", contender, n_pairs, finished, rounds=2)
    if contender != "gpuclust":
        check_first_row(cupy.from_dlpack(result)[0].get(), X)
