"""`KMedoids` and `KMeans`, in scikit-learn's conventions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ...backend import Choice, beside
from ...distance.metrics import Weights
from ...executor import Client
from ...fleet.readings import as_readings
from ...memory import Memory
from ...progress import Callback
from ..admission import MIN_COVERAGE, admit
from ..base import MeterClusterer
from ..fitting import room_check
from ..model_file import model_from
from ..settings import Settings
from .partition import fit_partition


class _AroundCentres(MeterClusterer):
    _fixed: Mapping[str, str]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster `X`, an array, DataFrame or CuPy array of shape (meters, steps). Ignores `y`."""
        given = self.get_params(deep=False)
        n_clusters, min_coverage = given.pop("n_clusters"), given.pop("min_coverage")
        screen = given.pop("screen")
        settings = Settings.of(**given, **self._fixed)
        fleet = admit(as_readings(X), min_coverage, screen, room_check(settings, n_clusters))
        return self._adopt(fit_partition(fleet, settings, n_clusters), X)

    def _adopt(self, model: Any, X: Any) -> Self:
        centres, order = model.centres, np.argsort(model.centres.clusters)
        self.cluster_centers_, self.inertia_ = beside(X, centres.readings[order]), centres.cost
        if centres.rows is not None:
            self.medoid_indices_ = centres.rows[order]
        return super()._adopt(model, X)


class KMedoids(_AroundCentres):
    """Divide a fleet into segments, each around one of its meters, under any metric.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" prefers a k up to 10 whose partition is stable when meters are left out.
    n_init : int
        Random starts of FasterPAM, on each sample.
    random_state : int, Generator or None
        The same seed gives the same clusters, whatever the rows' order and the back end.
    memory : bytes or a size like "4GB", optional
        As in `gpuclust.linkage`, but a small budget shrinks the samples and so can move a medoid.
    min_coverage, screen, metric, alpha, p, weights, band, sigma, dtype, backend, client, progress
        As in `HierarchicalClustering`.

    Attributes
    ----------
    labels_, status_, false_readings_, faults_, meter_ids_
        As in `HierarchicalClustering`. No cluster is empty.
    n_clusters_, reason_, alpha_, sigma_, correlation_share_
        As in `HierarchicalClustering`.
    medoid_indices_ : array of shape (clusters,)
        Each cluster's medoid, as a row of the input.
    cluster_centers_ : array of shape (clusters, steps)
        The medoids' readings, in time order, with their gaps filled.
    inertia_ : float
        The sum of each meter's distance to its medoid.

    Examples
    --------
    >>> model = KMedoids(2).fit([[9, 8, 7], [1, 2, 3], [9, 9, 7], [1, 2, 5], [1, 2, 4]])
    >>> model.labels_, model.cluster_centers_[0]
    (array([1, 0, 1, 0, 0]), array([1., 2., 4.]))
    """

    _fixed = {"method": "kmedoids"}  # noqa: RUF012

    def __init__(
        self,
        n_clusters: int | str | None = "auto",
        *,
        min_coverage: float = MIN_COVERAGE,
        screen: bool = True,
        metric: str = "rdpc",
        alpha: float | str = "auto",
        p: float = 0.1,
        weights: Weights = "uniform",
        band: int | None = None,
        sigma: float | str = "auto",
        n_init: int = Settings.n_init,
        random_state: Any = 0,
        dtype: DTypeLike | None = None,
        memory: Memory = None,
        backend: Choice = None,
        client: Client = None,
        progress: Callback = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_coverage = min_coverage
        self.screen = screen
        self.metric = metric
        self.alpha = alpha
        self.p = p
        self.weights = weights
        self.band = band
        self.sigma = sigma
        self.n_init = n_init
        self.random_state = random_state
        self.dtype = dtype
        self.memory = memory
        self.backend = backend
        self.client = client
        self.progress = progress


class KMeans(_AroundCentres):
    """Divide a fleet around means, by cuML on a GPU that has it and else by scikit-learn.

    The parameters and attributes are those of `KMedoids`, with Euclidean distance. `inertia_` sums
    squared distances, and there is no `medoid_indices_`. The two libraries start differently, so
    their clusters can differ.

    Examples
    --------
    >>> KMeans(2).fit([[9, 8], [1, 2], [9, 9], [1, 3]]).cluster_centers_
    array([[1. , 2.5],
           [9. , 8.5]])
    """

    _fixed = {"method": "kmeans", "metric": "euclidean"}  # noqa: RUF012

    def __init__(
        self,
        n_clusters: int | str | None = "auto",
        *,
        min_coverage: float = MIN_COVERAGE,
        screen: bool = True,
        n_init: int = Settings.n_init,
        random_state: Any = 0,
        dtype: DTypeLike | None = None,
        memory: Memory = None,
        backend: Choice = None,
        client: Client = None,
        progress: Callback = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_coverage = min_coverage
        self.screen = screen
        self.n_init = n_init
        self.random_state = random_state
        self.dtype = dtype
        self.memory = memory
        self.backend = backend
        self.client = client
        self.progress = progress


def restore(header: Any, arrays: Mapping[str, Any]) -> KMedoids | KMeans:
    """Rebuild the estimator from an open model file."""
    model = model_from(header, arrays)
    kind = KMeans if model.settings.method == "kmeans" else KMedoids
    return kind()._restored(model)
