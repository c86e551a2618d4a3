"""Writing files so that a failure leaves the old ones, or none."""

from __future__ import annotations

import contextlib
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.{suffix}")


@contextlib.contextmanager
def _drafting(draft: Path) -> Iterator[BinaryIO]:
    with draft.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    draft = _beside(path, "part")
    try:
        with _drafting(draft) as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_together(writers: dict[Path, Callable[[BinaryIO], object]]) -> None:
    """Replace all of the files, or none.

    The old ones all step aside before any new one takes its place, so that even a killed process
    leaves no mixture.
    """
    drafts = {path: _beside(path, "part") for path in writers}
    olds = {path: _beside(path, "old") for path in writers if os.path.lexists(path)}
    try:
        for path, write in writers.items():
            with _drafting(drafts[path]) as file:
                write(file)
        try:
            for source, target in [
                *olds.items(),
                *((draft, path) for path, draft in drafts.items()),
            ]:
                source.replace(target)
        except BaseException:
            for path in (path for path, draft in drafts.items() if not draft.exists()):
                path.unlink()
            for path in (path for path, old in olds.items() if os.path.lexists(old)):
                olds[path].replace(path)
            raise
        for old in olds.values():
            old.unlink()
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
