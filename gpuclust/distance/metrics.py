"""The table of metrics, and each one's parameters checked and turned into a kernel formula."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..backend.protocol import Array, Formula, Kind

Weights = str | ArrayLike

THRESHOLD_RANKS = 384  # past this many equal weights, finding the r-th gap beats sorting
WEIGHTINGS: dict[str, Callable[[int], Array]] = {
    "uniform": lambda r: np.full(r, 1 / r),
    "increasing": lambda r: 2 * np.arange(1, r + 1) / (r * (r + 1)),
    "decreasing": lambda r: 2 * np.arange(r, 0, -1) / (r * (r + 1)),
}


@dataclass(frozen=True)
class Metric:
    """A metric with its parameters fixed. The fields are those of `Formula`, in float64."""

    kind: Kind
    weights: Array = field(default_factory=lambda: np.empty(0))
    shape_weight: float = 0.0

    @property
    def uses_values(self) -> bool:
        """Whether the distance depends on the readings' level and unit."""
        return self.kind != Kind.CORRELATION

    @property
    def uses_shapes(self) -> bool:
        """Whether the kernels read normalised series."""
        return self.kind != Kind.EUCLIDEAN

    @property
    def gain(self) -> float:
        """What a gap of 1 in each of the ranked steps adds to the distance."""
        return 1.0 if self.kind == Kind.EUCLIDEAN else math.fsum(self.weights)

    def formula(self, dtype: np.dtype[Any]) -> Formula:
        """Return what the kernels need to compute in `dtype`."""
        return Formula(self.kind, self.weights.astype(dtype), self.gain, self.shape_weight)


def n_ranks(p: float, n_steps: int) -> int:
    """Return r = ceil(pT), forgiving the rounding in `p`: 0.07 of 100 is 7, also from float32."""
    if not isinstance(p, numbers.Real) or not 0 < p <= 1:
        raise ValueError(f"p must be a number above 0 and at most 1, not {p!r}")
    return math.ceil(float(p) * n_steps * (1 - 1e-7))


def rank_weights(weights: Weights, r: int) -> Array:
    """Return the weight of each of the `r` largest gaps, the largest first."""
    if isinstance(weights, str):
        if weights in WEIGHTINGS:
            return WEIGHTINGS[weights](r)
    else:
        given = np.asarray(weights)
        if (
            given.shape == (r,)
            and given.dtype.kind in "iuf"
            and ((given > 0) & (given < 1e100)).all()
        ):
            return given.astype(np.float64)
    raise ValueError(
        f"weights must be one of {', '.join(WEIGHTINGS)}, or r = ceil(p * steps) = {r} positive "
        f"numbers, not {' '.join(repr(weights).split())[:80]}"
    )


def _correlation(*_: Any) -> Metric:
    return Metric(Kind.CORRELATION, shape_weight=0.5)


def _euclidean(*_: Any) -> Metric:
    return Metric(Kind.EUCLIDEAN)


def _rdpc(n_steps: int, alpha: float, p: float, weights: Weights) -> Metric:
    if not isinstance(alpha, numbers.Real) or not 0 <= alpha <= 1:
        raise ValueError(f"alpha must be a number from 0 to 1, not {alpha!r}")
    scaled = float(alpha) * rank_weights(weights, n_ranks(p, n_steps))
    if alpha == 0:
        return _correlation()
    many_equal = len(scaled) > min(THRESHOLD_RANKS, n_steps - 1) and (scaled == scaled[0]).all()
    return Metric(Kind.THRESHOLD if many_equal else Kind.RANKED, scaled, (1 - float(alpha)) / 2)


METRICS: dict[str, Callable[[int, float, float, Weights], Metric]] = {
    "rdpc": _rdpc,
    "correlation": _correlation,
    "euclidean": _euclidean,
}


def get_metric(name: str, n_steps: int, alpha: float, p: float, weights: Weights) -> Metric:
    """Look a metric up and check its parameters."""
    if not isinstance(name, str) or name not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {name!r}")
    return METRICS[name](n_steps, alpha, p, weights)
