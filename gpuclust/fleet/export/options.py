"""What a caller may say about an export, and the errors that point into one."""

from __future__ import annotations

import codecs
import zoneinfo
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...memory import Memory

LAYOUTS = {
    "long": "one reading a row",
    "days": "one meter-day a row",
    "rows": "meters as rows",
    "columns": "meters as columns",
}
_CHOICES = {
    "layout": tuple(LAYOUTS),
    "decimal": (".", ","),
    "stamps": ("start", "end"),
    "quantity": ("energy", "power"),
}


def listed(given: Any) -> list[str]:
    """Make a list of an option that takes one name or several."""
    if given is None:
        return []
    return [str(name) for name in (given if isinstance(given, list | tuple) else [given])]


def some(names: Sequence[object], limit: int = 6) -> str:
    """Quote the first few names, for a message."""
    shown = ", ".join(f"'{name}'" for name in names[:limit])
    return shown + f" and {len(names) - limit:,} more" * (len(names) > limit)


@dataclass(frozen=True)
class Options:
    """The parameters of `read_fleet`."""

    meter: str | None = None
    time: str | Sequence[str] | None = None
    value: str | Sequence[str] | None = None
    channel: str | Sequence[str] | None = None
    layout: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing: str | Sequence[str] | None = None
    dayfirst: bool | None = None
    stamps: str | None = None
    timezone: str | None = None
    start: Any = None
    end: Any = None
    resample: str | None = None
    quantity: str | None = None
    coverage: float = 1.0
    screen: bool = True
    memory: Memory = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name}= must be one of {some(choices)}, not {given!r}")
        if not 0 < self.coverage <= 1:
            raise ValueError(f"coverage= must be above 0 and at most 1, not {self.coverage!r}")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"encoding= names no known encoding: {self.encoding!r}") from None
        try:
            if self.timezone is not None:
                zoneinfo.ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(
                f"timezone= must be a name such as 'Europe/Paris', not {self.timezone!r}"
            ) from None

    @property
    def channel_column(self) -> str | None:
        """The column in ``channel="Register=R1"``."""
        return next((text.split("=")[0] for text in listed(self.channel) if "=" in text), None)

    @property
    def channel_codes(self) -> list[str]:
        """The codes to take, in lower case."""
        return [text.split("=")[-1].strip().lower() for text in listed(self.channel)]


class ExportError(ValueError):
    """A fault whose message already names the file."""


class AbsentError(ValueError):
    """An option names a column, sheet, channel or span that the export does not have."""

    def __init__(self, option: str, message: str) -> None:
        super().__init__(message)
        self.option = option

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), (self.option, str(self))


class LineError(ValueError):
    """A fault in a line that is counted from the start of its part of a sheet."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class StampError(ValueError):
    """A fault in one of the export's distinct time labels, whose line is yet to be found."""

    def __init__(self, label: int, message: str) -> None:
        super().__init__(message)
        self.label = int(label)


class NoTableError(ValueError):
    """A file or worksheet holds only prose, or nothing."""
