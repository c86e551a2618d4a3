"""A fitted tree with its fleet, cut into clusters."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend.protocol import Array
from ..distance.metrics import is_auto
from ..fleet.readings import Readings
from ..sampling import evenly
from .admission import Admitted
from .grouping import UNUSUAL, Grouping, rank_by_usage
from .linkage import build_tree
from .peel import peel_share, regular_branch
from .scores import Scores, score_cuts
from .settings import Settings
from .stability import Stability, measure_stability
from .tree import check_n_clusters, cut_tree

CURVE_KS = 15, 60  # the least and the most that the elbow curve covers


@dataclass(kw_only=True)
class Hierarchy(Grouping):
    """`tree` is SciPy's linkage matrix. Another `wanted` or `peel` takes no refit."""

    tree: Array

    def __post_init__(self) -> None:
        if not is_auto(self.wanted):
            check_n_clusters(self.wanted, len(self.fleet.matrix))

    @functools.cached_property
    def regular(self) -> tuple[Array, Array]:
        """The leaves that are not peeled, and their own tree."""
        n_least = 1 if isinstance(self.wanted, str) else self.wanted
        return regular_branch(self.tree, self.usage, self.peel, n_least)

    @functools.cached_property
    def choice(self) -> tuple[int, str | None]:
        return self.scores.choose() if isinstance(self.wanted, str) else (int(self.wanted), None)

    def keep_choice(self, n_clusters: int, reason: str | None) -> None:
        """Take an earlier choice, which another sample or version might not repeat."""
        check_n_clusters(n_clusters, len(self.regular[0]))
        self.choice = n_clusters, reason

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
            space = self._space([Readings(self.fleet.matrix[leaves[sample]])])
            return space.square(space.listing(space.host.meters))

        order = np.argsort(np.argsort(self.canonical.rows)[leaves])
        return score_cuts(tree, order, max_k, self._sample_size(1), square)

    @functools.cached_property
    def stability(self) -> Stability:
        settings = dataclasses.replace(self.settings, measure=self.distance.measure)

        def refit(leaves: Array) -> Array:
            k, labels = min(self.choice[0], len(leaves)), np.zeros(len(leaves), np.int64)
            tree = build_tree(Readings(self.fleet.matrix[leaves]), settings).matrix
            kept, tree = regular_branch(tree, self.usage[leaves], self.peel, k)
            labels[kept] = cut_tree(tree, k) + 1
            return labels

        return measure_stability(evenly(self.canonical.rows, self._sample_size(3)), refit)

    def _landmarks(self) -> tuple[Readings, Array, float]:
        """The usual distance is the height by which nearly all meters have joined another."""
        tree, known = self.tree, self.canonical.distinct
        heights = np.repeat(tree[:, 2], (tree[:, :2] <= len(tree)).sum(axis=1))
        usual = float(np.quantile(heights, UNUSUAL)) if len(heights) else 0.0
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
