"""Find categories of any sizes, and their number, as the communities of a neighbour graph."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.graph import NeighbourGraph, Neighbours
from gcd_core.cluster.linkage import Tree, average_tree
from gcd_core.support import limits

_MARKOV_TIMES = (4.5, 3.0, 2.0)
"""Weights of a step between categories: for the fewest plausible categories, the likeliest, and the most."""
_BONUS_BITS = 12
"""Bits granted for each category. They decide only for very small ones, which the map equation would give up."""
_USUAL_K = 80
"""The diffusion map has components for this many categories, unless more are expected or found."""
_CLEAN = 0.03
"""A cut is clean if at most this share of the graph's edges crosses it."""
_LINKED = 0.08
"""Two parts of one cloud share at least this much of the smaller one's edges."""
_SPREADS, _RADII = 4, 1.4
"""How far apart their means can lie: in standard deviations along the line between them, and in their own radii."""


class KRange(NamedTuple):
    fewest: int
    likeliest: int
    most: int


class Communities:
    """An average-linkage tree over the diffusion map. Each cut of it is scored by the map equation."""

    def __init__(
        self, points: np.ndarray, found: Neighbours, labels: np.ndarray, k: int, diffusion: bool = True
    ) -> None:
        """`k` is the most categories that are expected."""
        self._labels, self._seed = labels, found.seed
        self.graph = NeighbourGraph(found, labels, mutual=True)
        known, nodes = int(labels.max()) + 1, len(found.nodes)
        most = max(2, nodes // 5, known + min(10, nodes // 3))
        most = min(most, known + int((labels < 0).sum()), limits.CATEGORIES)
        self.candidates = np.unique(np.geomspace(min(max(2, known), most), most, 120).round().astype(int))
        n_components = max(k, min(_USUAL_K, max(4, nodes // 12)))
        for _ in range(2):  # Again with more components, if the categories need them.
            self.coordinates = self.graph.diffusion_map(n_components) if diffusion else points
            self.tree = average_tree(self.coordinates, labels, max(k, n_components), found.seed)
            cuts = [self.tree.cut(each)[found.nodes] for each in self.candidates]
            bits = np.array([bits_saved(self.graph.edges, cut, _MARKOV_TIMES) for cut in cuts])
            self.scores = bits + _BONUS_BITS * self.candidates[:, None] / nodes
            self.k_range = KRange(*sorted(self.candidates[self.scores.argmax(axis=0)].tolist()))
            if self.k_range.likeliest <= 1.5 * n_components:
                break
            n_components = self.k_range.likeliest
        checked = (without_false_splits(self.tree, k, points, self.graph.edges, found.nodes) for k in self.k_range)
        self.k_range = KRange(*sorted(checked))
        self.codelength_saving = max(0.0, float(bits[:, 1].max()))
        """The bits saved by the best cut: 0 for a space with no clusters."""

    def cut(self, k: int) -> np.ndarray:
        """`k` clusters, with their borders mended by the neighbours' majority. That never empties a cluster."""
        tree = self.tree
        if k > tree.leaves:
            tree = average_tree(self.coordinates, self._labels, k, self._seed)
        clusters = tree.cut(k)
        for _ in range(2):
            voted = self.graph.majority(clusters)
            stays = (self._labels >= 0) | ~np.isin(clusters, voted[voted == clusters])
            clusters = np.where(stays, clusters, voted)
        return clusters


def bits_saved(edges: sparse.csr_array, clusters: np.ndarray, markov_times: tuple[float, ...]) -> np.ndarray:
    """How much shorter a random walk is to write down when each cluster has its own code, per step and Markov time.

    This is the map equation (Rosvall and Bergstrom, 2008). A Markov time multiplies the rate of steps between clusters.
    """
    links = edges.tocoo()
    source, weights = clusters[links.row], links.data / links.data.sum(dtype=np.float64)
    visits = np.bincount(source, weights)
    exits = np.outer(markov_times, np.bincount(source, weights * (source != clusters[links.col])))
    cost = _plogp(exits.sum(axis=1)) - 2 * _plogp(exits).sum(axis=1) + _plogp(visits + exits).sum(axis=1)
    return np.asarray(-cost)


def _plogp(values: np.ndarray) -> np.ndarray:
    return np.asarray(xlogy(values, values) / np.log(2))


def without_false_splits(tree: Tree, k: int, points: np.ndarray, edges: sparse.csr_array, nodes: np.ndarray) -> int:
    """A smaller K, if the tree's cut there is clean and no split from there to `k` has a gap. `edges` join `nodes`.

    The map equation also divides a single round cloud, where its neighbour graph happens to be thin.
    """
    found, clusters = k, tree.cut(k)[nodes]
    while found > max(2, tree.leaves - len(tree.merges)):
        coarser = tree.cut(found - 1)[nodes]
        pairs = np.unique(np.column_stack([coarser, clusters]), axis=0)
        twice = np.flatnonzero(np.diff(pairs[:, 0]) == 0)
        if len(twice):
            first, second = (np.flatnonzero(clusters == part) for part in pairs[twice[0] : twice[0] + 2, 1])
            shared = edges[first][:, second].sum() / min(edges[first].sum(), edges[second].sum())
            if shared < _LINKED or has_gap(points[nodes[first]], points[nodes[second]]):
                break
        found, clusters = found - 1, coarser
    links = edges.tocoo()
    crossing = links.data[clusters[links.row] != clusters[links.col]].sum() / links.data.sum()
    return found if crossing <= _CLEAN else k


def has_gap(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets of points lie further apart than two parts of one cloud would."""
    sizes, between = np.array([len(first), len(second)]), first.mean(axis=0) - second.mean(axis=0)
    offsets = [part - part.mean(axis=0) for part in (first, second)]
    variance = sum((part**2).sum() for part in offsets) / max(1, sizes.sum() - 2)
    if (between**2).sum() > variance * (_RADII**2 + (1 / sizes).sum()):
        return True
    if sizes.min() < 2:
        return False
    sides = []
    for own, towards in zip(offsets, (between, -between), strict=True):
        line = towards - own / (len(own) - 1)  # Between the means without the point itself, which would flatter it.
        sides.append(((own + towards - line / 2) * normalise(line)).sum(axis=1))
    spread = np.sqrt(sum(len(side) * side.var() for side in sides) / (sizes.sum() - 2))
    return bool(sides[0].mean() + sides[1].mean() > _SPREADS * spread)
