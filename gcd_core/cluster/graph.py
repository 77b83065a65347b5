"""Coordinates in which images are close when many short paths of neighbours join them.

Only the ranks of neighbours count, so a broad class holds together as well as a tight one.
"""

import numpy as np
from scipy import linalg, sparse

from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.neighbours import neighbours, other_neighbours, row_blocks

GRAPH_UP_TO = 8_000
"""Above this many points, or 20 per category, the graph joins a sample and the others borrow from it."""

_NEIGHBOURS = 20
_CLOSE_NEIGHBOURS = (4, 12)
"""In a mutual graph. Between these it is one for every 22 points, since a very small set has small classes."""
_ONE_SIDED = 0.4
"""In a mutual graph, how much an edge counts when only one of its ends chose the other."""
_STEPS = 3
_CLASS_TIES = 3.0
"""How much more a labelled image is tied to its class than to its neighbours."""


def graph_size(k: int) -> int:
    """The most points that the graph joins."""
    return max(GRAPH_UP_TO, 20 * k)


class Neighbours:
    """The search, which is the slow part and knows no labels. The graph's `nodes` are all points, or a sample."""

    def __init__(self, points: np.ndarray, k: int, seed: int) -> None:
        self.seed = seed
        order = np.random.default_rng(seed).permutation(len(points))
        self.nodes, self.others = map(np.sort, np.split(order, [graph_size(k)]))
        self.of_nodes = other_neighbours(points[self.nodes], _NEIGHBOURS)[0]
        self.close = int(np.clip(len(self.nodes) // 22, *_CLOSE_NEIGHBOURS))
        if points.shape[1] == 2:  # Directions in a plane lie on a circle, where so few would only make chains.
            self.close = max(self.close, min(len(self.nodes) // 6, _CLOSE_NEIGHBOURS[1]))
        self.of_others = np.empty((0, self.of_nodes.shape[1]), np.int64)
        if len(self.others):
            self.of_others = neighbours(points[self.others], points[self.nodes], _NEIGHBOURS)[0]


class NeighbourGraph:
    """Each point is joined to its nearest neighbours, less strongly by rank, and hardly at all across two labels.

    A `mutual` graph takes fewer, and favours those that chose each other. A rare class has to choose neighbours in
    a common one, but is seldom chosen back, so there it stays apart.
    """

    def __init__(self, found: Neighbours, labels: np.ndarray, mutual: bool = False) -> None:
        self.nodes, self._seed, self._labels = found.nodes, found.seed, labels[found.nodes]
        count = found.close if mutual else _NEIGHBOURS
        chosen = _by_rank(found.of_nodes[:, :count], self._labels, self._labels)
        self.edges = (chosen + chosen.T) / 2
        if mutual:
            edges = _ONE_SIDED * self.edges + (1 - _ONE_SIDED) * chosen.multiply(chosen.T).sqrt()
            self.edges = edges / edges.sum(axis=1).mean()
        self._extend = sparse.eye_array(len(found.nodes), dtype=np.float32, format="csr")
        if len(found.others):
            # SciPy's division made the edges float64, which would double the size of a large diffusion map.
            self.edges = self.edges.astype(np.float32)
            borrowed = _by_rank(found.of_others[:, :count], labels[found.others], self._labels)
            rows = sparse.vstack([self._extend, borrowed], format="csr")
            self._extend = rows[np.argsort(np.concatenate([found.nodes, found.others]))]

    def labelled_share(self) -> np.ndarray:
        """The chance that a short walk from each point ends on a labelled one. It is near 0 inside a novel class."""
        share, degrees = (self._labels >= 0).astype(np.float32), self.edges.sum(axis=1)
        for _ in range(_STEPS + 1):
            share = self.edges @ share / degrees
        return np.asarray(self._extend @ share)

    def majority(self, clusters: np.ndarray) -> np.ndarray:
        """For each point, the cluster in which a walk of two steps most often ends."""
        count, k = len(self.nodes), clusters.max() + 1
        member = sparse.csr_array((np.ones(count, np.float32), (np.arange(count), clusters[self.nodes])), (count, k))
        votes = self.edges @ (self.edges @ member)
        blocks = row_blocks(len(clusters), k)
        return np.concatenate([(self._extend[block] @ votes).toarray().argmax(axis=1) for block in blocks])

    def diffusion_map(self, k: int) -> np.ndarray:
        """Unit vectors from the walk's slowest modes, up to 2K of them (Coifman and Lafon, 2006).

        Subspace iteration finds the modes. Unlike Lanczos, it is not troubled by a graph in many pieces.
        """
        labelled = self._labels >= 0
        scale = (self.edges.sum(axis=1) + _CLASS_TIES * labelled)[:, None].astype(np.float32) ** -0.5

        def walk(values: np.ndarray) -> np.ndarray:
            for _ in range(_STEPS):
                scaled = scale * values
                values = self.edges @ scaled
                class_means = group_means(scaled, self._labels, self._labels.max() + 1)
                values[labelled] += _CLASS_TIES * class_means[self._labels[labelled]]
                values *= scale
            return values

        shape = len(labelled), min(len(labelled), k + min(k, 250))
        modes = np.random.default_rng(self._seed).standard_normal(shape, np.float32)
        for _ in range(3):  # LU keeps the modes apart at a quarter of QR's cost.
            modes = linalg.lu(walk(walk(modes)), permute_l=True)[0]
        modes = linalg.qr(walk(walk(modes)), mode="economic")[0]
        return normalise(self._extend @ normalise(walk(modes)))


def labelling_rate(share: np.ndarray, labels: np.ndarray, quantile: float) -> float:
    """The share of a known class that has labels, judged from `labelled_share`.

    Only unlabelled points count, since labels that sit in a clump say little about the rest of their class. Each
    counts by its own share, which leaves out the novel classes.
    """
    values = share[labels < 0]
    return float(np.quantile(values, quantile, weights=values, method="inverted_cdf")) if values.any() else 0.0


def _by_rank(nearest: np.ndarray, labels: np.ndarray, node_labels: np.ndarray) -> sparse.csr_array:
    """Rows of weights that sum to 1. A clash of labels keeps a trace of weight, so that no row is empty."""
    clash = (labels[:, None] >= 0) & (node_labels[nearest] >= 0) & (labels[:, None] != node_labels[nearest])
    weights = np.where(clash, 1e-3, 1) / (np.arange(nearest.shape[1]) + 2)
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(0, nearest.size + 1, nearest.shape[1])
    shape = len(labels), len(node_labels)
    return sparse.csr_array((weights.astype(np.float32).ravel(), nearest.ravel(), starts), shape)
