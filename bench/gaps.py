"""How well gaps are filled, on real meters without gaps: ``python -m bench.gaps``.

Each meter loses a tenth of its steps, in runs of one length at random places. The figures are the
root mean square error as a share of the meter's mean reading, averaged over the meters.
"""

import numpy as np
import pandas as pd

import gpuclust as gc
from gpuclust.fleet.axis import read_axis
from gpuclust.fleet.gaps import fill_gaps, learn_gaps
from tests.support import FLEETS

CASES = {
    "london_monthly_2013.csv.gz": (1, 2),
    "london_daily_2013.parquet": (1, 7, 30),
    "london_halfhourly_4weeks.parquet": (1, 6, 48),
    "swiss_15min_7weeks.parquet": (1, 12, 96),
    "portugal_postcode_monthly_2023.csv.gz": (1, 2),
    "london_halfhourly_2013.parquet": (1, 48, 672),
}


def punch(fleet, length, seed=0):
    rng, (n_meters, n_steps) = np.random.default_rng(seed), fleet.shape
    starts = rng.integers(n_steps - length + 1, size=(n_meters, max(n_steps // length // 10, 1), 1))
    gaps = np.zeros(fleet.shape, bool)
    np.put_along_axis(gaps, (starts + np.arange(length)).reshape(n_meters, -1), True, axis=1)
    return fleet.mask(gaps)


def with_gpuclust(gappy):
    matrix = np.array(gappy, order="C")
    fill_gaps(matrix, learn_gaps(matrix, read_axis(gappy.columns, gappy.shape[1])[0]))
    return matrix


FILLS = {
    "gpuclust": with_gpuclust,
    "linear": lambda gappy: pd.DataFrame(gappy.to_numpy().T).interpolate(limit_direction="both").T,
    "mean": lambda gappy: gappy.T.fillna(gappy.mean(axis=1)).T,
}


def error(fleet, gappy, filled):
    squares = ((np.asarray(filled) - fleet.to_numpy()) ** 2).sum(axis=1)
    return (np.sqrt(squares / gappy.isna().sum(axis=1)) / fleet.mean(axis=1)).mean()


def complete_meters(name):
    fleet = gc.read_fleet(FLEETS / name).dropna()
    return fleet[fleet.mean(axis=1) > 0][:1500]


if __name__ == "__main__":
    for name, lengths in CASES.items():
        fleet = complete_meters(name)
        for length in lengths:
            gappy = punch(fleet, length)
            errors = (
                f"{key} {error(fleet, gappy, fill(gappy)):.3f}" for key, fill in FILLS.items()
            )
            print(f"{name:<40} {length:>4} steps:", *errors)
