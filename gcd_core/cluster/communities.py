"""The criterion that chooses the categories, and their number: how probable they make the graph and the labels.

docs/methods.md explains the model. Its log-probability is a sum over categories, so the best of all the partitions
that the tree holds is found exactly, from one category up.
"""

from functools import cached_property

import numpy as np
from scipy.special import betaln

from gcd_core.cluster import params
from gcd_core.cluster.graph import ROUNDS, NeighbourGraph


class Communities:
    def __init__(self, graph: NeighbourGraph) -> None:
        self.graph, self.tree = graph, graph.tree
        self._inside, self._labelled = self.tree.inside(graph.edges), self.tree.total(graph.labels >= 0)

    @cached_property
    def information(self) -> float:
        """How much likelier the best categories make the graph than one category does, in nats per image."""
        fit = self.fit()
        return float(fit[np.unique(self.tree.prune(fit))].sum() - fit[-1]) / len(self.tree.leaf)

    def clusters(self, k: int | None = None) -> np.ndarray:
        return self.graph.mend(np.unique(self._best(k)[0], return_inverse=True)[1])

    def k_range(self) -> tuple[int, int]:
        """K if an edge between categories cost twice as much, and half."""
        found = [len(np.unique(self._best(None, scale)[0])) for scale in (2, 1, 0.5)]
        return min(found), max(found)

    def evidence(self, most: int) -> np.ndarray:
        """For each K from 0, the best score in bits per image, less that of the best K."""
        totals = self.tree.prune_to(self._best(None)[1], most)[1]
        return np.asarray((totals - totals.max()) / len(self.tree.leaf) / np.log(2))

    def _best(self, k: int | None, scale: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """Each point's branch, and the scores that chose it. Categories and their usual size are estimated in turn."""
        scores = fit = self.fit(scale)
        for turn in range(ROUNDS):
            branch = self.tree.prune(scores) if k is None else self.tree.prune_to(scores, k)[0]
            if turn < ROUNDS - 1:
                scores = fit + params.SIZE_WEIGHT * self._size_prior(np.unique(branch))
        return branch, scores

    def fit(self, scale: float = 1) -> np.ndarray:
        """An image's neighbour is any image of its category, or rarely one outside. Labels fall at a class's rate."""
        sizes, labelled = self.tree.sizes, self._labelled
        neighbours = self._inside * (scale * params.CROSSING_COST - np.log(sizes / len(self.tree.leaf)))
        labels = np.where(labelled > 0, betaln(labelled + 1, sizes - labelled + 1), 0)
        return np.asarray(neighbours + params.LABEL_WEIGHT * labels)

    def _size_prior(self, chosen: np.ndarray) -> np.ndarray:
        """Sizes are log-normal, like those of the `chosen` branches. One that has labels is better evidence."""
        sizes = np.log(self.tree.sizes)
        weights = self._labelled[chosen] + params.UNLABELLED_WEIGHT * self.tree.sizes[chosen]
        middle = np.quantile(sizes[chosen], 0.5, weights=weights, method="inverted_cdf")
        variance = np.pi / 2 * np.average(np.abs(sizes[chosen] - middle), weights=weights) ** 2
        return np.asarray(-((sizes - middle) ** 2) / 2 / (variance + params.LEAST_SIZE_SPREAD**2))
