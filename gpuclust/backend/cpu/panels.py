"""Laying readings out for vector instructions.

Columns are packed into panels: a meter to a lane, step after step. One reading of a row then
meets a whole panel in one instruction. Rows go eight at a time, so that sums do not wait for the
step before and each panel is fetched once for all eight.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...compiling import inlined, subroutine
from ..protocol import Array
from .simd import (
    VECTOR_BYTES,
    address,
    advance,
    aligned_zeros,
    lanes_of,
    load,
    load_first,
    store,
    transpose,
)

ROWS = 8
PANEL_BYTES = 256 * 1024  # the packed columns stay in a laptop's second-level cache


class Room(NamedTuple):
    """Where one of a `Series`' arrays is laid out. Each row or lane takes `stride` floats."""

    panels: Array
    rows: Array
    stride: int


class Pairs(NamedTuple):
    """Pointers to `n_rows` copied rows, to a panel, and to its `n_columns` meters' numbers."""

    rows: Any
    stride: int
    n_rows: int
    panel: Any
    meters: Any
    n_columns: int
    n_steps: int


def make_room(n_steps: int, dtype: np.dtype[Any]) -> Room:
    """Allocate for series of `n_steps`, padding included. What is never written stays zero."""
    lanes = VECTOR_BYTES // dtype.itemsize
    stride = lanes * (-(-n_steps // lanes) | 1)  # odd, so that the rows use different cache sets
    n_columns = lanes * max(1, PANEL_BYTES // (2 * VECTOR_BYTES * stride))
    return Room(
        aligned_zeros(n_columns * stride, dtype), aligned_zeros(ROWS * stride, dtype), stride
    )


@inlined
def copy_rows(readings: Array, meters: Any, count: int, room: Any) -> None:
    """Copy up to `ROWS` meters."""
    _copy_rows(address(readings), readings.shape[1], meters, count, address(room.rows), room.stride)


@inlined
def pack_columns(readings: Array, meters: Any, count: int, room: Any) -> None:
    """Pack meters into panels. The last one also fills the last panel's spare lanes."""
    _pack(address(readings), readings.shape[1], meters, count, address(room.panels), room.stride)


@subroutine
def _copy_rows(
    series: Any, n_steps: int, meters: Any, count: int, copies: Any, stride: int
) -> None:
    lanes = lanes_of(series)
    whole = n_steps - n_steps % lanes
    for k in range(count):
        row, copy = advance(series, meters[k] * n_steps), advance(copies, k * stride)
        for step in range(0, whole, lanes):
            store(load(advance(row, step)), advance(copy, step))
        if whole < n_steps:
            store(load_first(advance(row, whole), n_steps - whole), advance(copy, whole))


@subroutine
def _pack(series: Any, n_steps: int, meters: Any, count: int, panels: Any, stride: int) -> None:
    lanes = lanes_of(series)
    for first in range(0, count, lanes):
        panel = advance(panels, first * stride)
        for lane in range(lanes):
            row = advance(series, meters[min(first + lane, count - 1)] * n_steps)
            for step in range(0, n_steps, lanes):
                readings = load_first(advance(row, step), n_steps - step)
                store(readings, advance(panel, (step + lane) * lanes))
        for step in range(0, n_steps, lanes):
            square = advance(panel, step * lanes)
            store(transpose(load(square, lanes, lanes)), square, lanes)
