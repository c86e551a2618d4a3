"""Each stated limit is refused quickly, in a process that could not allocate the job."""

import sys

import pytest

from .support import run_python

CAPPED = """
import resource, time, psutil, numpy as np, pandas as pd, gpuclust as gc

X = np.random.default_rng(0).random((200_000, 12), np.float32)
stamps = pd.date_range("2024-01-01", periods=30_000, freq="15min")
demand = pd.Series(np.arange(30_000.0) % 96, stamps)
export = pd.DataFrame({"meter": stamps.strftime("m%j%H%M"), "time": stamps, "kWh": 1.0})
hours = pd.DataFrame(X.reshape(100_000, 24), columns=stamps[:24])
wide = np.zeros((2000, 35_040), np.float32)
wide[:, 0] = np.arange(1, 2001)
known = gc.linkage(X[:20_000])
gc.read_fleet(export[:9]), gc.TriGen, gc.KMeans(2).fit(X[:9]), gc.timepoint_trees(hours[:9])

cap = psutil.Process().memory_info().vms + 500_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
assert np.array_equal(gc.linkage(X[:20_000]), known)  # what fits still runs
for job in (
    lambda: gc.pdist(X),
    lambda: gc.cdist(X, X, "dtw"),
    lambda: gc.linkage(X, "average"),
    lambda: gc.linkage(X, "single", "gak"),
    lambda: gc.linkage(wide),
    lambda: gc.HierarchicalClustering().fit(wide),
    lambda: gc.KMedoids(7).fit(wide),
    lambda: gc.KMedoids(50_000).fit(X),
    lambda: gc.KMeans(7).fit(wide),
    lambda: gc.read_fleet(export),
    lambda: gc.TriGen(population_size=10**8).fit(X[:99].reshape(99, 4, 3)),
    lambda: gc.timepoint_trees(hours, memory="10MB"),
    lambda: gc.TimePointClustering().fit(demand, predictors=export[["meter"]].set_index(stamps)),
):
    started = time.process_time()
    try:
        job()
    except ValueError as error:
        print(time.process_time() - started, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
@pytest.mark.pitfall(2)
def test_refusals_under_a_cap_on_memory(cpu_only):
    *budgets, levels = lines = run_python(CAPPED, NUMBA_NUM_THREADS="2").splitlines()
    assert len(lines) == 13 and max(float(line.split()[0]) for line in lines) < 10
    assert all("but the memory budget is" in line for line in budgets) and "5,000" in levels
