"""How well time-point labels carry over, and help a forecast: ``python -m bench.timepoints``."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import gpuclust as gc
from tests.timepoint.series import REAL, real


def left_out_agreement(name):
    """Compare each year's own tree with the consensus of all the other years."""
    (demand, frame), scores = real(name), []
    for year in demand.index.year.unique():
        rows = demand.index.year == year
        others = gc.TimePointClustering(window=1).fit(demand[~rows], predictors=frame[~rows])
        own = gc.TimePointClustering().fit(demand[rows], predictors=frame[rows])
        scores.append(adjusted_rand_score(own.labels_, others.predict(frame[rows])))
    return np.mean(scores)


def forecast_errors(name):
    """Return the last year's day-ahead MAPE of a linear model, without the labels and with them."""
    demand, frame = (part[~part.index.duplicated()] for part in real(name))
    logs, year = np.log(demand.where(demand > demand.median() / 2)), demand.index.year
    lags = pd.DataFrame({lag: logs.shift(freq=lag).reindex(logs.index) for lag in ("1D", "7D")})
    lags = lags[logs.notna()].dropna().assign(constant=1)
    past = (year < year.max()) & (year >= year.max() - 5)
    model = gc.TimePointClustering(window=1).fit(demand[past], predictors=frame[past])
    labels, errors = model.transform(lags.index, frame, lags=["1D", "7D"]), []
    for features in (lags, lags.join(labels)):
        train, test = (
            features[features.index.isin(demand.index[past])],
            features.loc[str(year.max())],
        )
        weights = np.linalg.lstsq(train.to_numpy(float), logs[train.index])[0]
        errors.append(100 * np.mean(np.abs(np.exp(test @ weights - logs[test.index]) - 1)))
    return errors


if __name__ == "__main__":
    for name in REAL:
        before, after = forecast_errors(name)
        print(f"{name}: ARI {left_out_agreement(name):.3f}; MAPE {before:.2f}% to {after:.2f}%")
