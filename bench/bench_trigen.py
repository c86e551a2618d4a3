"""Scoring a population beside vectorised NumPy, and a whole search, on the France cube.

NUMBA_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python -m pytest bench/bench_trigen.py
"""

import numpy as np
import pytest

import gpuclust as gc
from gpuclust.backend import get_backend
from gpuclust.benchmark.numpy_trigen import numpy_scores
from gpuclust.tricluster.operators import RANDOM, Limits, draw
from gpuclust.tricluster.scores import MEASURES, Scorer


@pytest.fixture(scope="module")
def france():
    return gc.demand_cube(gc.datasets.load_france()).values[:1344]


@pytest.mark.parametrize("contender", ["gpuclust", "numpy", "cuda"])
@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("size", [(50, 2, 3), (500, 2, 3), (130, 4, 5)], ids=str)
def test_population(race, france, size, measure, contender):
    if contender == "cuda" and gc.backend_info().name != "cuda":
        pytest.skip("needs a GPU")
    count = 1000 if measure == "triq" and size[0] > 50 and contender != "cuda" else 10_000
    limits = Limits(np.array(france.shape), np.array(size), np.array(size), True, 48)
    population = draw(
        np.random.default_rng(0), limits, np.full(count, RANDOM), np.zeros((3, 1), np.int32)
    )
    cube = np.ascontiguousarray(france.transpose(1, 2, 0), np.float32)
    scorer = Scorer(france, get_backend("cuda" if contender == "cuda" else "cpu"))

    def score():
        if contender == "numpy":
            return numpy_scores(cube, population, measure)
        return scorer.scores(population, MEASURES[measure])[measure]

    found = race(f"{size} {measure}", contender, count, score, rounds=3)
    exact = [
        gc.tricluster_scores(france[np.ix_(*population.indices(k))])[measure] for k in range(21)
    ]
    assert np.median(np.abs(found[:21] / exact - 1)) < 1e-4
