"""Estimate K from an embedding and the labels. No hidden class is seen."""

from dataclasses import dataclass, field

import numpy as np

from gcd_core import limits
from gcd_core.matching import best_match, overlap
from gcd_core.ward import ward_tree


@dataclass(frozen=True)
class KEstimate:
    k: int
    evidence: list[dict[str, float]] = field(default_factory=list)
    """For each candidate: `k`, its `score`, and the `epoch` at which it was tried. Empty if K was given."""


def estimate_k(embedding: np.ndarray, labels: np.ndarray, epoch: int = 0) -> KEstimate:
    """Cut a Ward tree, built without labels, where it best separates the labelled images into their classes."""
    labelled, known = labels >= 0, int(labels.max()) + 1
    most = min(limits.CATEGORIES, known + int((~labelled).sum()), max(2 * known, min(20 * known + 20, len(labels) // 5)))
    candidates = np.unique(np.geomspace(max(2, known), max(2, most), 80).round().astype(int))
    tree = ward_tree(embedding, k=most)
    scores = np.array([labelled_accuracy(tree.cut(k), labels) for k in candidates])
    evidence = [{"epoch": epoch, "k": int(k), "score": float(score)} for k, score in zip(candidates, scores, strict=True)]
    return KEstimate(int(candidates[scores.argmax()]), evidence)


def labelled_accuracy(clusters: np.ndarray, labels: np.ndarray) -> float:
    """Matched accuracy on the labelled images alone."""
    clusters, labels = np.unique(clusters[labels >= 0], return_inverse=True)[1], labels[labels >= 0]
    match = best_match(overlap(labels, clusters, (labels.max() + 1, clusters.max() + 1)))
    return float((match[labels] == clusters).mean())
