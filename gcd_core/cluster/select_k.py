"""Choose K as the papers do, from how well clusters fit the labels."""

from dataclasses import dataclass, field

import numpy as np

from gcd_core.cluster.geometry import group_means
from gcd_core.cluster.graph import NeighbourGraph, sample_rows
from gcd_core.cluster.linkage import EXACT_UP_TO, Tree, ward_tree
from gcd_core.cluster.matching import best_match, overlap
from gcd_core.cluster.neighbours import row_blocks
from gcd_core.support import limits

_SILHOUETTE_SLACK = 0.15


@dataclass(frozen=True)
class KEstimate:
    k: int
    evidence: list[dict[str, float]] = field(default_factory=list)
    """Each candidate `k`, with its `bits`, its `score` on the labels at an `epoch`, or `clouds`. Empty if given."""
    range: tuple[int, int] | None = None
    """The fewest and the most categories that the evidence allows."""
    apart: np.ndarray | None = None
    """(n,) The images that fit nothing, if any do. `k` then counts them as one more cluster."""


def estimate_k(embedding: np.ndarray, labels: np.ndarray) -> KEstimate:
    """The finest cut of a Ward tree that is about as good as the best, on the labels and in shape.

    The labels say nothing while only novel classes split, so their score has a flat top. Its far end is the better
    guess, since too few categories cost more than too many; the silhouette stops it where clear groups break up.
    The top ends early when a broad known class splits before the novel ones do, so `k_by_size` can up to double K.
    """
    candidates, tree, scores = _try_cuts(embedding, labels)
    best = scores.max()
    plateau = np.flatnonzero(scores >= best - np.sqrt(best * (1 - best) / (labels >= 0).sum()) / 2)
    shapes = np.array([silhouette(embedding, tree.cut(candidates[at])) for at in plateau])
    chosen = plateau[shapes >= shapes.max() - _SILHOUETTE_SLACK * abs(shapes.max())][-1]
    by_size = min(k_by_size(embedding, labels), 2 * candidates[chosen])
    chosen = max(chosen, np.abs(candidates - by_size).argmin())
    allowed = int(candidates[plateau[0]]), int(candidates[max(chosen, plateau[-1])])
    return KEstimate(int(candidates[chosen]), _evidence(0, candidates, scores), allowed)


def k_by_size(embedding: np.ndarray, labels: np.ndarray) -> float:
    """K if the novel classes were as large as the known ones. Look-alikes dilute the labels, so it tends to be low."""
    known = int(labels.max()) + 1
    rows = sample_rows(labels, max(EXACT_UP_TO, 20 * known), seed=0)
    chosen = NeighbourGraph(embedding[rows], labels[rows], count=20).chosen
    edges, share = chosen + chosen.T, (labels[rows] >= 0).astype(float)
    for _ in range(4):  # The chance that a short walk ends on a label. It is near 0 inside a novel class.
        share = edges @ share / edges.sum(axis=1)
    share = share[labels[rows] < 0]
    rate = np.quantile(share, 0.8, weights=share, method="inverted_cdf") if share.any() else 0
    return float(known * rate / (labels >= 0).mean())


def best_labelled_cut(embedding: np.ndarray, labels: np.ndarray, epoch: int) -> KEstimate:
    """CMS's rule, on labelled images only: the first cut with the highest accuracy."""
    candidates, _, scores = _try_cuts(embedding, labels)
    return KEstimate(int(candidates[scores.argmax()]), _evidence(epoch, candidates, scores))


def silhouette(points: np.ndarray, clusters: np.ndarray) -> float:
    """The mean silhouette of unit vectors by cosine distance, which cluster means give exactly and in linear time."""
    sizes = np.bincount(clusters)
    means, total = group_means(points, clusters, len(sizes)), 0.0
    for block in row_blocks(len(points), len(sizes)):
        distance, own = 1 - points[block] @ means.T, clusters[block]
        rows = np.arange(len(own))
        inside = distance[rows, own] * sizes[own] / np.maximum(sizes[own] - 1, 1)
        distance[rows, own] = 2
        outside = distance.min(axis=1)
        total += ((outside - inside) / np.maximum(np.maximum(inside, outside), 1e-12))[sizes[own] > 1].sum()
    return float(total / len(points))


def labelled_accuracy(clusters: np.ndarray, labels: np.ndarray) -> float:
    """Matched accuracy on the labelled images alone."""
    clusters, labels = np.unique(clusters[labels >= 0], return_inverse=True)[1], labels[labels >= 0]
    match = best_match(overlap(labels, clusters, (labels.max() + 1, clusters.max() + 1)))
    return float((match[labels] == clusters).mean())


def _try_cuts(embedding: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, Tree, np.ndarray]:
    """Candidates for K, a tree built without labels, and each cut's accuracy on the labelled images."""
    known = int(labels.max()) + 1
    plausible = max(2 * known, min(20 * known + 20, len(labels) // 5))
    most = max(2, min(plausible, limits.CATEGORIES, known + int((labels < 0).sum())))
    candidates = np.unique(np.geomspace(max(2, known), most, 80).round().astype(int))
    tree = ward_tree(embedding, k=most)
    return candidates, tree, np.array([labelled_accuracy(tree.cut(k), labels) for k in candidates])


def _evidence(epoch: int, candidates: np.ndarray, scores: np.ndarray) -> list[dict[str, float]]:
    return [{"epoch": epoch, "k": int(k), "score": float(score)} for k, score in zip(candidates, scores, strict=True)]
