"""Count the tile kernel's sm_90 instructions a pair: ``python -m bench.instructions``."""

import math

import numpy as np

from gpuclust.backend.cuda.tile import choose_variant
from gpuclust.distance.metrics import Measure
from tests import nvrtc


def executed(binary, variant):
    """Count the code once, and the loops over steps again for every further turn."""
    block = int(variant.amount.rstrip(">").split(",")[-1])
    n_blocks, n_stages = (math.ceil(variant.n_steps / steps) for steps in (block, variant.stage))
    loops = sorted(binary.loops(), key=lambda span: span[1] - span[0])
    inner, *outer = (span for span in loops if binary.count(*span)["FMNMX"])
    turns = {inner: n_blocks - n_stages - (not outer)} | dict.fromkeys(outer, n_stages - 1)
    counts = binary.count()
    for span, extra in turns.items():
        counts.update({op: count * extra for op, count in binary.count(*span).items()})
    return counts


def main():
    print("steps  registers  stack  min/max  all")
    for n_steps in (36, 48, 336, 365):
        formula = Measure("rdpc", 0.2).on(n_steps).formula(np.dtype(np.float32))
        variant = choose_variant(formula, n_steps)
        binary = nvrtc.build("tile", f"distances<{variant}>", 90)
        counts, pairs = executed(binary, variant), variant.rows * variant.columns
        print(
            f"{n_steps:5} {binary.registers:10} {binary.stack_bytes:6} "
            f"{counts['FMNMX'] / pairs:8.0f} {counts.total() / pairs:5.0f}"
        )


if __name__ == "__main__":
    main()
