"""What screening changes and costs, and what isolation finds: ``python -m bench.screening``."""

import functools
import timeit

import numpy as np

import gpuclust as gc
from gpuclust.fleet.screening import find_false_readings
from tests.support import FLEETS

from . import fleets

N_PLANTED = 6  # of each kind of fault


def changed_readings():
    for path in sorted([*FLEETS.glob("*.parquet"), *FLEETS.glob("*.csv.gz")]):
        matrix = gc.read_fleet(path).to_numpy()
        n_false, n_read = len(find_false_readings(matrix).rows), (matrix == matrix).sum()
        print(f"{path.name}: {n_false} false readings of {n_read:,}")


def cost(name, fit, repeats):
    """Print the least time of each, from runs that take turns."""
    seconds = np.array(
        [
            [timeit.timeit(functools.partial(fit, screen=on), number=1) for on in (False, True)]
            for _ in range(repeats + 1)
        ]
    )
    plain, screened = seconds[1:].min(axis=0)
    print(
        f"{name}: {plain:.4f} s, and {screened:.4f} s with screening ({screened / plain - 1:+.1%})"
    )


def costs():
    weeks = gc.read_fleet(FLEETS / "london_halfhourly_4weeks.parquet")
    year = gc.read_fleet(FLEETS / "london_halfhourly_2013.parquet")
    for name, estimator, fleet, repeats in (
        ("Tree of the example", gc.HierarchicalClustering, gc.datasets.load_example(), 200),
        ("Tree of 20,000 x 36", gc.HierarchicalClustering, fleets.jittered(20_000), 10),
        ("Tree of the London year", gc.HierarchicalClustering, year, 10),
        ("k-means of the London weeks", gc.KMeans, weeks, 5),
        ("k-medoids of 1,000,000 x 36", gc.KMedoids, fleets.jittered(1_000_000), 3),
    ):
        cost(name, lambda e=estimator, X=fleet, **given: e(7, **given).fit(X), repeats)
    demand = gc.datasets.load_france()
    cost("Time points of France", lambda **given: gc.TimePointClustering(**given).fit(demand), 50)
    cost("A tree for each meter of that year", functools.partial(gc.timepoint_trees, year), 50)


def planted_faults():
    """Count the planted faults that are among the 30 most isolated meters, or get a fault."""
    fleet = gc.read_fleet(FLEETS / "london_halfhourly_4weeks.parquet").dropna()[:1000].copy()
    faults = {
        "dead for 16 days": lambda row: np.where(np.arange(len(row)) < 16 * 48, 0, row),
        "stuck for 16 days": lambda row: np.where(np.arange(len(row)) < 16 * 48, row.mean(), row),
        "clock 12 hours off": lambda row: np.roll(row, 24),
        "ten times too high": lambda row: 10 * row,
        "bypassed by 80%": lambda row: np.where(np.arange(len(row)) > 14 * 48, row / 5, row),
    }
    rows = np.random.default_rng(0).choice(len(fleet), (len(faults), N_PLANTED), replace=False)
    for own, fault in zip(rows, faults.values()):
        fleet.iloc[own] = [fault(row) for row in fleet.to_numpy()[own]]
    model = gc.HierarchicalClustering(7).fit(fleet)
    is_listed = np.isin(np.arange(len(fleet)), np.argsort(-model.isolation_)[: rows.size])
    for own, name in zip(rows, faults):
        n_listed, n_marked = is_listed[own].sum(), (model.faults_[own] != "").sum()
        print(f"{name}: of {N_PLANTED}, {n_listed} among the most isolated, {n_marked} marked")


if __name__ == "__main__":
    changed_readings()
    planted_faults()
    costs()
