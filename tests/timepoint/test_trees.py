"""Single trees against rpart and scikit-learn, and the sums under them."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import gpuclust as gc
from gpuclust.timepoint.cells import cell_moments

from .series import DEMAND, REAL, made_up, real

INEXACT = {("brazil_ne", 2007, 4, 0.001), ("brazil_ne", 2010, 4, 0.001)}  # rpart's own cp tables


@pytest.mark.parametrize("name", REAL)
def test_rparts_trees(name):
    demand, frame = real(name, ["time", "weekday", "specialty", "month"])
    for fit in json.loads(gzip.decompress((DEMAND / f"rpart_{name}.json.gz").read_bytes()))["fits"]:
        rows, names = demand.index.year == fit["year"], fit["predictors"]
        for known in fit["trees"]:
            model = gc.TimePointClustering(known["cp"]).fit(
                demand[rows], predictors=frame[rows][names]
            )
            nodes, expected = model.tree_.nodes, pd.DataFrame(known["nodes"]).set_index("node")
            assert list(nodes.index) == list(expected.index) and model.trees_ == [model.tree_]
            np.testing.assert_allclose(
                nodes[["n", "mean", "sse"]], expected[["n", "mean", "sse"]], 1e-9
            )
            for node, split in expected[~expected.leaf].iterrows():
                assert list(nodes.loc[node, ["predictor", "left", "right"]]) == [
                    split.predictor,
                    sorted(split.left),
                    sorted(split.right),
                ]
            leaves, cells = nodes[nodes.leaf].sort_values("mean").index, pd.DataFrame(fit["cells"])
            assert list(leaves[model.predict(cells)]) == known["cell_leaf"]
            assert np.array_equal(model.labels_, model.predict(frame[rows]))
            if (name, fit["year"], len(names), known["cp"]) not in INEXACT:
                np.testing.assert_allclose(
                    model.tree_.cp_table, pd.DataFrame(known["cp_table"]), 1e-7
                )


@pytest.mark.parametrize("cp", [0.02, 0.001])
def test_numeric_splits_equal_scikit_learns_on_the_binned_values(cp):
    rng, times = np.random.default_rng(0), made_up().index
    frame = pd.DataFrame(
        {"heat": rng.normal(15, 8, len(times)), "wind": rng.integers(9, size=len(times))}, times
    )
    demand = (frame.heat - 18).abs() + 3 * (frame.wind > 5) + rng.normal(size=len(times))
    model = gc.TimePointClustering(cp).fit(demand, predictors=frame)
    edges = model.tree_.predictors[0].levels
    binned = frame.assign(heat=np.searchsorted(edges, frame.heat))
    oracle = DecisionTreeRegressor(
        min_samples_split=20, min_samples_leaf=7, ccp_alpha=cp * demand.var(ddof=0)
    )
    assert len(edges) == 255 and "heat above" in " ".join(model.rules_)
    np.testing.assert_allclose(
        model.clusters_["mean"].to_numpy()[model.labels_],
        oracle.fit(binned, demand).predict(binned),
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cell_sums_have_the_same_bits_everywhere(backend, dtype, monkeypatch):
    monkeypatch.setattr(backend, "buffer_bytes", 20_000)
    rng = np.random.default_rng(0)
    readings, cells = (
        rng.lognormal(size=(5, 400)).astype(dtype),
        rng.integers(150, size=400, dtype=np.int32),
    )
    readings[rng.random(readings.shape) < 0.2] = readings[3] = readings[1, 0] = np.nan
    origins, moments = cell_moments(readings, cells, 151, backend)
    for own, origin, found in zip(readings, origins, moments):
        values, at = own[own == own].astype(np.float64) - origin, cells[own == own]
        assert np.array_equal(
            found.T, [np.bincount(at, w, 151) for w in (None, values, values * values)]
        )


@pytest.mark.needs("holidays")
def test_a_fleets_trees_are_those_of_its_meters_one_by_one():
    fleet = gc.datasets.make_fleet(30, 96 * 40, step="15min")
    fleet = fleet.mask(np.random.default_rng(0).random(fleet.shape) < 0.05)
    fleet.iloc[1], fleet.iloc[2], fleet.iloc[3, 96 * 4 :] = np.nan, 0.1, np.nan
    given, future = (
        {"cp": 0.005, "country": "GB-ENG"},
        pd.date_range("2024-03-25", periods=96 * 9, freq="15min"),
    )
    trees = gc.timepoint_trees(fleet, **given)
    labels, predicted = trees.labels(), trees.predict(future)
    assert (labels[1] == -1).all() and list(trees.table.leaves[1:3]) == [0, 1]
    for meter in fleet.index.drop(1):
        alone = gc.TimePointClustering(**given).fit(fleet.loc[meter])
        assert np.array_equal(labels[meter], alone.labels_) and trees.rules(meter) == alone.rules_
        assert np.array_equal(predicted[meter], alone.predict(future))
        assert trees.table.r2[meter] == pytest.approx(alone.windows_.r2.iloc[0])
    assert np.array_equal(gc.timepoint_trees(fleet.rename(columns=str), **given).labels(), labels)
    fleet.iloc[7, 9] = np.inf
    with pytest.raises(ValueError, match="meter '7' has inf"):
        gc.timepoint_trees(fleet)
