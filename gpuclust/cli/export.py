"""The FILE argument and the reading options, which every command that reads an export shares."""

from __future__ import annotations

import functools
import inspect
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

if TYPE_CHECKING:
    import pandas as pd

    from ..cluster.admission import Admitted, RoomCheck
    from ..memory import Memory

_FILE = "A meter export: CSV, NEM12, Parquet or Excel, a folder of them, or a pattern in quotes."
_EXAMPLES = {"london": "a year of 1,200 London homes", "france": "nine years of French demand"}
# The parameters of `read_fleet`: type, placeholder and help.
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "resample": (str, "STEP", "hourly, daily, weekly, monthly, mean-day or mean-week."),
    "quantity": (str, "KIND", "energy or power. Default: as the file's unit says, else energy."),
    "coverage": (float, "SHARE", "Scale up totals that have this share of their readings."),
    "start": (str, "DATE", "First date or time to keep."),
    "end": (str, "DATE", "Last date or time to keep."),
    "meter": (str, "COLUMN", "The ids."),
    "time": (list[str], "COLUMN", "The stamps. Repeat it for a date and a clock time or period."),
    "value": (list[str], "COLUMN", "The readings."),
    "channel": (list[str], "CODE", "The channel to take, or COLUMN=CODE. Repeat it to add up."),
    "layout": (str, "NAME", "long, days, rows or columns."),
    "sheet": (str, "NAME", "The worksheet."),
    "encoding": (str, "NAME", "Default: UTF-8."),
    "decimal": (str, "MARK", "A point or a comma."),
    "missing": (list[str], "TEXT", "A further marker of gaps."),
    "dayfirst": (bool, "", "Whether 03/04 is in April or March."),
    "stamps": (str, "WHICH", "Whether stamps mark an interval's start or end."),
    "timezone": (str, "NAME", "Such as Europe/Paris."),
    "screen": (bool, "", "Whether to take false readings, such as 999999, for gaps. Default: yes."),
}
_OPPOSITES = {"dayfirst": "--monthfirst", "screen": "--no-screen"}
FALSE_METERS_NAMED = 100  # by the commands that write no table of meters
COMPILING = "Compiling kernels for this machine and job; later runs will start sooner."
type Command = Callable[..., None]


def as_options(text: str) -> str:
    """Respell the parameters that a library message names as the command's options."""
    text = text.replace("dayfirst=True", "--dayfirst").replace("dayfirst=False", "--monthfirst")
    text = re.sub(r"\b(min|max)_(coverage|size|meters|steps)=?", r"--\1-\2", text)
    names = "|".join([*_OPTIONS, "memory", "peel", "band", "sigma", "by", "country", "window"])
    return re.sub(
        rf"(?<![\w'/=-])({names})=(['\d])?", lambda m: f"--{m[1]} {m[2] or ''}".rstrip(), text
    )


def _spelled(options: dict[str, Any]) -> str:
    """Write reading options as they would be typed."""
    words = []
    for name, given in options.items():
        if name in _OPPOSITES:
            words.append(f"--{name}" if given else _OPPOSITES[name])
        else:
            for value in given if isinstance(given, list) else [given]:
                words += f"--{name}", str(value)
    return shlex.join(words)


