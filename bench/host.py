"""The host's steps in complete linkage, timed alone: ``python -m bench.host 10000000``.

No pass over all pairs is needed, so this reaches sizes that only a GPU could finish. The chain gets
real edges: those between neighbours in the spatial order, about five a meter.
"""

import sys
import time

import numpy as np

from gpuclust.backend import get_backend
from gpuclust.backend.protocol import Edges
from gpuclust.cluster.complete.chain import sparse_merges
from gpuclust.cluster.complete.clusters import gather_clusters
from gpuclust.cluster.complete.compare import LOOK
from gpuclust.cluster.complete.edges import Search
from gpuclust.distance.bounds import sketch
from gpuclust.distance.metrics import Measure
from gpuclust.distance.precision import FLOAT32, working_dtype
from gpuclust.distance.prepare import prepare
from gpuclust.distance.screen import Screen, spatial_order
from gpuclust.distance.space import Space
from gpuclust.executor import Executor
from gpuclust.fleet.canonical import canonical_order
from gpuclust.fleet.readings import Readings
from gpuclust.threads import map_threads, spans

from .fleets import generated

HEIGHT = 10.0


def list_rectangles(screen):
    map_threads(lambda band: len(screen.rectangles(band, HEIGHT, 1 << 23)), screen.bands())


def steps(X):
    seconds, metric = {}, Measure("rdpc", 0.2).on(X.shape[1])

    def timed(function, *arguments):
        started, result = time.perf_counter(), function(*arguments)
        seconds[function.__name__] = round(time.perf_counter() - started, 2)
        return result

    rows = timed(canonical_order, X).distinct
    dtype = timed(working_dtype, [Readings(X)], metric, FLOAT32, FLOAT32)
    space = Space(Executor(get_backend()), metric, timed(prepare, X, metric, dtype, rows))
    points, clusters = timed(sketch, space), gather_clusters(space, Edges.empty(0, dtype))
    clusters = clusters.take(timed(spatial_order, points, clusters.leaders, HEIGHT))
    timed(list_rectangles, timed(Screen, points, clusters.leaders))
    diagonal = np.tile(np.array(spans(0, len(rows), 11), np.int32), 2)
    search = Search(space, clusters, LOOK)
    edges = Edges.join(search.edges([diagonal], 1e9, 6 * len(rows)))
    timed(gather_clusters, space, timed(sparse_merges, edges, clusters.first))
    return seconds


if __name__ == "__main__":
    steps(generated(3000))  # compiles
    print(steps(generated(int(sys.argv[1]))))
