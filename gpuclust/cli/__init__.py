"""The ``gpuclust`` command. Each subcommand imports the library only when it runs."""

from __future__ import annotations

import sys
import warnings
from typing import Any, NoReturn

import typer

from .assign import assign
from .bench import bench
from .cluster import cluster
from .compare import compare
from .export import as_options
from .info import info
from .inspect import inspect
from .timepoints import timepoints
from .tricluster import tricluster

app = typer.Typer(
    help="Fast, exact clustering of smart-meter fleets.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(cluster)
app.command()(assign)
app.command()(compare)
app.command()(tricluster)
app.command()(timepoints)
app.command()(inspect)
app.command()(info)
app.command()(bench)


def _say(kind: str, message: object) -> None:
    print(f"gpuclust: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def _fail(message: object, status: int) -> NoReturn:
    _say("error", message)
    sys.exit(status)


def _show_warning(message: object, *_: Any, **__: Any) -> None:
    _say("warning", message)


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run the command. Bad input ends it with one line on standard error."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = app(arguments or ["--help"], "gpuclust", standalone_mode=False)
    except (ValueError, OSError, MemoryError, RuntimeError) as error:
        _fail(as_options(str(error)) or type(error).__name__, 1)
    except Exception as error:
        if not hasattr(error, "format_message"):  # typer exports no base class for usage errors
            raise
        _fail(f"{error.format_message()} See --help.", 2)
    if status == 130:
        _fail("interrupted", status)
    sys.exit(status or 0)
