"""Choosing a metric's "auto" parameters from the readings, whatever their unit and order."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array, Backend, Formula
from ..executor import Executor
from ..fleet.readings import Readings
from ..sampling import evenly
from .metrics import Measure, is_auto
from .precision import FLOAT32, FLOAT64, working_dtype
from .prepare import prepare
from .space import Space

SAMPLE = 256
QUANTILES = 512
IDENTICAL_SHAPE = 1e-9  # one minus a correlation that only arithmetic keeps from 1
SAME_SHAPE = 0.02  # and that of two copies of one profile, once they are scaled and rounded
MANY_COPIES = 0.1  # of the pairs; fewer cannot move a median far


class Terms(NamedTuple):
    """The amount, and one minus the correlation, for a sample of pairs."""

    amounts: Array
    shapes: Array
    level: float  # the median meter's mean absolute reading

    def balanced_alpha(self) -> float:
        """Return the alpha that makes the terms' medians equal. Zeros are left out of each.

        Estimated readings are copies of one profile. Where there are many, their pairs are left out
        too, or rounding noise would be taken for the usual difference in shape.
        """
        amounts, shapes = self.amounts, self.shapes
        is_copy = shapes < SAME_SHAPE
        if not (amounts > 0).any() or not (shapes > IDENTICAL_SHAPE).any():
            return 1.0
        if is_copy.mean() <= MANY_COPIES:
            shape, is_apart = np.median(shapes[shapes > IDENTICAL_SHAPE]), amounts > 0
        elif is_copy.all():
            shape, is_apart = SAME_SHAPE, amounts > 0
        else:
            # Copies at different scales differ in amount as other meters do. Those at one scale do
            # not, and would make the amounts look tiny in turn.
            shape = np.median(shapes[~is_copy])
            is_apart = (amounts > 0) & ~(is_copy & (amounts < SAME_SHAPE * self.level))
        amount = np.median(amounts[is_apart if is_apart.any() else amounts > 0])
        return float(shape / (amount + shape))

    def correlation_share(self, alpha: float) -> float:
        """Return the correlation term's share of the distance, for the median pair."""
        shapes = (1 - alpha) * self.shapes
        distances = alpha * self.amounts + shapes
        apart = distances > 0
        return float(np.median(shapes[apart] / distances[apart])) if apart.any() else 0.0


def _terms(sample: Readings, measure: Measure, backend: Backend) -> Terms:
    metric = dataclasses.replace(measure, alpha=1.0).on(sample.matrix.shape[1])
    dtype = working_dtype([sample], metric, FLOAT32, FLOAT64)
    space = Space(Executor(backend), metric, prepare(sample.matrix, metric, dtype))
    # Zero weights instead of the correlation's own kernel, which would have to be compiled.
    shape_term = Formula(metric.kind, space.formula.weights * 0, 0, 0.5)
    # More meters steady the medians far better than more pairs of the same ones.
    shuffled = np.random.RandomState(0).permutation(space.n_meters)
    groups = [*map(space.listing, np.array_split(shuffled, -(-space.n_meters // SAMPLE)))]
    amounts, shapes = (
        np.concatenate([space.condensed(group, term, FLOAT64) for group in groups])
        for term in (space.formula, shape_term)
    )
    return Terms(amounts, shapes, float(np.median(np.abs(sample.matrix).mean(axis=1))))


def median_bandwidth(fleets: Sequence[tuple[Readings, Array]]) -> float:
    """Return GAK's usual sigma: the median gap between two readings, times the length's root.

    Each fleet comes with its distinct rows, in canonical order.
    """
    samples = [fleet.matrix[evenly(distinct, SAMPLE)] for fleet, distinct in fleets]
    pooled = np.sort(np.concatenate(samples, axis=None, dtype=np.float64))
    marks = pooled[(2 * np.arange(QUANTILES) + 1) * len(pooled) // (2 * QUANTILES)]
    gaps = np.abs(marks - marks[:, None])[np.triu_indices(QUANTILES, 1)]
    gap = np.median(gaps)
    if gap == 0:  # most readings are the same
        gap = np.median(gaps[gaps > 0]) if gaps.any() else np.ptp(pooled) or 1.0
    return float(gap) * math.sqrt(np.mean([sample.shape[1] for sample in samples]))


class Calibrated(NamedTuple):
    """A measure with no "auto" left; for RDPC, also the correlation's share of the median pair."""

    measure: Measure
    correlation_share: float | None = None

    def number(self, name: str) -> float | None:
        """Return "alpha" or "sigma", if the metric has it."""
        return self.measure.parameters.get(name)


def calibrate(
    measure: Measure, fleet: Readings, distinct: Array, backend: Backend, size: int = SAMPLE
) -> Calibrated:
    """Settle the parameters on rows spread evenly over `distinct`, which is in canonical order."""
    if is_auto(measure.parameters.get("sigma")):
        measure = dataclasses.replace(measure, sigma=median_bandwidth([(fleet, distinct)]))
    if "alpha" not in measure.parameters:
        return Calibrated(measure)
    terms = _terms(fleet.take(evenly(distinct, size)), measure, backend)
    alpha = terms.balanced_alpha() if is_auto(measure.alpha) else float(measure.alpha)
    return Calibrated(dataclasses.replace(measure, alpha=alpha), terms.correlation_share(alpha))
