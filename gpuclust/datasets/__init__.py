"""The London example, and a generator of fleets of any size."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from .synthetic import make_fleet

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["EXAMPLE_CREDIT", "EXAMPLE_PATH", "load_example", "make_fleet"]

EXAMPLE_PATH = Path(__file__).with_name("london_monthly.csv.gz")
EXAMPLE_CREDIT = (
    "Contains data from UK Power Networks, Low Carbon London project (London Datastore); "
    "aggregated and sampled."
)


def load_example() -> pd.DataFrame:
    """Return the monthly kWh of 1,200 London households in 2013; see `EXAMPLE_CREDIT`.

    Examples
    --------
    >>> load_example().shape
    (1200, 12)
    """
    from ..fleet.read import read_fleet

    return read_fleet(EXAMPLE_PATH)
