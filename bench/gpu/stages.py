"""Running a stage in a process of its own, so that a crash or a hang costs only that stage."""

from __future__ import annotations

import contextlib
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).parents[2]
OUTPUT_CHARACTERS = 4000  # kept from each end of a long output
KILL_SECONDS = 5

type Record = dict[str, Any]


class Stage(NamedTuple):
    """A command that appends a line of JSON for each case to the file named by its last argument.

    The stage is skipped if it has a `why_skipped`, or if it fails with `unsupported` in its output.
    """

    name: str
    command: list[str]
    limit_seconds: float
    why_skipped: str = ""
    unsupported: str = ""


class Outcome(NamedTuple):
    """How a stage ended: "passed", "skipped", "failed", "crashed", "timed out" or "not run"."""

    name: str
    status: str
    detail: str
    seconds: float
    cases: list[Record]
    output: str

    @property
    def is_failure(self) -> bool:
        """Whether the whole run fails because of this stage."""
        return self.status not in ("passed", "skipped")


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End a stage and all that it started, without waiting long for one stuck in the driver."""
    family: list[Any] = [process]
    with contextlib.suppress(psutil.Error):
        family += psutil.Process(process.pid).children(recursive=True)
    for member in family:
        with contextlib.suppress(psutil.Error):
            member.kill()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(KILL_SECONDS)


def _exit_status(command: list[str], log: Path, seconds: float) -> int | None:
    """Run a command, and return None if it had to be killed."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT
        )
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            _kill(process)


def _shortened(output: str) -> str:
    if len(output) <= 2 * OUTPUT_CHARACTERS:
        return output
    return f"{output[:OUTPUT_CHARACTERS]}\n[...]\n{output[-OUTPUT_CHARACTERS:]}"


def run_stage(stage: Stage, deadline: float) -> Outcome:
    """Run a stage until it ends, its limit passes, or `time.monotonic` reaches `deadline`."""
    started = time.monotonic()
    limit = min(stage.limit_seconds, deadline - started)
    if stage.why_skipped:
        return Outcome(stage.name, "skipped", stage.why_skipped, 0, [], "")
    if limit <= 0:
        return Outcome(stage.name, "not run", "the deadline had passed", 0, [], "")
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results")
        log = Path(folder, "log")
        results.touch()
        try:
            exit_status = _exit_status([*stage.command, str(results)], log, limit)
        except OSError as error:
            return Outcome(stage.name, "failed", f"it could not start: {error}", 0, [], "")
        output = log.read_text(errors="replace").strip()
        # What follows the last line break is a record that a crash cut short.
        cases = [json.loads(line) for line in results.read_text().split("\n")[:-1]]
    if exit_status is None:
        status, detail = "timed out", f"it was ended after {limit:.0f} s"
    elif exit_status == 0:
        status, detail = "passed", ""
    elif stage.unsupported and stage.unsupported in output:
        status, detail = "skipped", stage.unsupported
    elif exit_status < 0:
        status, detail = "crashed", f"it ended with signal {-exit_status}"
    else:
        status, detail = "failed", output.rpartition("\n")[2] or f"exit status {exit_status}"
    return Outcome(
        stage.name, status, detail, time.monotonic() - started, cases, _shortened(output)
    )
