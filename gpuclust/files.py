"""Writing files so that a failure leaves the old ones, or none.

A file is written as a hidden ``.NAME.TOKEN.part``. Where several are replaced together, the old
ones step aside as ``.NAME.TOKEN.old``. All the files of one write share a random token.
"""

from __future__ import annotations

import collections
import contextlib
import os
import re
import secrets
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

type Writer = Callable[[BinaryIO], object]

LOCK_WAIT = 2  # seconds; a process that tidies the folder holds its lock for far less
ABANDONED_AFTER = 3600  # seconds without a change, for folders that cannot be locked
_LEFTOVER = re.compile(r"\.(?P<name>.+)\.(?P<token>[0-9a-f]{8})\.(part|old)")


def _beside(path: Path, token: str, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{token}.{suffix}")


def _lock(folder: Path, held: contextlib.ExitStack, *, exclusive: bool) -> None:
    """Lock a folder until `held` closes or the process dies, which is what tells live from killed.

    Raises BlockingIOError if the folder is in use, and another OSError if it cannot be locked.
    """
    if sys.platform == "win32":
        raise OSError("Windows has no locks on folders")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    held.callback(os.close, descriptor)
    fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)


@contextlib.contextmanager
def _writing_in(folder: Path) -> Iterator[str]:
    """Yield a token for a write, and meanwhile keep `tidy` out of the folder."""
    deadline = time.monotonic() + LOCK_WAIT
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            while time.monotonic() < deadline:
                try:
                    _lock(folder, held, exclusive=False)
                    break
                except BlockingIOError:
                    time.sleep(LOCK_WAIT / 40)
        yield secrets.token_hex(4)


def _recover(paths: Collection[Path], token: str) -> None:
    """Undo a killed write or, if new files had begun to take their places, finish it."""
    drafts = {path: _beside(path, token, "part") for path in paths}
    olds = {path: old for path in paths if os.path.lexists(old := _beside(path, token, "old"))}
    had_begun = any(os.path.lexists(path) and not drafts[path].exists() for path in olds)
    for path, old in olds.items():
        if not os.path.lexists(path):
            (drafts[path] if had_begun and drafts[path].exists() else old).replace(path)
    for leftover in (*drafts.values(), *olds.values()):
        leftover.unlink(missing_ok=True)


def tidy(folder: Path, names: Collection[str]) -> None:
    """Clear up after processes that were killed while they wrote files with these names."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as held:
        try:
            _lock(folder, held, exclusive=True)
            is_locked = True
        except BlockingIOError:
            return
        except OSError:
            is_locked = False
        writes = collections.defaultdict(list)
        for match in filter(None, map(_LEFTOVER.fullmatch, os.listdir(folder))):
            writes[match["token"]].append(match)
        for token, matches in writes.items():
            if not any(match["name"] in names for match in matches):
                continue
            # Stepping aside changes the folder's time, but not the file's own.
            touched = [folder, *(folder / match[0] for match in matches)]
            idle = time.time() - max(path.lstat().st_mtime for path in touched)
            if is_locked or idle > ABANDONED_AFTER:
                _recover({folder / match["name"] for match in matches}, token)


@contextlib.contextmanager
def _drafting(draft: Path) -> Iterator[BinaryIO]:
    with draft.open("x+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    tidy(path.parent, [path.name])
    with _writing_in(path.parent) as token:
        draft = _beside(path, token, "part")
        try:
            with _drafting(draft) as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _swap(drafts: dict[Path, Path], token: str) -> None:
    """Move all the old files aside before any new one takes its place, so that no mixture shows."""
    olds = {path: _beside(path, token, "old") for path in drafts if os.path.lexists(path)}
    try:
        for path, old in olds.items():
            path.replace(old)
        # `_recover` knows by a file with an old copy that this has begun, so those go first.
        for path in [*olds, *(path for path in reversed(drafts) if path not in olds)]:
            drafts[path].replace(path)
    except BaseException:
        for path, draft in drafts.items():
            if not draft.exists():
                path.unlink()
        for path, old in olds.items():
            if os.path.lexists(old):
                old.replace(path)
        raise
    for old in olds.values():
        old.unlink()


def replace_together(
    folder: Path, writers: Mapping[str, Writer], destination: Callable[[], Path]
) -> None:
    """Replace all of the named files, or none.

    They are drafted in `folder`, in order. Then `destination` names that folder or one inside it,
    and they take their places there. Of new names the last goes first, as it may describe the rest.
    """
    with _writing_in(folder) as token:
        drafts = {name: _beside(folder / name, token, "part") for name in writers}
        try:
            for name, write in writers.items():
                with _drafting(drafts[name]) as file:
                    write(file)
            chosen = destination()
            _swap({chosen / name: draft for name, draft in drafts.items()}, token)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)


def unused_name(path: Path) -> Path:
    """Return `path`, with a number added to its stem if that is taken."""
    chosen, number = path, 1
    while os.path.lexists(chosen):
        number += 1
        chosen = path.with_stem(f"{path.stem}-{number}")
    return chosen
