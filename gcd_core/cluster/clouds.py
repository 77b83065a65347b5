"""Gaussian clouds: data that is plainly made of them, and the points that lie outside their category's.

Ranks of neighbours cannot show that a thin cloud in the plane is one thing, or that five points far from all others
are. Distances can, where the clouds are round.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from gcd_core.cluster import params
from gcd_core.cluster.geometry import group_means, majority, split_by
from gcd_core.cluster.graph import FEWEST, ROUNDS, NeighbourGraph, sample_rows, walk_tree
from gcd_core.cluster.linkage import hierarchy, ward_tree
from gcd_core.cluster.neighbours import nearest_centre, nearest_others, row_blocks


def find_clouds(points: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray | None:
    """Each point's cloud, or None if the points are not separate, round clouds that agree with the labels.

    Clouds are sought in a sample. Points that fit none of them join it, so that small ones are found too.
    """
    step = params.GRAPH_NODES // 2
    nodes, rng, before = sample_rows(labels, step, seed), np.random.default_rng(seed), 0
    for _ in range(2 * ROUNDS):
        cloud, share = _closed_clouds(points[nodes])
        if share < 0.5:
            return None
        centres = group_means(points[nodes], cloud, cloud.max() + 1)
        found = nearest_centre(points, centres)
        found[nodes[cloud >= 0]] = cloud[cloud >= 0]
        squares = _squared_distances(points, centres, found)
        usual = group_means(squares[nodes, None], cloud, len(centres))[found, 0]
        fits = squares <= usual * (1 + _furthest(points) * (2 / 9 / points.shape[1]) ** 0.5) ** 3
        is_new, sampled = ~np.isin(np.arange(len(points)), nodes), np.bincount(cloud[cloud >= 0])
        is_thin = (is_new & (~fits | (sampled < params.SMALL_GROUP)[found])).any()
        if not is_new.any() or (not is_thin and before in (0, len(centres))):
            break
        before = len(centres)
        order = rng.permutation(len(points))
        misfits, members = order[~fits[order]], split_by(order[fits[order]], found[order][fits[order]])
        furthest = [rows[np.argsort(-squares[rows])[:FEWEST]] for rows in members]
        each = max(params.SMALL_GROUP, step // len(centres))
        nodes = np.unique(np.concatenate([misfits[:step], *(rows[:each] for rows in members), *furthest]))
    return _by_labels(points, found, labels) if share >= 1 - params.STRAYS else None


def _closed_clouds(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Each point's cloud, if that holds its own neighbours, or -1; and the share of the points that are in one.

    Strays would tie clouds together, so they are left out of both. No neighbour chooses them, and they lie further
    from theirs than those do from their own.
    """
    graph, clouds = NeighbourGraph(points, np.full(len(points), -1), FEWEST), np.full(len(points), -1)
    nearest = graph.nearest[:, : FEWEST - 1]
    radius = np.linalg.norm(points - points[nearest[:, -1]], axis=1)
    is_chosen = graph.chosen.multiply(graph.chosen.T).sum(axis=1) > 0
    rows = np.flatnonzero(is_chosen | (radius <= params.COPY_GAP * radius[nearest[:, 0]]))
    edges, branch = graph.edges[rows][:, rows], np.full(len(points), -1)
    branch[rows] = _gaussian_mixture(edges, points[rows] - points[rows].mean(axis=0))
    if points.shape[1] <= params.WIDEST_COORDINATES:
        branch[rows] = _without_false_splits(points[rows], branch[rows])
    inside = ((branch[nearest] == branch[:, None]) | (branch[nearest] < 0)).mean(axis=1)
    sizes, held = np.bincount(branch[rows]), np.bincount(branch[rows], inside[rows])
    closed = rows[((sizes >= min(FEWEST, len(rows))) & (held >= (1 - params.STRAYS) * sizes))[branch[rows]]]
    clouds[closed] = np.unique(branch[closed], return_inverse=True)[1]
    return clouds, len(closed) / len(rows)


def _gaussian_mixture(edges: sparse.csr_array, points: np.ndarray) -> np.ndarray:
    """Each point's branch, in the likeliest mixture of round Gaussians that the graph's tree holds.

    A point is scored by its distance from the mean of the others. A branch too small to have a spread takes that of
    the whole data.
    """
    (count, width), tree = points.shape, walk_tree(edges, points, np.full(len(points), -1))
    sizes = tree.sizes
    means = sum((tree.total(points[:, block]) ** 2).sum(axis=1) for block in row_blocks(width, tree.count)) / sizes
    variance = (tree.total((points.astype(float) ** 2).sum(axis=1)) - means) * sizes / np.maximum(sizes - 1, 1) ** 2
    variance = np.where(sizes >= FEWEST, variance, variance[-1]) + 1e-9 * variance[-1] + 1e-30
    return tree.prune(sizes * (np.log(sizes / count) - width / 2 * np.log(variance)) - 2 * np.log(count))


