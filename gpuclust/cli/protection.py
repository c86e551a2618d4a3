"""What a command may replace in its output folder: only its own earlier results, unchanged."""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path

from ..fleet.export.sources import find_inputs
from ..results.folder import ResultsFolder
from ..results.names import MODEL, OUTPUTS

COSTLY_TREE_STEPS = 1e11  # pairs times steps: about ten seconds on two cores
REMEDY = "Choose another --out, or move it away."


def require_writable(out: Path, command: str) -> None:
    """Refuse a folder that cannot take the results."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    for path in (out / name for name in OUTPUTS[command]):
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)) or path.is_dir():
            raise ValueError(f"cannot write {path}. Choose another --out.")


def protect_inputs(out: Path, command: str, source: Path) -> None:
    """Refuse to replace a file that is read, by whatever name, link or pattern."""
    source = source.expanduser()
    if source.is_dir() and out.resolve().is_relative_to(source.resolve()):
        raise ValueError(f"{out} is in the input folder, {source}. Choose another --out.")
    with contextlib.suppress(FileNotFoundError):  # reading it will say so
        inputs, _ = find_inputs(source)
        for path in (out / name for name in OUTPUTS[command]):
            if path.exists() and any(map(path.samefile, inputs)):
                article = "the" if len(inputs) == 1 else "an"
                raise ValueError(f"{path} is {article} input file. Choose another --out.")


def obstacle(out: Path, command: str) -> str | None:
    """Say why the command's results cannot go in the folder, if there is a reason."""
    origin_of, names = functools.cache(ResultsFolder(out).origin), OUTPUTS[command]
    # Replacing only some of another command's files would leave a mixture.
    for other, theirs in OUTPUTS.items():
        if other != command and set(theirs) & set(names):
            for name in theirs:
                if (origin := origin_of(name)) and origin.command == other:
                    return f"{out} holds another command's results ({other}), such as {out / name}"
    for name in names:
        if (origin := origin_of(name)) and not origin.is_intact:
            return f"{out / name} has changed since gpuclust wrote it"
        if origin is None and os.path.lexists(out / name):
            return f"{out / name} is not known to be an unchanged result of gpuclust {command}"
    return None


def protect_costly_tree(out: Path, method: str) -> None:
    """Refuse to replace a tree that took long by a model without one, which cannot be recut."""
    from ..cluster.hierarchy import Hierarchy
    from ..cluster.model_file import read_model
    from ..distance.tiling import n_pairs

    if not (path := out / MODEL).exists() or not isinstance(model := read_model(path), Hierarchy):
        return
    n_meters, n_steps = model.fleet.matrix.shape
    if n_pairs(n_meters) * model.distance.measure.on(n_steps).work(n_steps) > COSTLY_TREE_STEPS:
        raise ValueError(
            f"{path} holds the tree of {n_meters:,} meters, which took long to build, and "
            f"{method} would replace it. {REMEDY}"
        )
