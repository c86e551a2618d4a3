"""``alpha="auto"``: giving RDPC's two terms the same weight, whatever the readings' unit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array, Backend, Formula
from ..executor import Executor
from ..fleet.readings import Readings
from .metrics import Weights, get_metric
from .precision import FLOAT32, FLOAT64, working_dtype
from .prepare import prepare
from .space import Space

SAMPLE = 256
SAME_SHAPE = 1e-9  # one minus a correlation that only rounding keeps from 1


class Terms(NamedTuple):
    """The amount, and one minus the correlation, for a sample of pairs."""

    amounts: Array
    shapes: Array

    def balanced_alpha(self) -> float:
        """Return the alpha that makes the terms' medians equal. Zeros are left out of each."""
        amounts, shapes = self.amounts[self.amounts > 0], self.shapes[self.shapes > SAME_SHAPE]
        if len(amounts) == 0 or len(shapes) == 0:
            return 1.0
        amount, shape = np.median(amounts), np.median(shapes)
        return float(shape / (amount + shape))

    def correlation_share(self, alpha: float) -> float:
        """Return the correlation term's share of the distance, for the median pair."""
        shapes = (1 - alpha) * self.shapes
        distances = alpha * self.amounts + shapes
        apart = distances > 0
        return float(np.median(shapes[apart] / distances[apart])) if apart.any() else 0.0


def sample_terms(
    fleet: Readings, distinct: Array, p: float, weights: Weights, backend: Backend
) -> Terms:
    """Measure both terms on rows spread evenly over `distinct`, which is in canonical order."""
    size = min(len(distinct), SAMPLE)
    sample = fleet.take(distinct[(2 * np.arange(size) + 1) * len(distinct) // (2 * size)])
    metric = get_metric("rdpc", sample.matrix.shape[1], 1.0, p, weights)
    dtype = working_dtype([sample], metric, FLOAT32, FLOAT64)
    space = Space(Executor(backend), metric, prepare(sample.matrix, metric, dtype))
    # Zero weights instead of the correlation's own kernel, which would have to be compiled.
    shape_term = Formula(metric.kind, space.formula.weights * 0, 0, 0.5)
    series = space.listing(np.arange(size))
    return Terms(*(space.condensed(series, term, FLOAT64) for term in (space.formula, shape_term)))
