"""Calendar predictors: time of day, weekday, the day's specialty and, on request, the month."""

from __future__ import annotations

import calendar
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from ..fleet.export.instants import usual_step
from ..fleet.steps import DAY, SHORT_WEEKDAYS, month_numbers
from .cells import Predictor, clock_names

DERIVED = (
    "none",
    "holiday",
    "partial_holiday",
    "saturday_after_holiday",
    "bridge",
    "day_after_holiday",
    "day_before_holiday",
)
PARTIAL_CATEGORIES = "half_day", "optional", "bank"
WEEKEND = 5, 6


def wall_seconds(times: Any, zone: Any, name: str = "the times") -> Array:
    """Return what the clocks show, in `zone` if the times have a zone and that is given."""
    if not isinstance(times, pd.DatetimeIndex):
        times = pd.Index(times if np.iterable(times) and not isinstance(times, str) else [times])
        if times.dtype.kind in "biuf" and len(times):
            raise ValueError(f"{name} must be dates or stamps, not numbers")
        times = (
            times.to_timestamp() if isinstance(times, pd.PeriodIndex) else pd.DatetimeIndex(times)
        )
    if times.hasnans:
        raise ValueError(f"{name} lack a stamp, at position {times.isna().argmax():,}")
    if times.tz is not None:
        times = (times if zone is None else times.tz_convert(zone)).tz_localize(None)
    return (
        times.to_numpy().view(np.int64)
        // {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[times.unit]
    )


def find_step(wall: Array) -> int:
    """Return the seconds between the stamps, which must divide a day."""
    gaps = np.diff(wall)
    is_regular = (
        len(gaps) > 0 and gaps[0] > 0 and np.count_nonzero(gaps == gaps[0]) > 0.9 * len(gaps)
    )
    step = int(gaps[0]) if is_regular else usual_step(wall, np.ones(len(wall))) or DAY
    if DAY % step or step < 60:
        raise ValueError(
            f"the stamps are {pd.Timedelta(seconds=step)} apart. Calendar predictors need steps of "
            "a day or a part of one, of at least a minute; for others, give predictors="
        )
    return step


@functools.lru_cache(16)
def _national(
    country: str, first_year: int, last_year: int
) -> tuple[dict[int, str], tuple[int, ...]]:
    """Return a country's holidays by day number, and its weekend."""
    import holidays

    code, _, region = str(country).upper().partition("-")
    given: dict[str, Any] = {"subdiv": region or None, "years": range(first_year, last_year + 1)}
    try:
        public = holidays.country_holidays(code, **given)
    except NotImplementedError:
        raise ValueError(
            f"country= must be a code that the holidays package knows, such as 'FR' or 'AU-VIC', "
            f"not {country!r}"
        ) from None
    days = dict.fromkeys(public, "holiday")
    if lesser := [name for name in PARTIAL_CATEGORIES if name in public.supported_categories]:
        days = (
            dict.fromkeys(
                holidays.country_holidays(code, categories=lesser, **given), "partial_holiday"
            )
            | days
        )
    numbers = np.array(list(days), "datetime64[D]").astype(np.int64).tolist()
    return dict(zip(numbers, days.values())), tuple(public.weekend)


def own_days(given: Any) -> dict[int, str]:
    """Read `calendar=`: dates that are holidays, or a mapping or Series from dates to levels."""
    if given is None:
        return {}
    if hasattr(given, "supported_categories"):  # it would give names, and only for years asked
        raise ValueError("for the holidays package's calendars, give country=")
    if isinstance(given, pd.DataFrame):
        if "specialty" not in given:
            raise ValueError("a calendar that is a table needs a column named 'specialty'")
        given = (given.set_index("date") if "date" in given else given)["specialty"]
    if isinstance(given, Mapping):
        given = pd.Series(given, dtype=object)
    elif not isinstance(given, pd.Series) or given.dtype.kind == "M":
        given = pd.Series("holiday", list(given), dtype=object)
    given = given.dropna()
    levels = np.where(given, "holiday", "none") if given.dtype.kind in "biuf" else given.astype(str)
    days = wall_seconds(given.index, None, "the calendar's dates") // DAY
    return dict(zip(days.tolist(), map(str, levels)))


