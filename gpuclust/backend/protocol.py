"""What a back end offers, and the arithmetic that every back end must follow to the bit.

With ``gap = abs(x - y)`` step by step, and ``squares(u, v) = sum((u - v) ** 2)``:

* ``EUCLIDEAN``   sqrt(squares(values)); the kernels read them as `shapes`
* ``CORRELATION`` shape_weight * min(squares(shapes), 4)
* ``RANKED``      the same, plus sum(weights[j] * j-th largest gap)
* ``THRESHOLD``   the same, plus amount_weight * t + sum(weights[0] * max(gap - t, 0)), where t is
  the r-th largest gap. For equal weights this is ``RANKED`` without the sort.

Every sum runs in index order with fused multiply-adds and restarts every ``CHUNK`` terms; the
chunks' totals are then added in order. Selection is exact, so each back end selects as it likes.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
DeviceArray = Any  # a NumPy array on the CPU, a CuPy array on a GPU

CHUNK = 256  # one float32 sum over a year of half-hours would lose two digits


class Kind(IntEnum):
    """The arithmetic of a distance; see the module's docstring."""

    EUCLIDEAN = 0
    CORRELATION = 1
    RANKED = 2
    THRESHOLD = 3


@dataclass(frozen=True)
class Formula:
    """A metric as the kernels see it.

    `weights` has one entry a rank, in the series' float type, and sums to `amount_weight`.
    """

    kind: Kind
    weights: Array
    amount_weight: float = 0.0
    shape_weight: float = 0.0


class Series(NamedTuple):
    """Prepared readings: two C-ordered (meters, steps) arrays of one float type.

    `shapes` are the rows as centred unit vectors, so half their squared distance is one minus the
    correlation. A metric that needs only one of the two arrays holds it twice. The steps of
    `values` are in a fixed random order, so that any stretch of them is a fair sample.
    """

    values: DeviceArray
    shapes: DeviceArray


class Tile(NamedTuple):
    """A rectangle of pairs, and where its distances go in a flat array.

    Pair (i, j) goes to ``row_offset(i, width, condensed) + j - origin``. A condensed tile has only
    the pairs with i < j.
    """

    row_start: int
    row_stop: int
    column_start: int
    column_stop: int
    width: int
    condensed: bool = False
    origin: int = 0


def row_offset(row: int, width: int, condensed: bool) -> int:
    """Return where column 0 of `row` would lie in a matrix of `width` columns."""
    row, width = int(row), int(width)  # NumPy's int32 overflows from 46,342 meters
    return row * (2 * width - row - 3) // 2 - 1 if condensed else row * width


@dataclass(frozen=True)
class BackendInfo:
    """Which back end runs the kernels ("cuda" or "cpu"), on what, and why."""

    name: str
    device: str
    reason: str


class Backend(Protocol):
    """Allocation, transfer and the kernels."""

    info: BackendInfo

    def free_bytes(self) -> int:
        """Return the memory that is free where the kernels run."""

    def empty(self, size: int, dtype: DTypeLike) -> DeviceArray:
        """Allocate a flat array where the kernels run."""

    def upload(self, array: Array) -> DeviceArray:
        """Put a C-ordered host array where the kernels can read it."""

    def download(self, array: DeviceArray) -> Array:
        """Return a device array's contents on the host."""

    def holds(self, array: object) -> bool:
        """Say whether `array` lies where the kernels run."""

    def distances(
        self, formula: Formula, rows: Series, columns: Series, tile: Tile, out: DeviceArray
    ) -> None:
        """Write the distances of a tile into `out`, which has the series' float type."""
