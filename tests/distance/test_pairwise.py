import time

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance

import gpuclust as gc
from gpuclust.distance.metrics import n_ranks
from gpuclust.distance.prepare import step_order

from .. import naive
from ..support import assert_close, awkward_readings, readings, real_fleet

FLEETS = [
    "example_london_monthly.csv.gz",
    "london_monthly_2013.csv.gz",
    "london_daily_2013.parquet",
    "london_halfhourly_4weeks.parquet",
    "london_halfhourly_2013.parquet",
    "swiss_15min_7weeks.parquet",
    "portugal_postcode_monthly_2023.csv.gz",
    "ucr_powercons.csv.gz",
    "ucr_italypowerdemand.csv.gz",
]


@pytest.mark.parametrize("name", FLEETS)
@pytest.mark.parametrize("metric", ["rdpc", "correlation", "euclidean"])
def test_real_fleets(name, metric):
    X = real_fleet(name).to_numpy()
    rows = X[:: 1 + len(X) * X.size // 30_000_000]
    assert_close(gc.cdist(rows, X, metric), naive.cdist(rows, X, metric))


@pytest.mark.parametrize("metric", ["correlation", "euclidean"])
def test_against_scipy(metric):
    X = readings(50, 31)
    assert_close(gc.pdist(X, metric), distance.pdist(X, metric))
    assert np.allclose(gc.pdist(X, metric, dtype="float64"), distance.pdist(X, metric), 1e-12, 0)


@pytest.mark.parametrize(("n_steps", "p"), [(1, 0.1), (2, 1), (17, 1), (100, 0.07), (35_040, 0.1)])
def test_extreme_lengths_and_shares(n_steps, p):
    X = awkward_readings(19, n_steps)
    assert_close(gc.pdist(X, p=p), naive.pdist(X, p=p))


@pytest.mark.parametrize(
    ("n_steps", "p"), [(200, 0.1), (365, 0.1), (700, 0.1), (777, 0.5), (8760, 0.1)]
)
def test_gaps_arranged_to_mislead_the_selection(n_steps, p):
    """The CPU kernels expect large gaps to be spread evenly over the shuffled steps."""
    stored, steps = np.zeros((9, n_steps)), np.arange(n_steps)
    stored[1], stored[2], stored[3], stored[4] = steps, steps[::-1], steps < p * n_steps, steps % 3
    stored[5], stored[6], stored[7] = (
        (steps // 8 % 10 == 0) * steps,
        1.01 ** (steps % 999),
        steps > 60,
    )
    stored[8] = (steps < 40) * (1000 + steps)
    X = stored[:, np.argsort(step_order(n_steps))]
    assert_close(gc.pdist(X, p=p), naive.pdist(X, p=p))


def test_r_forgives_rounding():
    assert n_ranks(0.07, 100) == 7
    assert n_ranks(0.0701, 100) == 8
    assert n_ranks(1e-9, 12) == 1
    for p in (0.1, np.float32(0.1)):
        assert all(n_ranks(p, steps) == -(-steps // 10) for steps in range(1, 35_041))


@pytest.mark.pitfall(4)
def test_constant_series(backend):
    X = np.array([[0] * 12, [0.1] * 12, [123.4] * 12, range(12)])
    square = gc.cdist(X, X, alpha=0, backend=backend)
    assert (square[:3, :3] == 0).all() and square[3, 3] == 0
    assert np.allclose(square[3, :3], 1, atol=1e-6)


@pytest.mark.pitfall(5)
def test_correlation_stays_between_0_and_2():
    X = readings(300, 36)
    square = gc.cdist(X, np.vstack([2 * X, -X]), "correlation")
    assert square.min() == 0 and square.max() == 2


@pytest.mark.parametrize("metric", ["rdpc", "correlation", "euclidean"])
@pytest.mark.pitfall(7)
def test_tiny_variation_on_a_huge_level(metric):
    noise = np.random.default_rng(0).normal(size=(40, 36))
    assert_close(gc.pdist(1e7 + noise, metric), naive.pdist(noise, metric=metric))
    X = readings(500, 36)
    X[[7, 400]] = 1e7 + noise[:2]  # two such meters among ordinary ones
    assert_close(gc.pdist(X, metric), naive.pdist(X, metric=metric))
    assert_close(gc.cdist(X[:9], X[400:], metric), naive.cdist(X[:9], X[400:], metric))


@pytest.mark.parametrize("metric", ["rdpc", "correlation", "euclidean"])
@pytest.mark.pitfall(8)
def test_huge_and_tiny_readings(metric):
    X, alpha = readings(9, 36), 1 if metric == "rdpc" else 0.2
    assert np.allclose(
        gc.pdist(X * 1e-20, metric, alpha=alpha),
        naive.pdist(X * 1e-20, metric=metric, alpha=alpha),
        1e-5,
        0,
    )
    X[2, 5] = 1e20
    assert_close(gc.pdist(X, metric), naive.pdist(X, metric=metric))
    X[2, 5] = 1e41
    assert_close(gc.pdist(X, metric, dtype="float64"), naive.pdist(X, metric=metric))
    if metric != "correlation":
        with pytest.raises(
            ValueError, match=r"row 2 has 1e\+41 in column 5.*out of range.*float64"
        ):
            gc.pdist(X, metric)


@pytest.mark.pitfall(18)
def test_any_order_stride_or_dtype(backend):
    X = readings(20, 12).round()
    known = gc.pdist(X, backend="cpu")
    frozen = X.copy()
    frozen.flags.writeable = False
    for same in (
        np.asfortranarray(X),
        np.repeat(X, 2, axis=0)[::2],
        X[::-1].copy()[::-1],
        X.astype(np.uint16),
        X.astype(np.float32),
        X.astype(">f8"),
        X.astype(object),
        X.tolist(),
        frozen,
        pd.DataFrame(X),
        pd.DataFrame(X).astype("Int64"),
    ):
        assert np.array_equal(gc.pdist(same, backend=backend), known)


def test_empty_input(backend):
    assert gc.pdist(np.empty((0, 12)), backend=backend).shape == (0,)
    assert gc.pdist(np.ones((1, 12)), backend=backend).shape == (0,)
    assert gc.cdist(np.ones((3, 12)), np.empty((0, 12)), backend=backend).shape == (3, 0)


def test_a_tight_budget_changes_nothing(backend):
    X = readings(83, 36) + 1e9
    assert np.array_equal(gc.pdist(X, memory="65kB", backend=backend), gc.pdist(X, backend="cpu"))
    assert np.array_equal(gc.cdist(X[:30], X, memory="78kB", backend=backend), gc.cdist(X[:30], X))


@pytest.mark.pitfall(2)
def test_a_matrix_past_the_budget_is_refused_at_once():
    X = readings(200_000, 12).astype(np.float32)
    started = time.process_time()
    with pytest.raises(gc.BudgetError, match=r"200,000 meters needs 80 GB.*budget is 1 GB"):
        gc.pdist(X, memory="1GB")
    with pytest.raises(MemoryError, match="16 TB"):
        gc.cdist(*[np.zeros((2_000_000, 1))] * 2)
    assert time.process_time() - started < 10


def test_frames_are_aligned_by_column_name():
    frame = pd.DataFrame(readings(5, 12), columns=list("abcdefghijkl"))
    assert np.array_equal(gc.cdist(frame, frame.iloc[:, ::-1]), gc.cdist(frame, frame))


FRAME = pd.DataFrame({"jan": [1.0, 2], "feb": [3.0, 4]}, index=["A", "B"])


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (FRAME.replace(4, np.nan), {}, "meter 'B' has NaN in column 'feb'"),
        (FRAME.astype("Int64").replace(4, pd.NA), {}, "meter 'B' has NaN in column 'feb'"),
        ([[1, 2], [np.inf, 2]], {}, "row 1 has inf in column 0"),
        ([[np.nan, np.nan], [1, np.nan]], {}, "row 0 has NaN.*1 other"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), {}, "row 1 has NaN"),
        ([[1, 2], [3]], {}, "row 1 has 1 readings and row 0 has 2"),
        ([[1, 2], [3, "x"]], {}, "column 1 is not numeric: row 1 has 'x'"),
        (np.array([[1], [2, 3]], object), {}, "one row per meter.*shape"),
        (FRAME.reset_index(), {}, "column 'index' is not numeric.*move ids"),
        (FRAME.assign(meter_id=[7, 8]), {}, "column 'meter_id' holds ids"),
        (FRAME.assign(read=pd.Timestamp(0)), {}, "column 'read' is not numeric"),
        ([1, 2, 3], {}, r"shape \(3,\)"),
        ([[1j]], {}, "Complex"),
        (FRAME, {"alpha": 1.5}, "alpha must be"),
        (FRAME, {"alpha": np.nan}, "alpha must be"),
        (FRAME, {"p": 0}, "p must be"),
        (FRAME, {"weights": [1, 1]}, "= 1 positive"),
        (FRAME, {"weights": [-1]}, "weights must be"),
        (FRAME, {"weights": "flat"}, "uniform, increasing"),
        (FRAME, {"metric": "precomputed"}, "metric must be"),
        (FRAME, {"dtype": "float16"}, "dtype must be"),
        (FRAME, {"memory": "lots"}, "like '4GB'"),
    ],
)
@pytest.mark.parametrize("function", [gc.pdist, gc.linkage])
@pytest.mark.pitfall(6, 16)
def test_bad_input(function, X, parameters, message):
    with pytest.raises(ValueError, match=message):
        function(X, **parameters)


def test_unequal_lengths():
    with pytest.raises(ValueError, match="A has 2 steps and B has 3"):
        gc.cdist(FRAME, [[1, 2, 3]])
