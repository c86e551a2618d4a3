"""Growing and pruning a regression tree on sums by cell, as rpart does on rows.

Nodes are stored in pre-order, so a node's left child follows it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..backend.protocol import Array
from ..compiling import compiled, subroutine
from .cells import Cells

MIN_SPLIT, MIN_BUCKET, MAX_DEPTH = 20, 7, 30  # rpart's, counted in rows
LEFT, RIGHT, ABSENT = range(3)
# The columns of `Room.links` and `Room.figures`.
START, STOP, DEPTH, PARENT, PREDICTOR, RIGHT_CHILD, N_SPLITS = range(7)
COUNT, SUM, SQUARES, GAIN, KEPT_GAIN = range(5)


class Room(NamedTuple):
    """One thread's working memory. `sides` says where each level goes at each node."""

    cells: Array
    links: Array
    figures: Array
    sides: Array
    waiting: Array
    totals: Array
    ranked: Array


def make_room(cells: Cells, n_rows: int) -> Room:
    """Allocate for the largest tree that the cells and rows allow. Little of it is touched."""
    n_cells, n_levels = cells.codes.shape[1], max(p.n_levels for p in cells.predictors)
    n_nodes = 2 * min(n_cells, n_rows // MIN_BUCKET + 1) + 1
    return Room(
        np.empty(n_cells, np.int32),
        np.empty((n_nodes, 7), np.int64),
        np.empty((n_nodes, 5)),
        np.empty((n_nodes, n_levels), np.int8),
        np.empty((MAX_DEPTH + 2, 4), np.int64),
        np.empty((n_levels, 3)),
        np.empty(n_levels, np.int64),
    )


def design(cells: Cells) -> Array:
    """Return each predictor's number of levels, and whether they are ordered."""
    return np.array([(p.n_levels, p.is_numeric) for p in cells.predictors], np.int64)


@subroutine
def _rank_levels(room: Any, codes: Array, moments: Array, node: int, kind: Array) -> int:
    """List the levels present in a node: in their own order, or by mean. Returns how many."""
    totals, ranked, n_present = room.totals, room.ranked, 0
    for level in range(kind[0]):
        totals[level, 0] = totals[level, 1] = 0
    for k in range(room.links[node, START], room.links[node, STOP]):
        cell = np.uint32(room.cells[k])
        code = np.uint32(codes[cell])
        totals[code, 0] += moments[cell, 0]
        totals[code, 1] += moments[cell, 1]
    for level in range(kind[0]):
        if totals[level, 0] > 0:
            mean = totals[level, 2] = totals[level, 1] / totals[level, 0]
            place, n_present = n_present, n_present + 1
            while not kind[1] and place > 0 and totals[ranked[place - 1], 2] > mean:
                ranked[place] = ranked[place - 1]
                place -= 1
            ranked[place] = level
    return n_present


@subroutine
def _try_predictor(room: Any, n_present: int, node: int, kind: Array) -> bool:
    """Record the best cut of the ranked levels, if it beats the node's best so far."""
    figures, ranked, sides = room.figures, room.ranked, room.sides
    count, cut, n_left, deviation = figures[node, COUNT], -1, 0.0, 0.0
    mean, is_lower = figures[node, SUM] / count, True
    for k in range(n_present - 1):
        n_left += room.totals[ranked[k], 0]
        deviation += room.totals[ranked[k], 1] - mean * room.totals[ranked[k], 0]
        gain = deviation * deviation * count / (n_left * (count - n_left))
        # Two predictors can make the same split, and then rounding must not choose between them.
        if min(n_left, count - n_left) >= MIN_BUCKET and gain > figures[node, GAIN] * (1 + 1e-12):
            figures[node, GAIN], cut, is_lower = gain, k, deviation < 0
    if cut < 0:
        return False
    for level in range(kind[0]):
        is_below = 2 * level <= ranked[cut] + ranked[cut + 1]
        sides[node, level] = ABSENT if not kind[1] else LEFT if is_below == is_lower else RIGHT
    for k in range(0 if kind[1] else n_present):
        sides[node, ranked[k]] = LEFT if k <= cut else RIGHT
    return True


@subroutine
def _open_node(room: Any, moments: Array, node: int) -> float:
    """Add up a node's cells. Returns the most that any splits of it could gain."""
    count = total = squares = between = 0.0
    for k in range(room.links[node, START], room.links[node, STOP]):
        cell = np.uint32(room.cells[k])
        count, total, squares = (
            count + moments[cell, 0],
            total + moments[cell, 1],
            squares + moments[cell, 2],
        )
        between += moments[cell, 1] * moments[cell, 1] / moments[cell, 0]
    figures = room.figures
    figures[node, COUNT], figures[node, SUM], figures[node, SQUARES] = count, total, squares
    figures[node, GAIN] = figures[node, KEPT_GAIN] = room.links[node, N_SPLITS] = 0
    room.links[node, PREDICTOR] = -1
    return between - total * total / max(count, 1.0)


@subroutine
def _prune(room: Any, n_nodes: int, price: float) -> None:
    """From the bottom up, keep a subtree only if it gains more than `price` for each split."""
    links, figures = room.links, room.figures
    for node in range(n_nodes - 1, -1, -1):
        if links[node, PREDICTOR] >= 0:
            right = links[node, RIGHT_CHILD]
            gain = figures[node, GAIN] + figures[node + 1, KEPT_GAIN] + figures[right, KEPT_GAIN]
            n_splits = 1 + links[node + 1, N_SPLITS] + links[right, N_SPLITS]
            if gain > price * n_splits:
                figures[node, KEPT_GAIN], links[node, N_SPLITS] = gain, n_splits
            else:
                links[node, PREDICTOR] = -1


@compiled
def grow(codes: Array, kinds: Array, moments: Array, cp: float, room: Any) -> int:
    """Grow a pruned tree in `room`. Nodes under a pruned one remain. Returns the number of all."""
    cells, links, waiting, n_cells = room.cells, room.links, room.waiting, 0
    for cell in range(len(moments)):
        cells[n_cells] = cell
        n_cells += moments[cell, 0] > 0
    waiting[0, START], waiting[0, STOP], waiting[0, DEPTH], waiting[0, PARENT] = 0, n_cells, 0, -1
    n_waiting, n_nodes, price = 1, 0, 0.0
    while n_waiting:
        node, n_nodes, n_waiting = n_nodes, n_nodes + 1, n_waiting - 1
        for column in range(4):
            links[node, column] = waiting[n_waiting, column]
        if node > 0:  # the right child comes second, so it has the last word
            links[links[node, PARENT], RIGHT_CHILD] = node
        reachable, count = _open_node(room, moments, node), room.figures[node, COUNT]
        if node == 0:  # the floor keeps rounding from splitting equal means at cp 0
            squares, total = room.figures[0, SQUARES], room.figures[0, SUM]
            price = max(cp * (squares - total * total / max(count, 1.0)), 1e-14 * squares)
        if reachable <= price or count < MIN_SPLIT or links[node, DEPTH] == MAX_DEPTH:
            continue
        for predictor in range(len(kinds)):
            n_present = _rank_levels(room, codes[predictor], moments, node, kinds[predictor])
            if _try_predictor(room, n_present, node, kinds[predictor]):
                links[node, PREDICTOR] = predictor
        chosen = links[node, PREDICTOR]
        if chosen < 0:
            continue
        middle = links[node, START]
        for k in range(links[node, START], links[node, STOP]):
            cell = cells[k]
            cells[k], cells[middle] = cells[middle], cell
            middle += room.sides[node, codes[chosen, cell]] == LEFT
        for start, stop in ((middle, links[node, STOP]), (links[node, START], middle)):
            waiting[n_waiting, START], waiting[n_waiting, STOP] = start, stop
            waiting[n_waiting, DEPTH], waiting[n_waiting, PARENT] = links[node, DEPTH] + 1, node
            n_waiting += 1
    _prune(room, n_nodes, price)
    return n_nodes


@compiled
def grow_each(
    codes: Array, kinds: Array, moments: Array, cp: float, room: Any, labels: Array, summary: Array
) -> None:
    """Write each meter's leaf for each cell, numbered by rising mean; and a summary.

    That is its readings, leaves, sum of squares and R².
    """
    links, figures, leaves = room.links, room.figures, np.empty(len(room.links), np.int64)
    for meter in range(len(moments)):
        n_leaves = 0
        for node in range(grow(codes, kinds, moments[meter], cp, room)):
            if node > 0 and links[links[node, PARENT], PREDICTOR] < 0:
                links[node, PREDICTOR] = -1
            elif links[node, PREDICTOR] < 0:
                leaves[n_leaves], n_leaves = node, n_leaves + 1
                figures[node, GAIN] = figures[node, SUM] / figures[node, COUNT]  # now its mean
        for k in range(n_leaves):
            rank = 0
            for other in range(n_leaves):
                own, rival = figures[leaves[k], GAIN], figures[leaves[other], GAIN]
                rank += rival < own or (rival == own and other < k)
            links[leaves[k], N_SPLITS] = rank  # now its label
            for at in range(links[leaves[k], START], links[leaves[k], STOP]):
                labels[meter, room.cells[at]] = rank
        for cell in range(labels.shape[1]):
            if moments[meter, cell, 0] == 0:
                node = 0
                while links[node, PREDICTOR] >= 0:
                    chosen = links[node, PREDICTOR]
                    side, right = room.sides[node, codes[chosen, cell]], links[node, RIGHT_CHILD]
                    is_left = (
                        figures[node + 1, COUNT] >= figures[right, COUNT]
                        if side == ABSENT
                        else side == LEFT
                    )
                    node = node + 1 if is_left else right
                labels[meter, cell] = links[node, N_SPLITS] if figures[0, COUNT] else -1
        count, total = figures[0, COUNT], figures[0, SUM]
        spread = figures[0, SQUARES] - total * total / count
        summary[meter, 0], summary[meter, 1], summary[meter, 2] = (
            count,
            n_leaves * (count > 0),
            figures[0, SQUARES],
        )
        summary[meter, 3] = figures[0, KEPT_GAIN] / spread if spread > 0 else 0.0
