"""The seven scores of a tricluster, and a cube made ready to be scored."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from ..backend import get_backend, to_host
from ..backend.protocol import Array, Backend, Population, Term

AXES = "instances", "attributes", "layers"
TRIQ_WEIGHTS = {"grq": 0.8, "peq": 0.1, "spq": 0.1}
ALL_TERMS = (1 << len(Term)) - 1
MEASURES = {"msr3d": 1 << Term.MSR3D, "lsl": 1 << Term.LSL, "msl": 1 << Term.MSL}
MEASURES["triq"] = 1 << Term.MSL | 1 << Term.PEQ
LARGEST = 1e100
SAMPLE_CELLS = 1 << 20


def as_cube_values(cube: Any) -> Array:
    """Check an array of instances by attributes by layers, and return it in float64."""
    given = to_host(cube)
    values = (
        np.ma.filled(given.astype(float), np.nan)
        if np.ma.isMaskedArray(given)
        else np.asarray(given)
    )
    if values.ndim != 3 or values.dtype.kind not in "biuf":
        raise ValueError(
            "expected numbers with three axes (instances, attributes and layers), but got "
            f"{values.dtype} of shape {values.shape}. See demand_cube and fleet_cube."
        )
    values = values.astype(np.float64, copy=False)
    if (bad := np.abs(values) > LARGEST).any():
        at = tuple(np.argwhere(bad)[0].tolist())
        raise ValueError(f"cell {at} holds {values[at]}. Correct it, or make it NaN.")
    return values


def check_lengths(shape: tuple[int, ...], names: tuple[str, ...] = AXES) -> None:
    """Raise unless each axis has a pair to compare."""
    for name, length in zip(names, shape):
        if length < 2:
            raise ValueError(f"a tricluster needs at least 2 {name}, but there are {length}")


def _typical_step(values: Array) -> float:
    steps = np.abs(np.diff(values[:, :: values.size // SAMPLE_CELLS + 1], axis=0))
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 1.0


def resolve_scale(slope_scale: Any, values: Array) -> float:
    """Return what slopes are divided by: for "auto", the median step between instances."""
    if isinstance(slope_scale, str) and slope_scale == "auto":
        return _typical_step(values)
    if not isinstance(slope_scale, numbers.Real) or not 1e-50 < float(slope_scale) < 1e50:
        raise ValueError(f"slope_scale must be 'auto' or a positive number, not {slope_scale!r}")
    return float(slope_scale)


def named_scores(terms: Array) -> dict[str, Array]:
    """Name the kernels' columns, and add GRQ and TRIQ."""
    msr3d, lsl, msl, peq, spq = terms.T
    scores = {"msr3d": msr3d, "lsl": lsl, "msl": msl, "grq": 1 - msl / (2 * math.pi)}
    scores |= {"peq": peq.clip(0, 1), "spq": spq.clip(0, 1)}
    return scores | {"triq": np.sum([w * scores[name] for name, w in TRIQ_WEIGHTS.items()], axis=0)}


def _fits_float32(values: Array) -> bool:
    """Rounding must be small beside a step, and must not turn a fall into a tie."""
    step, peak = _typical_step(values), float(np.fmax.reduce(np.abs(values), axis=None))
    if not (step > 1e-10 and peak < min(1e10, 1e5 * step)):
        return False
    sample = values[:, :: values.size // SAMPLE_CELLS + 1]
    falls, narrowed = np.diff(sample, axis=0) < 0, np.diff(sample.astype(np.float32), axis=0) < 0
    return bool((falls != narrowed).mean() < 1e-5)


class Scorer:
    """A cube where the kernels run, in float32 if that is enough."""

    def __init__(self, values: Array, backend: Backend, exact: bool = False) -> None:
        dtype = np.float32 if not exact and _fits_float32(values) else np.float64
        self._backend = backend
        self._cube = backend.upload(np.ascontiguousarray(values.transpose(1, 2, 0), dtype))

    def scores(self, population: Population, wanted: int = ALL_TERMS) -> dict[str, Array]:
        """Score triclusters without NaN. Only the scores that `wanted` covers mean anything."""
        return named_scores(self._backend.tricluster_terms(self._cube, population, wanted))


def tricluster_scores(block: Any, *, slope_scale: float | str = 1.0) -> dict[str, float]:
    """Score one tricluster, in float64.

    Parameters
    ----------
    block : array of shape (instances, attributes, layers)
        At least 2 along each axis, without NaN.
    slope_scale : float or "auto"
        The values are divided by it, since angles depend on the unit. "auto" is the block's median
        step between instances.

    Returns
    -------
    dict
        "msr3d", "lsl" and "msl", where lower is more coherent; and "grq", "peq", "spq" and "triq",
        from 0 to 1, where higher is.

    Examples
    --------
    >>> scores = tricluster_scores([[[1, 2], [4, 3]], [[2, 4], [3, 3]]])
    >>> round(scores["msl"], 6), round(scores["triq"], 6)
    (2.909769, 0.529517)
    """
    values = as_cube_values(block)
    check_lengths(values.shape)
    if np.isnan(values).any():
        raise ValueError(f"cell {tuple(np.argwhere(np.isnan(values))[0].tolist())} is NaN")
    _, a, n_layers = values.shape
    members = np.array([[0, *range(a), *range(n_layers)]], np.int32)
    whole = Population(np.array([values.shape], np.int32), members, (0, 1, 1 + a))
    scorer = Scorer(values / resolve_scale(slope_scale, values), get_backend("cpu"), exact=True)
    return {name: float(score[0]) for name, score in scorer.scores(whole).items()}
