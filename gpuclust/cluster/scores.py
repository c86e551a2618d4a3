"""The elbow curve and the silhouette for every k, from one set of distances; and choosing k."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array
from ..sampling import evenly
from .stability import PARTLY_STABLE, STABLE
from .tree import crown, cut_tree

LEAST_GAIN = 0.03  # of an elbow: the logarithm of how much the curve falls on the way to it
CLEAR_SILHOUETTE = 0.5
COARSE_K = 3  # any continuum can be cut in two, so that says little
STEADIER = 0.25  # more than the agreement varies from one sample to the next


class Scores(NamedTuple):
    """For k = 1, 2, ...: the sum of distances within clusters, and the mean silhouette."""

    within: Array
    silhouettes: Array
    n_sampled: int
    n_meters: int

    def elbows(self) -> list[int]:
        """Return each k to which the log of the curve falls twice as far as beyond it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            gains = np.nan_to_num(-np.diff(np.log(self.within)), posinf=1e300)
        return (
            np.flatnonzero((gains[:-1] > LEAST_GAIN) & (gains[:-1] > 2 * gains[1:])) + 2
        ).tolist()

    def choose(self, agreement: Callable[[int], float]) -> tuple[int, str]:
        """Return a k, and the reason for it. `agreement(k)` is the stability of that cut."""
        if len(self.within) < 3 or self.within[0] == 0:
            return 1, "the meters are too few or too alike to divide"
        steadiness = {k: agreement(k) for k in self.elbows()}
        holding = [k for k in steadiness if steadiness[k] >= PARTLY_STABLE]
        if clear := [k for k in holding if self.silhouettes[k - 1] >= CLEAR_SILHOUETTE]:
            k = max(clear, key=lambda k: self.silhouettes[k - 1])
            return k, (
                "of the elbows whose clusters come back in refits it has the highest silhouette, "
                f"{self.silhouettes[k - 1]:.2f}"
            )
        # In a continuum the elbows are accidents of the sample, and so is a small lead among them.
        least = min(agreement(COARSE_K) + STEADIER, STABLE)
        if steady := [k for k in holding if steadiness[k] >= least]:
            k = max(steady, key=steadiness.__getitem__)
            return k, f"it is the steadiest elbow: refits agree on it to {steadiness[k]:.2f}"
        return COARSE_K, (
            "the fleet has no clearly separate groups, and no elbow of the curve is much steadier "
            "in refits than this coarse cut"
        )


def _stratified(finest: Array, size: int) -> tuple[Array, Array]:
    """Spread a sample evenly through each cluster. Returns it, and each cluster's part of it."""
    counts, order = np.bincount(finest), np.argsort(finest, kind="stable")
    # Small clusters get more than their share, since the curve turns on them.
    shares = (counts / counts.sum() + np.sqrt(counts) / np.sqrt(counts).sum()) / 2
    taken = counts if len(finest) <= size else np.minimum(np.maximum(size * shares, 2), counts)
    taken, starts = taken.astype(np.intp), np.cumsum(counts) - counts
    return np.concatenate(
        [evenly(order[a : a + n], int(m)) for a, n, m in zip(starts, counts, taken)]
    ), taken


def mean_silhouette(sums: Array, sizes: Array, own: Array, weights: Array) -> float:
    """`sums` has each sampled meter's total distance to each cluster."""
    rows = np.arange(len(own))
    inside, means = sums[rows, own] / np.maximum(sizes[own] - 1, 1), sums / sizes
    means[rows, own] = np.inf
    outside = means.min(axis=1)
    scores = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
    return float(np.average(scores * (sizes[own] > 1), weights=weights))


def score_cuts(
    tree: Array, order: Array, max_k: int, size: int, square: Callable[[Array], Array]
) -> Scores:
    """Score the cuts into 1 to `max_k` clusters.

    `square(leaves)` gives distances, for about `size` leaves at most. They are spread evenly over
    `order`, which must not depend on the order of the input.
    """
    finest, top = crown(tree, max_k)
    picks, taken = _stratified(finest[order], size)
    counts, sample, starts = np.bincount(finest), order[picks], np.cumsum(taken) - taken
    distances, own = square(sample), np.repeat(np.arange(max_k), taken)
    sums = np.column_stack(
        [distances[:, a : a + m].sum(axis=1, dtype=np.float64) for a, m in zip(starts, taken)]
    )
    # A meter is always in its own cluster's sample, at distance 0.
    others = np.where(np.eye(max_k), (counts - 1) / np.maximum(taken - 1, 1), counts / taken)
    sums, weights = sums * others[own], (counts / taken)[own]
    within, silhouettes = np.empty(max_k), np.full(max_k, np.nan)
    for k in range(1, max_k + 1):
        coarse = cut_tree(top, k)
        merged, labels = sums @ np.eye(k)[coarse], coarse[own]
        within[k - 1] = merged[np.arange(len(own)), labels] @ weights / 2
        if k > 1:
            silhouettes[k - 1] = mean_silhouette(
                merged, np.bincount(coarse, counts), labels, weights
            )
    return Scores(within, silhouettes, len(sample), len(finest))
