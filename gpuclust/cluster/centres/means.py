"""k-means for a fleet of any size: several starts on a sample, then one run on all meters."""

from __future__ import annotations

import numpy as np

from ...backend.kmeans import lloyd
from ...backend.protocol import Array, Backend, Series
from ...distance.nearest import nearest_of
from ...distance.prepare import prepare, step_order, upload
from ...distance.space import Space

SAMPLE = 50_000


def _fit(backend: Backend, job: tuple[Array, int, int, int], series: Series) -> Array:
    (counts, k, n_starts, seed), values = job, backend.download(series.values)
    size = max(SAMPLE, 20 * k)
    if len(values) <= 2 * size:
        return lloyd(backend, values, counts, k, n_starts, seed)
    # Half of the chances go by distance from the mean, as remote meters can decide a centre.
    mean = values.mean(axis=0, dtype=np.float64)
    spread = np.concatenate(
        [
            np.square(part - mean).sum(axis=1)
            for part in np.array_split(values, values.size >> 20 | 1)
        ]
    )
    chances = (counts / counts.sum() + counts * spread / (counts * spread).sum()) / 2
    draws = np.random.default_rng(seed).multinomial(size, chances)
    sample = np.flatnonzero(draws)
    if len(sample) < k:
        return lloyd(backend, values, counts, k, n_starts, seed)
    weights = (counts * draws)[sample] / (size * chances[sample])
    start = lloyd(backend, values[sample], weights, k, n_starts, seed)
    return lloyd(backend, values, counts, k, start, seed)


def find_means(space: Space, counts: Array, k: int, n_starts: int, seed: int) -> Array:
    """Return k centres, in float64 and in time order. `nearest_centres` deals with empty ones."""
    everyone, in_time = space.listing(space.host.meters), np.argsort(step_order(space.n_steps))
    (found,) = space.executor.map(_fit, [(counts, k, n_starts, seed)], everyone)
    return found[:, in_time].astype(np.float64)


def nearest_centres(space: Space, centres: Array) -> tuple[Array, Array]:
    """Return each meter's distance and centre. One with no meters is moved to the remotest."""
    everyone, in_time = space.listing(space.host.meters), np.argsort(step_order(space.n_steps))
    while True:
        known = upload(space.backend, prepare(centres, space.metric, space.dtype))
        distances, labels = nearest_of(space, known, everyone)
        empty = np.flatnonzero(np.bincount(labels, minlength=len(centres)) == 0)
        if len(empty) == 0 or not distances.any():
            return distances, labels
        centres[empty[0]] = space.host.values[distances.argmax(), in_time]
