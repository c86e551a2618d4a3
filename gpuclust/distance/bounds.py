"""Cheap bounds on distances. A metric without one gets bounds that exclude nothing.

RDPC is no metric, so each of its terms is bounded on its own.
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array, Formula, Kind, Series, least_weight
from ..compiling import compiled, subroutine
from ..threads import map_threads, spans
from .prepare import step_order, upload
from .space import Space

MARGIN = 1 + 2e-4  # several times the worst rounding in a kernel's chunked sums
MAX_MEANS, MAX_AXES = 9, 6
BATCH_READINGS = 1 << 17
BAND_CELLS = 1 << 19  # of a matrix, that a thread works on while they are in its cache
_HAS_AMOUNT = Kind.RANKED, Kind.THRESHOLD
_HAS_SHAPE = Kind.CORRELATION, *_HAS_AMOUNT


def _underflow(space: Space) -> float:
    """Return the most that underflow can hide in a distance."""
    return math.sqrt(float(np.finfo(space.dtype).tiny) * space.n_steps)


class Sketch(NamedTuple):
    """A few coordinates a meter: `n_means` of one sort, and then some of another.

    The largest gap among the first, plus the sum of squared gaps among the rest, is at most
    ``reach(distance)``. Rounding has moved no coordinate by more than ``error(coordinate)``.
    """

    points: Array
    n_means: int
    power: int
    underflow: float
    noise: Array

    def reach(self, distance: float) -> float:
        """Return the largest bound that a pair this close can have."""
        return (float(distance) * MARGIN + self.underflow) ** self.power

    def error(self, coordinates: Array) -> Array:
        """Return how far to widen a box."""
        return np.abs(coordinates) * np.finfo(self.points.dtype).eps + self.noise


def _block_means(weights: Array, n_steps: int) -> Array:
    """The mean gap over any r or more steps is at most the mean of the r largest."""
    r = len(weights)
    n_means = min(n_steps // r, MAX_MEANS)
    inside = step_order(n_steps)[:, None] * n_means // n_steps == np.arange(n_means)
    return r * least_weight(weights) * inside / inside.sum(axis=0)


def main_axes(rows: Array, count: int) -> Array:
    """Return orthonormal directions of large spread. Projecting on any such shortens distances."""
    sample = rows[:: len(rows) // 512 + 1].astype(np.float64)
    sample -= sample.mean(axis=0)
    sample /= np.abs(sample).max() or 1
    axes = np.random.default_rng(0).standard_normal((rows.shape[1], count))
    for _ in range(4):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    return axes


def sketch(space: Space) -> Sketch:
    """Compute the coordinates of the metric's lower bound."""
    metric, (values, shapes, _) = space.metric, space.host
    if metric.kind.warps:  # every alignment matches the ends, and each extreme with something
        marks = [values[:, 0], values[:, -1], values.min(axis=1), values.max(axis=1)]
        points = np.column_stack(marks)[:, : 4 * (metric.kind == Kind.DTW)]
        return Sketch(points, points.shape[1], 1, _underflow(space), np.zeros(points.shape[1]))
    means = axes = np.empty((space.n_steps, 0))
    if metric.kind in _HAS_AMOUNT:
        means = _block_means(metric.weights, space.n_steps)
    if metric.kind == Kind.EUCLIDEAN:
        axes = main_axes(shapes, MAX_AXES)
    elif metric.kind in _HAS_SHAPE:
        axes = main_axes(shapes, MAX_AXES) * math.sqrt(metric.shape_weight)
    n_means = means.shape[1]
    points = np.empty((space.n_meters, n_means + axes.shape[1]), space.dtype)
    noise = np.empty(points.shape[1])
    for rows, projection, part in (
        (values, means, slice(n_means)),
        (shapes, axes, slice(n_means, None)),
    ):
        for start, stop in spans(0, len(rows), BATCH_READINGS // space.n_steps):
            points[start:stop, part] = rows[start:stop].astype(np.float64) @ projection
        peak = max(float(rows.max()), -float(rows.min()))
        noise[part] = peak * np.abs(projection).sum(axis=0) * space.n_steps * 2.0**-51
    return Sketch(points, n_means, 1 + (metric.kind == Kind.EUCLIDEAN), _underflow(space), noise)


@subroutine
def mean_row(rows: Array, members: Array, mean: Array) -> None:
    """Write the members' mean into `mean`, which is float64."""
    for step in range(len(mean)):
        mean[step] = 0
    for member in members:
        row = rows[member]
        for step in range(len(mean)):
            mean[step] += row[step]
    for step in range(len(mean)):
        mean[step] /= len(members)


@compiled
def _average(rows: Array, members: Array, starts: Array, mean: Array, centres: Array) -> None:
    for group in range(len(centres)):
        mean_row(rows, members[starts[group] : starts[group + 1]], mean)
        for step in range(len(mean)):
            centres[group, step] = mean[step]


def upper_bounds(space: Space, members: Array, starts: Array) -> Array:
    """Bound the largest distance between every two groups, ``members[starts[g] : starts[g + 1]]``.

    Each group lies in a ball around its mean, under two norms: the amount with its weights in
    falling order, and the chord between shapes. The triangle inequality holds for both.
    """
    formula, n_groups = space.formula, len(starts) - 1
    if formula.kind == Kind.DTW:  # leaving the steps where they are is one of its alignments
        formula = Formula(Kind.EUCLIDEAN, formula.weights)
    if formula.kind == Kind.GAK:
        return np.full((n_groups, n_groups), np.finfo(space.dtype).max)
    groups = np.arange(n_groups, dtype=np.int32)
    means = np.empty((2, n_groups, space.n_steps), space.dtype)

    def average(span: tuple[int, int]) -> None:
        first, stop = span
        for rows, out in zip(space.host, means):
            _average(
                rows, members, starts[first : stop + 1], np.empty(space.n_steps), out[first:stop]
            )

    map_threads(average, spans(0, n_groups, (n_groups << 21) // (len(members) * space.n_steps)))
    centres = upload(space.backend, Series(means[0], means[1], groups))
    spokes = np.column_stack([groups, groups + 1, starts[:-1], starts[1:]]).astype(np.int32)

    total = np.zeros((n_groups, n_groups), space.dtype)

    def add_term(term: Formula, chord_weight: float = 0) -> None:
        """Add a norm's bound or, with a `chord_weight`, that of a squared chord."""
        radii = space.farthest(
            centres, space.listing(members), spokes, np.zeros(n_groups, space.dtype), formula=term
        )
        radii = (np.sqrt(radii) if chord_weight else radii) + 2 * _underflow(space)
        between = space.square(centres, term)

        def add_rows(span: tuple[int, int]) -> None:
            bound = between[slice(*span)]
            if chord_weight:
                np.sqrt(bound, out=bound)
            bound += radii
            bound += radii[slice(*span), None]
            if chord_weight:
                np.square(np.minimum(bound, 2, out=bound), out=bound)
            bound *= MARGIN * (chord_weight or 1)
            total[slice(*span)] += bound

        map_threads(add_rows, spans(0, n_groups, BAND_CELLS // n_groups))

    if formula.kind in _HAS_SHAPE and formula.shape_weight > 0:
        add_term(Formula(formula.kind, formula.weights * 0, 0, 1), formula.shape_weight)
    if formula.kind != Kind.CORRELATION:
        add_term(dataclasses.replace(formula, weights=-np.sort(-formula.weights), shape_weight=0))
    return total
