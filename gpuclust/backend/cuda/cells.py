"""Launching kernels/cells.cu."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...threads import spans
from ..protocol import Array
from .modules import c_type, kernel
from .tile import MAX_GRID

THREADS = 128


def cell_sums(
    xp: Any, buffer_bytes: int, readings: Array, origins: Array, cells: Array, out: Array
) -> None:
    """See `Backend.cell_sums`. The readings go to the device a buffer at a time."""
    n_steps, n_cells = readings.shape[1], out.shape[1]
    order = xp.asarray(np.argsort(cells, kind="stable").astype(np.int32))
    starts = xp.asarray(
        np.append(0, np.bincount(cells, minlength=n_cells).cumsum()).astype(np.int32)
    )
    launch = kernel(xp, "cells", f"cell_sums<{c_type(readings.dtype)}>")
    for first, stop in spans(0, len(readings), buffer_bytes // (8 * n_steps + 24 * n_cells)):
        moments, part = xp.empty(out[first:stop].size, np.float64), slice(first, stop)
        given = xp.asarray(readings[part]), np.int32(n_steps), xp.asarray(origins[part])
        grid = stop - first, min(-(-n_cells // THREADS), MAX_GRID)
        launch(grid, (THREADS,), (*given, order, starts, np.int32(n_cells), moments))
        out[part] = xp.asnumpy(moments).reshape(-1, n_cells, 3)
