"""`pdist` and `cdist`."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..backend import Choice, beside, on_gpu
from ..backend.protocol import DeviceArray
from ..executor import Client, open_executor
from ..fleet.canonical import canonical_order
from ..fleet.readings import Readings, complete_readings
from ..memory import FREE_SHARE, Memory, host_budget, parse_bytes, require
from ..progress import announcer
from .balance import median_bandwidth
from .cost import expected_seconds
from .metrics import PAPER_ALPHA, Measure, Metric, Weights, is_auto
from .precision import requested_dtype, working_dtype
from .prepare import prepare, prepared_bytes, upload
from .tiling import fill_matrix, n_pairs


def _metric(measure: Measure, fleets: list[Readings]) -> Metric:
    if is_auto(measure.parameters.get("alpha")):
        raise ValueError("alpha must be a number from 0 to 1 here; only clustering takes 'auto'")
    if is_auto(measure.parameters.get("sigma")) and all(len(fleet.matrix) for fleet in fleets):
        distinct = [(fleet, canonical_order(fleet.matrix).distinct) for fleet in fleets]
        measure = dataclasses.replace(measure, sigma=median_bandwidth(distinct))
    n_steps, others = fleets[0].matrix.shape[1], fleets[-1].matrix.shape[1]
    metric, lengths = measure.on(n_steps), f"A has {n_steps} steps and B has {others}"
    if n_steps != others and not metric.kind.warps:
        raise ValueError(f"{lengths}. Give both the same steps, or use the metric dtw or gak.")
    if metric.band is not None and metric.band < abs(n_steps - others):
        raise ValueError(
            f"band={metric.band} is too narrow: {lengths}, so their last steps cannot meet. "
            f"It must be at least {abs(n_steps - others)}."
        )
    return metric


def _distances(
    source: Any,
    fleets: list[Readings],
    measure: Measure,
    dtype: DTypeLike | None,
    memory: Memory,
    choice: Choice,
    client: Client,
) -> DeviceArray:
    metric, result = _metric(measure, fleets), requested_dtype(dtype)
    counts = [len(fleet.matrix) for fleet in fleets]
    shape = (n_pairs(*counts),) if len(fleets) == 1 else tuple(counts)
    working = working_dtype(fleets, metric, result, result)
    readings_bytes = sum(prepared_bytes(fleet.matrix.shape, metric, working) for fleet in fleets)
    needed = readings_bytes + math.prod(shape) * result.itemsize

    with open_executor(choice, client) as executor:
        backend = executor.backend
        stays = on_gpu(source) and backend.holds(source)
        device_budget = int(FREE_SHARE * backend.free_bytes())
        if stays:
            budget = int(min(device_budget, math.inf if memory is None else parse_bytes(memory)))
        else:
            budget = host_budget(memory)
        job = f"The distance matrix of {' by '.join(f'{count:,}' for count in counts)} meters"
        require(needed, budget, job, "Raise memory=, or call cdist on fewer meters at a time.")
        remedy = "Pass fewer meters at a time."
        require(readings_bytes, device_budget, "Holding the readings", remedy)

        work = metric.work(fleets[0].matrix.shape[1])
        seconds = expected_seconds(math.prod(shape), work, executor.speed)
        report = announcer("Computing the distances", seconds)
        series = [upload(backend, prepare(fleet.matrix, metric, working)) for fleet in fleets]
        for each in series:
            executor.hold(each)
        out = (backend.empty if stays else np.empty)(math.prod(shape), result)
        spare_bytes = int(min((budget - needed) / 2, device_budget - readings_bytes))
        columns = series[1] if len(series) == 2 else None
        fill_matrix(executor, metric.formula(working), series[0], columns, out, spare_bytes, report)
    return beside(source, out.reshape(shape))


def pdist(
    X: Any,
    metric: str = "rdpc",
    *,
    alpha: float = PAPER_ALPHA,
    p: float = 0.1,
    weights: Weights = "uniform",
    band: int | None = None,
    sigma: float | str = "auto",
    dtype: DTypeLike | None = None,
    memory: Memory = None,
    backend: Choice = None,
    client: Client = None,
) -> DeviceArray:
    """Compute the distance between every two meters.

    Parameters
    ----------
    X : array, DataFrame or CuPy array of shape (meters, steps)
        Readings, without NaN or inf. Rows are always meters, also in a square table.
    metric : {"rdpc", "correlation", "euclidean", "dtw", "gak"}
        RDPC is ``alpha * amount + (1 - alpha) * (1 - correlation)``, where the amount is the
        weighted sum of the ``r = ceil(p * steps)`` largest absolute differences. DTW is the root
        of the summed squared differences along the best alignment. GAK is one minus the normalised
        global alignment kernel.
    alpha : float from 0 to 1
        The amount is in the readings' unit, so a suitable `alpha` depends on that unit.
    p : float above 0, at most 1
    weights : {"uniform", "increasing", "decreasing"} or r positive numbers
        From the largest difference down. Numbers are used as given.
    band : int, optional
        For DTW: the most steps by which a reading may shift (the Sakoe-Chiba radius).
    sigma : positive float or "auto"
        For GAK: the bandwidth. "auto" is the median difference between two readings of the call,
        times the root of the number of steps.
    dtype : {float32, float64}, default float32
        Of the result. Where float32 arithmetic would visibly move it, float64 is used.
    memory : bytes or a size like "4GB", optional
        The most to allocate, the result included. By default, 80% of what is free.
    backend : {"auto", "cpu", "cuda"}, optional
        Overrides GPUCLUST_BACKEND. By default, CUDA is used if it works, and else the CPU.
    client : distributed.Client, optional
        Shares the work among a Dask cluster's workers.

    Returns
    -------
    array of shape (meters * (meters - 1) / 2,)
        In SciPy's condensed order. A CuPy array if `X` is one.

    Examples
    --------
    >>> pdist([[1, 2, 3, 4], [2, 4, 6, 8], [4, 3, 2, 1]], alpha=0.5, p=0.5)
    array([1.75, 2.5 , 3.75], dtype=float32)
    """
    measure = Measure(metric, alpha, p, weights, band, sigma)
    return _distances(X, [complete_readings(X)], measure, dtype, memory, backend, client)


def _aligned(fleet: Readings, steps: Any) -> Readings:
    """Put columns in the order of `steps`, if both name the same ones."""
    if steps is None or fleet.steps is None or steps.equals(fleet.steps):
        return fleet
    if not (steps.is_unique and set(steps) == set(fleet.steps)):
        return fleet
    return Readings(fleet.matrix.take(fleet.steps.get_indexer(steps), axis=1), fleet.ids, steps)


def cdist(
    A: Any,
    B: Any,
    metric: str = "rdpc",
    *,
    alpha: float = PAPER_ALPHA,
    p: float = 0.1,
    weights: Weights = "uniform",
    band: int | None = None,
    sigma: float | str = "auto",
    dtype: DTypeLike | None = None,
    memory: Memory = None,
    backend: Choice = None,
    client: Client = None,
) -> DeviceArray:
    """Compute the distance from each meter of `A` to each meter of `B`.

    The two must have equally many steps, except for DTW and GAK. DataFrames with the same column
    names are aligned by name; otherwise steps are matched by position. The other parameters are
    those of `pdist`.

    Returns
    -------
    array of shape (meters of A, meters of B)
        A CuPy array if `A` or `B` is one.

    Examples
    --------
    >>> cdist([[0, 0]], [[3, 4], [0, 1]], metric="euclidean")
    array([[5., 1.]], dtype=float32)
    """
    rows, columns = complete_readings(A), complete_readings(B)
    fleets = [rows, _aligned(columns, rows.steps)]
    measure = Measure(metric, alpha, p, weights, band, sigma)
    return _distances(A if on_gpu(A) else B, fleets, measure, dtype, memory, backend, client)
