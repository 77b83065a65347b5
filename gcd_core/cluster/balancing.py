"""Refine a clustering on the assumption that the classes are of about one size, as a benchmark's are.

Among many similar classes, a tree joins some pairs and divides others. Even sizes show where that has happened.
On uneven classes the same steps do harm, so `fit` first tests the assumption on labels that it hides.
"""

import numpy as np
from scipy.special import xlogy

from gcd_core.cluster import params
from gcd_core.cluster.geometry import one_hot

_MOST_PASSES = 4
_SOFT_STEPS = 5
_SINKHORN_STEPS = 20
_MOST_TO_HALVE = 300


def balance(points: np.ndarray, clusters: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Improve the `clusters` of n unit vectors. Their number stays, and a labelled point stays in its cluster.

    Each pass trades merges for splits, and then moves single points by soft assignment.
    """
    for number in range(_MOST_PASSES):
        traded = _trade_merges_for_splits(points, clusters, labels)
        if number > 1 and np.array_equal(traded, clusters):
            break
        clusters = _reassign_softly(points, traded, labels)
    return clusters


def _reassign_softly(points: np.ndarray, clusters: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Soft k-means in which no point votes for its own cluster, with a pull to even sizes. No cluster is emptied."""
    is_free, members = labels < 0, one_hot(clusters).toarray().astype(points.dtype)
    even_size = len(points) / members.shape[1]
    room = np.maximum(even_size - members[~is_free].sum(axis=0), even_size / 4)
    free = points[is_free]
    for _ in range(_SOFT_STEPS):
        sums, own = members.T @ points, members[is_free]
        dots = free @ sums.T
        squares_without_itself = (sums**2).sum(axis=1) - 2 * own * dots + own**2
        cosines = (dots - own) / np.sqrt(np.maximum(squares_without_itself, 1e-2))
        members[is_free] = _sinkhorn(cosines / params.SOFT_TEMPERATURE, room)
    favoured = members.argmax(axis=1)
    return np.where(np.isin(clusters, clusters[favoured == clusters]), favoured, clusters)


def _sinkhorn(logits: np.ndarray, room: np.ndarray) -> np.ndarray:
    """A softmax over each row, with the columns scaled so that their sums come near to `room`."""
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -25))
    scales = np.ones_like(room)
    for _ in range(_SINKHORN_STEPS):
        scales = (room / ((1 / (odds @ scales)) @ odds)) ** params.EVEN_PULL
    odds *= scales
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _trade_merges_for_splits(points: np.ndarray, clusters: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Split a cluster and merge two others, wherever the split gains more than the merge costs."""
    sizes, sums = np.bincount(clusters), one_hot(clusters).T @ points
    dots = sums @ sums.T
    squares = dots.diagonal()
    worth = _worth(squares, sizes)
    costs = worth[:, None] + worth - _worth(squares[:, None] + squares + 2 * dots, sizes[:, None] + sizes)
    costs[np.unique(clusters[labels >= 0])] = np.inf  # A row's cluster joins a column's, and a known class stays.
    np.fill_diagonal(costs, np.inf)

    halves = [_unlabelled_half(points, np.flatnonzero(clusters == each), labels) for each in range(len(sizes))]
    half_sums, half_sizes = np.array([points[rows].sum(axis=0) for rows in halves]), np.array(list(map(len, halves)))
    gains = _worth((half_sums**2).sum(axis=1), half_sizes) - worth
    gains += _worth(((sums - half_sums) ** 2).sum(axis=1), sizes - half_sizes)
    gains[np.minimum(half_sizes, sizes - half_sizes) < 2] = -np.inf

    traded = clusters.copy()
    while np.isfinite(gains[split := gains.argmax()]):
        costs[split] = costs[:, split] = np.inf
        leaving, staying = np.unravel_index(costs.argmin(), costs.shape)
        if gains[split] <= costs[leaving, staying]:
            break
        traded[clusters == leaving], traded[halves[split]] = staying, leaving
        costs[[leaving, staying]] = costs[:, [leaving, staying]] = np.inf
        gains[[split, leaving, staying]] = -np.inf
    return traded


def _worth(squares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """What clusters add to the objective, from the squared lengths of their sums.

    That is about the sum of each member's cosine with the other members' mean, less a price for being large.
    """
    with_others = squares - sizes
    squares_without_one = squares - 2 * with_others / np.maximum(sizes, 1) - 1
    return np.asarray(
        with_others / np.sqrt(np.maximum(squares_without_one, 1e-2)) - params.SIZE_PRICE * xlogy(sizes, sizes)
    )


def _unlabelled_half(points: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Cut a cluster across its main axis. The result is the unlabelled rows on the side that has fewer labels."""
    centred = points[rows] - points[rows].mean(axis=0)
    sample = centred[:_MOST_TO_HALVE]
    dots = sample @ sample.T
    np.fill_diagonal(dots, 0)  # Or else one far point would be the axis.
    weights = np.linalg.eigh(dots)[1][:, -1]
    along, is_labelled = centred @ (weights @ sample), labels[rows] >= 0
    side = along < 0 if along[is_labelled].sum() > 0 else along > 0
    return np.asarray(rows[side & ~is_labelled])
