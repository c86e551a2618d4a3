"""Meters that are the same once prepared cost nothing, and leave the tie rule as it is."""

import numpy as np
import pytest

import gpuclust as gc

from ..support import readings, same_merges

SHAPE_ONLY = [{"metric": "correlation"}, {"alpha": 0}]


def with_twins(n_each, n_steps=6):
    """Constant meters, scaled and shifted copies of a profile, some exact copies, and others."""
    rng, others = np.random.default_rng(0), readings(20, n_steps)
    levels = rng.integers(1, 50 * n_each, (n_each, 1)).astype(float)
    profile = others[0].round()
    kinds = [levels * np.ones(n_steps), levels * profile, levels + profile, others, others[:5]]
    return rng.permutation(np.vstack(kinds))


@pytest.mark.parametrize("given", SHAPE_ONLY)
def test_only_one_of_each_set_is_compared(given):
    reports = []
    tree = gc.linkage(with_twins(700), progress=reports.append, **given)
    assert reports[0].n_clusters < 30 and len(tree) == 2124


@pytest.mark.parametrize("given", SHAPE_ONLY)
def test_the_tree_is_the_greedy_one(given):
    X = with_twins(15)
    X = X[np.lexsort(X.T[::-1])]
    assert same_merges(gc.linkage(X, **given), gc.cdist(X, X, **given))


def test_equal_values_with_other_shapes_are_no_twins():
    X = np.vstack([1 + 1e-12 * readings(30, 6), readings(30, 6)])  # float32 rounds half to 1
    X = X[np.lexsort(X.T[::-1])]
    assert same_merges(gc.linkage(X), gc.cdist(X, X))
