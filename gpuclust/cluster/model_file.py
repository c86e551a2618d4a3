"""A fitted hierarchy as a file."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..archive import open_model_file, write_model_file
from ..backend.protocol import Array
from ..distance.precision import requested_dtype
from ..fleet.axis import Axis
from ..fleet.gaps import GapModel
from .admission import STATUSES, ZERO, Admitted, Rules
from .hierarchy import Hierarchy
from .linkage import METHODS, Settings, Tree
from .peel import peel_share

ESTIMATOR = "HierarchicalClustering"


def _plain(value: Any) -> Any:
    """Make JSON of a NumPy number or array, and text of any other label."""
    if isinstance(value, np.ndarray | np.number):
        return value.tolist()
    return value if isinstance(value, str | numbers.Real | list | tuple) else str(value)


def write_model(model: Hierarchy, file: BinaryIO) -> None:
    """Write all that `predict`, another cut and the report need, but nothing about this machine."""
    fleet, rules, settings = model.fleet, model.fleet.rules, model.settings
    header = {
        "n_clusters": _plain(model.wanted),
        "choice": model.choice,
        "peel": model.peel,
        "min_coverage": rules.min_coverage,
        "settings": {
            **{
                name: _plain(getattr(settings, name)) for name in ("method", "metric", "alpha", "p")
            },
            "weights": _plain(np.asarray(settings.weights)),
            "dtype": settings.dtype and requested_dtype(settings.dtype).name,
        },
        "alpha": model.tree.alpha,
        "correlation_share": model.tree.correlation_share,
        "steps": {"is_named": rules.axis.is_named, "seconds": int(rules.axis.seconds)},
        "cycles": rules.gaps.cycles,
        "source": model.source,
    }
    lists = {"ids": [*map(_plain, fleet.ids.astype(object))], "steps": rules.axis.names}
    arrays = {"readings": fleet.matrix, "linkage": model.tree.matrix, "statuses": fleet.statuses}
    arrays |= {"used": rules.used, "pattern": rules.gaps.pattern}
    if rules.axis.wall is not None:
        arrays["wall"] = rules.axis.wall
    write_model_file(file, ESTIMATOR, header | {"names": lists}, arrays)


def _is_tree(tree: Array, n_leaves: int) -> bool:
    children = tree[:, :2]
    return (
        tree.shape == (n_leaves - 1, 4)
        and np.array_equal(np.sort(children, axis=None), np.arange(2 * n_leaves - 2))
        and bool((children.max(axis=1, initial=0) < n_leaves + np.arange(n_leaves - 1)).all())
    )


def _check(model: Hierarchy) -> None:
    """Compiled code trusts its arrays, so a file must not be able to put them out of step."""
    fleet, rules = model.fleet, model.fleet.rules
    n_steps = len(rules.axis.names)
    model.settings.get_metric(len(rules.used), model.tree.alpha)
    if not (
        fleet.ids.shape == fleet.statuses.shape
        and fleet.statuses.dtype == np.uint8
        and fleet.statuses.max() < len(STATUSES)
        and fleet.matrix.shape == ((fleet.statuses < ZERO).sum(), len(rules.used))
        and fleet.matrix.dtype in (np.float32, np.float64)
        and np.isfinite(fleet.matrix).all()
        and np.array_equal(np.arange(n_steps)[rules.used], np.unique(rules.used))
        and rules.gaps.pattern.shape == (n_steps,)
        and all(lag > 0 for lag in rules.gaps.cycles)
        and (rules.axis.wall is None or rules.axis.wall.shape == (n_steps,))
        and model.settings.method in METHODS
        and _is_tree(model.tree.matrix, len(fleet.matrix))
    ):
        raise ValueError("its parts do not fit together")


def hierarchy_from(header: Any, arrays: Mapping[str, Any]) -> Hierarchy:
    """Rebuild a fit from an open model file."""
    names = header["names"]
    axis = Axis([*map(str, names["steps"])], wall=arrays.get("wall"), **header["steps"])
    gaps = GapModel(arrays["pattern"].astype(np.float64), [*map(int, header["cycles"])])
    rules = Rules(axis, arrays["used"], gaps, float(header["min_coverage"]))
    ids = np.fromiter(
        (tuple(id_) if isinstance(id_, list) else id_ for id_ in names["ids"]), object
    )
    if all(type(id_) is int and abs(id_) < 2**63 for id_ in ids):
        ids = ids.astype(np.int64)
    fleet = Admitted(ids, arrays["statuses"], np.ascontiguousarray(arrays["readings"]), rules)
    tree = Tree(arrays["linkage"].astype(np.float64), header["alpha"], header["correlation_share"])
    given = header["settings"]
    settings = Settings(
        *(given[name] for name in ("method", "metric", "alpha", "p", "weights", "dtype"))
    )
    peel, source = peel_share(header["peel"]), dict(header["source"])
    model = Hierarchy(fleet, tree, settings, peel, header["n_clusters"], source)
    _check(model)
    k, reason = header["choice"]
    model.keep_choice(k, reason)
    return model


def read_model(path: Path) -> Hierarchy:
    """Open a model file."""
    with open_model_file(path, ESTIMATOR) as (header, arrays):
        return hierarchy_from(header, arrays)
