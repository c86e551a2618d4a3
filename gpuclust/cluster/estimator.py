"""`HierarchicalClustering`, in scikit-learn's conventions."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import DTypeLike

from ..backend import Choice, beside
from ..distance.metrics import Weights
from ..executor import Client
from ..fleet.readings import as_readings
from ..memory import Memory
from ..progress import Callback
from .admission import MIN_COVERAGE, admit
from .base import MeterClusterer
from .complete.checkpoint import checkpointing
from .fitting import room_check
from .hierarchy import fit_hierarchy
from .model_file import model_from
from .peel import peel_share
from .settings import Settings


class HierarchicalClustering(MeterClusterer):
    """Cut the exact hierarchical tree of a fleet into `n_clusters`.

    Parameters
    ----------
    n_clusters : int or "auto"
        There are always exactly this many, also where merges tie, besides any peeled one. "auto"
        takes an elbow of the curve whose clusters come back in refits, or else 3.
    peel : bool or float
        Set high users and large exporters aside as cluster 0: at most this share of the meters, or
        15% for True.
    min_coverage : float
        Meters with this share of the steps have their gaps filled. The others are left out.
    screen : bool
        Whether to make gaps of false readings, such as 999999 in a home.
    linkage : {"complete", "average", "single"}
    alpha : float from 0 to 1, or "auto"
        "auto" gives RDPC's two terms the same median, so the readings' unit does not matter. The
        paper uses 0.2.
    metric, p, weights, band, sigma, dtype, memory, backend, client, progress, checkpoint
        As in `gpuclust.linkage`.

    Attributes
    ----------
    labels_ : array of shape (meters,)
        Clusters are numbered by rising mean usage: from 0, or with peeling from 1. A meter that is
        left out gets -1.
    status_ : array of shape (meters,)
        "ok", "filled" or "constant" for a clustered meter; "zero", "gaps" or "empty" for another.
    false_readings_ : array of shape (meters,)
        How many of each meter's readings were false, and became gaps.
    faults_ : array of shape (meters,)
        "dead" if a meter read zero for two weeks, "stuck" if it repeated another reading, else "".
    isolation_ : array of shape (meters,)
        The height at which each meter first joins the tree; NaN for one that is left out.
    n_clusters_, reason_ : int, and str or None
        The number of clusters without the peeled one, and why "auto" chose it.
    meter_ids_ : array of shape (meters,)
        A DataFrame's index, or else the row numbers.
    linkage_ : array of shape (clustered meters - 1, 4)
        SciPy's linkage matrix. Its leaves are the rows where ``labels_ >= 0``, in order.
    alpha_, correlation_share_ : float or None
        For RDPC: the alpha used, and the correlation term's share of the median pair's distance.
    sigma_ : float or None
        For GAK: the bandwidth used.

    Examples
    --------
    >>> readings = [[9, 8, 7], [1, 2, 3], [9, 9, 7], [1, None, 2], [1, 2, 4]]
    >>> HierarchicalClustering(n_clusters=2).fit(readings).labels_
    array([ 1,  0,  1, -1,  0])
    """

    def __init__(
        self,
        n_clusters: int | str = 7,
        *,
        peel: bool | float = False,
        min_coverage: float = MIN_COVERAGE,
        screen: bool = True,
        linkage: str = "complete",
        metric: str = "rdpc",
        alpha: float | str = "auto",
        p: float = 0.1,
        weights: Weights = "uniform",
        band: int | None = None,
        sigma: float | str = "auto",
        dtype: DTypeLike | None = None,
        memory: Memory = None,
        backend: Choice = None,
        client: Client = None,
        progress: Callback = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.peel = peel
        self.min_coverage = min_coverage
        self.screen = screen
        self.linkage = linkage
        self.metric = metric
        self.alpha = alpha
        self.p = p
        self.weights = weights
        self.band = band
        self.sigma = sigma
        self.dtype = dtype
        self.memory = memory
        self.backend = backend
        self.client = client
        self.progress = progress
        self.checkpoint = checkpoint

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster `X`, an array, DataFrame or CuPy array of shape (meters, steps). Ignores `y`."""
        given = self.get_params(deep=False)
        n_clusters, peel = given.pop("n_clusters"), given.pop("peel")
        coverage, screen = given.pop("min_coverage"), given.pop("screen")
        with checkpointing(given.pop("checkpoint")) as checkpoint:
            settings = Settings.of(method=given.pop("linkage"), checkpoint=checkpoint, **given)
            fleet = admit(as_readings(X), coverage, screen, room_check(settings, n_clusters))
            return self._adopt(fit_hierarchy(fleet, settings, n_clusters, peel), X)

    def _adopt(self, model: Any, X: Any) -> Self:
        self.linkage_ = beside(X, model.tree)
        self.isolation_ = beside(X, model.fleet.spread(model.isolation, math.nan))
        return super()._adopt(model, X)

    def recut(self, n_clusters: int | str, *, peel: bool | float | None = None) -> Self:
        """Return a fitted copy with another k or other peeling, without a refit."""
        peel = self.peel if peel is None else peel
        model = dataclasses.replace(self._fitted(), wanted=n_clusters, peel=peel_share(peel))
        parameters = self.get_params(deep=False) | {"n_clusters": n_clusters, "peel": peel}
        return type(self)(**parameters)._adopt(model, self.labels_)


def restore(header: Any, arrays: Mapping[str, Any]) -> HierarchicalClustering:
    """Rebuild the estimator from an open model file."""
    return HierarchicalClustering()._restored(model_from(header, arrays))
