"""Compiling kernels with CuPy's NVRTC where there is no driver, and reading the result."""

import collections
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from gpuclust.backend.cuda.modules import KERNELS, compiler_options

ARCHITECTURES = (75, 80, 86, 89, 90, 100, 120)
# pip's tools come first; GPU images have them on the path instead.
TOOLS = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13" / "bin"
PATH = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
CUOBJDUMP = shutil.which("cuobjdump", path=PATH)


class Binary(NamedTuple):
    registers: int
    stack_bytes: int
    shared_bytes: int
    instructions: list  # (address, opcode, operands)

    def loops(self):
        """Return (first address, last address) for every backward branch."""
        branches = (
            (at, re.search(r"0x\w+", rest)) for at, op, rest in self.instructions if op == "BRA"
        )
        return [(int(to[0], 16), at) for at, to in branches if to and int(to[0], 16) < at]

    def count(self, first=0, last=float("inf")):
        return collections.Counter(op for at, op, _ in self.instructions if first <= at <= last)


def why_unavailable():
    try:
        import cupy

        cupy.cuda.nvrtc.getVersion()
    except (ImportError, RuntimeError) as error:
        return f"needs CuPy with NVRTC: {str(error).splitlines()[0]}"
    return None if CUOBJDUMP else "needs nvidia-cuda-cuobjdump"


def build(stem, name, architecture):
    from cupy.cuda import compiler

    # CuPy asks the driver which architectures it may target.
    targets = mock.patch.object(
        compiler, "_get_arch_for_options_for_nvrtc", lambda arch: (f"-arch=sm_{arch}", "cubin")
    )
    with targets:
        cubin, _ = compiler.compile_using_nvrtc(
            (KERNELS / f"{stem}.cu").read_text(encoding="utf-8"),
            (*compiler_options(), "-ftz=true"),  # as RawModule adds
            arch=str(architecture),
            name_expressions=[name],
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernel.cubin"
        path.write_bytes(cubin + b"\0")  # CuPy drops the last byte
        listing = subprocess.check_output(
            [CUOBJDUMP, "-res-usage", "-sass", path],
            env={"PATH": PATH},
            text=True,
        )
    usage = [int(re.search(rf"{key}:(\d+)", listing)[1]) for key in ("REG", "STACK", "SHARED")]
    lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\w+\s+)?([A-Z]\w*)(.*?);", listing)
    return Binary(*usage, [(int(at, 16), op, rest) for at, op, rest in lines if op != "NOP"])
