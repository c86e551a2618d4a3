"""Check every CUDA kernel against the CPU, run compute-sanitizer, and time the main jobs."""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from gpuclust.files import replacing

from . import summary
from .plan import plan_stages, probe_stage
from .stages import Outcome, run_stage

DEADLINE_SECONDS = 510  # leaves half a minute of the nine for starting and for ending a stage


def _options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument(
        "--quick",
        action="store_true",
        help="fewer checks and tiny benchmarks; on the emulator if there is no GPU",
    )
    parser.add_argument("--emulator", action="store_true", help="use it even if there is a GPU")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="run only the stages with TEXT in their names"
    )
    parser.add_argument(
        "--deadline",
        type=float,
        default=DEADLINE_SECONDS,
        metavar="SECONDS",
        help="for the whole run (default: %(default)s)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(time.strftime("bench-gpu-%Y%m%d-%H%M%S.json")),
        metavar="FILE",
        help="for the JSON (default: bench-gpu-DATE-TIME.json)",
    )
    options = parser.parse_args(arguments)
    if options.out.is_dir() or not os.access(options.out.parent, os.W_OK):
        parser.error(f"cannot write {options.out}. Choose another --out.")
    return options


def main(arguments: list[str] | None = None) -> int:
    """Run the stages one after another, and return the exit status."""
    options = _options(arguments)
    started = time.monotonic()
    deadline = started + options.deadline
    outcomes: list[Outcome] = []

    def record(outcome: Outcome, is_last: bool) -> None:
        """Write the file after every stage, in case the machine does not survive the next."""
        outcomes.append(outcome)
        content = summary.content(outcomes, options.quick, time.monotonic() - started, is_last)
        with replacing(options.out) as file:
            file.write(json.dumps(content, indent=1).encode())
        print(*summary.stage_lines(outcome), sep="\n", flush=True)

    with tempfile.TemporaryDirectory() as builds:
        os.environ.setdefault("GPUCLUST_EMULATOR_CACHE", builds)
        device = "emulator" if options.emulator else "any" if options.quick else "cuda"
        probe = run_stage(probe_stage(device), deadline)
        stages = []
        if probe.status == "passed":
            planned = plan_stages(probe.cases[0]["emulated"], options.quick)
            stages = [stage for stage in planned if options.only in stage.name]
            if not stages:
                names = ", ".join(stage.name for stage in planned)
                sys.exit(f"no stage has {options.only!r} in its name. They are: {names}")
        record(probe, is_last=not stages)
        for stage in stages:
            record(run_stage(stage, deadline), is_last=stage is stages[-1])
    print("", *summary.closing_lines(outcomes, time.monotonic() - started), sep="\n")
    print(f"Wrote {options.out}")
    return 1 if any(outcome.is_failure for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