class Export(NamedTuple):
    """What the user named, and said about it."""

    file: Path
    options: dict[str, Any]
    example: str

    @property
    def is_example(self) -> bool:
        """Whether the shipped example is meant."""
        return self.file == Path("example") and not self.file.is_file()

    @property
    def path(self) -> Path:
        """The file, folder or pattern to read."""
        from ..datasets import EXAMPLE_PATH, FRANCE_PATH

        if not self.is_example:
            return self.file
        return FRANCE_PATH if self.example == "france" else EXAMPLE_PATH

    @property
    def screens(self) -> bool:
        """Whether false readings are to become gaps."""
        return self.options.get("screen", True)

    def read(self, memory: Memory = None) -> pd.DataFrame:
        """Return the fleet."""
        from ..fleet.read import read_fleet
        from .bar import spinner

        with spinner("Reading"):
            return read_fleet(self.path, **self.options, memory=memory)

    def read_screened(self) -> pd.DataFrame:
        """Return the fleet without its false readings, which its summary lists."""
        from ..fleet.quality import without_false_readings

        fleet = self.read()
        return without_false_readings(fleet, FALSE_METERS_NAMED) if self.screens else fleet

    def read_admitted(
        self, min_coverage: float | None, memory: Memory, check_room: RoomCheck | None = None
    ) -> tuple[Admitted, dict[str, Any]]:
        """Return the fleet with its gaps filled, and its `source`."""
        from ..cluster.admission import MIN_COVERAGE, admit
        from ..fleet.readings import as_readings

        fleet, coverage = self.read(memory), MIN_COVERAGE if min_coverage is None else min_coverage
        return admit(as_readings(fleet), coverage, self.screens, check_room), self.source(fleet)

    def read_like(self, source: dict[str, Any], memory: Memory) -> pd.DataFrame:
        """Return the fleet, read as an earlier export was unless the options say otherwise."""
        from ..fleet.read_like import read_like
        from .bar import spinner

        earlier = {name: source[name] for name in _OPTIONS if source.get(name) is not None}
        with spinner("Reading"):
            given = self.options | {"memory": memory}
            fleet, used = read_like(self.path, given, earlier, source.get("file_unit"))
        unused = {name: earlier[name] for name in earlier if name not in used | given}
        if used:
            fleet.attrs["summary"].append(f"Read as the model's export was: {_spelled(used)}")
        if unused:
            fleet.attrs["summary"].append(f"Not applied to this export: {_spelled(unused)}")
        return fleet

    def source(self, fleet: pd.DataFrame) -> dict[str, Any]:
        """Return what summaries, reports and models say about the export."""
        from ..datasets import EXAMPLE_CREDIT, FRANCE_CREDIT

        lines = [*map(as_options, fleet.attrs["summary"])]
        source = {"summary": lines, **self.options}
        source |= {name: fleet.attrs[name] for name in ("unit", "file_unit")}
        source["is_power"] = fleet.attrs["quantity"] == "power"
        if self.is_example and self.example == "france":
            source["credit"] = FRANCE_CREDIT
        elif self.is_example:  # its file does not name its unit
            lines = [line for line in lines if not line.startswith("Unit:")]
            source |= {"summary": lines, "unit": "kWh", "credit": EXAMPLE_CREDIT}
        return source


def print_source(source: dict[str, Any]) -> None:
    """Say how the export was read."""
    print(*source.get("summary", []), sep="\n")


def reads_export(example: str = "london") -> Callable[[Command], Command]:
    """Replace a command's `export` parameter by FILE, and add the reading options."""
    return functools.partial(_with_export, example=example)


def _with_export(command: Command, example: str) -> Command:
    @functools.wraps(command)
    def run(export: Path, **given: Any) -> None:
        from ..compiling import on_compiling

        options = {name: value for name in _OPTIONS if (value := given.pop(name)) not in (None, [])}
        with on_compiling(lambda: print(COMPILING, flush=True)):
            command(export=Export(export, options, example), **given)

    file = Annotated[
        Path, Argument(metavar="FILE", help=f"{_FILE} 'example' is {_EXAMPLES[example]}.")
    ]
    parameters = [
        parameter.replace(annotation=file) if name == "export" else parameter
        for name, parameter in inspect.signature(command, eval_str=True).parameters.items()
    ]
    for name, (kind, metavar, text) in _OPTIONS.items():
        flag = f"--{name}/{_OPPOSITES[name]}" if kind is bool else f"--{name}"
        option = Option(flag, metavar=metavar or None, help=text, rich_help_panel="Reading FILE")
        annotation: Any = Annotated[kind | None, option]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
