"""numba compilation with a disk cache that is safe to share and optional to have."""

from __future__ import annotations

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import event

import gpuclust

from .kernel_cache import KernelCache


@functools.cache
def _sources_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


def build_name() -> str:
    """Name this gpuclust exactly: its version, and a digest of its sources."""
    return f"{gpuclust.__version__} ({_sources_digest()})"


def compiled(function: Callable[..., Any], *variant: object) -> Callable[..., Any]:
    """Compile `function` on its first call, to run without the GIL.

    The name selects the cache file. Each `variant` gets its own, as processes that add to one file
    at the same time can mix up its entries. The digest is there because numba does not notice
    edits to the files that a function draws on.
    """
    parts = (function.__name__, _sources_digest(), *variant)
    function.__qualname__ = "_".join(map(str, parts))
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        dispatcher._cache = KernelCache(function)  # as `enable_caching` does with numba's own
    return dispatcher


@contextlib.contextmanager
def on_compiling(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once, if a function has to be compiled because no cache has it."""
    waiting = [notify]

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            with contextlib.suppress(IndexError):
                waiting.pop()()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def subroutine(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Make `function` callable from compiled code only, which spares compiling a Python entry."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return numba.njit(**options)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `subroutine`, but always inlined, so that vectors stay in registers."""
    return subroutine(function, forceinline=True)
