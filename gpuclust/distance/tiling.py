"""Cutting pairs into the tiles that kernels take."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from ..backend.protocol import Array, Backend, DeviceArray, Formula, Series, Tile, row_offset, sides
from ..backend.turns import taking_turns
from ..compiling import compiled
from ..executor import Executor
from ..threads import spans

Report = Callable[[float], object] | None

BAND_BYTES = 256_000_000  # the largest buffer; a larger one is no faster
TRAVEL_STEPS = 200  # what it costs to bring one distance back from another machine
BAND_JOBS = 256  # for each worker: enough that waiting for a band's last job costs nothing
PIECE_WIDTH_STEPS = 1 << 14  # columns times steps that stay in a cache
PIECE_STEPS = 1 << 25  # pairs times steps in a piece


def n_pairs(n_meters: int) -> int:
    """Return the length of the condensed matrix."""
    return int(n_meters) * (int(n_meters) - 1) // 2


@compiled
def _unfold(condensed: Array, square: Array) -> None:
    size = len(square)
    for top in range(0, size, 16):  # sixteen rows at a time, so that the mirror image is cheap
        for column in range(top, size):
            for row in range(top, min(top + 16, column)):
                place = (row * (2 * size - row - 3) >> 1) - 1 + column
                square[row, column] = square[column, row] = condensed[place]


def square_form(condensed: Array, n_meters: int) -> Array:
    """Unfold a condensed matrix, without the second that importing SciPy's function takes."""
    square = np.zeros((n_meters, n_meters), condensed.dtype)
    _unfold(condensed, square)
    return square


def cut_up(rectangles: Array, n_steps: int, batch: int) -> Iterator[tuple[Array, Array]]:
    """Yield small pieces of the rectangles, `batch` at a time, with the index of each one's own."""
    width = 64 * max(PIECE_WIDTH_STEPS // (64 * n_steps), 1)
    height = max(PIECE_STEPS // (width * n_steps), 16)
    heights, widths = sides(rectangles)
    across = -(-widths // width)
    counts = np.multiply(-(-heights // height), across, dtype=np.int64)
    total, firsts = int(counts.sum()), np.cumsum(counts) - counts
    for start, stop in spans(0, total, batch):
        numbers = np.arange(start, stop)
        if total == len(rectangles):
            yield rectangles[start:stop], numbers
            continue
        owners = np.searchsorted(firsts, numbers, "right") - 1
        pieces = rectangles[owners]
        down, along = np.divmod(numbers - firsts[owners], across[owners])
        for side, place, length in ((0, down, height), (2, along, width)):
            pieces[:, side] += place * length
            pieces[:, side + 1] = np.minimum(pieces[:, side + 1], pieces[:, side] + length)
        order = np.argsort(pieces[:, 2])  # a job then loads its columns once for many rows
        yield pieces[order], owners[order]


def job_cuts(costs: Array, job_cost: int) -> Array:
    """Return where to split a list of work so that each part costs about `job_cost`."""
    return np.flatnonzero(np.diff(np.cumsum(costs) // job_cost)) + 1


def _bands(whole: Tile, room: int) -> Iterator[tuple[Tile, int]]:
    """Cut a matrix into bands of up to `room` pairs, or one row. Yields each with its size."""
    top, width, condensed = 0, whole.width, whole.condensed

    def first_place(row: int) -> int:
        return row_offset(row, width, condensed) + (row + 1) * condensed

    while top < whole.row_stop:
        left = (top + 1) * condensed
        bottom = min(top + max(room // (width - left), 1), whole.row_stop)
        start, stop = first_place(top), first_place(bottom)
        yield Tile(top, bottom, left, width, width, condensed, start), stop - start
        top = bottom


def tile_distances(
    backend: Backend, job: tuple[Tile, int], formula: Formula, rows: Series, columns: Series
) -> Array:
    """One job: a tile's distances, flat and on the host. The job also says how many they are."""
    out = backend.empty(job[1], formula.weights.dtype)
    backend.in_job.distances(formula, rows, columns, job[0], out)
    return backend.download(out)


def fill_matrix(
    executor: Executor,
    formula: Formula,
    rows: Series,
    columns: Series | None,
    out: DeviceArray,
    spare_bytes: int,
    report: Report = None,
) -> None:
    """Fill the flat `out`: condensed if there are no `columns`, else row by row.

    If the kernels cannot write to `out`, they use buffers of `spare_bytes`, or of one row.
    `report` receives the share that is done, a few times a second whatever a pair costs.
    """
    if out.size == 0:
        return
    condensed, dtype, backend = columns is None, formula.weights.dtype, executor.backend
    columns = rows if columns is None else columns
    width, work = len(columns.meters), formula.work(columns.values.shape[1])
    whole = Tile(0, len(rows.meters) - condensed, 0, width, width, condensed)
    room = min(spare_bytes, BAND_BYTES) // dtype.itemsize

    def note(tile: Tile, size: float) -> None:
        """Report that everything before a band is done, and `size` of its own pairs."""
        if report:
            report((tile.origin + size) / out.size)
        else:
            executor.after_job()

    def compute(tile: Tile, size: int, target: DeviceArray) -> None:
        placed = tile._replace(origin=0) if target is out else tile
        with taking_turns(lambda share_done: note(tile, share_done * size)):
            backend.distances(formula, rows, columns, placed, target)

    if executor.for_work(out.size * (work - TRAVEL_STEPS)).is_remote:
        n_jobs = 4 * executor.n_workers
        bands = _bands(whole, min(room // n_jobs, 8 * executor.job_size(out.size / 4, work)))
        while wave := list(itertools.islice(bands, n_jobs)):
            found = executor.map(tile_distances, wave, formula, rows, columns)
            for (tile, size), band in zip(wave, found):
                out[tile.origin : tile.origin + size] = band
            note(*wave[-1])
        return
    job_pairs = max(backend.job_steps // work, backend.busy_pairs)
    band_pairs = BAND_JOBS * backend.n_workers * job_pairs
    if backend.holds(out) and out.dtype == dtype:
        for tile, size in _bands(whole, band_pairs):
            compute(tile, size, out)
        return
    room = min(room, band_pairs)
    buffer = backend.empty(min(max(room, width), out.size), dtype)
    for tile, size in _bands(whole, room):
        compute(tile, size, buffer)
        place = slice(tile.origin, tile.origin + size)
        if backend.holds(out):
            out[place] = buffer[:size]
        elif out.dtype == dtype:
            backend.download(buffer[:size], out[place])
        else:
            out[place] = backend.download(buffer[:size])
