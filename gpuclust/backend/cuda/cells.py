"""Launching kernels/cells.cu."""

from __future__ import annotations

import numpy as np

from ...threads import spans
from ..protocol import Array
from ..turns import give_turn
from .device import Device
from .modules import c_type
from .tile import MAX_GRID

THREADS = 128


def cell_sums(device: Device, readings: Array, origins: Array, cells: Array, out: Array) -> None:
    """See `Backend.cell_sums`. The readings go to the device a buffer at a time."""
    n_steps, n_cells = readings.shape[1], out.shape[1]
    order = device.upload(np.argsort(cells, kind="stable").astype(np.int32))
    ends = np.bincount(cells, minlength=n_cells).cumsum()
    starts = device.upload(np.append(0, ends).astype(np.int32))
    meter_bytes = 8 * n_steps + 24 * n_cells
    for first, stop in spans(0, len(readings), device.buffer_bytes // meter_bytes):
        moments = device.empty(out[first:stop].size, np.float64)
        device.launch(
            "cells",
            f"cell_sums<{c_type(readings.dtype)}>",
            (stop - first, min(-(-n_cells // THREADS), MAX_GRID)),
            (THREADS,),
            device.upload(readings[first:stop]),
            np.int32(n_steps),
            device.upload(origins[first:stop]),
            order,
            starts,
            np.int32(n_cells),
            moments,
        )
        device.download(moments, out[first:stop].reshape(-1))
        give_turn(stop / len(readings))
