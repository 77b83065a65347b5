"""An estimate of K with its evidence, and the papers' way to make one, from how well clusters fit the labels."""

from dataclasses import dataclass, field

import numpy as np

from gcd_core.cluster.linkage import ward_tree
from gcd_core.cluster.matching import best_match, overlap
from gcd_core.support import limits


@dataclass(frozen=True)
class KEstimate:
    k: int
    evidence: list[dict[str, float]] = field(default_factory=list)
    """Each candidate `k`, with its `gain`, its `score` on the labels at an `epoch`, or `clouds`. Empty if given."""
    range: tuple[int, int] | None = None
    """The fewest and the most categories that the evidence allows."""
    apart: np.ndarray | None = None
    """(n,) The images that fit nothing, if any do. `k` then counts them as one more cluster."""
    balanced: bool = False
    """Whether the classes were found to be of about one size, and were clustered so."""

    @property
    def categories(self) -> int:
        """K as a user sees it, without the images that fit nothing."""
        return self.k - (self.apart is not None)


def best_labelled_cut(embedding: np.ndarray, labels: np.ndarray, epoch: int) -> KEstimate:
    """CMS's rule: the first cut of a Ward tree, built without labels, that is most accurate on the labelled images."""
    known = int(labels.max()) + 1
    plausible = max(2 * known, min(20 * known + 20, len(labels) // 5))
    most = max(2, min(plausible, limits.CATEGORIES, known + int((labels < 0).sum())))
    candidates = np.unique(np.geomspace(max(2, known), most, 80).round().astype(int)).tolist()
    tree = ward_tree(embedding, k=most)
    scores = {k: labelled_accuracy(tree.cut(k), labels) for k in candidates}
    evidence = [{"epoch": epoch, "k": k, "score": score} for k, score in scores.items()]
    return KEstimate(max(scores, key=scores.__getitem__), evidence)


def labelled_accuracy(clusters: np.ndarray, labels: np.ndarray) -> float:
    """Matched accuracy on the labelled images alone."""
    clusters, labels = np.unique(clusters[labels >= 0], return_inverse=True)[1], labels[labels >= 0]
    match = best_match(overlap(labels, clusters, (labels.max() + 1, clusters.max() + 1)))
    return float((match[labels] == clusters).mean())
