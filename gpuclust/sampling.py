"""Samples that are the same on every run."""

from __future__ import annotations

import numpy as np

from .backend.protocol import Array


def evenly(items: Array, size: int) -> Array:
    """Return the middle item of each of `size` equal stretches, or all if there are no more."""
    size = min(size, len(items))
    return items[(2 * np.arange(size) + 1) * len(items) // max(2 * size, 1)]
