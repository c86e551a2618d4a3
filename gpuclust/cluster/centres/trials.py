"""Fitting a sample for many k and many subsamples, to score each k and choose one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...backend.kmeans import lloyd
from ...backend.protocol import Array
from ...distance.bounds import main_axes
from ...distance.cost import expected_seconds
from ...distance.space import Space
from ...distance.tiling import n_pairs
from ...progress import announcer
from ..scores import CLEAR_SILHOUETTE, Scores, mean_silhouette
from ..stability import N_FITS, STABLE, Refits, subsamples
from .pam import Table

MAX_K = 10
MAX_AXES = 48
N_LEADERS, MORE_FITS = 3, 16
N_STARTS = {"kmedoids": 4, "kmeans": 2}


class Verdict(NamedTuple):
    """The curves, and the refits for each k that were tried."""

    scores: Scores
    refits: dict[int, Refits]

    def choose(self) -> tuple[int, str]:
        """Return a k, and the reason for it."""
        agreement = {k: refits.stability.mean for k, refits in self.refits.items() if k > 1}
        if not agreement:
            return 1, "the meters are too few or too alike to divide"
        stable = {k: self.scores.silhouettes[k - 1] for k in agreement if agreement[k] >= STABLE}
        if clear := [k for k in stable if stable[k] >= CLEAR_SILHOUETTE]:
            k = max(clear, key=stable.__getitem__)
            return k, f"of the stable partitions it has the highest silhouette, {stable[k]:.2f}"
        if max(stable, default=0) > 2:  # any continuum can be cut in two, so that says little
            return max(stable), "it is the most detailed partition that is stable"
        k = max([k for k in agreement if k > 2] or agreement, key=agreement.__getitem__)
        return k, "no partition into three or more is stable, and this one comes nearest"


def try_ks(
    space: Space, sample: Array, method: str, n_meters: int, n_distinct: int, given: int | None
) -> Verdict:
    """Score every k, and measure the stability of the `given` one or else of all.

    `space` holds a `sample` of the `n_meters`, in an order that the input's does not decide.
    """
    rng, size = np.random.default_rng(0), space.n_meters
    seconds = expected_seconds(n_pairs(size), space.work, space.executor.speed)
    table = Table(space, space.host.meters, announcer("Scoring each k", seconds))
    everyone = np.arange(size)
    points = space.host.values
    if method == "kmeans" and min(points.shape) > MAX_AXES:  # means lie near a few main axes
        points = points - points.mean(axis=0)
        points = points @ main_axes(points, MAX_AXES).astype(points.dtype)

    def fit(k: int, meters: Array) -> Array:
        k = min(k, len(meters))
        if method == "kmedoids":
            weights = np.bincount(meters, minlength=size)
            return table.labels(table.best_of(weights, k, N_STARTS[method], rng)[0].medoids)[meters]
        values = points[meters]
        centres = lloyd(space.backend, values, np.ones(len(values)), k, N_STARTS[method], 0)
        centres, values = centres - values[0].astype(np.float64), values - values[0]
        # Not by BLAS, whose idle threads would spin against those of the next fit.
        dots = np.einsum("ms,cs->mc", values, centres)
        return (np.square(centres).sum(axis=1) - 2 * dots).argmin(axis=1)

    def refit(k: int, n_fits: int = N_FITS) -> Refits:
        places = subsamples(size, n_fits)
        return Refits(sample, places, (fit(k, chosen) for chosen in places))

    max_k = min(max(MAX_K, min((given or 0) + 3, 3 * MAX_K)), n_distinct)
    within, silhouettes = np.empty(max_k), np.full(max_k, np.nan)
    for k in range(1, max_k + 1):
        labels = np.unique(fit(k, everyone), return_inverse=True)[1]
        sums = table.sums(labels).astype(np.float64)
        within[k - 1] = sums[everyone, labels].sum() / 2 * (n_meters / size) ** 2
        if labels.any():
            silhouettes[k - 1] = mean_silhouette(sums, np.bincount(labels), labels, np.ones(size))
    ks = [given] if given else [1, *(k for k in range(2, max_k + 1) if 2 * k <= size)]
    refits = {k: refit(k) for k in ks}
    if given is None:  # the best of many noisy figures flatters itself, so measure the leaders well
        for k in sorted(ks[2:], key=lambda k: -refits[k].stability.mean)[:N_LEADERS]:
            refits[k] = refit(k, MORE_FITS)
    return Verdict(Scores(within, silhouettes, size, n_meters), refits)
