"""Scoring a population beside vectorised NumPy, and a whole search, on the France cube.

NUMBA_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python -m pytest bench/bench_trigen.py
"""

import numpy as np
import pytest

import gpuclust as gc
from gpuclust.backend import get_backend
from gpuclust.tricluster.operators import RANDOM, Limits, draw
from gpuclust.tricluster.scores import MEASURES, Scorer

BATCH_CELLS = 1 << 16  # the fastest, as its arrays stay in the cache


def _gaps(angles, axis):
    """Sum the gaps between every two along an axis, for each individual."""
    m, ahead = angles.shape[axis], np.moveaxis(angles, axis, 0)
    if m > 8:
        weights = (2 * np.arange(m) - m + 1).astype(angles.dtype)
        return (
            (np.sort(np.moveaxis(angles, axis, -1)) @ weights).reshape(len(angles), -1).sum(axis=1)
        )
    pairs = (np.abs(ahead[k] - ahead[:k]) for k in range(1, m))
    return sum(gaps.reshape(len(gaps), len(angles), -1).sum(axis=(0, 2)) for gaps in pairs)


def _view(blocks, along, others, each_step):
    m = blocks.shape[along]
    if each_step:
        slopes = np.diff(blocks, axis=along)
    else:
        weights = ((2 * np.arange(m) - m + 1) * 6 / (m * (m * m - 1))).astype(blocks.dtype)
        centred = blocks - blocks.take([0], along)
        slopes = np.expand_dims(np.moveaxis(centred, along, -1) @ weights, along)
    angles = np.arctan(slopes) + np.float32(2 * np.pi) * (slopes < 0)
    u, v = (blocks.shape[axis] for axis in others)
    return sum(_gaps(angles, axis) for axis in others) / (angles[0].size * (u + v - 2) / 2)


def _angles(blocks, each_step):
    return (2 * _view(blocks, 3, (1, 2), each_step) + _view(blocks, 2, (1, 3), each_step)) / 3


def _correlation(profiles):
    shapes = profiles - profiles.mean(axis=1, keepdims=True)
    norms = np.sqrt((shapes**2).sum(axis=1, keepdims=True))
    shapes /= np.where(norms > 0, norms, 1)
    count, totals = shapes.shape[2], np.array([np.abs(z.T @ z).sum() for z in shapes])
    return (totals - (norms > 0).sum(axis=(1, 2))) / (count * (count - 1))


def _score(blocks, measure):
    """`blocks` is individual by attribute by layer by instance, in float32."""
    if measure == "msr3d":
        for axis in (1, 2, 3):
            blocks = blocks - blocks.mean(axis=axis, keepdims=True)
        return np.einsum("pjki,pjki->p", blocks, blocks) / blocks[0].size
    if measure != "triq":
        return _angles(blocks, measure == "msl")
    profiles = blocks.swapaxes(1, 2).reshape(len(blocks), blocks.shape[2], -1)
    ranks = np.sign(profiles[:, :, None] - profiles[:, None]).sum(axis=2)
    grq = 1 - _angles(blocks, True) / (2 * np.pi)
    return 0.8 * grq + 0.1 * (_correlation(profiles - profiles[:, :1]) + _correlation(ranks))


def with_numpy(cube, population, measure):
    (n, a, n_layers), scores = population.sizes[0], []
    windows = np.lib.stride_tricks.sliding_window_view(cube, n, axis=2)
    for own in np.array_split(
        population.members, len(population.sizes) * n * a * n_layers // BATCH_CELLS + 1
    ):
        blocks = windows[own[:, 1 : 1 + a, None], own[:, None, 1 + a :], own[:, :1, None]]
        scores.append(_score(blocks, measure))
    return np.concatenate(scores)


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
            return with_numpy(cube, population, measure)
        return scorer.scores(population, MEASURES[measure])[measure]

    found = race(f"{size} {measure}", contender, count, score, rounds=3)
    exact = [
        gc.tricluster_scores(france[np.ix_(*population.indices(k))])[measure] for k in range(21)
    ]
    assert np.median(np.abs(found[:21] / exact - 1)) < 1e-4
