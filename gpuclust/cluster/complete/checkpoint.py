"""Saving the merges so far, and then the finished tree until its caller has no more need of it.

Any merges of the true tree are a state from which to go on.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import sys
import tempfile
import time
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...backend.protocol import Array
from ...distance.space import Space
from ...files import replacing

FORMAT, VERSION = "gpuclust checkpoint", 1
_FAULTS = OSError, ValueError, LookupError, EOFError, TypeError, zipfile.BadZipFile, zlib.error


class _Saved(NamedTuple):
    """A checkpoint's content."""

    fingerprint: str
    is_finished: bool
    arrays: dict[str, Array]


def _fingerprint(space: Space, method: str) -> str:
    """Digest all that decides the tree: the prepared readings, the formula and the linkage."""
    formula = space.formula
    terms = int(formula.kind), formula.amount_weight, formula.shape_weight, space.dtype.str
    band = () if formula.band is None else (formula.band,)
    linkage = () if method == "complete" else (method,)
    parameters = terms, space.n_meters, space.n_steps, *band, *linkage
    digest = hashlib.sha256(repr(parameters).encode())
    for array in (formula.weights, space.host.values, space.host.shapes):
        digest.update(array.data)
    return digest.hexdigest()


def _read(path: Path) -> _Saved | None:
    """Return the checkpoint in a file, or None if there is no such file or it is anything else."""
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
            header = json.loads(str(saved["header"]))
            if (header["format"], header["version"]) != (FORMAT, VERSION):
                return None
            arrays = {name: saved[name] for name in saved if name != "header"}
        return _Saved(header["fingerprint"], bool(arrays.pop("is_finished", False)), arrays)
    except _FAULTS:
        return None


def _is_another_users(path: Path) -> bool:
    return sys.platform != "win32" and os.path.lexists(path) and path.lstat().st_uid != os.getuid()


class Checkpoint:
    """The file of one run. Unfinished work is saved only once that has lasted `after` seconds."""

    def __init__(self, path: Path, after: float) -> None:
        if os.path.lexists(path) and _read(path) is None:
            raise ValueError(f"{path} is not a readable gpuclust checkpoint. Move or delete it.")
        self.path = path
        self.finished_in: Path | None = None
        self._after = after
        self._due = 0.0
        self._fingerprint: str | None = None

    def _places(self) -> Iterator[Path]:
        """Yield the path, then one for when that is taken, then one for when its disk is full."""
        assert self._fingerprint is not None
        yield self.path
        yield self.path.with_stem(f"{self.path.stem}-{self._fingerprint[:8]}")
        with contextlib.suppress(FileNotFoundError):  # there is no writable temporary folder
            spare = Path(tempfile.gettempdir(), f"gpuclust-{self._fingerprint[:32]}.npz")
            if not _is_another_users(spare):
                yield spare

    def _own_files(self) -> dict[Path, _Saved]:
        found = {path: _read(path) for path in self._places()}
        return {
            path: saved
            for path, saved in found.items()
            if saved and saved.fingerprint == self._fingerprint
        }

    def resume(self, space: Space, method: str) -> dict[str, Array] | None:
        """Start a run. Returns the most advanced arrays saved for these readings and parameters."""
        if not (self.path.parent.is_dir() and os.access(self.path.parent, os.W_OK)):
            raise ValueError(
                f"cannot write a checkpoint in {self.path.parent}: no such writable folder"
            )
        self._fingerprint = _fingerprint(space, method)
        self._due = time.monotonic() + self._after
        if own := self._own_files():
            path = max(own, key=lambda path: sum(map(len, own[path].arrays.values())))
            self.finished_in = path if own[path].is_finished else None
            return own[path].arrays
        if other := _read(self.path):
            message = (
                f"{self.path} is a checkpoint of other readings or parameters; starting afresh"
            )
            if other.is_finished:
                message += ". It holds a finished tree, and stays until you delete it."
            warnings.warn(message, stacklevel=2)
        return None

    def _may_replace(self, path: Path, is_due: bool) -> bool:
        """Another run's work gives way only if it is unfinished, and this run is a long one."""
        if not os.path.lexists(path):
            return True
        if (saved := _read(path)) is None:
            return False
        return saved.fingerprint == self._fingerprint or (is_due and not saved.is_finished)

    def save(self, arrays: Mapping[str, Array], is_finished: bool) -> None:
        """Replace the file. A failure must not end the run that it is meant to protect."""
        is_due = time.monotonic() >= self._due
        if self.finished_in or not (is_due or is_finished):
            return
        header = {"format": FORMAT, "version": VERSION, "fingerprint": self._fingerprint}
        content: dict[str, Any] = {
            "header": json.dumps(header),
            "is_finished": is_finished,
            **arrays,
        }
        failure = "other files are in the way"
        for path in self._places():
            try:
                if self._may_replace(path, is_due):
                    with replacing(path) as file:
                        np.savez(file, allow_pickle=False, **content)
                    self.finished_in = path if is_finished else None
                    return
            except OSError as error:
                failure = error.strerror or str(error)
        if is_due:
            warnings.warn(f"cannot save the checkpoint {self.path}: {failure}", stacklevel=2)

    def remove(self) -> None:
        """Delete this run's files."""
        if self._fingerprint is not None:
            for path in self._own_files():
                path.unlink(missing_ok=True)


@contextlib.contextmanager
def checkpointing(
    path: str | os.PathLike[str] | None, after: float = 0
) -> Iterator[Checkpoint | None]:
    """Yield the checkpoint at `path`, if any, and delete it once the whole block has succeeded."""
    if path is None:
        yield None
        return
    checkpoint = Checkpoint(Path(path), after)
    try:
        yield checkpoint
    except BaseException as error:
        if checkpoint.finished_in:
            error.add_note(
                f"The finished tree is kept in {checkpoint.finished_in}, so repeating the run "
                "will not build it again."
            )
        raise
    checkpoint.remove()
