"""Slow, obvious references in float64. Nothing here comes from gpuclust."""

import math
from fractions import Fraction

import numpy as np


def rank_weights(weights, r):
    if not isinstance(weights, str):
        return np.asarray(weights, float)
    ranks = np.arange(1, r + 1)
    raw = {"uniform": ranks * 0 + 1, "increasing": ranks, "decreasing": r + 1 - ranks}[weights]
    return raw / raw.sum()


def correlations(x, others):
    """Pearson's, except that a constant series has 1 with its like and 0 with any other."""
    flat, others_flat = np.ptp(x) == 0, np.ptp(others, axis=1) == 0
    if flat:
        return others_flat.astype(float)
    x, others = x - x.mean(), others - others.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(x) * np.linalg.norm(others, axis=1)
    return np.where(others_flat, 0, others @ x / np.where(others_flat, 1, norms))


def _table(A, B, nowhere, origin, cell):
    """Fill the alignment table of every pair at once. The arrays broadcast to (pairs..., steps)."""
    line = [origin] + [nowhere] * B.shape[-1]
    for i in range(A.shape[-1]):
        before, line = line, [nowhere]
        for j in range(B.shape[-1]):
            line.append(cell(i, j, A[..., i] - B[..., j], before[j], before[j + 1], line[j]))
    return line[-1]


def dtw(A, B, band=None):
    def cell(i, j, gap, diagonal, above, left):
        if band is not None and abs(i - j) > band:
            return np.inf
        return gap**2 + np.minimum(np.minimum(diagonal, above), left)

    return np.sqrt(_table(A[:, None], B[None], np.inf, 0, cell))


def gak(A, B, sigma):
    def cell(_i, _j, gap, diagonal, above, left):
        log_gauss = -((gap / sigma) ** 2) / 2
        paths = np.logaddexp(np.logaddexp(diagonal, above), left)
        return paths + log_gauss - np.log(2 - np.exp(log_gauss))

    cross, a, b = (_table(*pair, -np.inf, 0, cell) for pair in ((A[:, None], B), (A, A), (B, B)))
    return 1 - np.exp(cross - a[:, None] / 2 - b / 2)


def cdist(A, B, metric="rdpc", alpha=0.2, p=0.1, weights="uniform", **warping):
    A, B = np.asarray(A, float), np.asarray(B, float)
    if metric in ("dtw", "gak"):
        return {"dtw": dtw, "gak": gak}[metric](A, B, **warping)
    r = math.ceil(Fraction(str(p)) * A.shape[1])
    result = np.empty((len(A), len(B)))
    for row, x in enumerate(A):
        if metric == "euclidean":
            result[row] = np.linalg.norm(B - x, axis=1)
        elif metric == "correlation":
            result[row] = 1 - correlations(x, B)
        else:
            largest = np.sort(np.abs(B - x), axis=1)[:, ::-1][:, :r]
            amount = largest @ rank_weights(weights, r)
            result[row] = alpha * amount + (1 - alpha) * (1 - correlations(x, B))
    return result


def pdist(X, **parameters):
    return cdist(X, X, **parameters)[np.triu_indices(len(X), 1)]


def greedy_complete_linkage(square):
    """Merge the closest clusters, again and again; of equals, those with the earliest members.

    Returns (first member, the other cluster's first member, height) for each merge.
    """
    square = np.array(square, float)
    np.fill_diagonal(square, np.inf)
    merges = []
    for _ in range(len(square) - 1):
        first, second = divmod(int(square.argmin()), len(square))
        merges.append((first, second, square[first, second]))
        square[first] = square[:, first] = np.maximum(square[first], square[second])
        square[second] = square[:, second] = np.inf
    return merges


def check_sampled_merges(X, tree, rng, count, alpha=0.2, largest=2000):
    """Check by brute force that random merges have their height, and that nothing was closer."""
    n_meters, children = len(X), tree[:, :2].astype(int)

    def leaves(node):
        found, stack = [], [node]
        while stack:
            node = stack.pop()
            if node < n_meters:
                found.append(node)
            else:
                stack += children[node - n_meters].tolist()
        return found

    for row in rng.choice(np.flatnonzero(tree[:, 3] <= largest), count, p=_by_size(tree, largest)):
        height, tolerance = tree[row, 2], 1e-5 * (tree[row, 2] + 0.5)
        own, other = sorted(map(leaves, children[row]), key=len)
        assert abs(cdist(X[own], X[other], alpha=alpha).max() - height) <= tolerance
        owners = np.arange(2 * n_meters)  # the clusters just before this merge
        owners[children[:row]] = n_meters + np.arange(row)[:, None]
        while (owners != owners[owners]).any():
            owners = owners[owners]
        rivals = np.setdiff1d(np.arange(n_meters), own)
        for meter in own:  # each member rules out the clusters that it is far from
            far = cdist(X[[meter]], X[rivals], alpha=alpha)[0] >= height - tolerance
            rivals = rivals[~np.isin(owners[rivals], owners[rivals[far]])]
        assert len(rivals) == 0


def _by_size(tree, largest):
    sizes = tree[tree[:, 3] <= largest, 3]
    return sizes / sizes.sum()


def _angle(slopes):
    return np.arctan(slopes) + 2 * np.pi * (slopes < 0)


def _view(curves, each_step):
    """Mean gap between the angles of curves (the last axis) in one row or column of a grid."""
    m = curves.shape[2]
    weights = np.arange(m - 1, 0, -2)
    ends = (curves[..., ::-1] - curves)[..., : len(weights)]
    slopes = (ends * weights).sum(axis=2, keepdims=True) * 6 / (m * (m * m - 1))
    angles = _angle(np.diff(curves) if each_step else slopes)
    gaps = [
        np.abs(grid[first] - grid[first + 1 :]).ravel()
        for grid in (angles, angles.swapaxes(0, 1))
        for first in range(len(grid))
    ]
    return np.concatenate(gaps).mean()


def _mean_correlation(profiles):
    varying = profiles[np.ptp(profiles, axis=1) > 0]
    pairs = (
        np.abs(np.corrcoef(varying))[np.triu_indices(len(varying), 1)] if len(varying) > 1 else []
    )
    return np.sum(pairs) / (len(profiles) * (len(profiles) - 1) / 2)


def tricluster_scores(block):
    from scipy.stats import rankdata

    residues, profiles = block, block.reshape(-1, block.shape[2])
    for axis in range(3):
        residues = residues - residues.mean(axis=axis, keepdims=True)
    scores = {"msr3d": (residues**2).mean()}
    for name in ("lsl", "msl"):
        views = (_view(curves, name == "msl") for curves in (block.transpose(1, 2, 0), block))
        scores[name] = (2 * next(views) + next(views)) / 3
    scores["grq"] = 1 - scores["msl"] / (2 * np.pi)
    scores["peq"], scores["spq"] = map(_mean_correlation, (profiles, rankdata(profiles, axis=1)))
    return scores | {"triq": 0.8 * scores["grq"] + 0.1 * scores["peq"] + 0.1 * scores["spq"]}
