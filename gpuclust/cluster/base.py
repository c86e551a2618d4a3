"""What the estimators that cluster meters have in common."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any, Self

import pandas as pd
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from ..backend import Choice, beside
from ..backend.protocol import Array
from ..estimator import Estimator
from ..files import replacing
from ..fleet.quality import fault_names
from ..fleet.readings import as_readings
from ..memory import Memory
from .admission import status_names
from .grouping import Grouping
from .model_file import write_model
from .profiles import by_slot
from .stability import Stability


class MeterClusterer(ClusterMixin, Estimator):
    """Ids, gaps, numbering, new meters, profiles and saving."""

    memory: Memory
    backend: Choice

    def _adopt(self, model: Any, X: Any) -> Self:
        self._model, fleet, distance = model, model.fleet, model.distance
        self.labels_ = beside(X, fleet.spread(model.leaf_labels, -1))
        self.status_, self.meter_ids_ = status_names(fleet.statuses), fleet.ids
        self.false_readings_ = fleet.quality.false_readings
        self.faults_ = fault_names(fleet.quality.faults)
        self.n_clusters_, self.reason_ = model.choice
        self.alpha_, self.sigma_ = distance.number("alpha"), distance.number("sigma")
        self.correlation_share_ = distance.correlation_share
        self.n_features_in_ = len(fleet.rules.axis.names)
        return self

    def _restored(self, model: Grouping) -> Self:
        """Take on a loaded fit, and the parameters that made it."""
        settings, own = model.settings, self.get_params(deep=False)
        given = vars(settings) | vars(settings.measure) | {"linkage": settings.method}
        given |= {"n_clusters": model.wanted, "peel": model.peel or False}
        given["min_coverage"] = model.fleet.rules.min_coverage
        given["screen"] = model.fleet.rules.usual_peak < math.inf
        return self.set_params(**{name: given[name] for name in own})._adopt(model, None)

    def _running(self) -> Grouping:
        """Return the fit, set to run where and within what the parameters now say."""
        check_is_fitted(self)
        self._model = self._model.running(self.memory, self.backend)
        return self._model

    def _fitted(self) -> Any:
        """Return the same, for a job that needs the fleet's readings."""
        model = self._running()
        if len(model.fleet.matrix) == 0:
            raise ValueError(
                f"a saved {type(self).__name__} holds its centres and labels, but not the fleet's "
                "readings. Fit it again for profiles, scores, figures or a report."
            )
        return model

    def assign(self, X: Any) -> pd.DataFrame:
        """Give each new meter the cluster of the nearest centre or, for a tree, fitted meter.

        A DataFrame's columns are aligned by name. Gaps and false readings are treated as in `fit`.

        Returns
        -------
        DataFrame, with a row for each meter
            `cluster` and `status`; the `distance`, and except for k-means the `nearest_meter`;
            `unusual`, where that distance is beyond those of 99% of the fitted meters; and the
            meter's `false_readings` and `fault`.
        """
        # A fit often outlives its cluster, and the answer is the same without one.
        client = self.client if getattr(self.client, "status", None) != "closed" else None
        return self._running().assign(as_readings(X), client)

    def predict(self, X: Any) -> Array:
        """Return the clusters that `assign` gives: -1 for a meter that is left out."""
        return beside(X, self.assign(X)["cluster"].to_numpy(copy=True))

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
        index = pd.Index(fleet.ids[fleet.rows], name="meter_id")
        return pd.DataFrame(fleet.matrix, index, fleet.axis.names, copy=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `gpuclust.load`, with the ids and a tree's readings or the centres."""
        model = self._running()
        with replacing(Path(path)) as file:
            write_model(model, file)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
