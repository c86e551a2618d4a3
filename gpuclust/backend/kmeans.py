"""Lloyd's algorithm, from cuML on a GPU if that is installed, and else from scikit-learn."""

from __future__ import annotations

import importlib.util
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .protocol import Array, Backend


def lloyd(
    backend: Backend, values: Array, weights: Array, k: int, start: int | Array, seed: int
) -> Array:
    """Return k centres: from the centres in `start`, or the best of that many k-means++ starts."""
    is_count = isinstance(start, int)
    given: dict[str, object] = {
        "n_clusters": k,
        "random_state": seed,
        "n_init": start if is_count else 1,
    }
    given["init"] = "k-means++" if is_count else start
    weights = weights.astype(values.dtype)
    if backend.info.name == "cuda" and importlib.util.find_spec("cuml"):
        from cuml.cluster import KMeans

        model = KMeans(**given, output_type="numpy")
        return np.asarray(model.fit(values, sample_weight=weights).cluster_centers_)
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # GNU OpenMP hangs in a forked child if the forking thread has used it, so another one does.
    with ThreadPoolExecutor(1) as pool, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # callers deal with empty clusters
        fitting = pool.submit(KMeans(**given).fit, values, sample_weight=weights)
        return fitting.result().cluster_centers_
