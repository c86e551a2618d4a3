"""Cubes with known triclusters in them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def make_triclusters(
    shape: tuple[int, int, int] = (200, 12, 9),
    size: tuple[int, int, int] = (30, 4, 4),
    *,
    n_triclusters: int = 3,
    noise: float = 0.1,
    contiguous: bool = True,
    random_state: int | None = 0,
) -> tuple[Array, list[tuple[Array, ...]]]:
    """Plant triclusters that share no instance in a cube of standard normal noise.

    Each is the sum of a curve along its instances, a level for each attribute and one for each
    layer. It has the background's mean and deviation, so only its coherence gives it away.

    Parameters
    ----------
    shape, size : three ints
        Instances, attributes and layers of the cube, and of each tricluster.
    noise : float
        The deviation of the noise on a pattern, as a share of the pattern's own.
    contiguous : bool
        Whether a tricluster's instances are an interval.

    Returns
    -------
    cube : array of `shape`
    planted : list of (instances, attributes, layers)
    """
    n, a, n_layers = size
    if n_triclusters * n > shape[0] or a > shape[1] or n_layers > shape[2] or min(size) < 2:
        raise ValueError(f"{n_triclusters} triclusters of size {size} do not fit in shape {shape}")
    rng = np.random.default_rng(random_state)
    cube, planted = rng.standard_normal(shape), []
    gaps = np.sort(rng.integers(shape[0] - n_triclusters * n + 1, size=n_triclusters))
    order = np.arange(shape[0]) if contiguous else rng.permutation(shape[0])
    for start in gaps + n * np.arange(n_triclusters):
        sets = (
            order[start : start + n],
            rng.permutation(shape[1])[:a],
            rng.permutation(shape[2])[:n_layers],
        )
        planted.append(tuple(map(np.sort, sets)))
        levels = rng.permutation(np.linspace(-1, 1, n_layers))
        pattern = rng.standard_normal((n, 1, 1)) + 0.5 * rng.standard_normal((a, 1)) + levels
        pattern = (pattern - pattern.mean()) / pattern.std()
        cube[np.ix_(*planted[-1])] = pattern + noise * rng.standard_normal(size)
    return cube, planted
