"""A fleet's clusters as a file."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..archive import open_model_file, write_model_file
from ..backend.protocol import Array
from ..distance.balance import Calibrated
from ..distance.metrics import METRICS, Measure
from ..distance.precision import requested_dtype
from ..fleet.axis import Axis
from ..fleet.faults import FAULTS
from ..fleet.gaps import GapModel
from ..fleet.quality import Quality
from ..fleet.screening import find_false_readings
from .admission import STATUSES, Admitted, Rules
from .centres.partition import Centres, Partition
from .grouping import Grouping
from .hierarchy import Hierarchy
from .linkage import METHODS
from .peel import peel_share, regular_node
from .settings import Settings

ESTIMATORS = dict.fromkeys(METHODS, "HierarchicalClustering")
ESTIMATORS |= {"kmedoids": "KMedoids", "kmeans": "KMeans"}


def write_model(model: Grouping, file: BinaryIO) -> None:
    """Write what `predict` needs, and for a tree all else, but nothing about this machine."""
    fleet, rules, settings = model.fleet, model.fleet.rules, model.settings
    given: dict[str, Any] = {"method": settings.method, "metric": settings.measure.metric}
    given |= {name: np.asarray(own) for name, own in settings.measure.parameters.items()}
    header = {
        "n_clusters": model.wanted,
        "choice": model.choice,
        "peel": model.peel,
        "min_coverage": rules.min_coverage,
        "usual_peak": repr(rules.usual_peak),  # as text, since JSON has no infinity
        "settings": given | {"dtype": settings.dtype and requested_dtype(settings.dtype).name},
        "alpha": model.distance.number("alpha"),
        "sigma": model.distance.number("sigma"),
        "correlation_share": model.distance.correlation_share,
        "steps": {"is_named": rules.axis.is_named, "seconds": int(rules.axis.seconds)},
        "cycles": rules.gaps.cycles,
        "source": model.source,
        "names": {"ids": fleet.ids.astype(object).tolist(), "steps": rules.axis.names},
    }
    arrays = {"statuses": fleet.statuses, "used": rules.used, "pattern": rules.gaps.pattern}
    arrays |= {"false_readings": fleet.quality.false_readings.astype(np.uint32)}
    arrays |= {"faults": fleet.quality.faults}
    if rules.axis.wall is not None:
        arrays["wall"] = rules.axis.wall
    if isinstance(model, Hierarchy):
        arrays |= {"readings": fleet.matrix, "linkage": model.tree}
        header["regular_root"] = model.regular_root
    elif isinstance(model, Partition):
        centres, seed = model.centres, settings.random_state
        header["search"] = {
            "n_init": int(settings.n_init),
            "random_state": int(seed) if isinstance(seed, numbers.Integral) else None,
        }
        header |= {"cost": centres.cost, "usual_distance": centres.usual_distance}
        header["arithmetic"] = centres.dtype.name
        arrays |= {"readings": centres.readings, "clusters": centres.clusters}
        arrays["labels"] = centres.labels.astype(np.min_scalar_type(len(centres.clusters)))
        if centres.rows is not None:
            arrays["medoids"] = centres.rows
    write_model_file(file, ESTIMATORS[settings.method], header, arrays)


def _is_tree(tree: Array, n_leaves: int) -> bool:
    children = tree[:, :2]
    return (
        tree.shape == (n_leaves - 1, 4)
        and np.array_equal(np.sort(children, axis=None), np.arange(2 * n_leaves - 2))
        and bool((children.max(axis=1, initial=0) < n_leaves + np.arange(n_leaves - 1)).all())
    )


def _require(is_sound: object) -> None:
    """Compiled code trusts its arrays, so a file must not be able to put them out of step."""
    if not is_sound:
        raise ValueError("its parts do not fit together")


def _fleet_from(header: Any, arrays: Mapping[str, Any]) -> Admitted:
    names = header["names"]
    axis = Axis([*map(str, names["steps"])], wall=arrays.get("wall"), **header["steps"])
    gaps = GapModel(arrays["pattern"].astype(np.float64), [*map(int, header["cycles"])])
    # Files without a usual peak are of fits that screened nothing, so their new meters are judged
    # by the readings that the file holds.
    readings, n_steps = np.ascontiguousarray(arrays["readings"]), len(axis.names)
    if "usual_peak" in header:
        usual_peak = float(header["usual_peak"])
    else:
        usual_peak = find_false_readings(readings).usual_peak
    rules = Rules(axis, arrays["used"], gaps, float(header["min_coverage"]), usual_peak)
    ids = np.fromiter(
        (tuple(id_) if isinstance(id_, list) else id_ for id_ in names["ids"]), object
    )
    if all(type(id_) is int and abs(id_) < 2**63 for id_ in ids):
        ids = ids.astype(np.int64)
    quality = Quality.flawless(len(ids))
    quality.false_readings[:] = arrays.get("false_readings", 0)
    quality.faults[:] = arrays.get("faults", 0)
    fleet = Admitted(ids, arrays["statuses"], readings, rules, quality)
    _require(
        ids.shape == fleet.statuses.shape
        and fleet.statuses.dtype == np.uint8
        and fleet.statuses.max() < len(STATUSES)
        and quality.faults.max() < len(FAULTS)
        and usual_peak >= 0
        and fleet.matrix.shape[1:] == (len(rules.used),)
        and fleet.matrix.dtype in (np.float32, np.float64)
        and np.isfinite(fleet.matrix).all()
        and np.array_equal(np.arange(n_steps)[rules.used], np.unique(rules.used))
        and gaps.pattern.shape == (n_steps,)
        and all(lag > 0 for lag in gaps.cycles)
        and (axis.wall is None or axis.wall.shape == (n_steps,))
    )
    return fleet


def _root_by_net_usage(model: Hierarchy) -> int:
    """Repeat the peeling of a file that does not record it, in which exporters were low users."""
    n_least = 1 if isinstance(model.wanted, str) else model.wanted
    return regular_node(model.tree, np.zeros_like(model.usage), model.usage, model.peel, n_least)


def model_from(header: Any, arrays: Mapping[str, Any]) -> Grouping:
    """Rebuild a fit from an open model file."""
    fleet, given, (k, reason) = _fleet_from(header, arrays), header["settings"], header["choice"]
    own, n_leaves = METRICS[given["metric"]].parameters, len(fleet.rows)
    measure = Measure(given["metric"], **{name: given[name] for name in own})
    settled = dataclasses.replace(measure, **{n: header[n] for n in ("alpha", "sigma") if n in own})
    settled.on(fleet.matrix.shape[1])
    _require(ESTIMATORS[given["method"]] == header["estimator"])
    common = {
        "settings": Settings(measure, given["method"], given["dtype"], **header.get("search", {})),
        "distance": Calibrated(settled, header["correlation_share"]),
        "wanted": header["n_clusters"],
        "source": dict(header["source"]),
    }
    if given["method"] in METHODS:
        tree = arrays["linkage"].astype(np.float64)
        _require(len(fleet.matrix) == n_leaves and _is_tree(tree, n_leaves))
        hierarchy = Hierarchy(fleet=fleet, tree=tree, peel=peel_share(header["peel"]), **common)
        root = header["regular_root"] if "regular_root" in header else _root_by_net_usage(hierarchy)
        _require(type(root) is int and 0 <= root <= 2 * len(tree))
        hierarchy.keep_choice(root, k, reason)
        return hierarchy
    labels, clusters = (arrays[name].astype(np.int64) for name in ("labels", "clusters"))
    rows = arrays["medoids"] if given["method"] == "kmedoids" else None
    _require(
        labels.shape == (n_leaves,)
        and len(fleet.matrix) == k
        and np.array_equal(np.sort(clusters), np.arange(k))
        and np.array_equal(np.unique(labels), np.arange(k))
        and (rows is None or fleet.ids[rows].shape == (k,))
    )
    partition = Partition(fleet=dataclasses.replace(fleet, matrix=fleet.matrix[:0]), **common)
    figures = (
        float(header["cost"]),
        float(header["usual_distance"]),
        requested_dtype(header["arithmetic"]),
    )
    partition.centres = Centres(fleet.matrix, clusters, rows, labels, *figures, reason)
    return partition


def read_model(path: Path) -> Grouping:
    """Open a model file."""
    with open_model_file(path, *dict.fromkeys(ESTIMATORS.values())) as (header, arrays):
        return model_from(header, arrays)
