"""All the triclusters that differ from one in some way, for a search to score at once."""

from __future__ import annotations

import numpy as np

from ..backend.protocol import Array, Population
from .operators import Limits

LOOK_AHEAD = 8  # instances by which an interval may grow at once, to get past an awkward one
MAX_CANDIDATES = 4096  # indices of an axis; of more, a sample is tried


def with_lists(base: Population, axis: int, lists: Array, sizes: Array | None = None) -> Population:
    """Return a copy of `base`, a single tricluster, for each row of `lists`."""
    copies, at = base.take(np.zeros(len(lists), np.intp)), base.offsets[axis]
    copies.sizes[:, axis] = lists.shape[1] if sizes is None else sizes
    copies.members[:, at : at + lists.shape[1]] = np.sort(lists)
    return copies


def one_more(
    rng: np.random.Generator, base: Population, axis: int, own: Array, length: int
) -> tuple[Population, Array]:
    """Give `base` the indices `own` and each other one in turn. Also returns those others."""
    is_other = np.ones(length, bool)
    is_other[own] = False
    others = rng.permutation(np.flatnonzero(is_other))[:MAX_CANDIDATES]
    return with_lists(base, axis, np.column_stack([np.tile(own, (len(others), 1)), others])), others


def additions(rng: np.random.Generator, limits: Limits, base: Population, axis: int) -> Population:
    """Return `base` with one more index on an axis, or with a longer interval."""
    own, length = base.indices(0)[axis], limits.lengths[axis]
    if axis > 0 or not base.is_contiguous:
        return one_more(rng, base, axis, own, length)[0]
    extra = np.tile(np.arange(1, min(limits.most[0] - len(own), LOOK_AHEAD) + 1), 2)
    starts = own[0] - extra * (np.arange(len(extra)) < len(extra) // 2)
    fits = (starts >= 0) & (starts + len(own) + extra <= length)
    return with_lists(base, 0, starts[fits, None], len(own) + extra[fits])


def removals(base: Population, axis: int) -> Population:
    """Return `base` without each of its indices on an axis that is no interval."""
    own = base.indices(0)[axis]
    places = np.arange(len(own) - 1)
    return with_lists(base, axis, own[places + (places >= np.arange(len(own))[:, None])])