@dataclass(frozen=True)
class Calendar:
    """Turns wall-clock seconds into predictors. `days` are the user's own, by day number."""

    step: int
    country: str | None
    days: dict[int, str]
    by_month: bool

    @functools.cached_property
    def predictors(self) -> list[Predictor]:
        """Every level is declared, also one that the series never had."""
        found = [Predictor("time", clock_names(self.step), is_calendar=True)] * (self.step < DAY)
        found.append(Predictor("weekday", SHORT_WEEKDAYS, is_calendar=True))
        if self.country is not None or self.days:
            levels = list(dict.fromkeys([*DERIVED, *sorted(self.days.values())]))
            found.append(Predictor("specialty", levels, is_calendar=True))
        months = Predictor("month", list(calendar.month_abbr)[1:], is_calendar=True)
        return found + [months] * self.by_month

    def _specialties(self, days: Array, levels: list[Any]) -> Array:
        """`days` are consecutive, with one to spare at each end."""
        named, weekend = self.days, tuple(WEEKEND)
        if self.country is not None:
            years = days[[0, -1]].astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
            national, weekend = _national(self.country, *years.tolist())
            named = national | named
        stated = np.full(len(days), -1)
        for day, level in named.items():
            if days[0] <= day <= days[-1]:
                stated[day - days[0]] = levels.index(level)
        weekdays, is_holiday = (days + 3) % 7, stated == DERIVED.index("holiday")
        is_weekend = np.isin(weekdays, weekend)
        is_off = is_weekend | is_holiday
        after, before = np.roll(is_holiday, 1), np.roll(is_holiday, -1)
        is_bridge = np.roll(is_off, 1) & np.roll(is_off, -1)
        rules = {  # the first that holds counts
            "saturday_after_holiday": after & (weekdays == 5),
            "none": is_weekend,
            "bridge": is_bridge,
            "day_after_holiday": after,
            "day_before_holiday": before,
        }
        return np.select([stated >= 0, *rules.values()], [stated, *map(DERIVED.index, rules)], 0)

    def codes(self, wall: Array) -> list[Array]:
        """Return each predictor's level at each time."""
        day = wall // DAY
        first, last = (day.min(), day.max()) if len(day) else (0, 0)
        days, found = np.arange(first - 1, last + 2), []
        for predictor in self.predictors:
            if predictor.name == "time":
                found.append((wall - day * DAY) // self.step)
                continue
            if predictor.name == "specialty":
                daily = self._specialties(days, predictor.levels)
            elif predictor.name == "month":
                daily = month_numbers(days * DAY) % 12
            else:
                daily = (days + 3) % 7
            found.append(daily[day - days[0]])
        return found


def calendar_predictors(
    times: Any, *, country: str | None = None, calendar: Any = None, month: bool = False
) -> pd.DataFrame:
    """Return the calendar's columns as categories, to which to add others for `predictors=`.

    The parameters are those of `TimePointClustering`. The step is taken from `times`.

    Examples
    --------
    >>> days = pd.date_range("2024-05-08", periods=4)
    >>> calendar_predictors(days, calendar=["2024-05-09"])["specialty"].tolist()
    ['day_before_holiday', 'holiday', 'bridge', 'none']
    """
    wall = wall_seconds(times, None)
    made = Calendar(find_step(wall), country, own_days(calendar), month)
    pairs = zip(made.predictors, made.codes(wall))
    return pd.DataFrame(
        {p.name: pd.Categorical.from_codes(codes, pd.Index(p.levels)) for p, codes in pairs}, times
    )
