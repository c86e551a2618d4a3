"""A long job says how long it will take, and one that cannot fit is refused before it starts."""

import contextlib
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc
from gpuclust.cli.bar import progress_bar
from gpuclust.cluster import comparison
from gpuclust.progress import Progress, Reporter, announcer


class Stopped(Exception):
    pass


def stop(progress):
    raise Stopped(progress)


@pytest.fixture(scope="module")
def year():
    return gc.datasets.make_fleet(500, 17_520, step="30min")


@pytest.mark.parametrize("estimator", [gc.HierarchicalClustering, gc.KMedoids])
@pytest.mark.parametrize("metric", ["dtw", "gak"])
def test_an_estimate_comes_before_any_distance(year, estimator, metric):
    with pytest.raises(Stopped) as stopped:
        estimator(7, metric=metric, backend="cpu", progress=stop).fit(year)
    assert stopped.value.args[0].seconds_left > 10


def test_a_little_progress_gives_an_estimate_within_seconds(monkeypatch, caplog):
    clock, seen = [100.0], []
    monkeypatch.setattr("gpuclust.progress.time.monotonic", lambda: clock[0])
    for reporter in (Reporter(seen.append), Reporter(None, "Sorting")):
        for step in range(4):
            reporter(step / 10_000)
            clock[0] += 2
    assert [progress.seconds_left for progress in seen[:3]] == [None, None, pytest.approx(19_996)]
    assert caplog.messages == ["Sorting will take about 5:33:16 more."]


def test_compiling_does_not_make_a_short_job_look_long(monkeypatch, caplog):
    clock = [100.0]
    monkeypatch.setattr("gpuclust.progress.time.monotonic", lambda: clock[0])
    report = announcer("Sorting", 2)
    for clock[0], n_messages in ((110, 0), (200, 1)):
        report(0.02)
        assert len(caplog.messages) == n_messages


def test_a_log_gets_the_first_long_estimate_at_once(capsys):
    with progress_bar("Clustering") as show:
        for seconds_left in (None, 2, 7200, 7199):
            show(Progress(0, seconds_left, 500))
    assert capsys.readouterr().err == "Clustering: 0%, 500 clusters, about 2:00:00 left\n"


def test_compare_shortens_series_for_the_slow_methods_alone(year, monkeypatch):
    with pytest.raises(Stopped) as stopped:
        gc.compare(year, backend="cpu", progress=stop)
    assert stopped.value.args[0].seconds_left < 100
    monkeypatch.setattr(comparison, "COMPARED_STEPS", 1e8)
    fleet, methods = year.iloc[:40, : 48 * 28], ["hierarchical", "hierarchical:dtw"]
    table = gc.compare(fleet, 3, methods)
    assert table.steps.tolist() == [1344, 672]
    hourly = gc.HierarchicalClustering(3, metric="dtw").fit(fleet.T.resample("h").mean().T)
    assert sorted(table.sizes.iloc[1]) == sorted(np.bincount(hourly.labels_))
    assert gc.compare(fleet, 3, methods, max_steps=1344).steps.tolist() == [1344, 1344]


@contextlib.contextmanager
def refused_within(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("estimator", [gc.HierarchicalClustering, gc.KMedoids, gc.KMeans])
def test_a_fleet_past_the_budget_is_refused_before_it_is_copied(year, estimator):
    readings = np.ascontiguousarray(year)
    model = estimator(2).fit(readings[:5]).set_params(memory="20MB")
    for job in (model.predict, model.fit):
        with refused_within(20e6), pytest.raises(gc.BudgetError, match="budget is 20 MB"):
            job(readings)


def test_the_command_refuses_a_matrix_before_it_is_allocated(run):
    days = pd.date_range("2020-01-01", periods=2000)  # each meter has one of them
    ids = [f"M{number}" for number in range(20_000)]
    pd.DataFrame({"meter": ids, "day": [*days] * 10, "kWh": np.arange(20_000) % 7 + 0.5}).to_csv(
        "in.csv", index=False
    )
    run("inspect example")  # so that imports do not count
    with refused_within(100e6):
        status, _, err = run("cluster in.csv --memory 100MB --out out")
    assert status == 1 and "needs 320 MB, but the memory budget is 100 MB" in err
