"""The stages of a run, with the most telling first, in case the deadline cuts it short."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from .benchmarks import BENCHMARKS
from .checks import CHECKS
from .stages import Stage

# Limits in seconds. They allow for compiling on both sides with empty caches.
CHECK_SECONDS = 150
BENCHMARK_SECONDS = 120
SANITIZER_SECONDS = 90
SANITIZER_TOOLS = "memcheck", "racecheck", "initcheck", "synccheck"


def _worker(task: str, device: str, *options: str) -> list[str]:
    module = [sys.executable, "-X", "faulthandler", "-m", "bench.gpu.worker"]
    return [*module, task, "--device", device, *options]


def probe_stage(device: str) -> Stage:
    """Return the stage that opens "cuda", the "emulator" or "any" of them, and describes it."""
    return Stage("device", _worker("describe", device), CHECK_SECONDS)


def _find_sanitizer() -> str | None:
    toolkits = os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"
    folders = [os.environ.get("PATH", ""), *(str(Path(kit, "bin")) for kit in toolkits if kit)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def _sanitizer_stages(emulated: bool, options: list[str]) -> list[Stage]:
    if emulated:
        return [Stage("sanitizer", [], 0, "it needs a GPU; the emulator checks every access")]
    sanitizer = _find_sanitizer()
    if sanitizer is None:
        return [Stage("sanitizer", [], 0, "compute-sanitizer is not installed")]
    # Libraries probe the driver with calls that may fail, and CuPy raises on any that matters.
    flags = ["--error-exitcode", "1", "--report-api-errors", "no"]
    checks = _worker("check", "cuda", "--no-pool", *options)
    return [
        Stage(
            f"sanitizer: {tool}",
            [sanitizer, "--tool", tool, *flags, *checks],
            SANITIZER_SECONDS,
            unsupported="Device not supported",  # as in some sandboxes
        )
        for tool in SANITIZER_TOOLS
    ]


def plan_stages(emulated: bool, quick: bool) -> list[Stage]:
    """Return the stages after the probe. The emulator only ever gets the tiny benchmarks."""
    device = "emulator" if emulated else "cuda"
    options = ["--quick"] if quick else []
    stages = [Stage("known cases", _worker("known-cases", device), CHECK_SECONDS)]
    for source in dict.fromkeys(check.source for check in CHECKS):
        command = _worker("check", device, "--name", source, *options)
        stages.append(Stage(f"kernels: {source}", command, CHECK_SECONDS))
    memcheck, *other_tools = _sanitizer_stages(emulated, options)
    stages.append(memcheck)
    tiny = quick or emulated
    for benchmark in BENCHMARKS:
        if benchmark.in_quick or not tiny:
            command = _worker("time", device, "--name", benchmark.name)
            if tiny:
                command.append("--quick")
            stages.append(Stage(f"benchmark: {benchmark.name}", command, BENCHMARK_SECONDS))
    return stages + other_tools
