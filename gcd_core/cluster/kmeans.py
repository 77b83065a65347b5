"""The clusterings that methods use. All take unit vectors, and return ids in the order of their input."""

import warnings
from typing import Literal

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.linkage import ward_tree
from gcd_core.cluster.neighbours import nearest_centre, neighbours, other_neighbours

Clustering = Literal["ward", "ss-ward", "ss-kmeans"]

_STEPS = 50
_BALANCED_STEPS = 10
_RESTART_BUDGET = 5_000_000
"""Restarts are cut back, down to one, once points × clusters × restarts would pass this."""


def cluster(kind: Clustering, points: np.ndarray, labels: np.ndarray, k: int, seed: int) -> np.ndarray:
    if kind == "ss-kmeans":
        return semi_supervised_kmeans(points, labels, k, seed)
    if kind == "ss-ward":
        return semi_supervised_ward(points, labels, k, seed)
    return ward_tree(points, k=k, seed=seed).cut(k)


def semi_supervised_ward(points: np.ndarray, labels: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Ward with each known class joined from the start, then k-means steps to undo its early, greedy merges."""
    clusters = ward_tree(points, labels, k, seed).cut(k)
    known_first = np.empty(k, dtype=np.int64)
    known_first[labels[labels >= 0]] = clusters[labels >= 0]
    known = labels.max() + 1
    known_first[known:] = np.setdiff1d(np.arange(k), known_first[:known])
    return known_first[lloyd(points, labels, group_means(points, clusters, k)[known_first])]


def kmeans(points: np.ndarray, k: int, seed: int) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct points than clusters is allowed.
        model = KMeans(k, n_init=_restarts(points, k), random_state=seed).fit(points)
    return np.asarray(model.labels_, dtype=np.int64)


def semi_supervised_kmeans(
    points: np.ndarray, labels: np.ndarray, k: int, seed: int, cosine: bool = True
) -> np.ndarray:
    """Vaze et al.'s k-means: labelled points stay in their class's cluster. The tightest restart wins."""
    rng = np.random.default_rng(seed)
    starts = (_seed_centres(points, labels, k, rng) for _ in range(_restarts(points, k)))
    return min((lloyd(points, labels, centres, cosine) for centres in starts), key=lambda ids: inertia(points, ids))


def lloyd(points: np.ndarray, labels: np.ndarray, centres: np.ndarray, cosine: bool = True) -> np.ndarray:
    """Alternate assignment and averaging from `centres`, keeping labelled points in place.

    Assigning by cosine puts a centre that is one image on equal terms with one that is a mean, and so shorter.
    """
    free = np.flatnonzero(labels < 0)
    clusters, movable = labels.astype(np.int64), points[free]
    for _ in range(_STEPS if len(free) else 0):
        closest = nearest_centre(movable, normalise(centres) if cosine else centres)
        if np.array_equal(closest, clusters[free]):
            break
        clusters[free] = closest
        filled = np.bincount(clusters, minlength=len(centres)) > 0
        centres = np.where(filled[:, None], group_means(points, clusters, len(centres)), centres)
    return clusters


def balanced_kmeans(points: np.ndarray, labels: np.ndarray, k: int, seed: int, restarts: int) -> np.ndarray:
    """SelEx's k-means. Novel centres first move under a limit on the clusters' size, and then all move freely.

    The step that leaves the points nearest to a centre wins, so the result need not be balanced.
    """
    rng, free, known = np.random.default_rng(seed), np.flatnonzero(labels < 0), labels.max() + 1
    movable, best, least = points[free], labels, np.inf
    for _ in range(restarts):
        centres = _seed_centres(points, labels, k, rng)
        for step in range(2 * _BALANCED_STEPS):
            distances = (centres**2).sum(axis=1) - 2 * (movable @ centres.T)  # Squared, less the point's own square.
            clusters, balancing = labels.astype(np.int64), step < _BALANCED_STEPS
            clusters[free] = distances.argmin(axis=1)
            held = ((points[labels >= 0] - centres[labels[labels >= 0]]) ** 2).sum(dtype=np.float64)
            for _ in range(step if balancing else 0):
                _relieve(clusters, free, distances)
            if (spread := held + distances.min(axis=1).sum(dtype=np.float64)) < least:
                best, least = clusters, spread
            moves = (np.bincount(clusters, minlength=k) > 0) & (np.arange(k) >= known * balancing)
            centres = np.where(moves[:, None], group_means(points, clusters, k), centres)
    return best


def _relieve(clusters: np.ndarray, free: np.ndarray, distances: np.ndarray) -> None:
    """In place, each cluster above the mean size gives its furthest `free` members to their nearest with room."""
    sizes, own = np.bincount(clusters, minlength=distances.shape[1]), clusters[free]
    limit = -(-len(clusters) // len(sizes))
    leaving = _ranks(own, distances[np.arange(len(own)), own]) < sizes[own] - limit
    clusters[free[leaving]] = np.where(sizes < limit, distances[leaving], np.inf).argmin(axis=1)


def inertia(points: np.ndarray, clusters: np.ndarray) -> float:
    """The sum of squared distances from the cluster means."""
    sizes = np.bincount(clusters)
    means = group_means(points, clusters, len(sizes))
    return float((points**2).sum(dtype=np.float64) - sizes @ (means**2).sum(axis=1, dtype=np.float64))


def mean_shift(points: np.ndarray, count: int, shift: float, among: int) -> np.ndarray:
    """Move every point, all at once, towards the mean of its `count` nearest neighbours `among` the first points."""
    nearby = other_neighbours(points[:among], count)[0]
    if len(points) > among:
        nearby = np.vstack([nearby, neighbours(points[among:], points[:among], nearby.shape[1])[0]])
    return normalise((1 - shift) * points + shift * sum(points[column] for column in nearby.T) / nearby.shape[1])


def most_confident(clusters: np.ndarray, similarity: np.ndarray, share: float) -> np.ndarray:
    """Mark the `share` of each cluster with the highest similarity, and at least one image of each."""
    return _ranks(clusters, similarity) < np.maximum(1, np.floor(share * np.bincount(clusters) + 1e-9))[clusters]


def _ranks(clusters: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each point's place in its cluster, from 0 for the highest value."""
    order = np.lexsort((-values, clusters))
    sizes = np.bincount(clusters)
    rank = np.empty(len(order), dtype=np.int64)
    rank[order] = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[clusters[order]]
    return rank


def _seed_centres(points: np.ndarray, labels: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """The known classes' means, then k-means++ among the unlabelled points."""
    centres = group_means(points, labels, k)
    known, pool = labels.max() + 1, points[labels < 0]
    if known < k:
        squares = (pool**2).sum(axis=1)
        distance = ((pool - centres[nearest_centre(pool, centres[: max(1, known)])]) ** 2).sum(axis=1)
        for index in range(known, k):
            odds = np.maximum(distance, 1e-12).astype(np.float64)
            chosen = rng.choice(len(pool), p=odds / odds.sum())
            centres[index] = pool[chosen]
            distance = np.minimum(distance, squares + squares[chosen] - 2 * (pool @ pool[chosen]))
    return centres


def _restarts(points: np.ndarray, k: int) -> int:
    return int(np.clip(_RESTART_BUDGET // (len(points) * k), 1, 10))
