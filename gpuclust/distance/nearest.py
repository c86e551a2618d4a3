"""The nearest of many known meters to each of many new ones, exactly, without most of the pairs.

Each new meter first meets the known ones beside it in a spatial order, which bounds its answer.
New meters with like bounds then search together, within that bound, behind the screen.
"""

from __future__ import annotations

import itertools

import numpy as np

from ..backend.protocol import Array, Backend, Formula, Series, Tile, areas
from ..compiling import compiled
from ..threads import spans
from .bounds import Sketch, sketch
from .screen import WINDOW, Screen, block_size, spatial_order
from .space import Space
from .tiling import tile_distances

FIRST_LOOK = 512  # known meters that give a new one its bound
ORDERING_STEPS = 8000  # what ordering and screening cost for each known meter
BAND = 1.2  # the ratio between the bounds of new meters that search together
MAX_BANDS = 60
JOB_BLOCKS, MAX_JOB_BLOCKS = 16, 512  # the host lists all of a job's rectangles at once
CAPACITY = 1 << 19

_Best = tuple[Array, Array]


def _reduce(
    backend: Backend,
    formula: Formula,
    series: Series,
    rectangles: Array,
    height: float,
    names: Array,
    left: int,
    best: _Best,
) -> None:
    """Lower `best`, which starts at column `left`. Of equally near meters the first one wins."""
    distances, nearest = best
    capacity = max(
        min(CAPACITY, int(areas(rectangles).sum())), int(areas(rectangles).max(initial=0))
    )
    while len(rectangles):
        edges, n_done = backend.near(formula, series, rectangles, height, capacity + 1)
        rectangles, columns, before = rectangles[n_done:], edges.second - left, distances.copy()
        np.minimum.at(distances, columns, edges.distance)
        nearest[distances < before] = np.iinfo(nearest.dtype).max
        wins = np.flatnonzero(edges.distance == distances[columns])
        np.minimum.at(nearest, columns[wins], names[edges.first[wins]])


def _unknown(count: int, series: Series) -> _Best:
    return np.full(count, np.inf, series.values.dtype), np.zeros(count, np.int32)


def _look(
    backend: Backend, rectangles: Array, formula: Formula, series: Series, names: Array
) -> _Best:
    left = rectangles[0, 2]
    best = _unknown(rectangles[-1, 3] - left, series)
    _reduce(backend, formula, series, rectangles, np.inf, names, left, best)
    return best


