"""``gpuclust bench``."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from . import options

QUICK_SIZE = 0.01


def bench(
    out: Annotated[
        Path | None, Option(metavar="FILE", help="For the JSON. Default: bench-DATE-TIME.json.")
    ] = None,
    compare: Annotated[
        tuple[Path, Path] | None,
        Option(metavar="A B", help="Set two such files side by side, and run nothing."),
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="Check everything on tiny jobs. The rates mean little.")
    ] = False,
    backend: options.Backend = None,
) -> None:
    """Time the distances, linkage and TriGen beside their baselines, in about a minute."""
    from ..backend import get_backend
    from ..benchmark import record
    from ..benchmark.cases import run_cases
    from ..benchmark.file import may_replace, save_run
    from .protection import REMEDY

    if compare is not None:
        print(*record.comparison_lines(*compare), sep="\n")
        return
    out = out or Path(time.strftime("bench-%Y%m%d-%H%M%S.json"))
    if out.is_dir() or not os.access(out.parent, os.W_OK):
        raise ValueError(f"cannot write {out}. Choose another --out.")
    if not may_replace(out):
        raise ValueError(f"{out} is not an unchanged result of gpuclust bench. {REMEDY}")
    started, chosen = time.perf_counter(), get_backend(backend)
    starting = time.perf_counter() - started
    print(f"{chosen.info.name}: {chosen.info.device}; ready in {starting:.2f} s\n")
    print(record.HEADING)
    timings = []
    for timing in run_cases(chosen, QUICK_SIZE if quick else 1):
        print(record.timing_line(timing), flush=True)
        timings.append(timing._asdict())
    content = record.describe_machine(chosen, get_backend("cpu").info.device)
    content |= {"quick": quick, "start_seconds": starting, "timings": timings}
    out = save_run(content, out)
    print("\nEvery result was checked. A first call compiles or loads; the rates leave that out.")
    print(f"Wrote {out}")
