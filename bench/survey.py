"""Every feature through every interface, small and large: ``python -m bench.survey PART [WORD]``.

calls     later calls of the functions and estimators, beside a peer or the kernel's own rate
commands  whole commands: with nothing compiled, and again
growth    time and peak memory at a usual size and at ten times that, each in a new process

WORD keeps the rows that contain it. The lengths and parameters are ones that nothing was tuned on.
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gpuclust as gc

IMPORTS = "import numpy, pandas, numba, sklearn.base, matplotlib.figure"


@functools.lru_cache(maxsize=2)
def fleet(n_meters, n_steps):
    step = "month" if n_steps <= 60 else "day" if n_steps <= 800 else "hour"
    return gc.datasets.make_fleet(n_meters, n_steps, step=step, random_state=3)


def best(work):
    """Return the least of several runs, or of two if they are long."""
    seconds = []
    while len(seconds) < 2 or (sum(seconds[1:]) < 0.5 and len(seconds) < 20):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def own_pass(X, n_pairs, metric="rdpc", **given):
    """Time pdist on a block that suits it, and scale that to `n_pairs`."""
    work = X.shape[1] ** (2 if metric in ("dtw", "gak") else 1)
    block = fleet(int(np.clip((8e9 / work) ** 0.5, 100, 6000)), X.shape[1]).to_numpy()
    return best(lambda: gc.pdist(block, metric, **given)) * n_pairs / (len(block) ** 2 / 2)


def distance_rows():
    from scipy.spatial import distance

    shapes = (100, 18), (100, 8760), (3000, 18), (1500, 730), (400, 2190)
    for (n, steps), metric in ((s, m) for s in shapes for m in ("euclidean", "correlation")):
        yield (
            f"pdist {metric}",
            (n, steps),
            lambda X, m=metric: gc.pdist(X, m),
            "SciPy",
            (lambda X, m=metric: best(lambda: distance.pdist(X, m))),
        )
    for shape, given in (
        ((100, 18), {}),
        ((3000, 52), {"p": 0.3, "weights": "decreasing"}),
        ((1500, 730), {"p": 0.02}),
        ((300, 52), {"metric": "dtw", "band": 2}),
        ((60, 730), {"metric": "gak"}),
    ):
        yield (
            f"pdist {given}",
            shape,
            functools.partial(gc.pdist, **given),
            "kernel",
            (lambda X, given=given: own_pass(X, len(X) ** 2 / 2, **given)),
        )
    for name, work in (
        ("cdist, to 3 meters", lambda X: gc.cdist(X, X[:3], "euclidean")),
        ("cdist, from 3 meters", lambda X: gc.cdist(X[:3], X, "euclidean")),
    ):
        yield name, (1_000_000, 18), work, "SciPy", lambda X: best(lambda: distance.cdist(X[:3], X))


def tree_rows():
    import fastcluster

    def peer(X, method="complete"):
        matrix = gc.pdist(X).astype(float)
        return best(lambda: fastcluster.linkage(matrix, method))

    for n in (100, 1000, 2500, 8000):
        yield "linkage", (n, 18), gc.linkage, "fastcluster, given the matrix", peer
    for method in ("average", "single"):
        work = functools.partial(gc.linkage, method=method)
        yield (
            f"linkage {method}",
            (8000, 18),
            work,
            "fastcluster, given the matrix",
            (functools.partial(peer, method=method)),
        )
    for shape, given in (
        ((60_000, 18), {}),
        ((60_000, 18), {"metric": "correlation"}),
        ((60_000, 18), {"metric": "euclidean"}),
        ((12_000, 730), {}),
        ((3000, 2190), {}),
        ((30_000, 18), {"metric": "dtw"}),
        ((15_000, 52), {"metric": "dtw"}),
        ((15_000, 52), {"metric": "dtw", "band": 2}),
        ((12_000, 18), {"metric": "gak"}),
    ):
        yield (
            f"linkage {given}",
            shape,
            functools.partial(gc.linkage, **given),
            "one pass",
            (lambda X, given=given: own_pass(X, len(X) ** 2 / 2, **given)),
        )


def estimator_rows():
    import sklearn.cluster

    def peer(X):
        return best(lambda: sklearn.cluster.KMeans(9, n_init=10).fit(X.to_numpy()))

    for shape in ((100, 18), (100, 8760), (30_000, 18)):
        yield (
            "HierarchicalClustering",
            shape,
            gc.HierarchicalClustering(9).fit,
            "linkage",
            (lambda X: best(lambda: gc.linkage(X, alpha="auto"))),
        )
    for shape in ((100, 18), (3000, 18), (30_000, 18), (10_000, 730), (1_000_000, 18)):
        for kind in (gc.KMedoids, gc.KMeans):
            yield kind.__name__, shape, kind(9).fit, "scikit-learn's k-means", peer
    for shape, model in (
        ((100, 18), gc.KMedoids()),
        ((30_000, 18), gc.KMedoids()),
        ((30_000, 18), gc.KMeans()),
        ((3000, 730), gc.KMeans()),
        ((30_000, 18), gc.KMedoids(150)),
        ((30_000, 52), gc.KMedoids(9, metric="dtw")),
    ):
        yield repr(model), shape, model.fit, "scikit-learn's k-means", peer
    for kind, n_new in (
        (k, n) for k in (gc.HierarchicalClustering, gc.KMedoids) for n in (10, 300_000)
    ):
        fitted = functools.cache(lambda kind=kind: kind(9).fit(fleet(50_000, 18) * 1.01))
        yield (
            f"{kind.__name__}.predict, 50,000 known",
            (n_new, 18),
            (lambda X, fitted=fitted: fitted().predict(X)),
            "one pass",
            lambda X, k=kind: own_pass(X, len(X) * (9 if k is gc.KMedoids else 50_000)),
        )


def other_rows():
    folder = Path(tempfile.mkdtemp())
    for suffix, write, read in (
        ("csv", pd.DataFrame.to_csv, functools.partial(pd.read_csv, index_col=0)),
        ("parquet", pd.DataFrame.to_parquet, pd.read_parquet),
    ):
        path = folder / f"fleet.{suffix}"

        def ours(X, path=path, write=write):
            if not path.exists():
                write(X.rename(columns=str), path)
            return gc.read_fleet(path)

        def peer(_, path=path, read=read):
            seconds = best(lambda: read(path))
            path.unlink()
            return seconds

        for shape in ((100, 18), (500_000, 18), (1000, 8760)):
            yield f"read_fleet, wide {suffix}", shape, ours, "pandas", peer
    folder.rmdir()


def calls(word):
    print("| Job | Meters x steps | Seconds | Yardstick | Ours / its |\n|---|---|---:|---|---:|")
    for rows in (distance_rows, tree_rows, estimator_rows, other_rows):
        for name, (n, steps), work, peer, yardstick in rows():
            if word in name:
                X = fleet(n, steps)
                seconds = best(functools.partial(work, X))
                ratio = seconds / yardstick(X)
                print(
                    f"| {name} | {n:,} x {steps:,} | {seconds:.4f} | {peer} | {ratio:.2f} |",
                    flush=True,
                )


def process(arguments, folder):
    """Run Python in `folder`, which also holds its cache. Returns the seconds and the output."""
    cache, started = {"NUMBA_CACHE_DIR": str(Path(folder) / "cache")}, time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=os.environ | cache, stdout=subprocess.PIPE
    ) as child:
        output = child.stdout.read()
    assert child.returncode == 0, arguments
    return time.perf_counter() - started, output


COMMANDS = (
    "--help",
    "inspect example",
    "cluster example --out a",
    "cluster example --method kmedoids --out a",
    "cluster example --method kmeans --out a",
    "cluster example --metric dtw --out a",
    "compare example",
    "tricluster example --out a",
    "timepoints example --out a",
    "cluster 100x8760.parquet --out a",
    "cluster 1000000x18.parquet --method kmedoids -k 9 --out a",
    "assign model.npz 1000000x18.parquet --out a",
)


def commands(word):
    with tempfile.TemporaryDirectory() as folder:
        base = min(process(["-c", IMPORTS], folder)[0] for _ in range(5))
    print(f"`{IMPORTS}`: {base:.2f} s\n\n| Command | First run | Later runs |\n|---|---:|---:|")
    for line in (line for line in COMMANDS if word in line):
        with tempfile.TemporaryDirectory() as folder:
            for name in (name for name in line.split() if name.endswith(".parquet")):
                shape = map(int, name.removesuffix(".parquet").split("x"))
                fleet(*shape).rename(columns=str).to_parquet(Path(folder) / name)
            if "model.npz" in line:
                gc.KMedoids(9).fit(fleet(9000, 18)).save(Path(folder) / "model.npz")
            first, *later = (
                process(["-m", "gpuclust", *line.split()], folder)[0] for _ in range(4)
            )
        cells = (f"{seconds:.1f} s ({seconds / base:.1f}x)" for seconds in (first, min(later)))
        print(f"| `{line}` | {' | '.join(cells)} |", flush=True)


FLEET = "X = gc.datasets.make_fleet(n, 18)"
HOURS = "X = gc.datasets.make_fleet(n, 24 * 56, step='hour')"
GROWTH = {  # the usual n, the input, and the job
    "pdist": (3000, FLEET, "gc.pdist(X)"),
    "pdist, GAK by length": (100, "X = gc.datasets.make_fleet(99, n)", "gc.pdist(X, 'gak')"),
    "HierarchicalClustering": (30_000, FLEET, "gc.HierarchicalClustering().fit(X).profiles()"),
    "KMedoids": (300_000, FLEET, "gc.KMedoids(9).fit(X)"),
    "KMeans": (300_000, FLEET, "gc.KMeans(9).fit(X)"),
    "predict, k-medoids": (300_000, f"{FLEET}; m = gc.KMedoids(9).fit(X[:999])", "m.predict(X)"),
    "compare": (40_000, FLEET, "gc.compare(X)"),
    "TriGen": (300, HOURS, "gc.TriGen(2, random_state=0).fit(gc.fleet_cube(X))"),
    "timepoint_trees": (5000, HOURS, "gc.timepoint_trees(X)"),
    "TimePointClustering": (
        50_000,
        "X = gc.datasets.make_fleet(1, n, step='15min').iloc[0]",
        "gc.TimePointClustering().fit(X).rules_",
    ),
}
MEASURED = """
import time, tracemalloc, warnings, gpuclust as gc
warnings.simplefilter("ignore")
n = {n}
{make}
for _ in range(2):  # the first run compiles, and a virtual machine backs its fresh pages
    started = time.perf_counter()
    {job}
seconds = time.perf_counter() - started
tracemalloc.start()
{job}
print(seconds, tracemalloc.get_traced_memory()[1])
"""


def growth(word):
    print("| Job | n | Seconds | At 10 n | Allocated | At 10 n |\n|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (usual, make, job) in GROWTH.items():
            if word in name:
                codes = (MEASURED.format(n=n, make=make, job=job) for n in (usual, 10 * usual))
                small, large = (
                    np.array(process(["-c", c], folder)[1].split(), float) for c in codes
                )
                (seconds, peak), (slower, larger) = small, large / small
                cells = f"{seconds:.3f} | {slower:.1f}x | {peak / 1e6:,.1f} MB | {larger:.1f}x"
                print(f"| {name} | {usual:,} | {cells} |", flush=True)


if __name__ == "__main__":
    {"calls": calls, "commands": commands, "growth": growth}[sys.argv[1]](" ".join(sys.argv[2:]))
