"""`TimePointClustering`, in scikit-learn's conventions."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..backend import Choice
from ..backend.protocol import Array
from ..estimator import Estimator
from ..executor import Client
from ..files import replacing
from .model_file import read_periods, write_periods
from .periods import Periods, fit_periods
from .windows import Thresholds


class TimePointClustering(Estimator):
    """Group the times of a demand series by rules, such as "working-day evenings".

    Parameters
    ----------
    cp : float
        rpart's complexity parameter: the share of a window's variance that a split must explain.
    window : "auto", years, a list of dates, or None
        The windows' length, or the dates between them. "auto" takes the most whole years in which
        demand has no marked trend. None, or a series shorter than two windows, gives one tree.
    country : str, optional
        Such as "LK" or "AU-VIC". Its holidays, and the days around them, become a predictor.
    calendar : dates, or a mapping or Series from dates to levels, optional
        Your own holidays or kinds of day. They take precedence over the country's.
    month : bool
        Add the month as a predictor.
    timezone : str, optional
        Whose clocks to follow, for stamps that have a zone. By default, the demand's own.
    thresholds : four floats
        For "auto": a window trends if |t| is above the first and the trend's share of the variance
        above the second, or that share above the third. The fourth is the share that may do so.
    screen : bool
        Whether to make gaps of false readings, such as 999999 in a home's demand.
    backend : {"auto", "cpu", "cuda"}, optional
    client : distributed.Client, optional
        Has a Dask cluster's workers sum the windows.

    Attributes
    ----------
    labels_ : array
        A cluster for every row, also one without demand, numbered by rising mean.
    false_rows_ : array
        The positions of the readings that were false, and were left out.
    rules_ : list of str
    tree_, trees_ : RegressionTree, and a list of them
        The consensus, and each window's own. Each has `nodes`, `cp_table` and `n_leaves`.
    clusters_, windows_, trend_, exceptions_ : DataFrames
    window_years_, trend_free_ : float and bool, or None where nothing was compared
    note_ : str
        How the windows came about.

    Examples
    --------
    >>> times = pd.date_range("2024-01-01", periods=24 * 28, freq="h")
    >>> demand = pd.Series(1.0 + (times.hour >= 18) * (times.day_of_week < 5), times)
    >>> TimePointClustering().fit(demand).rules_
    ['00:00-18:00', '18:00-24:00; Sat, Sun', '18:00-24:00; Mon to Fri']
    """

    def __init__(
        self,
        cp: float = 0.02,
        window: Any = "auto",
        *,
        country: str | None = None,
        calendar: Any = None,
        month: bool = False,
        timezone: str | None = None,
        thresholds: tuple[float, ...] = tuple(Thresholds()),
        screen: bool = True,
        backend: Choice = None,
        client: Client = None,
    ) -> None:
        self.cp = cp
        self.window = window
        self.country = country
        self.calendar = calendar
        self.month = month
        self.timezone = timezone
        self.thresholds = thresholds
        self.screen = screen
        self.backend = backend
        self.client = client

    def fit(
        self,
        demand: pd.Series,
        y: Any = None,
        *,
        predictors: Any = None,
        country: str | None = None,
    ) -> Self:
        """Fit a Series on a DatetimeIndex, which may be unsorted, repeat stamps and have gaps.

        `predictors`, a DataFrame with a row for each stamp, replaces the calendar. Its numeric
        columns get ordered splits, and all others unordered ones. `country` is as above.
        """
        if isinstance(y, pd.DataFrame):
            raise ValueError("give the predictors by name: fit(demand, predictors=frame)")
        parameters = self.get_params(deep=False) | ({"country": country} if country else {})
        return self._adopt(fit_periods(demand, predictors, **parameters))

    def _adopt(self, periods: Periods) -> Self:
        self._periods = periods
        self.labels_ = periods.cell_labels[periods.labelling.cells.of_row]
        self.false_rows_ = periods.false_rows
        self.tree_, self.trees_, self.note_ = periods.consensus, periods.trees, periods.note
        self.window_years_, self.trend_free_ = periods.windows.years, periods.windows.trend_free
        return self

    def _fitted(self) -> Periods:
        check_is_fitted(self)
        return self._periods

    # The tables are made on first use, since each costs about as much as the fit.
    rules_ = property(lambda self: self._fitted().clusters["rule"].tolist())
    clusters_ = property(lambda self: self._fitted().clusters)
    windows_ = property(lambda self: self._fitted().window_table)
    trend_ = property(lambda self: self._fitted().trend_table)
    exceptions_ = property(lambda self: self._fitted().exceptions)

    def fit_predict(self, demand: pd.Series, y: Any = None, **given: Any) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(demand, y, **given).labels_

    def predict(self, times: Any, predictors: Any = None) -> Array:
        """Label any times, or a Series' index. A model fitted on `predictors` needs them here."""
        periods = self._fitted()
        if (
            isinstance(times, pd.DataFrame)
            and predictors is None
            and not periods.labelling.calendar
        ):
            predictors = times
        return periods.consensus.labels(periods.labelling.codes(_times(times), predictors))

    def transform(
        self, times: Any, predictors: Any = None, lags: Sequence[Any] | None = None
    ) -> pd.DataFrame:
        """Return forecast features: a 0/1 column for each cluster, at each time and `lags` before.

        The default lags are a day and a week, to go with those of the demand. With `predictors`
        there are none by default, as those must then cover the earlier times too.
        """
        times, columns = pd.DatetimeIndex(_times(times)), {}
        for lag in (None, *(("1D", "7D") * (predictors is None) if lags is None else lags)):
            if lag is not None and not isinstance(
                getattr(predictors, "index", times), pd.DatetimeIndex
            ):
                raise ValueError("with lags, predictors= needs stamps as its index")
            labels = self.predict(times - pd.Timedelta(lag or 0), predictors)
            for cluster in range(self.tree_.n_leaves):
                name = f"cluster_{cluster}" + f"_lag_{lag}" * (lag is not None)
                columns[name] = (labels == cluster).astype(np.int8)
        return pd.DataFrame(columns, times)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `gpuclust.load`."""
        periods, window = self._fitted(), self.window
        if not (window is None or isinstance(window, str)):
            window = [str(date) for date in window] if np.iterable(window) else float(window)
        parameters = {"cp": float(self.cp), "window": window, "timezone": self.timezone}
        parameters["screen"] = bool(self.screen)
        with replacing(Path(path)) as file:
            write_periods(
                periods, parameters | {"thresholds": [*map(float, self.thresholds)]}, file
            )


def _times(given: Any) -> Any:
    is_indexed = isinstance(given, pd.DataFrame) or (
        isinstance(given, pd.Series)
        and given.dtype.kind != "M"
        and isinstance(given.index, pd.DatetimeIndex)
    )
    return given.index if is_indexed else given


def restore(header: Any, arrays: Mapping[str, Any]) -> TimePointClustering:
    """Rebuild the estimator from an open model file."""
    periods, parameters = read_periods(header, arrays), dict(header["parameters"])
    parameters["thresholds"] = tuple(parameters.get("thresholds", Thresholds()))
    if calendar := periods.labelling.calendar:
        days = {str(np.datetime64(day, "D")): level for day, level in calendar.days.items()}
        parameters |= {
            "country": calendar.country,
            "calendar": days or None,
            "month": calendar.by_month,
        }
    return TimePointClustering(**parameters)._adopt(periods)
