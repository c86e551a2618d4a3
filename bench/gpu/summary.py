"""A run as the content of its JSON file, and as lines of text."""

from __future__ import annotations

import collections
from collections.abc import Iterator

from .stages import Outcome, Record

FORMAT, VERSION = "gpuclust GPU check", 1
EMULATED = "These times are the emulator's, on the CPU. They are not those of a GPU."
COLUMNS = "total", "kernels", "transfers", "host"


def _machine(outcomes: list[Outcome]) -> Record:
    """Return what the first stage found out, if it got that far."""
    return outcomes[0].cases[0] if outcomes[0].status == "passed" else {}


def content(outcomes: list[Outcome], quick: bool, seconds: float, finished: bool) -> Record:
    """Return what the JSON file holds after these stages."""
    emulated = _machine(outcomes).get("emulated")
    return {
        "format": FORMAT,
        "version": VERSION,
        "quick": quick,
        "emulated": emulated,
        "note": EMULATED if emulated else None,
        "finished": finished,
        "passed": finished and not any(outcome.is_failure for outcome in outcomes),
        "seconds": seconds,
        "stages": [outcome._asdict() for outcome in outcomes],
    }


def stage_lines(outcome: Outcome) -> Iterator[str]:
    """Say how a stage ended, and which of its cases failed."""
    line = f"{outcome.name:<32}{outcome.status:<10}{outcome.seconds:>6.1f} s  {outcome.detail}"
    yield line.rstrip()
    for case in outcome.cases:
        if not case["passed"] and outcome.is_failure:
            yield f"    {case['case']}: {case['error'].splitlines()[0]}"


def _timing_lines(timings: list[Record]) -> Iterator[str]:
    headings = "".join(f"{column:>11}" for column in COLUMNS)
    yield f"{'Seconds':<20}{'':>25}{headings}{'longest launch':>16}{'one core is slower':>20}"
    for timing in timings:
        amount = f"{timing['amount']:,} {timing['unit']}"
        seconds = "".join(f"{timing['seconds'][column]:>11.4f}" for column in COLUMNS)
        line = f"{timing['case']:<20}{amount:>25}{seconds}{timing['longest_launch_seconds']:>16.4f}"
        if one_core := timing["one_core_per_second"]:
            line += f"{timing['amount'] / timing['seconds']['total'] / one_core:>19,.0f}x"
        yield line


def closing_lines(outcomes: list[Outcome], seconds: float) -> Iterator[str]:
    """Name the device, set the benchmarks side by side, and count the stages."""
    machine = _machine(outcomes)
    if machine.get("emulated"):
        yield f"No kernel ran on a GPU: {machine['why_no_gpu'] or 'the emulator was asked for'}."
        yield EMULATED
    elif machine:
        yield f"On {machine['hardware']['device']}, beside {machine['hardware']['processor']}."
    timings = [case for outcome in outcomes for case in outcome.cases if "timed_on" in case]
    if timings:
        yield from _timing_lines(timings)
    counts = collections.Counter(outcome.status for outcome in outcomes)
    verdict = "FAILED" if any(outcome.is_failure for outcome in outcomes) else "Passed"
    stages = ", ".join(f"{count} {status}" for status, count in counts.items())
    yield f"\n{verdict} in {seconds:.0f} s. Stages: {stages}."
