"""Lloyd's algorithm, from cuML on a GPU if that is installed, and else from scikit-learn."""

from __future__ import annotations

import importlib.util
import warnings
from concurrent.futures import ThreadPoolExecutor

from .cuda.device import Device
from .cuda.kmeans import cuml_centres
from .protocol import Array, Backend


def lloyd(
    backend: Backend, values: Array, weights: Array, k: int, start: int | Array, seed: int
) -> Array:
    """Return k centres: from the centres in `start`, or the best of that many k-means++ starts."""
    init, n_init = ("k-means++", start) if isinstance(start, int) else (start, 1)
    parameters = {"n_clusters": k, "random_state": seed, "n_init": n_init}
    weights = weights.astype(values.dtype)
    if isinstance(backend, Device) and importlib.util.find_spec("cuml"):
        return cuml_centres(backend, values, weights, init, **parameters)
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # GNU OpenMP hangs in a forked child if the forking thread has used it, so another one does.
    with ThreadPoolExecutor(1) as pool, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # callers deal with empty clusters
        fitting = pool.submit(KMeans(init=init, **parameters).fit, values, sample_weight=weights)
        return fitting.result().cluster_centers_
