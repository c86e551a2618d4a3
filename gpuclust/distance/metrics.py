"""The table of metrics, and each one's parameters checked and turned into a kernel formula."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..backend.protocol import GAK_TERMS, Array, Formula, Kind

type Weights = str | ArrayLike

ROOTED = Kind.EUCLIDEAN, Kind.DTW  # roots of summed squares
LOG_2 = 0.6931471805599453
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
    band: int | None = None
    sigma: float = 1.0

    @property
    def uses_values(self) -> bool:
        """Whether the distance depends on the readings' level and unit."""
        return self.kind != Kind.CORRELATION

    @property
    def uses_shapes(self) -> bool:
        """Whether the kernels read normalised series."""
        return self.kind != Kind.EUCLIDEAN and not self.kind.warps

    @property
    def gain(self) -> float:
        """What a gap of 1 in each of the ranked steps, or else in one, adds to the distance."""
        if self.kind == Kind.GAK:
            return 1 / self.sigma  # at most
        return 1.0 if self.kind in ROOTED else math.fsum(self.weights)

    def formula(self, dtype: np.dtype[Any]) -> Formula:
        """Return what the kernels need to compute in `dtype`."""
        if self.kind == Kind.GAK:  # Taylor's series of 2 ** x, to the last bit for |x| <= 1/2
            ratios = LOG_2 / np.arange(1, GAK_TERMS[dtype.itemsize])
            series = np.cumprod([1, *ratios])[::-1].astype(dtype)
            return Formula(
                self.kind, series, math.sqrt(0.5 / LOG_2) / self.sigma, self.shape_weight
            )
        weights = self.weights.astype(dtype)
        return Formula(self.kind, weights, self.gain, self.shape_weight, self.band)

    @property
    def has_bounds(self) -> bool:
        """Whether anything cheaper than a distance can rule a pair out."""
        return self.kind != Kind.GAK

    @property
    def ceiling(self) -> float:
        """The largest distance."""
        return 1.0 if self.kind == Kind.GAK else math.inf

    def for_ordering(self) -> Metric:
        """Return the metric for a job that only asks which pair is nearer.

        GAK rounds to 1 for all far pairs, which would leave the tie rule to cluster them. This one
        rises on past `ceiling`, in the order of the true distances.
        """
        return replace(self, shape_weight=1.0) if self.kind == Kind.GAK else self

    def work(self, n_steps: int) -> int:
        """See `Formula.work`."""
        return self.formula(np.dtype(np.float32)).work(n_steps)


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


def _dtw(_n_steps: int, band: int | None) -> Metric:
    is_whole = isinstance(band, numbers.Integral) and not isinstance(band, bool)
    if band is not None and not (is_whole and band >= 0):
        raise ValueError(f"band must be a whole number of steps, 0 or more, not {band!r}")
    return Metric(Kind.DTW, band=None if band is None else int(band))


def _gak(_n_steps: int, sigma: float) -> Metric:
    if not isinstance(sigma, numbers.Real) or not 1e-300 < sigma < math.inf:
        raise ValueError(f"sigma, the bandwidth, must be a positive number, not {sigma!r}")
    return Metric(Kind.GAK, sigma=float(sigma))


class Entry(NamedTuple):
    """A row of the table: ``build(n_steps, **parameters)``, and those parameters' names."""

    build: Callable[..., Metric]
    parameters: tuple[str, ...] = ()


METRICS = {
    "rdpc": Entry(_rdpc, ("alpha", "p", "weights")),
    "correlation": Entry(_correlation),
    "euclidean": Entry(_euclidean),
    "dtw": Entry(_dtw, ("band",)),
    "gak": Entry(_gak, ("sigma",)),
}
PAPER_ALPHA = 0.2


def is_auto(value: Any) -> bool:
    """Say whether a parameter is left to be chosen from the readings."""
    return isinstance(value, str) and value == "auto"


@dataclass(frozen=True)
class Measure:
    """A metric as its caller names it. A parameter of another metric is refused."""

    metric: str = "rdpc"
    alpha: float | str = "auto"
    p: float = 0.1
    weights: Weights = "uniform"
    band: int | None = None
    sigma: float | str = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.metric, str) or self.metric not in METRICS:
            raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {self.metric!r}")
        for own in fields(self)[1:]:
            value = getattr(self, own.name)
            defaults = [own.default, *[PAPER_ALPHA] * (own.name == "alpha")]
            if own.name not in self.parameters and (np.ndim(value) or value not in defaults):
                owner = next(name for name, row in METRICS.items() if own.name in row.parameters)
                raise ValueError(
                    f"{own.name} is a parameter of the metric {owner}, not of {self.metric}"
                )

    @property
    def parameters(self) -> dict[str, Any]:
        """Those of its own metric."""
        return {name: getattr(self, name) for name in METRICS[self.metric].parameters}

    def on(self, n_steps: int) -> Metric:
        """Check the parameters for series of one length. Until it is calibrated, "auto" is 1/2."""
        given = self.parameters
        given |= {name: 0.5 for name in ("alpha", "sigma") if is_auto(given.get(name))}
        return METRICS[self.metric].build(n_steps, **given)
