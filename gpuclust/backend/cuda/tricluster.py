"""Launching kernels/tricluster.cu."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..protocol import Array, DeviceArray, Population, Term
from .modules import c_type, kernel

THREADS = 128
MAX_BLOCKS = 4096  # enough to fill any device; each needs room of its own


def tricluster_terms(
    xp: Any, buffer_bytes: int, cube: DeviceArray, population: Population, wanted: int
) -> Array:
    """See `Backend.tricluster_terms`."""
    sizes, members, offsets = population
    if len(sizes) == 0:
        return np.empty((0, len(Term)))
    room = int(sizes.prod(axis=1, dtype=np.int64).max())
    n_blocks = max(min(len(sizes), MAX_BLOCKS, buffer_bytes // (room * cube.dtype.itemsize)), 1)
    scratch, terms = (
        xp.empty(n_blocks * room, cube.dtype),
        xp.empty(len(sizes) * len(Term), np.float64),
    )
    shape = map(np.int32, (cube.shape[2], cube.shape[1]))
    layout = map(np.int32, (members.shape[1], *offsets[1:], len(sizes), wanted))
    arguments = cube, *shape, xp.asarray(sizes), xp.asarray(members), *layout
    launch = kernel(xp, "tricluster", f"tricluster_terms<{c_type(cube.dtype)}>")
    launch((n_blocks,), (THREADS,), (*arguments, scratch, np.int32(room), terms))
    return xp.asnumpy(terms).reshape(len(sizes), len(Term))
