"""Time and peak memory of one large complete linkage: ``python -m bench.scale generated 200000``.

The two yardsticks, a pass over all pairs by SciPy's cityblock and by gpuclust's own kernel, are
timed on a block and scaled.
"""

import argparse
import hashlib
import itertools
import math
import resource
import time
import timeit

import numpy as np
from scipy.spatial import distance

import gpuclust as gc
from gpuclust.backend import get_backend
from gpuclust.distance.metrics import Measure
from gpuclust.distance.prepare import prepare, upload
from gpuclust.distance.tiling import fill_matrix
from gpuclust.executor import Executor
from tests import naive

from . import fleets


def yardsticks(X):
    """Return the seconds for all pairs by cityblock, and by gpuclust into memory that is ready."""
    block, backend = X[:6000], get_backend()
    metric, dtype = Measure("rdpc", 0.2).on(X.shape[1]), np.dtype(np.float32)
    series, out = (
        upload(backend, prepare(block, metric, dtype)),
        backend.empty(len(block) ** 2, dtype),
    )

    def own():
        fill_matrix(Executor(backend), metric.formula(dtype), series, series, out, 0)
        backend.download(out[:1])

    def scaled(function, n_pairs):
        return min(timeit.repeat(function, number=1, repeat=5)) / n_pairs * math.comb(len(X), 2)

    cityblock = scaled(lambda: distance.cdist(block[:500], block, "cityblock"), 500 * len(block))
    return cityblock, scaled(own, out.size)


def time_kernels():
    """Return a list that collects the seconds of every kernel job."""
    backend, seconds = get_backend(), []

    def timed(kernel):
        def run(*arguments):
            started, result = time.perf_counter(), kernel(*arguments)
            seconds.append((time.perf_counter() - started) / backend.n_workers)
            return result

        return run

    backend.near, backend.farthest = timed(backend.near), timed(backend.farthest)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fleet", choices=["generated", "jittered", "day_shapes", "year_shapes"])
    parser.add_argument("n_meters", type=int)
    parser.add_argument(
        "--alpha", default=0.2, type=lambda text: text if text == "auto" else float(text)
    )
    parser.add_argument("--memory", default="3GB")
    parser.add_argument("--check", type=int, default=0, help="merges to check by brute force")
    options = parser.parse_args()

    X = getattr(fleets, options.fleet)(options.n_meters)
    gc.linkage(X[:3000], alpha=options.alpha, memory=3000 * (8 * X.shape[1] + 600))  # compiles
    cityblock, own_pass = yardsticks(X)
    kernel_seconds, reports, started = time_kernels(), [], time.perf_counter()

    def note(progress):
        reports.append((time.perf_counter() - started, progress.fraction))

    tree = gc.linkage(X, alpha=options.alpha, memory=options.memory, progress=note)
    seconds = time.perf_counter() - started
    silence = max(b[0] - a[0] for a, b in itertools.pairwise(reports))
    shown = [np.interp(share * seconds, *zip(*reports)) for share in (0.25, 0.5, 0.75)]
    print(
        f"{options.fleet} {X.shape}, alpha {options.alpha}, {options.memory}: {seconds:.1f} s, "
        f"{seconds - sum(kernel_seconds):.1f} s outside the kernels, "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB\n"
        f"  {cityblock / seconds:.1f}x a cityblock pass ({cityblock:.0f} s), "
        f"{seconds / own_pass:.2f} of its own pass ({own_pass:.1f} s), "
        f"tree {hashlib.sha256(tree).hexdigest()[:12]}\n"
        f"  progress at each quarter {np.round(shown, 2)}, longest silence {silence:.1f} s",
        flush=True,
    )
    if options.check:
        naive.check_sampled_merges(X, tree, np.random.default_rng(0), options.check, options.alpha)
        print(f"  {options.check} sampled merges agree with brute force")


if __name__ == "__main__":
    main()