def _first_look(space: Space, order: Array, n_known: int) -> _Best:
    """Compare each new meter with the known ones around it in `order`."""
    is_known = order < n_known
    known, new, places = order[is_known], order[~is_known], np.cumsum(is_known)[~is_known]
    width, columns = FIRST_LOOK, np.array(spans(0, len(new), 16))
    tops = np.clip(places[columns.sum(axis=1) // 2] - width // 2, 0, n_known - width)
    rectangles = np.column_stack([tops, tops + width, columns + n_known]).astype(np.int32)
    listed = np.concatenate([known, new]).astype(np.int32)
    jobs = [rectangles[a:b] for a, b in spans(0, len(rectangles), CAPACITY // (16 * width))]
    found = space.executor.map(_look, jobs, space.formula, space.listing(listed), listed)
    back = np.argsort(new)
    distances, nearest = (np.concatenate(parts)[back] for parts in zip(*found))
    return distances, nearest


def _search(
    backend: Backend,
    job: tuple[int, int, float],
    formula: Formula,
    series: Series,
    names: Array,
    screen: Screen,
    n_row_blocks: int,
) -> _Best:
    left, right, height = job
    windows = ((top, bottom, left, right) for top, bottom in spans(0, n_row_blocks, WINDOW))
    rectangles = screen.rectangles(windows, height, CAPACITY)
    best = _unknown((right - left) * screen.size, series)
    _reduce(backend, formula, series, rectangles, height, names, left * screen.size, best)
    return best


def _closest(
    backend: Backend, span: tuple[int, int], formula: Formula, known: Series, new: Series
) -> _Best:
    (left, right), width = span, span[1] - span[0]
    distances, found = _unknown(width, known)
    for top, bottom in spans(0, len(known.meters), CAPACITY // width):
        tile = Tile(top, bottom, left, right, width, origin=top * width + left)
        block = tile_distances(backend, (tile, (bottom - top) * width), formula, known, new)
        _lower(block.reshape(-1, width), top, distances, found)
    return distances, found


@compiled
def _lower(block: Array, top: int, distances: Array, found: Array) -> None:
    for row in range(len(block)):
        for column in range(len(found)):
            is_nearer = block[row, column] < distances[column]
            found[column] = top + row if is_nearer else found[column]
            distances[column] = block[row, column] if is_nearer else distances[column]


def nearest_of(space: Space, known: Series, new: Series) -> _Best:
    """Compare each new meter with every known one. Returns the least distance, and its place."""
    formula = space.metric.for_ordering().formula(space.dtype)
    n_known, n_new = len(known.meters), len(new.meters)
    executor = space.executor.for_work(n_known * n_new * space.work)
    pairs = executor.job_size(n_known * n_new, space.work)
    jobs = spans(0, n_new, min(16 * (pairs // (16 * n_known) + 1), CAPACITY // 8))
    parts = executor.map(_closest, jobs, formula, known, new)
    distances, found = map(np.concatenate, zip(*parts))
    return np.minimum(distances, space.metric.ceiling, out=distances), found


def _bands(points: Sketch, n_known: int, bounds: Array) -> list[Array]:
    """Group the new meters by their bounds, each group in spatial order."""
    with np.errstate(divide="ignore"):
        levels = np.floor(np.log(bounds) / np.log(BAND))
    levels = np.where(bounds > 0, np.maximum(levels, levels.max() - MAX_BANDS), -np.inf)
    bands = (np.flatnonzero(levels == level) for level in np.unique(levels))
    return [band[spatial_order(points, band + n_known, bounds[band].max())] for band in bands]


def nearest(space: Space, n_known: int) -> _Best:
    """For each meter after the first `n_known`, return the distance to one of those, and which."""
    everyone = np.arange(space.n_meters)
    is_few = n_known <= FIRST_LOOK or (space.n_meters - n_known) * space.work <= ORDERING_STEPS
    if is_few or not space.metric.has_bounds:
        return nearest_of(
            space, space.listing(everyone[:n_known]), space.listing(everyone[n_known:])
        )
    points = sketch(space)
    # A typical distance between neighbours says which coordinates are worth ordering by.
    some = space.listing(everyone[:: space.n_meters // 256 + 1])
    square = space.square(some)
    scale = float(np.median(np.partition(square, 1, axis=1)[:, 1])) / 2
    order = spatial_order(points, everyone, scale)
    bounds, _ = _first_look(space, order, n_known)
    bands = _bands(points, n_known, bounds)
    size = block_size(space.n_meters)
    worker_speed = max(round(space.executor.speed / space.executor.n_workers), 1)
    job_blocks = min(JOB_BLOCKS * worker_speed, MAX_JOB_BLOCKS)
    known = spatial_order(points, everyone[:n_known], float(np.median(bounds)) or scale)
    # Repeating a meter fills each part up to whole blocks.
    parts = [known, *(band + n_known for band in bands)]
    parts = [np.pad(part, (0, -len(part) % size), "edge") for part in parts]
    listed, ends = (
        np.concatenate(parts).astype(np.int32),
        np.cumsum([len(p) // size for p in parts]),
    )
    jobs = [
        (left, right, float(bounds[listed[left * size : right * size] - n_known].max()))
        for start, stop in itertools.pairwise(ends)
        for left, right in spans(start, stop, job_blocks)
    ]
    shared = space.formula, space.listing(listed), listed, Screen(points, listed, size), ends[0]
    found = space.executor.map(_search, jobs, *shared)
    best = _unknown(space.n_meters - n_known, space.host)
    for result, pieces in zip(best, zip(*found)):
        result[listed[len(parts[0]) :] - n_known] = np.concatenate(pieces)
    return best
