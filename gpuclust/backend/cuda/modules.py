"""Finding and compiling the sources in kernels/, and spelling their types."""

from __future__ import annotations

import functools
import hashlib
import os
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGE = Path(__file__).parents[2]
# Inside the package once installed, beside it in a checkout.
KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"


@functools.cache
def compiler_options() -> tuple[str, ...]:
    """Return NVRTC's options. CuPy's cache sees these but not the headers, hence the digest."""
    headers = b"".join(path.read_bytes() for path in sorted(KERNELS.glob("*.cuh")))
    digest = hashlib.sha256(headers).hexdigest()[:16]
    return "--std=c++17", "--fmad=false", f"-I{KERNELS}", f"-DHEADERS_DIGEST_{digest}"


@functools.cache
def _module(xp: Any, stem: str, name: str) -> Any:
    code = (KERNELS / f"{stem}.cu").read_text(encoding="utf-8")
    return xp.RawModule(code=code, options=compiler_options(), name_expressions=[name])


def kernel(xp: Any, stem: str, name: str) -> Any:
    """Return the template instance `name` from kernels/`stem`.cu, for the current device."""
    module = _module(xp, stem, name)
    try:
        return module.get_function(name)
    except OSError:  # CuPy could not save what it compiled, as on a full disk
        os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
        return module.get_function(name)


def c_type(dtype: np.dtype[Any]) -> str:
    """Name a float type in C++."""
    return "float" if dtype.itemsize == 4 else "double"
