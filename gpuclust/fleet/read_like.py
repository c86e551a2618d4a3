"""Reading a new export in the way that an earlier one was read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..memory import BudgetError
from .export.options import AbsentError
from .read import read_fleet

# These only settle what the reader would otherwise refuse to guess, so it is safe to try without.
SYNTAX = {"encoding", "decimal", "dayfirst", "layout"}
# An export that lacks one of these is of another kind, which none of them describes.
FORM = {"sheet", "meter", "time", "value"}
SPAN = {"start", "end"}


def _unfit(error: ValueError, carried: set[str]) -> set[str]:
    """Return the carried options that an error shows not to fit the new export."""
    if isinstance(error, BudgetError):
        return set()
    if not isinstance(error, AbsentError):
        return carried & SYNTAX
    if error.option in SPAN:
        return carried & SPAN
    if error.option in carried & FORM:
        return carried & (FORM | SYNTAX | {"stamps"})
    return carried & {error.option}


def read_like(
    path: Any, given: Mapping[str, Any], earlier: Mapping[str, Any], earlier_unit: str | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Read an export with the `given` options of `read_fleet`, and the `earlier` ones that fit it.

    `earlier_unit` is the unit that the earlier file named. Returns the fleet, and the earlier
    options that were used.
    """
    replaced = set(given) | (SPAN if SPAN & set(given) else set())
    carried = {name: value for name, value in earlier.items() if name not in replaced}
    misread: ValueError | None = None
    while True:
        try:
            fleet = read_fleet(path, **carried, **given)
        except ValueError as error:
            unfit = _unfit(error, set(carried))
            if not isinstance(error, AbsentError) and misread is None:
                misread = error  # if nothing helps, it is likelier to be the cause than a later one
            if not unfit:
                raise misread or error from None
        else:
            # A file that names another unit knows its own quantity.
            if "quantity" not in carried or fleet.attrs["file_unit"] in (None, earlier_unit):
                return fleet, carried
            unfit = {"quantity"}
            del fleet
        carried = {name: value for name, value in carried.items() if name not in unfit}