def _without_false_splits(points: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """A long cloud takes several round Gaussians. Join those whose border is half as dense as the thinner one."""
    ids, parts = np.unique(parts, return_inverse=True)
    parts = nearest_centre(points, group_means(points, parts, len(ids)))  # The tree's borders are ragged.
    nearest = nearest_others(points, params.NEIGHBOURS)
    radii, ranks = np.linalg.norm(points[:, None] - points[nearest], axis=2), 1 + np.arange(nearest.shape[1])
    log_density = np.log(ranks - 1 / 3) - points.shape[1] * np.log(radii + 1e-30)  # Unbiased in the median.
    peak = pd.DataFrame(log_density[:, ranks >= min(FEWEST - 1, len(ranks))]).groupby(parts).median().max(axis=1)
    pairs = np.array([np.repeat(np.arange(len(parts)), len(ranks)), nearest.ravel()])
    (a, b), top = np.sort(parts[pairs], axis=0), np.arange(len(ids))
    borders = pd.Series(log_density[pairs, -1].min(axis=0)[a < b]).groupby([a[a < b], b[a < b]]).median()
    for pair, density in borders.sort_values(ascending=False).items():
        thinner, denser = sorted(top[list(pair)], key=peak.__getitem__)
        if density > peak[thinner] - np.log(2):
            top[top == thinner] = denser
    return np.asarray(top[parts])


def _by_labels(points: np.ndarray, clouds: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """Clouds that are labelled alike, at a like rate, are one class. Classes that share a cloud divide it.

    None if most points are in such clouds.
    """
    known, name = labels.max() + 1, majority(clouds, labels, clouds.max() + 1)
    shared = np.isin(clouds, clouds[(labels >= 0) & ~np.isin(labels, name)])
    if shared.mean() > 0.5:
        return None
    rate, highest = np.bincount(clouds, labels >= 0) / np.maximum(np.bincount(clouds), 1), np.zeros(known + 1)
    np.maximum.at(highest, name, rate)
    found = np.where((name >= 0) & (rate > highest[name] / 4), name, known + np.arange(len(name)))[clouds]
    if shared.any():
        found[shared] = nearest_centre(points[shared], group_means(points, labels, known))
    return np.unique(np.where(labels >= 0, labels, found), return_inverse=True)[1]


def _furthest(points: np.ndarray) -> float:
    """In standard deviations: beyond the largest of so many normal values."""
    return float(np.sqrt(2 * np.log(len(points))) + params.OUTLIER_MARGIN)


def _squared_distances(points: np.ndarray, centres: np.ndarray, own: np.ndarray) -> np.ndarray:
    offsets = (points[block] - centres[own[block]] for block in row_blocks(*points.shape))
    return np.concatenate([np.einsum("nd,nd->n", each, each) for each in offsets])


def resized(points: np.ndarray, clouds: np.ndarray, labels: np.ndarray, k: int | None) -> np.ndarray:
    """The clouds as `k` clusters. Novel ones are divided or joined if there are any, so the known keep their points."""
    if k in (None, clouds.max() + 1):
        return clouds
    assert k is not None
    known = np.unique(clouds[labels >= 0])
    novel = ~np.isin(clouds, known)
    if not 0 < k - len(known) <= novel.sum():
        return ward_tree(points, labels, k).cut(k)
    clusters = np.searchsorted(known, clouds)
    whole = np.unique(clouds[novel], return_inverse=True)[1]
    if k <= clouds.max():
        parts = ward_tree(group_means(points[novel], whole, whole.max() + 1)).cut(k - len(known))[whole]
    else:
        parts = hierarchy(points[novel], whole, labels[novel], seed=0).cut(k - len(known))
    clusters[novel] = len(known) + parts
    return clusters


def outliers(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Whether a point lies further from its cluster's middle than any member would.

    The cube root of a squared distance is nearly normal in any number of dimensions. Medians keep outliers from
    hiding each other, and a small cluster borrows the spread of the rest.
    """
    ratio, spread = np.ones(len(points)), np.zeros(len(points))
    for rows in filter(len, split_by(np.arange(len(points)), clusters)):
        own = points[rows]
        offsets = own - np.median(own[:: 1 + len(own) // 200], axis=0)
        distance = np.cbrt(np.einsum("nd,nd->n", offsets, offsets))
        if len(rows) > 2 * FEWEST and (usual := np.median(distance)) > 0:
            ratio[rows] = distance / usual
            spread[rows] = 1.48 * np.median(np.abs(ratio[rows] - 1)) * (1 + 3 / len(rows) ** 0.5)
    return np.asarray(ratio - 1 > _furthest(points) * np.maximum(spread, np.median(spread)) + 1e-3)
