"""What a back end offers, and the arithmetic that every back end must follow to the bit.

With ``gap = abs(x - y)`` step by step, and ``squares(u, v) = sum((u - v) ** 2)``:

* ``EUCLIDEAN``   sqrt(squares(values)); the kernels read them as `shapes`
* ``CORRELATION`` shape_weight * min(squares(shapes), 4)
* ``RANKED``      the same, plus sum(weights[j] * j-th largest gap)
* ``THRESHOLD``   the same, plus amount_weight * t + sum(weights[0] * max(gap - t, 0)), where t is
  the r-th largest gap, or 0 if all count. For equal weights this is ``RANKED`` without the sort.

Every such sum runs in index order with fused multiply-adds and restarts every ``CHUNK`` terms; the
chunks' totals are then added in order. Selection is exact, so each back end selects as it likes.

The other two fill a table with a cell for each step of x and of y, from the three cells before it:

* ``DTW``  cell = fma(gap, gap, min(above, left, diagonal)) inside the band; the last cell's root
* ``GAK``  cell = (above + left + diagonal) * (g / (2 - g)), for g = 2**-(amount_weight * gap)**2.
  The fraction of that power is the polynomial `weights`, highest term first, and each cell has an
  integer exponent of its own. So no length or bandwidth overflows, and no library's exp is needed.
  Where the distance rounds to 1, `shape_weight` times the halvings of the kernel's square is added.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
DeviceArray = Any  # a NumPy array on the CPU, a CuPy array on a GPU

CHUNK = 256  # one float32 sum over a year of half-hours would lose two digits
GAK_TERMS = {4: 7, 8: 13}  # of the polynomial, by the size of a float
GAK_FLOOR = -(1 << 30)  # the exponent that stands for zero
GAK_LARGEST = float(1 << 21)  # halvings that one step can cost; no alignment recovers from them
GAK_NEGLIGIBLE = 60  # halvings after which a term no longer changes a sum


class Kind(IntEnum):
    """The arithmetic of a distance; see the module's docstring."""

    EUCLIDEAN = 0
    CORRELATION = 1
    RANKED = 2
    THRESHOLD = 3
    DTW = 4
    GAK = 5

    @property
    def warps(self) -> bool:
        """Whether steps are aligned, so that their order matters and lengths may differ."""
        return self >= Kind.DTW


@dataclass(frozen=True)
class Formula:
    """A metric as the kernels see it.

    `weights` has the series' float type. For RDPC it has an entry a rank, and sums to
    `amount_weight`. `band` is the most steps by which DTW may shift a reading.
    """

    kind: Kind
    weights: Array
    amount_weight: float = 0.0
    shape_weight: float = 0.0
    band: int | None = None

    def reach(self, n_steps: int) -> int:
        """Return the band, or `n_steps` if it restricts nothing in series of that length."""
        return n_steps if self.band is None or self.band >= n_steps - 1 else self.band

    def work(self, n_steps: int) -> int:
        """Return roughly what a pair costs, in steps of RDPC."""
        if self.kind == Kind.DTW:
            return n_steps * (min(2 * self.reach(n_steps) + 8, n_steps) + 16) // 4
        return 2 * n_steps * (n_steps + 4) if self.kind == Kind.GAK else n_steps

    def worst_work(self, n_steps: int) -> int:
        """Return `work` plus sorting the ranks, which is expensive if they are many."""
        r = len(self.weights) if self.kind == Kind.RANKED else 0
        return self.work(n_steps) + r * r.bit_length() ** 2 // 8


def least_weight(weights: Array) -> float:
    """Return the largest w for which the amount is always at least w times the r largest gaps' sum.

    It is their mean weight, unless the weights increase.
    """
    means = np.cumsum(weights, dtype=np.float64) / np.arange(1, len(weights) + 1)
    return float(means.min()) if len(means) else 0.0


def bound_shrink(weights: Array) -> float:
    """Return a factor for lower bounds that makes room for their rounding and the distance's."""
    return 1 - 1e-4 - len(weights) * 2.0**-23


class Series(NamedTuple):
    """Prepared readings: two C-ordered (meters, steps) arrays of one dtype, and a list of rows.

    `shapes` are the rows as centred unit vectors, so half their squared distance is one minus the
    correlation. A metric that needs only one of the two arrays holds it twice. The steps of
    `values` are in a fixed random order, so that any stretch of them is a fair sample, unless the
    metric warps. For GAK, `shapes` has two columns: each row's kernel with itself.

    Tiles and rectangles count positions in `meters` (int32), so reordering never moves readings.
    """

    values: DeviceArray
    shapes: DeviceArray
    meters: DeviceArray


class Probes(NamedTuple):
    """The first few members of clusters, where the kernels run.

    The first three fields are a `Series` of all members. `spans` is int32, and has a start and a
    stop in that list for each cluster.
    """

    values: DeviceArray
    shapes: DeviceArray
    meters: DeviceArray
    spans: DeviceArray


class Edges(NamedTuple):
    """Pairs, as two int32 arrays, and their distances."""

    first: Array
    second: Array
    distance: Array

    @staticmethod
    def empty(count: int, dtype: DTypeLike) -> Edges:
        """Allocate room for `count` edges."""
        return Edges(np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count, dtype))

    @staticmethod
    def join(parts: Iterable[Edges]) -> Edges:
        """Concatenate lists of edges."""
        return Edges(*map(np.concatenate, zip(*parts)))

    def take(self, chosen: Any) -> Edges:
        """Return the edges chosen by a mask, a slice or indices."""
        return Edges(*(column[chosen] for column in self))

    def within(self, height: float) -> Edges:
        """Return the edges no longer than `height`, without a copy if that is all of them."""
        inside = self.distance <= height
        return self if inside.all() else self.take(np.flatnonzero(inside))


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


