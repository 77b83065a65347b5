"""Choose K: from the communities of the neighbour graph, or as the papers do, from how well clusters fit the labels."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from gcd_core.cluster.communities import Communities, KRange
from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.graph import NeighbourGraph, Neighbours, labelling_rate
from gcd_core.cluster.kmeans import semi_supervised_ward
from gcd_core.cluster.linkage import Tree, average_tree, ward_tree
from gcd_core.cluster.matching import best_match, overlap
from gcd_core.cluster.neighbours import row_blocks
from gcd_core.support import limits

_PLENTIFUL = 0.3
"""The share of a known class that must have labels before their counts say anything of its size."""
_EVEN = 0.6
"""The largest standard deviation of the known classes' sizes, over their mean, that still counts as even."""
_HUGE = 5
"""A novel community of this many times a known class's size shows that the classes are not even after all."""
_SIZE_ERROR = 1.3
_SMALL = 100
"""With fewer points, counts say little of the classes' sizes, and a class falls into pieces. Only gaps outweigh K."""
_SILHOUETTE_SLACK = 0.15


class KSelector:
    """Communities need gaps between classes. Where the labels show the classes to be even, Ward needs none."""

    def __init__(
        self, points: np.ndarray, found: Neighbours, labels: np.ndarray, k: int, novelty: np.ndarray, diffusion: bool
    ) -> None:
        self._points, self._found, self._labels = points, found, labels
        self._novelty, self._diffusion = novelty, diffusion
        self.communities = Communities(points, found, labels, k, diffusion)

    @cached_property
    def k_if_even(self) -> int | None:
        """The images over the size of a known class, if the classes are of about one size."""
        labelled = self._labels >= 0
        counts = np.bincount(self._labels[labelled])
        if len(self._labels) < _SMALL or len(counts) < 2 or counts.std() > _EVEN * counts.mean():
            return None
        clusters = self.communities.cut(self.communities.k_range.most)
        sizes, of_class = np.bincount(clusters), np.empty(len(counts), np.int64)
        of_class[self._labels[labelled]] = clusters[labelled]
        rate = np.median(counts / sizes[of_class])
        class_size = counts.mean() / rate
        if rate < _PLENTIFUL or sizes.max() > _HUGE * class_size:
            return None
        k = int(np.clip(round(len(clusters) / class_size), len(counts), self.communities.candidates[-1]))
        fewest, _, most = self.communities.k_range
        return None if fewest == most > k else k  # Gaps that leave no doubt can show more, smaller classes.

    @property
    def k_range(self) -> KRange:
        found, k = self.communities.k_range, self.k_if_even
        if k is None:
            return found
        if found.fewest == found.most:
            return KRange(found.most, k, k)
        fewest = max(found.fewest, round(k / _SIZE_ERROR))
        return KRange(min(k, fewest), k, max(k, min(found.most, round(k * _SIZE_ERROR))))

    @property
    def estimate(self) -> "KEstimate":
        (fewest, k, most), found = self.k_range, self.communities
        scores = zip(found.candidates.tolist(), found.scores[:, 1].tolist(), strict=True)
        return KEstimate(k, [{"k": each, "bits": bits} for each, bits in scores], (fewest, most))

    def choose(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates that were used, and `k` clusters.

        If `k` is not plausible, the known classes are those of the nearest K that is, and only the novel images are
        divided more or less finely. So a surplus takes no images from a known class, and a lack gives it none.
        """
        nearest = int(np.clip(k, self.k_range.fewest, self.k_range.most))
        if k < nearest and len(self._labels) < _SMALL:
            nearest = int(np.clip(connected_components(self.communities.graph.edges)[0], k, nearest))
        if self.k_if_even is None:
            coordinates, clusters = self.communities.coordinates, self.communities.cut(nearest)
        else:
            coordinates = ward_coordinates(
                self._points, self._found, self._labels, nearest, self._novelty, self._diffusion
            )
            clusters = semi_supervised_ward(coordinates, self._labels, nearest, self._found.seed)
        if k == nearest:
            return coordinates, clusters
        known = np.unique(clusters[self._labels >= 0])
        if k == len(known):
            return coordinates, self.communities.cut(k)
        novel = ~np.isin(clusters, known)
        clusters = np.searchsorted(known, clusters)
        if novel.any():
            # Average linkage would keep stray images apart and join whole classes, which even classes rule out.
            build = ward_tree if self.k_if_even is not None and k < nearest else average_tree
            tree = build(coordinates[novel], k=k, seed=self._found.seed)
            clusters[novel] = len(known) + tree.cut(k - len(known))
        return coordinates, clusters


def ward_coordinates(
    points: np.ndarray, found: Neighbours, labels: np.ndarray, k: int, novelty: np.ndarray, diffusion: bool
) -> np.ndarray:
    """A diffusion map with enough components for `k` categories, and novelty as one more coordinate."""
    if diffusion:
        points = NeighbourGraph(found, labels).diffusion_map(k)
    return normalise(np.column_stack([points, novelty]))


@dataclass(frozen=True)
class KEstimate:
    k: int
    evidence: list[dict[str, float]] = field(default_factory=list)
    """Each candidate `k`, with its `bits` saved or its `score` on the labels at an `epoch`. Empty if K was given."""
    range: tuple[int, int] | None = None
    """The fewest and the most categories that the evidence allows."""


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
    rate = labelling_rate(NeighbourGraph(Neighbours(embedding, known, seed=0), labels).labelled_share(), labels, 0.8)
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
