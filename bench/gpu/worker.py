"""What a stage's process does: open the device, run its cases, and write down each at once."""

from __future__ import annotations

import argparse
import functools
import json
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpuclust.backend import get_backend, why_not_cuda
from gpuclust.backend.cuda.known_cases import check_kernels
from tests import emulator

from .benchmarks import BENCHMARKS, Benchmark
from .checks import CHECKS, Check
from .jobs import require_equal
from .stages import Record
from .timed import TimedBackend

type Case = Callable[[TimedBackend], Record]


def _array_module(device: str) -> Any:
    """Return CuPy or the emulator, or end the process with the reason."""
    if device != "emulator" and why_not_cuda() is None:
        import cupy

        return cupy
    if device == "cuda":
        sys.exit(f"There is no GPU to use: {why_not_cuda()}. --quick runs on the emulator.")
    if reason := emulator.why_unavailable():
        sys.exit(reason)
    return emulator.Emulator()


def describe(backend: TimedBackend) -> Record:
    """Describe the machine, without naming it or its user."""
    from gpuclust.benchmark.record import describe_machine  # which imports most of the library

    machine = describe_machine(backend, get_backend("cpu").info.device)
    emulated = isinstance(backend.xp, emulator.Emulator)
    if not emulated:
        machine["hardware"]["multiprocessors"] = backend.multiprocessors
        machine["versions"]["cuda_driver"] = backend.xp.cuda.runtime.driverGetVersion()
        machine["versions"]["nvrtc"] = backend.xp.cuda.nvrtc.getVersion()
    described = {key: machine[key] for key in ("date", "hardware", "versions")}
    return described | {"emulated": emulated, "why_no_gpu": why_not_cuda()}


def known_cases(backend: TimedBackend) -> Record:
    """Run what gpuclust asks of a device before it trusts it."""
    check_kernels(backend)
    return {}


def run_check(check: Check, backend: TimedBackend) -> Record:
    """Compare a kernel with the CPU."""
    backend.reset()
    found = check.compute(backend)
    if check.kernel not in dict(backend.launched):
        raise AssertionError(f"{check.kernel} was not launched")
    require_equal(found, check.compute(get_backend("cpu")), check.tolerance)
    return {"values": found.size, "tolerance": check.tolerance}


def run_benchmark(benchmark: Benchmark, tiny: bool, backend: TimedBackend) -> Record:
    """Time a job's second run; the first one compiles. A wrong result gets no time."""
    job = benchmark.build(backend, tiny)
    started = time.perf_counter()
    job.compute(backend)
    first_run_seconds = time.perf_counter() - started
    backend.reset()
    started = time.perf_counter()
    result = job.compute(backend)
    seconds = {"total": time.perf_counter() - started} | backend.seconds()
    job.verify(result)
    one_core_rate = None
    if job.on_one_core:  # `verify` has compiled the CPU's kernel
        started = time.perf_counter()
        one_core_rate = job.on_one_core() / (time.perf_counter() - started)
    return {
        "timed_on": backend.info.device,
        "amount": job.amount,
        "unit": job.unit,
        "seconds": seconds,
        "first_run_seconds": first_run_seconds,
        "one_core_per_second": one_core_rate,
        "launches": len(backend.launched),
        "longest_launch_seconds": max(duration for _, duration in backend.launched),
    }


def find_cases(task: str, name: str | None, quick: bool) -> dict[str, Case]:
    """Return a task's cases: all of them, or those of one kernel file or benchmark."""
    if task == "check":
        return {
            f"{check.kernel}, {check.name}": functools.partial(run_check, check)
            for check in CHECKS
            if name in (None, check.source) and (check.in_quick or not quick)
        }
    if task == "time":
        return {
            benchmark.name: functools.partial(run_benchmark, benchmark, quick)
            for benchmark in BENCHMARKS
            if name in (None, benchmark.name)
        }
    return {task: describe if task == "describe" else known_cases}


def run_cases(cases: dict[str, Case], backend: TimedBackend, results: Path) -> int:
    """Append a record of each case to `results`, and return how many failed."""
    n_failed = 0
    for name, case in cases.items():
        print(f"Starting {name}", flush=True)  # so that the output says where a crash happened
        try:
            record = {"case": name, "passed": True} | case(backend)
        except Exception as error:
            traceback.print_exc()
            record = {"case": name, "passed": False, "error": f"{type(error).__name__}: {error}"}
            n_failed += 1
        with results.open("a") as file:
            print(json.dumps(record), file=file)
    return n_failed


def main() -> None:
    """Run the cases that `plan` has named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["describe", "known-cases", "check", "time"])
    parser.add_argument("results", type=Path)
    parser.add_argument("--device", choices=["cuda", "emulator", "any"], required=True)
    parser.add_argument("--name", help="of a kernel's file, or of a benchmark")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--no-pool", action="store_true")
    options = parser.parse_intermixed_args()
    xp = _array_module(options.device)
    if options.no_pool:  # inside a pool's large blocks, a sanitizer cannot see an array's end
        xp.cuda.set_allocator(None)
    cases = find_cases(options.task, options.name, options.quick)
    if n_failed := run_cases(cases, TimedBackend(xp), options.results):
        sys.exit(f"{n_failed} of {len(cases)} cases failed")


if __name__ == "__main__":
    main()
