"""Find the classes in a new batch of images that the earlier ones lack.

Old and new images are clustered together. In a class that was seen before they mix at one rate, which differs from
class to class. A branch of the tree that holds almost only new images, against that rate, is a class that was not.
"""

import numpy as np

from gcd_core.cluster.communities import Communities
from gcd_core.cluster.graph import Neighbours
from gcd_core.cluster.linkage import Tree
from gcd_core.cluster.neighbours import vote
from gcd_core.cluster.space import fit_whitening

_STRAYS = 0.1
"""Earlier images are this many times as common in an unseen class's branch as in the category around it."""
_PRIOR = 10
"""A category's rate is drawn to the whole batch's, as by this many images."""
_PENALTY = 5.0
"""Log-odds penalty for opening a new category. At 4 familiar images form some, and at 6 small classes fail to."""


def sort_arrivals(earlier: np.ndarray, category: np.ndarray, new: np.ndarray) -> np.ndarray:
    """For each new point, -1 if its class was seen before, or else a new category's number from 0, the largest first.

    Give untrained coordinates, since training draws every image towards a seen class. They are whitened again, by the
    earlier images' categories.
    """
    points = np.vstack([earlier, new])
    points = fit_whitening(points, np.append(category, np.full(len(new), -1)), floor=3)(points)
    is_new, expected = np.arange(len(points)) >= len(earlier), 2 * len(np.unique(category))
    found = Communities(points, Neighbours(points, expected, seed=0), np.full(len(points), -1), expected)
    nearest = np.append(category, vote(points[is_new], points[~is_new], category))
    rate = ((np.bincount(nearest, is_new) + _PRIOR * is_new.mean()) / (np.bincount(nearest) + _PRIOR))[nearest]
    odds = np.log(np.where(is_new, (1 - _STRAYS * (1 - rate)) / rate, _STRAYS))

    result, leaf = np.full(len(new), -1), found.tree.leaf[is_new]
    branches = [np.isin(leaf, leaves) for leaves in _best_branches(found.tree, odds, found.k_range.fewest)]
    for number, members in enumerate(sorted(branches, key=lambda members: -members.sum())):
        result[members] = number
    return result


def _best_branches(tree: Tree, odds: np.ndarray, coarsest: int) -> list[list[int]]:
    """The leaves of the disjoint branches, within the cut at `coarsest`, with the most log odds less the penalty."""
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
