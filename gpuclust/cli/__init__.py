"""The ``gpuclust`` command. Each subcommand imports the library only when it runs."""

from __future__ import annotations

import functools
import sys
import traceback
import warnings
from typing import Any, NoReturn

import typer

from .assign import assign
from .bench import bench
from .cluster import cluster
from .compare import compare
from .export import Command, as_options
from .info import info
from .inspect import inspect
from .terminal import plain_output, printable
from .timepoints import timepoints
from .tricluster import tricluster

INTERRUPTED = 130


def _say(kind: str, message: object) -> None:
    print(f"gpuclust: {kind}: {printable(' '.join(str(message).split()))}", file=sys.stderr)


def _fail(message: str, status: int, error: BaseException | None = None) -> NoReturn:
    if notes := getattr(error, "__notes__", None):
        message = " ".join([f"{message.rstrip('.')}.", *notes])
    _say("error", message)
    sys.exit(status)


def _guarded(command: Command) -> Command:
    """Filter what a command prints, and catch the two errors whose cause typer would drop."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        try:
            with plain_output():
                command(**given)
        except KeyboardInterrupt as error:
            _fail("interrupted", INTERRUPTED, error)
        except EOFError as error:
            _fail(f"a file or connection ended too early: {error}", 1, error)

    return run


app = typer.Typer(
    help="Fast, exact clustering of smart-meter fleets.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (cluster, assign, compare, tricluster, timepoints, inspect, bench):
    app.command()(_guarded(_command))
app.command()(info)  # it reads no file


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
        _fail(as_options(str(error)) or type(error).__name__, 1, error)
    except Exception as error:
        if hasattr(error, "format_message"):  # typer exports no base class for usage errors
            _fail(f"{error.format_message()} See --help.", 2)
        # A bug. Its message may quote an id, so Python must not print it as it is.
        print(*map(printable, traceback.format_exc().split("\n")), sep="\n", file=sys.stderr)
        sys.exit(1)
    if status == INTERRUPTED:
        _fail("interrupted", status)
    sys.exit(status or 0)
