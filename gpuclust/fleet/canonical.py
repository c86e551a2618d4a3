"""An order of the meters that depends on their readings alone, so that row order decides no tie."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array

BATCH_READINGS = 1 << 22  # bounds the temporary copy of tied rows


class Canonical(NamedTuple):
    """Rows in lexicographic order, and which of them differ from the one before."""

    rows: Array
    is_new: Array

    @property
    def distinct(self) -> Array:
        """One row for each different series."""
        return self.rows[self.is_new]


def canonical_order(matrix: Array) -> Canonical:
    """Sort the rows. Later steps are read only for the rows that are still tied."""
    order = np.arange(len(matrix))
    is_new, tied, start = np.arange(len(order)) == 0, np.arange(len(order)), 0
    while len(tied) > 1 and start < matrix.shape[1]:
        stop = start + max(min(start, BATCH_READINGS // len(tied)), 1)
        keys, group = matrix[order[tied], start:stop], np.cumsum(is_new[tied])
        if keys.shape[1] == 1:  # ranks make one integer key, which sorts several times faster
            ranks = np.unique(keys[:, 0], return_inverse=True)[1]
            within = np.argsort(group * len(tied) + ranks)
        else:
            within = np.lexsort((*keys.T[::-1], group))
        order[tied], keys = order[tied[within]], keys[within]
        is_new[tied[1:]] |= (keys[1:] != keys[:-1]).any(axis=1)
        tied, start = np.flatnonzero(~(is_new & np.append(is_new[1:], True))), stop
    # Identical rows keep their input order.
    order[tied] = order[tied[np.lexsort((order[tied], np.cumsum(is_new[tied])))]]
    return Canonical(order, is_new)
