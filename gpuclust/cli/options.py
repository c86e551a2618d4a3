"""The options that several commands share."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

CONNECT_SECONDS = 5


def _running(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel="Where to run")


def _distance(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel="The distance")


Folder = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="The same seed repeats a run.")]
MinCoverage = Annotated[
    float | None,
    Option(metavar="SHARE", help="Of the steps, that a meter needs to be filled. Default: 0.8."),
]

Memory = Annotated[str | None, _running("SIZE", "Such as 4GB. Default: 80% of what is free.")]
Backend = Annotated[str | None, _running("NAME", "auto, cpu or cuda.")]
Scheduler = Annotated[
    str | None, _running("ADDRESS", "A Dask scheduler, such as tcp://127.0.0.1:8786.")
]

Metric = Annotated[
    str | None, _distance("NAME", "rdpc (default), correlation, euclidean, dtw or gak.")
]
Alpha = Annotated[
    str | None,
    _distance("0..1", "RDPC's weight of amount against shape; the paper has 0.2. Default: auto."),
]
P = Annotated[
    float | None,
    _distance("SHARE", "Of the steps, that make RDPC's amount. Default: 0.1.", "-p", "--p"),
]
Weights = Annotated[
    str | None, _distance("NAME", "Of those steps: uniform (default), increasing or decreasing.")
]
Band = Annotated[int | None, _distance("STEPS", "DTW's largest shift in time. Default: any.")]
Sigma = Annotated[str | None, _distance("NUMBER", "GAK's bandwidth. Default: auto.")]


def or_auto(text: str | None, kind: type, option: str, meaning: str) -> Any:
    """Read an option that is a number or "auto"."""
    try:
        return text if text in ("auto", None) else kind(text)
    except ValueError:
        raise ValueError(f"{option} must be auto or {meaning}, not {text!r}") from None


def given_distance(alpha: str | None, sigma: str | None, **others: Any) -> dict[str, Any]:
    """Return the options that were given, as the library's parameters."""
    others["alpha"] = or_auto(alpha, float, "--alpha", "a number from 0 to 1")
    others["sigma"] = or_auto(sigma, float, "--sigma", "a positive number")
    return {name: value for name, value in others.items() if value is not None}


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Yield a client of the scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask. Install gpuclust's 'dask' extra.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client
