"""The London and France examples, and generators of fleets and cubes."""

from __future__ import annotations

__lazy_modules__ = {"gpuclust.fleet.read", "pandas"}

from pathlib import Path

import pandas as pd

from ..fleet.read import read_fleet
from .families import FAMILIES, make_family
from .planted import make_triclusters
from .synthetic import make_fleet

__all__ = [
    "EXAMPLE_CREDIT",
    "EXAMPLE_PATH",
    "FAMILIES",
    "FRANCE_CREDIT",
    "FRANCE_PATH",
    "load_example",
    "load_france",
    "make_family",
    "make_fleet",
    "make_triclusters",
]

EXAMPLE_PATH = Path(__file__).with_name("london_monthly.csv.gz")
EXAMPLE_CREDIT = (
    "Contains data from UK Power Networks, Low Carbon London project (London Datastore); "
    "aggregated and sampled."
)
FRANCE_PATH = Path(__file__).with_name("france.csv.gz")
FRANCE_CREDIT = "Contains data from RTE, éCO2mix."


def load_example() -> pd.DataFrame:
    """Return the monthly kWh of 1,200 London households in 2013; see `EXAMPLE_CREDIT`.

    Examples
    --------
    >>> load_example().shape
    (1200, 12)
    """
    return read_fleet(EXAMPLE_PATH)


def load_france() -> pd.Series:
    """Return France's half-hourly demand in MW, 2012 to 2020; see `FRANCE_CREDIT`.

    Examples
    --------
    >>> len(load_france())
    157824
    """
    return read_fleet(FRANCE_PATH).iloc[0].rename("MW")
