"""A fitted tree with its fleet, cut into clusters."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from ..distance.metrics import is_auto
from ..distance.tiling import n_pairs
from ..fleet.readings import Readings
from ..sampling import evenly
from ..threads import spans
from .admission import Admitted
from .grouping import UNUSUAL, Grouping, rank_by_usage
from .linkage import build_tree
from .peel import peel_share, regular_node
from .profiles import BATCH_READINGS
from .scores import Scores, score_cuts
from .settings import Settings
from .stability import Refits, subsamples
from .tree import branch, check_n_clusters, cut_tree

CURVE_KS = 15, 60  # the least and the most that the elbow curve covers


@dataclass(kw_only=True)
class Hierarchy(Grouping):
    """`tree` is SciPy's linkage matrix. Another `wanted` or `peel` takes no refit."""

    tree: Array

    def __post_init__(self) -> None:
        if not is_auto(self.wanted):
            check_n_clusters(self.wanted, len(self.fleet.matrix))

    @functools.cached_property
    def _size(self) -> Array:
        """Each leaf's mean absolute reading."""
        matrix = self.fleet.matrix
        if matrix.min() >= 0:
            return self.usage
        batches = spans(0, len(matrix), BATCH_READINGS // matrix.shape[1])
        return np.concatenate([np.abs(matrix[a:b]).mean(axis=1, dtype=float) for a, b in batches])

    def _regular_node(self, tree: Array, leaves: Array | slice) -> int:
        if not self.peel:
            return 2 * len(tree)
        n_least = 1 if isinstance(self.wanted, str) else self.wanted
        return regular_node(tree, self.usage[leaves], self._size[leaves], self.peel, n_least)

    @functools.cached_property
    def regular_root(self) -> int:
        """The node above the leaves that are not peeled."""
        return self._regular_node(self.tree, slice(None))

    @functools.cached_property
    def regular(self) -> tuple[Array, Array]:
        """Those leaves, and their own tree."""
        return branch(self.tree, self.regular_root)

    @functools.cached_property
    def choice(self) -> tuple[int, str | None]:
        if isinstance(self.wanted, str):
            return self.scores.choose(lambda k: self._refits_at(k).stability.mean)
        return int(self.wanted), None

    def keep_choice(self, regular_root: int, n_clusters: int, reason: str | None) -> None:
        """Take an earlier peeling and choice, which another sample or version might not repeat."""
        self.regular_root = regular_root
        check_n_clusters(n_clusters, len(self.regular[0]))
        self.choice = n_clusters, reason

    @functools.cached_property
    def isolation(self) -> Array:
        """The height at which each leaf first joins another meter or cluster."""
        heights = np.full(2 * len(self.tree) + 1, np.nan)
        heights[self.tree[:, :2].astype(np.intp)] = self.tree[:, 2:3]
        return heights[: len(self.tree) + 1]

    def most_isolated(self, count: int) -> Array:
        """Return the leaves that join the tree last, without any that has an exact match."""
        leaves = np.argsort(-self.isolation, kind="stable")[:count]
        return leaves[self.isolation[leaves] > 0]

    def labels_table(self) -> pd.DataFrame:
        return super().labels_table().assign(isolation=self.fleet.spread(self.isolation, np.nan))

    @functools.cached_property
    def leaf_labels(self) -> Array:
        (leaves, tree), labels = self.regular, np.zeros(len(self.usage), np.int64)
        cut = cut_tree(tree, self.choice[0])
        labels[leaves] = rank_by_usage(cut, self.usage[leaves])[cut] + (self.peel > 0)
        return labels

    @functools.cached_property
    def scores(self) -> Scores:
        leaves, tree = self.regular
        beyond = 0 if isinstance(self.wanted, str) else self.wanted + 3
        max_k = min(max(CURVE_KS[0], min(beyond, CURVE_KS[1])), len(leaves))

        def square(sample: Array) -> Array:
            report = self._announcer("Scoring the cuts", n_pairs(len(sample)))
            space = self._space([Readings(self.fleet.matrix[leaves[sample]])])
            return space.square(space.listing(space.host.meters), report=report)

        order = np.argsort(np.argsort(self.canonical.rows)[leaves])
        return score_cuts(tree, order, max_k, self._sample_size(1), square)

    @functools.cached_property
    def _subsample_trees(self) -> tuple[Array, list[Array], list[tuple[Array, Array]]]:
        """A sample, the places of each subsample in it, and each one's regular leaves and tree."""
        sample = evenly(self.canonical.rows, self._sample_size(3))
        places, branches = subsamples(len(sample)), []
        report = self._announcer("Measuring the stability", len(places) * n_pairs(len(places[0])))
        for number, chosen in enumerate(places):
            settings = dataclasses.replace(
                self.settings,
                measure=self.distance.measure,
                progress=lambda now, done=number: report((done + now.fraction) / len(places)),  # type: ignore[misc]
            )
            tree = build_tree(Readings(self.fleet.matrix[sample[chosen]]), settings).matrix
            branches.append(branch(tree, self._regular_node(tree, sample[chosen])))
        return sample, places, branches

    def _refits_at(self, k: int) -> Refits:
        sample, places, branches = self._subsample_trees
        labels = [np.zeros(len(chosen), np.int64) for chosen in places]
        for found, (kept, tree) in zip(labels, branches):
            found[kept] = cut_tree(tree, min(k, len(kept))) + 1
        return Refits(sample, places, labels)

    @functools.cached_property
    def refits(self) -> Refits:
        return self._refits_at(self.choice[0])

    def _landmarks(self) -> tuple[Readings, Array, float]:
        """The usual distance is the height by which nearly all meters have joined another."""
        known = self.canonical.distinct
        usual = float(np.quantile(self.isolation, UNUSUAL)) if len(self.tree) else 0.0
        return self.fleet.readings().take(known), self.leaf_labels[known], usual


def fit_hierarchy(fleet: Admitted, settings: Settings, n_clusters: Any, peel: Any) -> Hierarchy:
    """Build the tree of the admitted meters."""
    share = peel_share(peel)
    if not is_auto(n_clusters):
        check_n_clusters(n_clusters, len(fleet.matrix))
    tree = build_tree(fleet.readings(), settings)
    model = Hierarchy(
        fleet=fleet,
        settings=settings.afterwards(),
        distance=tree.distance,
        wanted=n_clusters,
        peel=share,
        tree=tree.matrix,
    )
    model.canonical = tree.canonical
    return model
