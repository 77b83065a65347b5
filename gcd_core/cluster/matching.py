"""One-to-one matchings between two labellings, and NC-GCD's Semantic Consistency Matcher (SCM)."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def overlap(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Count the items with each pair of ids."""
    pairs = rows.astype(np.int64) * shape[1] + columns
    return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)


def best_match(table: np.ndarray) -> np.ndarray:
    """Each row's column in the one-to-one matching with the greatest total; -1 for a row left over."""
    match = np.full(len(table), -1)
    rows, columns = linear_sum_assignment(table, maximize=True)
    match[rows] = columns
    return match


def match_rounds(current: np.ndarray, previous: np.ndarray, k: int) -> np.ndarray:
    """SCM's first step (Eq. 9): the new id of each current cluster, so that most images keep their id."""
    return best_match(overlap(current, previous, (k, k)))


def match_classes(clusters: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """SCM's second step: a cluster of its own for each known class, by where its labelled images fell."""
    labelled = labels >= 0
    return best_match(overlap(labels[labelled], clusters[labelled], (labels.max() + 1, k)))


def name_clusters(
    clusters: np.ndarray, labels: np.ndarray, k: int, previous: np.ndarray | None, apart: np.ndarray | None = None
) -> np.ndarray:
    """Each cluster's category id. Known classes come first, in label order.

    The other clusters keep the ids that most of their images had in `previous`, or else are numbered by size.
    That of the images in `apart` comes last.
    """
    of_class = match_classes(clusters, labels, k)
    known = len(of_class)
    novel = np.setdiff1d(np.arange(k), of_class)
    category = np.empty(k, dtype=np.int64)
    category[of_class] = np.arange(known)
    if previous is None:
        by_size = np.argsort(-np.bincount(clusters, minlength=k)[novel], kind="stable")
        category[novel[by_size]] = np.arange(known, k)
    else:
        category[novel] = known + best_match(overlap(clusters, previous, (k, k))[novel, known:])
    if apart is not None and (own := category[clusters[apart][0]]) >= known:
        category = np.where(category == own, k - 1, category - (category > own))
    return category
