"""Showing progress on standard error."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich import progress as bars
from rich.console import Console

from ..progress import Progress, duration

LOG_INTERVAL = 30  # seconds between lines where there is no terminal; a longer job gets one at once


def _describe(progress: Progress, noun: str | None) -> str:
    parts = [f"{progress.fraction:.0%}"]
    if noun is not None:
        parts.append(f"{progress.n_clusters:,} {noun}")
    if progress.seconds_left is not None:
        parts.append(f"about {duration(progress.seconds_left)} left")
    return ", ".join(parts)


@contextlib.contextmanager
def progress_bar(title: str, noun: str | None = "clusters") -> Iterator[Callable[[Progress], None]]:
    """Yield a callback that draws a bar in a terminal, and writes an occasional line to a log."""
    console, last_line, is_announced = Console(stderr=True), time.monotonic(), False
    columns = (
        bars.SpinnerColumn(),
        title,
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
        "{task.description}",
    )
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("preparing", total=1)

        def show(progress: Progress) -> None:
            nonlocal last_line, is_announced
            bar.update(task, completed=progress.fraction, description=_describe(progress, noun))
            is_news = not is_announced and (progress.seconds_left or 0) > LOG_INTERVAL
            if not console.is_terminal and (is_news or time.monotonic() - last_line > LOG_INTERVAL):
                is_announced = progress.seconds_left is not None
                print(f"{title}: {_describe(progress, noun)}", file=sys.stderr)
                last_line = time.monotonic()

        yield show


def spinner(title: str) -> contextlib.AbstractContextManager[object]:
    """Show in a terminal that a step of unknown length is under way."""
    console = Console(stderr=True)
    return console.status(title) if console.is_terminal else contextlib.nullcontext()
