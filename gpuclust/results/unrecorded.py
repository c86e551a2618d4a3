"""Recognising the results of gpuclust 0.3 and earlier, which have no record.

Their formats are frozen, so they can be matched exactly. A header alone proves little, as users
copy it, so the tables must also agree with each other, with the model and with the report.
"""

from __future__ import annotations

import contextlib
import html
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..archive import open_model_file
from .names import MODEL, OUTPUTS, REPORT

WRITING_SECONDS = 600  # a file that changed this long after the others was edited
_STATUSES = np.array(["ok", "filled", "constant", "zero", "gaps", "empty"])
_N_CLUSTERED_STATUSES = 3
_HEADERS = {
    ("cluster", "labels.csv"): "meter_id,cluster,status",
    ("cluster", "profiles.csv"): "cluster,year,meters,steps,total,max,min,mean,sd"
    r"(,peak_\w+,trough_\w+)+,correlation_mean,correlation_sd,change,trend,description",
    ("assign", "labels.csv"): "meter_id,cluster,status,distance(,nearest_meter)?,unusual",
    ("compare", "comparison.csv"): "method,sizes,largest,amount,shape,stability,seconds",
    ("compare", "labels_by_method.csv"): r"meter_id,status(,(hierarchical|kme\w+)(:\w+)?)+",
    ("tricluster", "triclusters.csv"): r"tricluster,description(,[^,]+){3},msr3d,lsl,msl,grq,"
    "peq,spq,triq,random_triq,random_sd,shuffled_triq,beats_chance",
    ("tricluster", "members.csv"): "tricluster,axis,position,label",
    ("timepoints", "labels.csv"): "time,cluster",
    ("timepoints", "rules.csv"): "cluster,name,rule,share,mean",
}
_TITLES = {
    "cluster": r"meters? in \d+ cluster",
    "tricluster": "triclusters? of",
    "timepoints": "kinds? of time",
}

type Tables = dict[str, pd.DataFrame]


def _require(is_so: object) -> None:
    if not is_so:
        raise ValueError("the files are not as a command wrote them")


def _read_table(path: Path, header: str) -> pd.DataFrame:
    with path.open("rb") as file:
        _require(re.fullmatch(f"{header}\n", file.readline(4096).decode()))
    table = pd.read_csv(path, dtype=str, keep_default_na=False).fillna("")
    for column in {"cluster", "tricluster"} & set(table):
        _require(table[column].str.fullmatch(r"-?\d+").all())
    return table


def _read_report(path: Path, command: str) -> str:
    page = path.read_text(encoding="utf-8")
    _require(re.search(f"<title>[^<]*{_TITLES[command]}", page))
    _require(re.search(r"<footer>Made by gpuclust 0\.[^<]*</footer>\s*</main>", page))
    _require(page.rstrip().endswith("</html>"))
    return html.unescape(page).lower()


def _sizes(clusters: pd.Series) -> dict[str, int]:
    return {str(name): n for name, n in clusters[~clusters.isin(["", "-1"])].value_counts().items()}


def _check_labels(labels: pd.DataFrame, header: Any, arrays: Mapping[str, Any]) -> None:
    """The meters must be the model's, and the clusters its own or a cut of its tree."""
    from scipy.cluster.hierarchy import leaves_list

    ids = [re.sub(r"^(?=[=+\-@\t\r])", "'", str(id_)) for id_ in header["names"]["ids"]]
    _require(labels["meter_id"].tolist() == ids)
    _require(labels["status"].tolist() == _STATUSES[arrays["statuses"]].tolist())
    clusters = labels["cluster"].astype(int).to_numpy()
    _require(np.array_equal(clusters >= 0, arrays["statuses"] < _N_CLUSTERED_STATUSES))
    clusters = clusters[clusters >= 0]
    if "linkage" not in arrays:
        _require(np.array_equal(clusters, arrays["labels"]))
    elif len(clusters) > 1:
        # Each cluster but the peeled one is a branch, and so one run of the dendrogram's leaves.
        in_order = clusters[leaves_list(arrays["linkage"])]
        runs = in_order[np.diff(in_order, prepend=-1) != 0]
        first = int(header["peel"] > 0)
        _require(sorted(runs[runs >= first]) == [*range(first, first + header["choice"][0])])


def _check_cluster(folder: Path, names: list[str], tables: Tables) -> None:
    labels, profiles = tables.get("labels.csv"), tables.get("profiles.csv")
    if labels is not None and profiles is not None:
        sizes = dict(zip(profiles["cluster"], profiles["meters"].astype(int)))
        _require(sizes == _sizes(labels["cluster"]))
    if MODEL not in names:
        _require(labels is None or profiles is not None)
        return
    estimators = "HierarchicalClustering", "KMedoids", "KMeans"
    with open_model_file(folder / MODEL, *estimators) as (header, arrays):
        # Python's `save` leaves no other file, and no account of an export.
        _require(len(names) > 1 and header["source"])
        if labels is not None:
            _check_labels(labels, header, arrays)


def _check_timepoints(folder: Path, names: list[str], tables: Tables) -> None:
    if MODEL not in names:
        _require("labels.csv" not in tables or "rules.csv" in tables)
        return
    with open_model_file(folder / MODEL, "TimePointClustering") as (header, arrays):
        _require(set(header["parameters"]) == {"cp", "window"})  # Python's `save` has more
        if "labels.csv" in tables:  # the times of one calendar cell share a cluster
            clusters = tables["labels.csv"]["cluster"]
            _require(clusters.groupby(arrays["cells"]).nunique().max() == 1)


def _check_compare(methods: pd.DataFrame, labels: pd.DataFrame) -> None:
    _require(list(labels)[2:] == methods["method"].tolist())
    for method, sizes in zip(methods["method"], methods["sizes"]):
        _require(sorted(map(int, sizes.split())) == sorted(_sizes(labels[method]).values()))


def _check_assign(labels: pd.DataFrame) -> None:
    _require(labels["status"].isin(_STATUSES).all())
    _require(labels["unusual"].isin(["True", "False"]).all())
    _require((labels["cluster"] == "-1").equals(labels["distance"] == ""))
    if "nearest_meter" in labels:
        _require(labels.groupby("nearest_meter")["cluster"].nunique().max() == 1)


def _check(folder: Path, command: str, names: list[str]) -> None:
    times = [(folder / name).stat().st_mtime for name in names]
    _require(max(times) - min(times) < WRITING_SECONDS)
    tables = {
        name: _read_table(folder / name, _HEADERS[command, name])
        for name in names
        if name not in (MODEL, REPORT)
    }
    if REPORT in names:  # it quotes the tables' words
        page = _read_report(folder / REPORT, command)
        for table in tables.values():
            for column in {"description", "rule", "name"} & set(table):
                _require(all(words.lstrip("'").lower() in page for words in table[column]))
    match command:
        case "cluster":
            _check_cluster(folder, names, tables)
        case "timepoints":
            _check_timepoints(folder, names, tables)
        case "compare" if len(tables) == 2:
            _check_compare(tables["comparison.csv"], tables["labels_by_method.csv"])
        case "assign":
            _check_assign(tables["labels.csv"])


def unrecorded_results(folder: Path, command: str) -> list[str]:
    """Name the files of a command's earlier results in a folder: all that remain, or none."""
    names = [name for name in OUTPUTS[command] if (folder / name).is_file()]
    with contextlib.suppress(OSError, ValueError, LookupError):
        _require(names)
        _check(folder, command, names)
        return names
    return []
