"""Find the classes in a new batch of images that the earlier ones lack.

Old and new images are clustered together. Where a class was seen before, they mix at the batch's usual rate. A branch
of the tree that holds almost only new images is a class that was not.
"""

import numpy as np

from gcd_core.cluster.communities import Communities
from gcd_core.cluster.graph import Neighbours
from gcd_core.cluster.linkage import Tree
from gcd_core.cluster.space import fit_whitening

_NEW_IF_UNSEEN = 0.9
"""The share of new images that is expected in an unseen class's branch. A few earlier ones stray into it."""
_USUAL = (0.1, 0.7)
"""Limits on the share that is expected in a seen class's."""
_PENALTY = 4.0
"""Log-odds penalty for opening a new category. It takes at least three images to outweigh it."""


def sort_arrivals(earlier: np.ndarray, category: np.ndarray, new: np.ndarray) -> np.ndarray:
    """For each new point, -1 if its class was seen before, or else a new category's number from 0, the largest first.

    Give untrained coordinates, since training draws every image towards a seen class. They are whitened again, by the
    earlier images' categories.
    """
    points = np.vstack([earlier, new])
    points = fit_whitening(points, np.append(category, np.full(len(new), -1)), floor=3)(points)
    is_new, expected = np.arange(len(points)) >= len(earlier), 2 * len(np.unique(category))
    found = Communities(points, Neighbours(points, expected, seed=0), np.full(len(points), -1), expected)
    cluster = found.cut(found.k_range.likeliest)
    shares = np.bincount(cluster, is_new) / np.maximum(np.bincount(cluster), 1)
    usual = np.clip(np.median(shares[cluster[~is_new]]), *_USUAL)
    odds = np.log(np.where(is_new, _NEW_IF_UNSEEN / usual, (1 - _NEW_IF_UNSEEN) / (1 - usual)))

    result, leaf = np.full(len(new), -1), found.tree.leaf[is_new]
    branches = [np.isin(leaf, leaves) for leaves in _best_branches(found.tree, odds, found.k_range.fewest)]
    for number, members in enumerate(sorted(branches, key=lambda members: -members.sum())):
        result[members] = number
    return result


def _best_branches(tree: Tree, odds: np.ndarray, coarsest: int) -> list[list[int]]:
    """The leaves of the disjoint branches, within the cut at `coarsest`, with the most odds less the penalty."""
    total, top = np.bincount(tree.leaf, odds), np.arange(tree.leaves)
    leaves = {leaf: [leaf] for leaf in range(tree.leaves)}
    best = np.maximum(total - _PENALTY, 0)
    chosen = {leaf: [[leaf]] if best[leaf] else [] for leaf in leaves}
    for pair in tree.merges[: max(0, tree.leaves - coarsest)]:
        a, b = top[pair].tolist()
        top[leaves[b]] = a
        leaves[a], chosen[a] = leaves[a] + leaves.pop(b), chosen[a] + chosen.pop(b)
        total[a], best[a] = total[a] + total[b], best[a] + best[b]
        if total[a] - _PENALTY > best[a]:
            best[a], chosen[a] = total[a] - _PENALTY, [leaves[a]]
    return [branch for branches in chosen.values() for branch in branches]
