"""Memory budgets: what the user allows, what is really free, and refusing what will not fit."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

Memory = int | float | str | None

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


def _cgroup_rooms() -> Iterator[int]:
    """Yield what is left under the memory limit of this process's cgroup and of each parent."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers == "":
            root, names = _CGROUPS, ("max", "current", "inactive_file")
        elif "memory" in controllers.split(","):
            root = _CGROUPS / "memory"
            names = "limit_in_bytes", "usage_in_bytes", "total_inactive_file"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            limit, used, stat = (root / folder / f"memory.{name}" for name in (*names[:2], "stat"))
            if limit.exists() and limit.read_text().strip().isdigit():
                # The usage counts cached files, which the kernel gives back on demand.
                cached = re.search(rf"^{names[2]} (\d+)", stat.read_text(), re.M)
                yield (
                    int(limit.read_text()) - int(used.read_text()) + int(cached[1] if cached else 0)
                )


def free_host_bytes() -> int:
    """Return the memory that this process can still take, within a container's limit too."""
    return min([psutil.virtual_memory().available, *_cgroup_rooms()])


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
