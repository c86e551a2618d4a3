"""How far a partition survives leaving some meters out."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array

N_FITS, SHARE = 6, 0.8
STABLE = 0.8  # the agreement from which choosing k and the report call a partition stable
PARTLY_STABLE = 0.5  # and from which they say that it holds in part


class Stability(NamedTuple):
    """The adjusted Rand index between fits on random 80% of `n_sampled` meters.

    1 means the same groups every time, and 0 no more agreement than chance.
    """

    mean: float
    lowest: float
    highest: float
    n_sampled: int


def rand_index_of(table: Array) -> float:
    """Return the adjusted Rand index of a cross-table.

    scikit-learn's takes longer to import than a small fleet to fit, and has no weights.
    """
    counts = table.astype(np.float64)
    margins = counts, counts.sum(axis=0), counts.sum(axis=1), counts.sum()
    both, a, b, every = (float(np.sum(n * (n - 1))) / 2 for n in margins)
    expected = a * b / max(every, 1)
    room = (a + b) / 2 - expected
    return (both - expected) / room if room > 0 else 1.0


def cross_table(first: Array, second: Array, weights: Array | None = None) -> Array:
    """Count, or weigh, the items under each pair of labels."""
    shape = first.max() + 1, second.max() + 1
    return np.bincount(first * shape[1] + second, weights, np.prod(shape)).reshape(shape)


def adjusted_rand_index(first: Array, second: Array) -> float:
    """Compare two labellings."""
    return rand_index_of(cross_table(first, second))


def subsamples(size: int, n_fits: int = N_FITS) -> list[Array]:
    """Return the ascending places of a random 80% of a sample, for each fit."""
    rng, n_chosen = np.random.default_rng(0), int(np.ceil(SHARE * size))
    return [np.sort(rng.permutation(size)[:n_chosen]) for _ in range(n_fits)]


class Refits:
    """The labels that fits on subsamples gave to the meters of a `sample`."""

    def __init__(self, sample: Array, places: list[Array], labels: Iterable[Array]) -> None:
        self.sample = sample
        self.labels = np.full((len(places), len(sample)), -1)
        for row, chosen, found in zip(self.labels, places, labels):
            row[chosen] = found

    @functools.cached_property
    def stability(self) -> Stability:
        """The agreement of each two fits, on the meters that they share."""
        scores = []
        for first, second in itertools.combinations(self.labels, 2):
            shared = (first >= 0) & (second >= 0)
            scores.append(adjusted_rand_index(first[shared], second[shared]))
        return Stability(float(np.mean(scores)), min(scores), max(scores), len(self.sample))

    def by_cluster(self, labels: Array) -> Array:
        """Return each cluster's mean Jaccard index with its best match in a refit (Hennig, 2007).

        `labels` are those of the whole fleet. A cluster with no meter in any refit gets NaN.
        """
        totals, counts = np.zeros((2, labels.max() + 1))
        for refit in self.labels:
            shared = cross_table(labels[self.sample][refit >= 0], refit[refit >= 0])
            sizes = shared.sum(axis=1)
            either = sizes[:, None] + shared.sum(axis=0) - shared
            totals[: len(sizes)] += (shared / np.maximum(either, 1)).max(axis=1)
            counts[: len(sizes)] += sizes > 0
        return totals / np.where(counts > 0, counts, np.nan)
