"""Setting high users aside, as in section 5 of the RDPC paper.

The paper splits the fleet in two, keeps the side of lower usage, and repeats. A branch of the tree
is the tree of its own members, so walking down one tree does the same.
"""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from ..backend.protocol import Array

DEFAULT_SHARE = 0.15  # the paper has no rule for stopping; it set 13% aside


def peel_share(peel: Any) -> float:
    """Check a `peel=` argument, and return the largest share of meters to set aside."""
    if isinstance(peel, bool | np.bool_):
        return DEFAULT_SHARE * bool(peel)
    if not isinstance(peel, numbers.Real) or not 0 <= float(peel) < 1:
        raise ValueError(f"peel= must be a share of the meters from 0 to under 1, not {peel!r}")
    return float(peel)


def regular_node(tree: Array, usage: Array, size: Array, share: float, n_least: int) -> int:
    """Return the node of the meters that stay, which are at least `n_least`.

    `usage` is each meter's mean reading, and `size` the mean of their absolute values. By that, a
    solar farm is as far from the homes as a factory is, and is set aside in the same way.
    """
    n_meters, node = len(usage), 2 * len(tree)
    if share == 0:
        return node
    children, totals = tree[:, :2].astype(np.intp), (size + 1j * usage).tolist()
    for first, second in zip(*children.T.tolist()):  # a complex number carries both sums
        totals.append(totals[first] + totals[second])
    counts = np.concatenate([np.ones(n_meters), tree[:, 3]])
    least = max(n_meters * (1 - share) - 1e-9, n_least)
    while node >= n_meters and tree[node - n_meters, 2] > 0:
        sides = children[node - n_meters]
        lower, higher = sorted(sides, key=lambda side: totals[side].real / counts[side])
        if counts[lower] >= least:
            node = int(lower)
        elif counts[higher] >= least and totals[lower].imag < 0 < totals[higher].imag:
            node = int(higher)  # a few small exporters must not stop the peeling either
        else:
            break
    return node
