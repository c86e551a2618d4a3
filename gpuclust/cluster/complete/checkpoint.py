"""Saving the merges so far. Any merges of the true tree are a state from which to go on."""

from __future__ import annotations

import hashlib
import json
import os
import time
import warnings
import zipfile
from pathlib import Path

import numpy as np

from ...backend.protocol import Edges
from ...distance.space import Space
from ...files import replacing

FORMAT, VERSION = "gpuclust checkpoint", 1


def _fingerprint(space: Space) -> str:
    """Digest all that decides the tree: the prepared readings, and the formula."""
    formula = space.formula
    terms = int(formula.kind), formula.amount_weight, formula.shape_weight, space.dtype.str
    band = () if formula.band is None else (formula.band,)
    digest = hashlib.sha256(repr((terms, space.n_meters, space.n_steps, *band)).encode())
    for array in (formula.weights, space.host.values, space.host.shapes):
        digest.update(array.data)
    return digest.hexdigest()


class Checkpoint:
    """The file of one run, written only once that has lasted `after` seconds."""

    def __init__(self, path: Path, after: float, space: Space) -> None:
        self.path, self._due = path, time.monotonic() + after
        self._header = {"format": FORMAT, "version": VERSION, "fingerprint": _fingerprint(space)}
        self._is_ours = False
        if not os.access(self.path.parent, os.W_OK):
            raise ValueError(
                f"cannot write a checkpoint in {self.path.parent}: no such writable folder"
            )

    def load(self) -> Edges | None:
        """Return the saved merges, if they are for these readings and parameters."""
        if not self.path.exists():
            return None
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
                header = json.loads(str(saved["header"]))
                merges = Edges(*(saved[name] for name in Edges._fields))
        except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{self.path} is not a readable gpuclust checkpoint. Move or delete it."
            ) from error
        if header != self._header:
            message = (
                f"{self.path} is a checkpoint of other readings or parameters; starting afresh"
            )
            warnings.warn(message, stacklevel=2)
            return None
        self._is_ours = True
        return merges

    def save(self, merges: Edges) -> None:
        """Replace the file."""
        if time.monotonic() >= self._due:
            with replacing(self.path) as file:
                np.savez(file, header=json.dumps(self._header), **merges._asdict())
            self._is_ours = True

    def remove(self) -> None:
        """Delete the file of a finished run."""
        if self._is_ours:
            self.path.unlink(missing_ok=True)
