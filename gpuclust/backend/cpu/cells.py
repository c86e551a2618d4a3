"""Adding each meter's readings up by cell. Twin of kernels/cells.cu."""

from __future__ import annotations

import numpy as np

from ...compiling import compiled
from ...threads import map_threads, spans
from ..protocol import Array

JOB_READINGS = 1 << 21


@compiled
def _add_up(readings: Array, origins: Array, cells: Array, out: Array) -> None:
    for meter in range(len(readings)):
        own, moments, origin = readings[meter], out[meter].reshape(-1), origins[meter]
        for k in range(len(moments)):
            moments[k] = 0
        for step in range(len(own)):
            value, at = own[step] - origin, np.uint64(3 * cells[step])
            if value == value:
                moments[at] += 1
                moments[at + np.uint64(1)] += value
                moments[at + np.uint64(2)] += value * value


def cell_sums(readings: Array, origins: Array, cells: Array, out: Array) -> None:
    """See `Backend.cell_sums`."""
    parts = [slice(*span) for span in spans(0, len(readings), JOB_READINGS // readings.shape[1])]
    map_threads(lambda part: _add_up(readings[part], origins[part], cells, out[part]), parts)
