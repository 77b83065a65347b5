"""The graph of nearest neighbours. Only their ranks count, so a broad class holds together as well as a tight one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gcd_core.cluster import params
from gcd_core.cluster.dendrogram import Dendrogram
from gcd_core.cluster.neighbours import nearest_others, row_blocks

FEWEST = 4
"""Neighbours, and so the size of the smallest group that the graph can show."""
ROUNDS = 4
"""Of each step that is repeated. More change next to nothing."""


def sample_rows(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """About `count` random rows in order, with some of every known class."""
    order = np.random.default_rng(seed).permutation(len(labels))
    return np.union1d(order[:count], order[np.unique(labels[order], return_index=True)[1]])


def walk_tree(edges: sparse.csr_array, points: np.ndarray, labels: np.ndarray) -> Dendrogram:
    """Average linkage by walks of one and two steps, which shared neighbours strengthen."""
    return Dendrogram.build(edges + edges @ edges, points, labels)


@dataclass(frozen=True, eq=False)
class NeighbourGraph:
    points: np.ndarray
    labels: np.ndarray
    count: int = 0
    """Of each point's neighbours. By default a small set takes fewer, since it has small classes."""

    @cached_property
    def nearest(self) -> np.ndarray:
        usual = np.clip(len(self.points) // params.ROWS_PER_NEIGHBOUR, FEWEST, params.NEIGHBOURS)
        return nearest_others(self.points, self.count or int(usual))

    @cached_property
    def chosen(self) -> sparse.csr_array:
        """Each point's neighbours, weighted by rank to add up to 1. Two labels that differ keep only a trace."""
        own, theirs = self.labels[:, None], self.labels[self.nearest]
        weights = np.where((own >= 0) & (theirs >= 0) & (own != theirs), 1e-3, 1) / np.arange(2, 2 + theirs.shape[1])
        weights /= weights.sum(axis=1, keepdims=True)
        starts = np.arange(0, weights.size + 1, weights.shape[1])
        return sparse.csr_array((weights.ravel(), self.nearest.flatten(), starts), (len(own), len(own)))

    @cached_property
    def edges(self) -> sparse.csr_array:
        """Symmetric, with a mean degree of 1."""
        return (self.chosen + self.chosen.T) / 2

    @cached_property
    def tree(self) -> Dendrogram:
        return walk_tree(self.edges, self.points, self.labels)

    def mend(self, clusters: np.ndarray) -> np.ndarray:
        """Move each unlabelled point to where a walk of two steps most often ends. That never empties a cluster."""
        rows = np.arange(len(clusters))
        for _ in range(ROUNDS):
            votes = self.edges @ (self.edges @ sparse.csr_array((np.ones(len(rows)), (rows, clusters))))
            voted = np.concatenate([votes[block].toarray().argmax(axis=1) for block in row_blocks(*votes.shape)])
            stays = (self.labels >= 0) | ~np.isin(clusters, voted[voted == clusters])
            clusters = np.where(stays, clusters, voted)
        return clusters
