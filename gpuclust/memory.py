"""Memory budgets: what the user allows, what is really free, and refusing what will not fit."""

from __future__ import annotations

import functools
import math
import numbers
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

type Memory = int | float | str | None

FREE_SHARE = 0.8  # of the free memory that a call takes when it is given no budget
_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class BudgetError(MemoryError, ValueError):
    """A job needs more memory than it may use. Raised before that memory is allocated."""


def parse_bytes(memory: int | float | str) -> int:
    """Read a size such as 4e9, "4GB" or "512 MiB"."""
    size = float(memory) if isinstance(memory, numbers.Real) else 0.0
    pattern = r"\s*(\d*\.?\d+(?:e\d+)?)\s*(?:([kmgt])(i?))?b?\s*"
    if isinstance(memory, str) and (match := re.fullmatch(pattern, memory.lower())):
        size = float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
    if not 1 <= size < math.inf:
        raise ValueError(f"memory must be a number of bytes or a size like '4GB', not {memory!r}")
    return int(size)


def format_bytes(size: float) -> str:
    """Write a size to three digits, in decimal units."""
    power = min(int(math.log10(max(size, 1) * 1.0005) // 3), 5)
    return f"{size / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


@functools.cache
def _limited_cgroups(cgroups: Path, membership: Path) -> list[tuple[Path, Path, Path, str]]:
    """Find those of this process's cgroup and its parents that limit memory, which is slow.

    Returns each one's files of limit, usage and statistics, and the prefix of the statistics
    that count its children too.
    """
    found = []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers == "":
            root, names = cgroups, ("max", "current", "")
        elif "memory" in controllers.split(","):
            root = cgroups / "memory"
            names = "limit_in_bytes", "usage_in_bytes", "total_"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            limit, used, stat = (root / folder / f"memory.{name}" for name in (*names[:2], "stat"))
            if limit.exists() and re.fullmatch(r"\d{1,17}\s*", limit.read_text()):  # or unlimited
                found.append((limit, used, stat, names[2]))
    return found


def _cgroup_rooms() -> Iterator[int]:
    for limit, used, stat, prefix in _limited_cgroups(_CGROUPS, _MEMBERSHIP):
        # The usage counts cached files, which the kernel gives back on demand, even recently used
        # ones. These two lists leave out tmpfs and shared memory, which "file" and "cache" include.
        statistics = stat.read_text() if stat.exists() else ""
        cached = re.findall(rf"^{prefix}(?:in)?active_file (\d+)", statistics, re.M)
        if (most := limit.read_text().strip()).isdigit():
            in_use = max(int(used.read_text()) - sum(map(int, cached)), 0)
            yield max(int(most) - in_use, 0)


def _address_room() -> Iterator[int]:
    """Yield what ``ulimit -v`` leaves, as batch systems set it."""
    if hasattr(psutil, "RLIMIT_AS"):
        limit = (process := psutil.Process()).rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            yield limit - process.memory_info().vms


def free_host_bytes() -> int:
    """Return the memory that this process can still take, within a container's limit too."""
    return min([psutil.virtual_memory().available, *_cgroup_rooms(), *_address_room()])


def host_budget(memory: Memory) -> int:
    """Return the bytes that a call may allocate on the host: never more than are free."""
    free = free_host_bytes()
    return int(FREE_SHARE * free) if memory is None else min(parse_bytes(memory), free)


def require(needed: float, budget: int, job: str, remedy: str) -> None:
    """Refuse a job that is past its budget, with the figures."""
    if needed > budget:
        raise BudgetError(
            f"{job} needs {format_bytes(needed)}, but the memory budget is "
            f"{format_bytes(budget)}. {remedy}"
        )
