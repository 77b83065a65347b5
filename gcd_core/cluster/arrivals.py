"""Find the classes in a new batch of images that the earlier ones lack.

Old and new images are clustered together, by the criterion of `communities`, with "new" as the evidence that labels
are there. In a class that was seen before they mix at one rate, which differs from class to class. A branch that
holds almost only new images, against that rate, is a class that was not.
"""

import numpy as np

from gcd_core.cluster import params
from gcd_core.cluster.clouds import find_clouds
from gcd_core.cluster.communities import Communities
from gcd_core.cluster.geometry import even_sample
from gcd_core.cluster.graph import NeighbourGraph
from gcd_core.cluster.neighbours import vote
from gcd_core.cluster.space import fit_whitening


def sort_arrivals(earlier: np.ndarray, category: np.ndarray, new: np.ndarray, whiten: bool = True) -> np.ndarray:
    """For each new point, -1 if its class was seen before, or else a new category's number from 0, the largest first.

    Give untrained coordinates, since training draws every image towards a seen class. Plain clouds are new if they
    hold no more than strays of the earlier categories.
    """
    clouds = find_clouds(np.vstack([earlier, new]), np.full(len(earlier) + len(new), -1), seed=0)
    if clouds is None:
        found = _unseen_branches(earlier, category, new, whiten)
    else:
        held = np.bincount(clouds[: len(earlier)], 1 / np.bincount(category)[category], clouds.max() + 1)
        found = np.where(held[clouds] < params.STRAYS, clouds, -1)[len(earlier) :]
    _, part, sizes = np.unique(found[found >= 0], return_inverse=True, return_counts=True)
    found[found >= 0] = np.argsort(np.argsort(-sizes, kind="stable"))[part]
    return found


def _unseen_branches(earlier: np.ndarray, category: np.ndarray, new: np.ndarray, whiten: bool) -> np.ndarray:
    if whiten:  # Again, now by the earlier images' categories.
        whitening = fit_whitening(earlier[:, None], category, params.ARRIVAL_FLOOR)
        earlier, new = whitening(earlier), whitening(new)
    old_rows, new_rows = (even_sample(len(each), params.GRAPH_NODES) for each in (earlier, new))
    points = np.vstack([earlier[old_rows], new[new_rows]])
    is_new = np.arange(len(points)) >= len(old_rows)
    nearest = np.append(category[old_rows], vote(points[is_new], points[~is_new], category[old_rows]))
    rate = (np.bincount(nearest, is_new) + is_new.mean() / params.STRAYS) / (np.bincount(nearest) + 1 / params.STRAYS)
    odds = np.log(np.where(is_new, (1 - params.STRAYS * (1 - rate[nearest])) / rate[nearest], params.STRAYS))

    found = Communities(NeighbourGraph(points, np.full(len(points), -1)))
    evidence = np.maximum(found.tree.total(odds) - params.ARRIVAL_PENALTY, 0)
    branch = found.tree.prune(found.fit(0.5) + params.ARRIVAL_WEIGHT * evidence)
    branch = np.where(evidence[branch] > 0, branch, -1)  # Its borders are not mended: that wears a small class away.
    return np.asarray(branch[is_new] if len(new_rows) == len(new) else vote(new, points, branch))
