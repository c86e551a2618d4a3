"""Lloyd's algorithm from cuML, made to behave as scikit-learn's does."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from ..protocol import Array
from .device import Device

_IMPORTING = threading.Lock()


def _import_kmeans(xp: Any) -> Any:
    """Import cuML's estimator, and leave CuPy the allocator that it had.

    The import installs RMM's, which by default has no pool. Every later buffer of ours, and of the
    user's, would then cost a cudaMalloc and a cudaFree.
    """
    with _IMPORTING:
        allocator = xp.cuda.get_allocator()
        try:
            from cuml.cluster import KMeans
        finally:
            if xp.cuda.get_allocator() != allocator:
                xp.cuda.set_allocator(allocator)
    return KMeans


def cuml_centres(
    device: Device, values: Array, weights: Array, init: str | Array, **parameters: int
) -> Array:
    """Return the centres that cuML's `KMeans` finds with these parameters, in any unit alike.

    cuML stops once the centres' squared shift is below `tol`, while scikit-learn multiplies `tol`
    by the steps' mean variance. So cuML gets readings whose mean variance is 1. Scaling `tol`
    instead would not do, because cuML also uses it as a relative bound on the gain in inertia.
    """
    origin = values.mean(axis=0, dtype=np.float64).astype(values.dtype)
    standardised = values - origin
    squares = np.einsum("ij,ij->", standardised, standardised, dtype=np.float64)
    spread = float(np.sqrt(squares / values.size)) or 1.0
    standardised /= spread
    if not isinstance(init, str):
        init = (init - origin) / spread
    model = _import_kmeans(device.xp)(init=init, output_type="numpy", **parameters)
    # cuML would upload host arrays through pinned memory of their full size.
    readings = device.upload(standardised)
    sample_weight = device.upload(weights)
    device.xp.get_default_memory_pool().free_all_blocks()  # cuML's own buffers are not from it
    centres = model.fit(readings, sample_weight=sample_weight).cluster_centers_
    return centres * spread + origin
