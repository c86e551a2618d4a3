"""A run of the benchmark as a JSON file, and as lines of text."""

from __future__ import annotations

import datetime
import json
import platform
import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from .. import __version__
from ..backend.protocol import Backend
from .cases import Timing

FORMAT, VERSION = "gpuclust benchmark", 1
PACKAGES = re.compile("numba|llvmlite|numpy|scipy|cupy.*|nvidia-cuda-nvrtc.*")
HEADING = f"{'':<24}{'rate':>9} {'':<14}{'first call':>10}{'transfers':>11}   baseline on one core"


def describe_machine(backend: Backend, processor: str) -> dict[str, Any]:
    """Return the hardware and the versions, but nothing that names the machine or its user."""
    installed = ((dist.name or "", dist) for dist in metadata.distributions())
    versions = {name: dist.version for name, dist in installed if PACKAGES.fullmatch(name)}
    return {
        "format": FORMAT,
        "version": VERSION,
        "date": datetime.date.today().isoformat(),
        "hardware": {
            "backend": backend.info.name,
            "device": backend.info.device,
            "processor": processor,
            "cores": psutil.cpu_count(logical=False),
            "memory_bytes": psutil.virtual_memory().total,
            "system": f"{platform.system()} {platform.machine()}",
        },
        "versions": {"gpuclust": __version__, "python": platform.python_version()} | versions,
    }


def _rate(count: int, seconds: float) -> str:
    power = min(len(f"{count / seconds:.0f}"[1:]) // 3, 4)
    return f"{count / seconds / 1000**power:.1f} {' kMGT'[power]}"


def timing_line(timing: Timing) -> str:
    """Write one row under `HEADING`."""
    transfers = "" if timing.transfers is None else f"{timing.transfers:.3f} s"
    line = f"{timing.case:<24}{_rate(timing.amount, timing.seconds):>9} {timing.unit + '/s':<14}"
    line += f"{timing.first_call:>8.2f} s{transfers:>11}"
    if timing.baseline_amount is None or timing.baseline_seconds is None:
        return line.rstrip()
    lead = timing.amount / timing.seconds / (timing.baseline_amount / timing.baseline_seconds)
    peer = _rate(timing.baseline_amount, timing.baseline_seconds)
    return f"{line}   {timing.baseline:<11}{peer:>8}{lead:>9,.1f}x"


def _read(path: Path) -> tuple[str, dict[str, Timing]]:
    try:
        record = json.loads(path.read_bytes())
        if (record["format"], record["version"]) != (FORMAT, VERSION):
            raise ValueError(f"it is a {record['format']}, version {record['version']}")
        title = f"{record['hardware']['device']}; gpuclust {record['versions']['gpuclust']}"
        timings = {row["case"]: Timing(**row) for row in record["timings"]}
        if not all(row.amount > 0 and row.seconds > 0 for row in timings.values()):
            raise ValueError("a count or a time is not positive")
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path} is not a result of gpuclust bench: {error}") from None
    return f"{path}: {title}" + " (--quick)" * bool(record.get("quick")), timings


def comparison_lines(first: Path, second: Path) -> Iterator[str]:
    """Set the rates in two files side by side."""
    (a_title, a), (b_title, b) = _read(first), _read(second)
    yield from (
        f"A  {a_title}",
        f"B  {b_title}",
        "",
        f"{'':<24}{'A':>9}{'B':>11}{'':<15}{'B / A':>8}",
    )
    for case, timing in (a | b).items():
        rates = [
            _rate(own[case].amount, own[case].seconds) if case in own else "" for own in (a, b)
        ]
        line = f"{case:<24}{rates[0]:>9}{rates[1]:>11} {timing.unit + '/s':<14}"
        if case in a and case in b:
            line += f"{b[case].amount / b[case].seconds / (a[case].amount / a[case].seconds):>8.2f}"
        yield line
