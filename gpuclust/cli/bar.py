"""Showing progress on standard error."""

from __future__ import annotations

import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterator

from rich import progress as bars
from rich.console import Console

from ..progress import Progress

LOG_INTERVAL = 30  # seconds between lines where there is no terminal


def _describe(progress: Progress, noun: str) -> str:
    text = f"{progress.fraction:.0%}, {progress.n_clusters:,} {noun}"
    if progress.seconds_left is None:
        return text
    return f"{text}, about {datetime.timedelta(seconds=round(progress.seconds_left))} left"


@contextlib.contextmanager
def progress_bar(title: str, noun: str = "clusters") -> Iterator[Callable[[Progress], None]]:
    """Yield a callback that draws a bar in a terminal, and writes an occasional line to a log."""
    console, last_line = Console(stderr=True), time.monotonic()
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
            nonlocal last_line
            bar.update(task, completed=progress.fraction, description=_describe(progress, noun))
            if not console.is_terminal and time.monotonic() - last_line > LOG_INTERVAL:
                print(f"{title}: {_describe(progress, noun)}", file=sys.stderr)
                last_line = time.monotonic()

        yield show


def spinner(title: str) -> contextlib.AbstractContextManager[object]:
    """Show in a terminal that a step of unknown length is under way."""
    console = Console(stderr=True)
    return console.status(title) if console.is_terminal else contextlib.nullcontext()
