"""DTW and GAK beside aeon, dtaidistance and tslearn, on one core; and on a GPU if there is one.

NUMBA_NUM_THREADS=1 python -m pytest bench/bench_warping.py
"""

import functools

import numpy as np
import pytest

import gpuclust as gc

SIGMA = 400.0


def peer(name, band):
    if name == "aeon":
        pairwise = pytest.importorskip("aeon.distances").dtw_pairwise_distance
        return lambda X: np.sqrt(pairwise(X, window=band and (band + 0.5) / X.shape[1]))
    if name == "dtaidistance":
        matrix = pytest.importorskip("dtaidistance.dtw").distance_matrix_fast
        return functools.partial(matrix, window=band and band + 1, parallel=False)
    kernel = pytest.importorskip("tslearn.metrics").cdist_gak
    return lambda X: 1 - kernel(X, sigma=SIGMA)


@pytest.mark.parametrize("n_steps", [36, 96, 365])
@pytest.mark.parametrize(
    ("metric", "band", "contender"),
    [("dtw", b, c) for b in (None, 4) for c in ("gpuclust", "aeon", "dtaidistance", "cuda")]
    + [("gak", None, contender) for contender in ("gpuclust", "tslearn", "cuda")],
)
def test_warping(race, metric, band, n_steps, contender):
    if contender == "cuda" and gc.backend_info().name != "cuda":
        pytest.skip("needs a GPU")
    n_meters = (1_000_000 if contender == "cuda" else 40_000) // n_steps
    X = gc.datasets.make_fleet(n_meters, n_steps, step="day").to_numpy(copy=True) * 30
    given = {"band": band} if metric == "dtw" else {"sigma": SIGMA}
    group, n_pairs = f"{metric} T={n_steps} band={band}", n_meters * (n_meters - 1) // 2
    if contender in ("gpuclust", "cuda"):
        backend = "cuda" if contender == "cuda" else "cpu"
        race(group, contender, n_pairs, lambda: gc.pdist(X, metric, backend=backend, **given))
        return
    square = race(group, contender, n_pairs, functools.partial(peer(contender, band), X), rounds=1)
    found = gc.pdist(X, metric, **given)
    assert np.allclose(found, square[np.triu_indices(n_meters, 1)], 1e-5, 1e-4)
