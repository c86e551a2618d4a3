"""`HierarchicalClustering`, in scikit-learn's conventions."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from ..backend import Choice, beside
from ..backend.protocol import Array
from ..distance.metrics import Weights
from ..files import replacing
from ..fleet.readings import as_readings
from ..memory import Memory
from ..progress import Callback
from .admission import MIN_COVERAGE, status_names
from .hierarchy import Hierarchy, fit_hierarchy
from .linkage import Settings
from .model_file import hierarchy_from, write_model
from .peel import peel_share
from .profiles import by_slot
from .stability import Stability


class HierarchicalClustering(ClusterMixin, BaseEstimator):
    """Cut the exact hierarchical tree of a fleet into `n_clusters`.

    Parameters
    ----------
    n_clusters : int or "auto"
        There are always exactly this many, also where merges tie, besides any peeled one. "auto"
        chooses from the elbow curve and the silhouettes.
    peel : bool or float
        Set high users aside as cluster 0: at most this share of the meters, or 15% for True.
    min_coverage : float
        Meters with this share of the steps have their gaps filled. The others are left out.
    linkage : {"complete", "average", "single"}
    alpha : float from 0 to 1, or "auto"
        "auto" gives RDPC's two terms the same median, so the readings' unit does not matter. The
        paper uses 0.2.
    metric, p, weights, dtype, memory, backend, progress, checkpoint
        As in `gpuclust.linkage`.

    Attributes
    ----------
    labels_ : array of shape (meters,)
        Clusters are numbered by rising mean usage: from 0, or with peeling from 1. A meter that is
        left out gets -1.
    status_ : array of shape (meters,)
        "ok", "filled" or "constant" for a clustered meter; "zero", "gaps" or "empty" for another.
    n_clusters_, reason_ : int, and str or None
        The number of clusters without the peeled one, and why "auto" chose it.
    meter_ids_ : array of shape (meters,)
        A DataFrame's index, or else the row numbers.
    linkage_ : array of shape (clustered meters - 1, 4)
        SciPy's linkage matrix. Its leaves are the rows where ``labels_ >= 0``, in order.
    alpha_, correlation_share_ : float or None
        For RDPC: the alpha used, and the correlation term's share of the median pair's distance.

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
        self.peel = peel
        self.min_coverage = min_coverage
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
        parameters = self.get_params(deep=False)
        own = {name: parameters.pop(name) for name in ("n_clusters", "peel", "min_coverage")}
        settings = Settings(parameters.pop("linkage"), **parameters)
        return self._adopt(fit_hierarchy(as_readings(X), settings, **own), X)

    def _adopt(self, model: Hierarchy, X: Any) -> Self:
        self._model, fleet = model, model.fleet
        self.labels_ = beside(X, fleet.spread(model.leaf_labels, -1))
        self.linkage_ = beside(X, model.tree.matrix)
        self.status_, self.meter_ids_ = status_names(fleet.statuses), fleet.ids
        self.n_clusters_, self.reason_ = model.choice
        self.alpha_, self.correlation_share_ = model.tree.alpha, model.tree.correlation_share
        self.n_features_in_ = len(fleet.rules.axis.names)
        return self

    def _fitted(self) -> Hierarchy:
        """Return the fit, set to run where and within what the parameters now say."""
        check_is_fitted(self)
        return self._model.running(self.memory, self.backend)

    def assign(self, X: Any) -> pd.DataFrame:
        """Give each new meter the cluster of the nearest fitted meter.

        A DataFrame's columns are aligned by name. Gaps are treated as in `fit`.

        Returns
        -------
        DataFrame, with a row for each meter
            `cluster` and `status`; the `distance` to the `nearest_meter`; and `unusual`, where that
            is above the height by which 99% of the fitted meters had joined another.
        """
        return self._fitted().assign(as_readings(X))

    def predict(self, X: Any) -> Array:
        """Return the clusters that `assign` gives: -1 for a meter that is left out."""
        return beside(X, self.assign(X)["cluster"].to_numpy(copy=True))

    def recut(self, n_clusters: int | str, *, peel: bool | float | None = None) -> Self:
        """Return a fitted copy with another k or other peeling, without a refit."""
        peel = self.peel if peel is None else peel
        model = dataclasses.replace(self._fitted(), wanted=n_clusters, peel=peel_share(peel))
        parameters = self.get_params(deep=False) | {"n_clusters": n_clusters, "peel": peel}
        return type(self)(**parameters)._adopt(model, self.labels_)

    def scores(self) -> pd.DataFrame:
        """Return, for each k, the sum of distances `within` clusters and the mean `silhouette`.

        `elbow` marks the first three elbows. Peeled meters are not counted. For a large fleet these
        are estimates, from as many meters as ``attrs["n_sampled"]`` says.
        """
        scores = self._fitted().scores
        ks = pd.RangeIndex(1, len(scores.within) + 1, name="k")
        columns = {"within": scores.within, "silhouette": scores.silhouettes}
        table = pd.DataFrame(columns | {"elbow": ks.isin(scores.elbows()[:3])}, ks)
        table.attrs["n_sampled"] = scores.n_sampled
        return table

    def stability(self) -> Stability:
        """Refit on random 80% of the meters, or of a sample, and say how well the fits agree."""
        return self._fitted().stability

    def profiles(self, by: str = "year") -> pd.DataFrame:
        """Describe the clusters by "year", or give their mean by "month", "weekday" or "time"."""
        model = self._fitted()
        return model.profiles.copy() if by == "year" else by_slot(model.means, model.fleet.axis, by)

    def filled(self) -> pd.DataFrame:
        """Return the readings that were clustered, with their gaps filled."""
        fleet = self._fitted().fleet
        return pd.DataFrame(
            fleet.matrix,
            pd.Index(fleet.ids[fleet.rows], name="meter_id"),
            fleet.axis.names,
            copy=True,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `gpuclust.load`. It holds the fleet's ids and readings."""
        model = self._fitted()
        with replacing(Path(path)) as file:
            write_model(model, file)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def restore(header: Any, arrays: Mapping[str, Any]) -> HierarchicalClustering:
    """Rebuild the estimator from an open model file."""
    model = hierarchy_from(header, arrays)
    given = {
        name: getattr(model.settings, name) for name in ("metric", "alpha", "p", "weights", "dtype")
    }
    given |= {"peel": model.peel or False, "min_coverage": model.fleet.rules.min_coverage}
    estimator = HierarchicalClustering(model.wanted, linkage=model.settings.method, **given)
    return estimator._adopt(model, None)
