"""From readings to tree, beside peers that are handed their distance matrix for free."""

import numpy as np
import pytest
from scipy.cluster import hierarchy

import gpuclust as gc
from tests.support import FLEETS

from . import fleets


def with_fastcluster(distances, method):
    return pytest.importorskip("fastcluster").linkage(distances, method, preserve_input=False)


PEERS = {"fastcluster": with_fastcluster, "SciPy": hierarchy.linkage}


@pytest.mark.parametrize("contender", ["gpuclust", *PEERS])
@pytest.mark.parametrize("n_meters", [1000, 5000, 20_000])
@pytest.mark.parametrize("fleet", ["generated", "jittered"])
def test_complete_linkage(race, fleet, n_meters, contender):
    if fleet == "jittered" and not FLEETS.exists():
        pytest.skip("needs the real fleets")
    X = getattr(fleets, fleet)(n_meters)
    group, n_pairs = f"complete {fleet} {n_meters}", n_meters * (n_meters - 1) // 2
    if contender == "gpuclust":
        race(group, contender, n_pairs, lambda: gc.linkage(X))
        return

    def hand_over():
        return (gc.pdist(X).astype(float), "complete"), {}

    tree = race(group, contender, n_pairs, PEERS[contender], rounds=2, setup=hand_over)
    assert np.array_equal(tree[:, 2], gc.linkage(X)[:, 2])
