"""`HierarchicalClustering`, in scikit-learn's conventions."""

from __future__ import annotations

import os
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator, ClusterMixin

from ..backend import Choice, beside
from ..distance.metrics import Weights
from ..fleet.readings import as_readings
from ..memory import Memory
from ..progress import Callback
from .hierarchy import fit_hierarchy
from .linkage import Settings


class HierarchicalClustering(ClusterMixin, BaseEstimator):
    """Cut the exact hierarchical tree of a fleet into `n_clusters`.

    Parameters
    ----------
    n_clusters : int
        There are always exactly this many, also where merges tie.
    linkage : {"complete", "average", "single"}
    alpha : float from 0 to 1, or "auto"
        "auto" gives RDPC's two terms the same median, so the readings' unit does not matter. The
        paper uses 0.2.
    metric, p, weights, dtype, memory, backend, progress, checkpoint
        As in `gpuclust.linkage`.

    Attributes
    ----------
    labels_ : array of shape (meters,)
        Clusters are numbered from 0 by rising mean usage. A meter with a NaN gets -1.
    status_ : array of shape (meters,)
        "ok" or "constant" for a clustered meter; "gaps" or "empty" for one left out.
    meter_ids_ : array of shape (meters,)
        A DataFrame's index, or else the row numbers.
    linkage_ : array of shape (clustered meters - 1, 4)
        SciPy's linkage matrix. Its leaves are the rows where ``labels_ >= 0``, in order.
    alpha_, correlation_share_ : float or None
        For RDPC: the alpha used, and the correlation term's share of the median pair's distance.

    Examples
    --------
    >>> readings = [[9, 8, 7], [1, 2, 3], [9, 9, 7], [1, np.nan, 2], [1, 2, 4]]
    >>> HierarchicalClustering(n_clusters=2).fit(readings).labels_
    array([ 1,  0,  1, -1,  0])
    """

    def __init__(
        self,
        n_clusters: int = 7,
        *,
        linkage: str = "complete",
        metric: str = "rdpc",
        alpha: float | str = "auto",
        p: float = 0.1,
        weights: Weights = "uniform",
        dtype: DTypeLike | None = None,
        memory: Memory = None,
        backend: Choice = None,
        progress: Callback = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.alpha = alpha
        self.p = p
        self.weights = weights
        self.dtype = dtype
        self.memory = memory
        self.backend = backend
        self.progress = progress
        self.checkpoint = checkpoint

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster `X`, an array, DataFrame or CuPy array of shape (meters, steps). Ignores `y`."""
        fleet, parameters = as_readings(X), self.get_params(deep=False)
        n_clusters, method = parameters.pop("n_clusters"), parameters.pop("linkage")
        labels, self.status_, _, tree = fit_hierarchy(
            fleet, n_clusters, Settings(method, **parameters)
        )
        self.labels_, self.linkage_ = beside(X, labels), beside(X, tree.matrix)
        self.alpha_, self.correlation_share_ = tree.alpha, tree.correlation_share
        self.meter_ids_ = np.arange(len(labels)) if fleet.ids is None else fleet.ids.to_numpy()
        self.n_features_in_ = fleet.matrix.shape[1]
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