def sides(rectangles: Array) -> tuple[Array, Array]:
    """Return the rectangles' heights and widths."""
    return rectangles[:, 1] - rectangles[:, 0], rectangles[:, 3] - rectangles[:, 2]


def areas(rectangles: Array) -> Array:
    """Return the number of pairs in each rectangle."""
    return np.multiply(*sides(rectangles), dtype=np.int64)


class Term(IntEnum):
    """The columns of `Backend.tricluster_terms`. Back ends agree on them to rounding, not bits."""

    MSR3D = 0
    LSL = 1
    MSL = 2
    PEQ = 3
    SPQ = 4


class Population(NamedTuple):
    """Triclusters, as two C-ordered host arrays of int32 with a row for each.

    `sizes` counts instances, attributes and layers. The ascending indices on axis d stand in
    `members` from column ``offsets[d]``. If the instances have one column, it starts an interval.
    """

    sizes: Array
    members: Array
    offsets: tuple[int, int, int]

    @property
    def is_contiguous(self) -> bool:
        """Whether the instances are intervals."""
        return self.offsets[1] == 1

    def take(self, rows: Any) -> Population:
        """Return some of the triclusters."""
        return Population(self.sizes[rows], self.members[rows], self.offsets)

    def indices(self, row: int) -> tuple[Array, Array, Array]:
        """Return one tricluster's instances, attributes and layers."""
        own = self.members[row].astype(np.intp)
        first, second, third = (own[a : a + n] for a, n in zip(self.offsets, self.sizes[row]))
        return (
            own[0] + np.arange(self.sizes[row, 0]) if self.is_contiguous else first,
            second,
            third,
        )


@dataclass(frozen=True)
class BackendInfo:
    """Which back end runs the kernels ("cuda" or "cpu"), on what, and why."""

    name: str
    device: str
    reason: str


class Backend(Protocol):
    """Allocation, transfer and the kernels.

    `rectangles` is a C-ordered host array of int32 with a row for each: row start, row stop,
    column start and column stop. None is empty. `distances` uses the whole device, while `near`
    and `farthest` are jobs, of which `n_workers` should run at a time. However much they are asked
    for, all of them call `turns.give_turn` a few times a second.
    """

    info: BackendInfo
    n_workers: int
    in_job: Backend  # the same, for calling `distances` from one of the workers
    speed: float  # roughly, as a multiple of two cores; it weighs host work against kernel work
    job_steps: int  # pairs times steps that make a job of some hundredths of a second
    busy_pairs: int  # the fewest pairs that keep a worker busy, whatever a pair costs
    block_side: int  # the meters along each side of the pairs that `near` computes together
    buffer_bytes: int  # of the device's memory that a job may take

    def free_bytes(self) -> int:
        """Return the memory that is free where the kernels run."""

    def empty(self, size: int, dtype: DTypeLike) -> DeviceArray:
        """Allocate a flat array where the kernels run."""

    def upload(self, array: Array) -> DeviceArray:
        """Put a C-ordered host array where the kernels can read it."""

    def download(self, array: DeviceArray, out: Array | None = None) -> Array:
        """Return a device array's contents on the host. `out` must have its shape and type."""

    def holds(self, array: object) -> bool:
        """Say whether `array` lies where the kernels run."""

    def distances(
        self, formula: Formula, rows: Series, columns: Series, tile: Tile, out: DeviceArray
    ) -> None:
        """Write the distances of a tile into `out`, which has the series' float type."""

    def can_probe(self, formula: Formula, n_steps: int) -> bool:
        """Say whether `near` heeds its `probes` under this formula."""

    def near(
        self,
        formula: Formula,
        series: Series,
        rectangles: Array,
        height: float,
        capacity: int,
        probes: Probes | None = None,
    ) -> tuple[Edges, int]:
        """Find the pairs with row < column that are at most `height` apart, in no set order.

        Stops early rather than find more than `capacity`, which must hold any one rectangle.
        Returns the pairs, on the host, and how many of the rectangles are done.

        With `probes`, each listed meter is the first member of a cluster. If `can_probe`, a pair's
        distance is then the largest between the two spans. Few such pairs are within the height,
        so most never have to leave a GPU.
        """

    def farthest(
        self,
        formula: Formula,
        rows: Series,
        columns: Series,
        rectangles: Array,
        floors: Array,
        limit: float,
    ) -> Array:
        """Return each rectangle's largest distance, or its entry in `floors` if that is larger.

        Where the answer is above `limit`, any lower bound of it above `limit` may stand in.
        """

    def tricluster_terms(self, cube: DeviceArray, population: Population, wanted: int) -> Array:
        """Return a float64 row of `Term`s for each tricluster; 0 unless bit ``1 << term`` is set.

        `cube` is C-ordered, of shape (attributes, layers, instances), and the triclusters hold no
        NaN. PEQ and SPQ come together.
        """

    def cell_sums(self, readings: Array, origins: Array, cells: Array, out: Array) -> None:
        """Write each meter's count, sum and sum of squares in each cell, skipping NaN.

        All are C-ordered host arrays. `cells` has an int32 for each step, and `out` is float64 of
        shape (meters, cells, 3). Each reading less its meter's origin is added in time order, in
        float64 and with no fused operations.
        """
