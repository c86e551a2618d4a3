"""Regression trees beside scikit-learn's.

NUMBA_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python -m pytest bench/bench_timepoints.py
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import gpuclust as gc

HOLIDAYS = pd.to_datetime(
    [f"{year}-{day}" for year in range(2024, 2035) for day in ("01-01", "05-01", "12-25")]
)


def features(times):
    columns = times.hour * 60 + times.minute, times.day_of_week, times.normalize().isin(HOLIDAYS)
    return np.column_stack(columns).astype(np.float32)


def one_tree(X, y):
    limits = {"min_samples_split": 20, "min_samples_leaf": 7}
    return DecisionTreeRegressor(ccp_alpha=0.02 * y.var(), **limits).fit(X, y)


@pytest.fixture(scope="module")
def fleet():
    return gc.datasets.make_fleet(10_000, 8760, step="hour")


@pytest.mark.parametrize("contender", ["gpuclust", "scikit-learn"])
def test_fleet(race, fleet, contender):
    def fit():
        if contender == "gpuclust":
            return gc.timepoint_trees(fleet, calendar=HOLIDAYS).table.leaves
        X = features(fleet.columns)
        return [one_tree(X, y).get_n_leaves() for y in fleet.to_numpy()]

    leaves = race(
        "10,000 meter-years", contender, len(fleet), fit, rounds=3 if contender == "gpuclust" else 1
    )
    assert np.mean(leaves) > 2


@pytest.mark.parametrize("contender", ["gpuclust", "scikit-learn"])
@pytest.mark.parametrize(
    ("years", "step", "daily"), [(1, "hour", 24), (3, "30min", 48), (10, "hour", 24)]
)
def test_one_series(race, years, step, daily, contender):
    demand = gc.datasets.make_fleet(20, years * 366 * daily, step=step).mean()

    def fit():
        if contender == "gpuclust":
            return gc.TimePointClustering(calendar=HOLIDAYS).fit(demand).labels_
        X = features(demand.index)
        return one_tree(X, demand.to_numpy()).apply(X)

    assert len(set(race(f"{years} years, {step}", contender, len(demand), fit, rounds=20))) > 2
