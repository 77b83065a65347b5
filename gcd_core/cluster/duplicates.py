"""Groups of near-duplicates, such as a camera's bursts. They would be each other's only neighbours."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gcd_core.cluster import params
from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.linkage import EXACT_UP_TO, small_groups
from gcd_core.cluster.neighbours import other_neighbours

_FARTHEST_TO_THE_EYE = 0.06
"""In cosine distance, after centring."""
_CELL = 2_000


def group_duplicates(vectors: np.ndarray, labels: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Each row's group, of which at least `k` are left, and more than a few. None has two labels."""
    groups = _first_copies(vectors, params.COPY_DISTANCE, seed)
    label_of = np.full(len(vectors), -1)
    np.maximum.at(label_of, groups, labels)
    keys = np.column_stack([groups, np.where(labels >= 0, labels, label_of[groups])])
    groups = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    unlabelled_groups = len(np.setdiff1d(groups, groups[labels >= 0]))
    if groups.max() < params.SMALL_GROUP or labels.max() + 1 + unlabelled_groups < k:
        return np.arange(len(vectors))
    return groups


def near_copies(vectors: np.ndarray, seed: int) -> np.ndarray:
    """For each row, the first of those that a person would call the same picture."""
    return _first_copies(vectors, _FARTHEST_TO_THE_EYE, seed) if len(vectors) else np.empty(0, np.int64)


def _first_copies(vectors: np.ndarray, farthest: float, seed: int) -> np.ndarray:
    points = normalise(vectors - vectors.mean(axis=0))
    cells = np.zeros(len(points), np.int64)
    if len(points) > EXACT_UP_TO:  # Copies fall in one cell, and searching within cells keeps the time linear.
        cells = small_groups(points, len(points) // _CELL, seed)
    first = np.empty(len(points), np.int64)
    for cell in range(cells.max() + 1):
        rows = np.flatnonzero(cells == cell)
        first[rows] = rows[_first_copy(points[rows], farthest)]
    return first


def _first_copy(points: np.ndarray, farthest: float) -> np.ndarray:
    """For each point, the first of its group. Two are copies if each lies before a gap in the other's neighbours."""
    count = len(points)
    if count < 3:
        return np.arange(count)
    nearest, similarity = other_neighbours(points, params.SMALL_GROUP)
    distance = np.maximum(1 - similarity, 1e-3)
    gaps = np.where(distance[:, :-1] <= farthest, distance[:, 1:] / distance[:, :-1], 0)
    inside = np.logical_or.accumulate((gaps >= params.COPY_GAP)[:, ::-1], axis=1)[:, ::-1]
    rows, ranks = np.nonzero(inside)
    links = sparse.csr_array((np.ones(len(rows)), (rows, nearest[rows, ranks])), (count, count))
    groups = connected_components(links.multiply(links.T), directed=False)[1]
    return np.asarray(np.unique(groups, return_index=True)[1][groups])
