"""Labelled sets after section 4 of the RDPC paper.

The paper's own data are unpublished. Their sizes are kept here, and the rest follows its words:
D differs in mean, C in correlation, M in level, trend, season and peaks, and MC is a harder M.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
MEAN = 20.0


class Family(NamedTuple):
    """`contrast` is in deviations of the noise, which is Gaussian."""

    n_series: int
    n_clusters: int
    n_steps: int
    contrast: float


FAMILIES = {
    "D1": Family(200, 5, 24, 2),
    "D2": Family(200, 5, 24, 4),
    "C1": Family(310, 8, 60, 1.5),  # a correlation of 0.7 between members
    "C2": Family(150, 6, 120, 3),  # and of 0.9
    "M1": Family(130, 4, 60, 2),
    "M2": Family(270, 6, 60, 3),
    "M3": Family(310, 6, 60, 2),
    "MC1": Family(240, 6, 72, 2),
    "MC2": Family(260, 7, 72, 2),
}


def _patterns(rng: np.random.Generator, count: int, n_steps: int, is_hard: bool) -> Array:
    """Return monthly series of a trend, a season and a yearly peak, each at its own time."""
    steps, offsets = np.arange(n_steps), rng.random() + np.arange(count)[:, None] / count
    patterns = np.cos(2 * np.pi * (steps / 12 - offsets))
    patterns += rng.uniform(-1, 1, (count, 1)) * np.linspace(-1, 1, n_steps)
    patterns += 2 * (steps % 12 == rng.permutation(12)[:count, None])
    if is_hard:  # a second harmonic, and a lasting change of level
        patterns += 0.5 * np.cos(2 * np.pi * (steps / 6 - rng.random((count, 1))))
        patterns += rng.uniform(-1, 1, (count, 1)) * (
            steps > rng.integers(n_steps, size=(count, 1))
        )
    return patterns - patterns.mean(axis=1, keepdims=True)


def make_family(name: str, *, random_state: int | None = 0) -> tuple[Array, Array]:
    """Generate one of the RDPC paper's nine sets, from its description.

    In M and MC, clusters come in pairs that share a pattern at two levels, so neither amount nor
    shape alone tells them apart. In MC, members also differ in level and in the pattern's strength.

    Parameters
    ----------
    name : {"D1", "D2", "C1", "C2", "M1", "M2", "M3", "MC1", "MC2"}
    random_state : int or None

    Returns
    -------
    The series, of shape (series, steps), and each one's cluster.

    Examples
    --------
    >>> series, labels = make_family("M1")
    >>> series.shape, np.bincount(labels).tolist()
    ((130, 60), [33, 32, 33, 32])
    """
    if name not in FAMILIES:
        raise ValueError(f"the family must be one of {', '.join(FAMILIES)}, not {name!r}")
    (n_series, k, n_steps, contrast), rng = FAMILIES[name], np.random.default_rng(random_state)
    labels, is_hard = np.arange(n_series) * k // n_series, name.startswith("MC")
    if name.startswith("D"):
        signal = labels[:, None].astype(float)
    elif name.startswith("C"):
        signal = rng.standard_normal((k, n_steps))[labels]
    else:
        signal = _patterns(rng, (k + 1) // 2, n_steps, is_hard)[labels // 2]
        if is_hard:
            signal = signal * rng.lognormal(0, 0.3, (n_series, 1))
        signal += 3 * (labels[:, None] % 2) + rng.normal(0, 0.25 * (1 + is_hard), (n_series, 1))
    return MEAN + contrast * signal + rng.standard_normal((n_series, n_steps)), labels
