"""`read_fleet` beside pandas and Polars: ``python -m pytest bench/bench_reading.py``."""

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc

from .exports import readings, write_long

pl = pytest.importorskip("polars")


def with_pandas(path):
    return pd.read_csv(path).pivot(index="meter", columns="time", values="kwh")


def with_polars(path):
    """Its own pivot takes minutes at 5,000 columns, so this numbers the rows and columns."""
    cells = pl.read_csv(path, schema_overrides={"meter": pl.Categorical, "time": pl.Categorical})
    places = []
    for name in ("meter", "time"):
        codes = cells[name].to_physical()
        distinct = codes.unique(maintain_order=True).to_numpy()
        place = np.empty(distinct.max() + 1, np.intp)
        place[distinct] = np.arange(len(distinct))
        places.append((place[codes.to_numpy()], len(distinct)))
    matrix = np.full((places[0][1], places[1][1]), np.nan)
    matrix[places[0][0], places[1][0]] = cells["kwh"].to_numpy()
    return matrix


@pytest.fixture(
    scope="module",
    params=[(2_000, 5_000, False), (2_000, 5_000, True), (30_000, 336, False), (280_000, 36, True)],
    ids=str,
)
def export(request, tmp_path_factory):
    n_meters, n_steps, by_time = request.param
    path = tmp_path_factory.mktemp("exports") / "long.csv"
    write_long(path, n_meters, n_steps, by_time)
    yield f"{n_meters} x {n_steps} by {'time' if by_time else 'meter'}", path, n_meters, n_steps
    path.unlink()


@pytest.mark.parametrize("contender", ["gpuclust", "pandas", "polars"])
def test_long_csv(race, export, contender):
    group, path, n_meters, n_steps = export
    read = {"gpuclust": gc.read_fleet, "pandas": with_pandas, "polars": with_polars}[contender]
    found = race(group, contender, n_meters * n_steps, lambda: read(path), rounds=3)
    assert np.array_equal(found, readings(np.arange(n_meters)[:, None], np.arange(n_steps)))
