"""How far a partition survives leaving some meters out."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array

N_FITS, SHARE = 6, 0.8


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


def measure_stability(
    sample: Array, refit: Callable[[Array], Array], n_fits: int = N_FITS
) -> Stability:
    """`refit(meters)` returns their labels. Each two fits are compared on the meters they share."""
    rng, labels = np.random.default_rng(0), np.full((n_fits, len(sample)), -1)
    for fit in labels:
        chosen = np.sort(rng.permutation(len(sample))[: int(np.ceil(SHARE * len(sample)))])
        fit[chosen] = refit(sample[chosen])
    scores = [
        adjusted_rand_index(first[shared], second[shared])
        for first, second in itertools.combinations(labels, 2)
        for shared in [(first >= 0) & (second >= 0)]
    ]
    return Stability(float(np.mean(scores)), min(scores), max(scores), len(sample))
