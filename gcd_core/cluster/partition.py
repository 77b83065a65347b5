"""Choose the categories: prune the tree of a sample by the fitted score, mend the borders, and place the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gcd_core.cluster import params, score
from gcd_core.cluster.evidence import Merges
from gcd_core.cluster.geometry import normalise, one_hot
from gcd_core.cluster.graph import ROUNDS, NeighbourGraph, sample_rows
from gcd_core.cluster.hierarchy import Branches
from gcd_core.cluster.neighbours import row_blocks, vote
from gcd_core.cluster.select_k import KEstimate
from gcd_core.support import limits

_LEVELS = 32
"""The strengths of caution at which the tree is pruned, to put its merges in order."""


class Partition(NamedTuple):
    clusters: np.ndarray
    estimate: KEstimate
    branches: Branches | None = None
    """The tree that was pruned, if the clusters come from one."""


def partition(
    points: np.ndarray, raw: Sequence[np.ndarray], labels: np.ndarray, k: int | None, seed: int, caution: float = 0
) -> Partition:
    """Cluster n unit vectors. `raw` holds the same n in each backbone, before any whitening.

    `caution` is taken off each merge's predicted gain, and so gives more clusters.
    """
    expected = k or 2 * (int(labels.max()) + 1)
    for _ in range(2):  # Again on a larger sample, if the categories need one.
        nodes = sample_rows(labels, graph_size(expected), seed)
        graph, merges = describe(points, raw, labels, nodes, k)
        rates = score.shipped()(merges, k) - caution
        branch = score.pruned(merges, rates, None) if k is None else _with_k(merges, rates, graph.labels, k)
        expected = len(np.unique(branch))
        if len(nodes) >= min(len(points), graph_size(expected)):
            break
    if expected > limits.CATEGORIES:
        branch = score.pruned(merges, rates, limits.CATEGORIES)

    clusters, leaf = np.full(len(points), -1), np.full(len(points), -1)
    clusters[nodes], leaf[nodes] = mend(graph, branch), merges.tree.leaf
    if len(others := np.flatnonzero(clusters < 0)):
        clusters[others] = vote(points[others], points[nodes], clusters[nodes])
    estimate = KEstimate(k) if k else _estimate(merges, rates, int(clusters.max()) + 1)
    return Partition(clusters, estimate, Branches(leaf, _in_order(merges, rates)))


def describe(
    points: np.ndarray, raw: Sequence[np.ndarray], labels: np.ndarray, nodes: np.ndarray, k: int | None
) -> tuple[NeighbourGraph, Merges]:
    """The graph of the rows in `nodes`, and the evidence for each merge of its tree."""
    graph = NeighbourGraph(points[nodes], labels[nodes], reach=params.WIDE_NEIGHBOURS)
    return graph, Merges(graph, graph.tree(k or 1), [normalise(each[nodes]) for each in raw])


def _with_k(merges: Merges, rates: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """Each point's branch, with `k` of them. Even sizes are favoured as far as the labels show them.

    The labels do so when every known class has about as many, and that is half of an even share of the points.
    """
    tree, totals = merges.tree, merges.totals(rates * merges.weight)
    if len(counts := np.bincount(labels[labels >= 0])):
        plenty, shares = min(1, 2 * k * counts.mean() / len(labels)), tree.sizes / len(labels)
        totals -= params.EVEN_SIZES * plenty**2 * _evenness(counts) ** 4 * shares * np.log(shares)
    return tree.prune_to(totals, k)[0]


def _evenness(sizes: np.ndarray) -> float:
    """1 for equal sizes, and 1/K if one of K has everything."""
    return float(sizes.mean() ** 2 / (sizes**2).mean())


def mend(graph: NeighbourGraph, branch: np.ndarray) -> np.ndarray:
    """Move each unlabelled point to the cluster that its neighbours and the clusters' means favour.

    The neighbours keep a large, broad class whole. The means keep a class from being worn away when it has fewer
    points than each point has neighbours, and they count most where the sizes are even. No cluster is emptied.
    """
    clusters, points = np.unique(branch, return_inverse=True)[1], graph.points
    evenness = _evenness(np.bincount(clusters))
    for _ in range(ROUNDS):
        members = one_hot(clusters)
        votes, sums = graph.edges @ (graph.edges @ members), members.T @ points
        favoured = np.empty_like(clusters)
        for block in row_blocks(*votes.shape):
            shares = votes[block].toarray()
            shares /= shares.sum(axis=1, keepdims=True)
            cosines = _cosines_without_itself(points[block], clusters[block], sums)
            favoured[block] = (np.log(shares + 0.01) + params.MEAN_WEIGHT * evenness * cosines).argmax(axis=1)
        favoured = np.where(graph.labels >= 0, clusters, favoured)
        clusters = np.where(np.isin(clusters, clusters[favoured == clusters]), favoured, clusters)
    return clusters


def _cosines_without_itself(points: np.ndarray, own: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Each point's cosine with each cluster's sum, where the point is left out of its `own` cluster."""
    dots, squares, rows = points @ sums.T, (sums**2).sum(axis=1), np.arange(len(points))
    cosines = dots / np.sqrt(np.maximum(squares, 1e-6))
    cosines[rows, own] = (dots[rows, own] - 1) / np.sqrt(np.maximum(squares[own] - 2 * dots[rows, own] + 1, 1e-2))
    return np.asarray(cosines)


def _estimate(merges: Merges, rates: np.ndarray, k: int) -> KEstimate:
    """K, its range under more and less caution, and the accuracy that every other K is expected to lose."""
    found = [len(np.unique(score.pruned(merges, rates + shift, None))) for shift in (-params.DOUBT, params.DOUBT)]
    totals = merges.tree.prune_to(merges.totals(rates * merges.weight), max(4 * k, 10))[1]
    gains = (totals - totals.max()).tolist()
    evidence = [{"k": at, "gain": gain} for at, gain in enumerate(gains) if gain > -np.inf]
    return KEstimate(k, evidence, (min(*found, k), max(*found, k)))


def _in_order(merges: Merges, rates: np.ndarray) -> np.ndarray:
    """The merges as pairs of leaves, the surest first. More caution gives a finer pruning, nested in the last."""
    tree = merges.tree
    leaf_in = np.arange(tree.count)
    for made, a, _ in tree.rounds:
        leaf_in[made] = leaf_in[a]
    first, second = leaf_in[merges.larger], leaf_in[merges.smaller]
    a_point = np.unique(tree.leaf, return_index=True)[1]
    survived = np.zeros(len(rates))
    for caution in np.quantile(rates, np.linspace(0, 1, _LEVELS)) if len(rates) else ():
        branch = score.pruned(merges, rates - caution, None)
        survived += branch[a_point[first]] == branch[a_point[second]]
    return np.column_stack([first, second])[np.argsort(-survived, kind="stable")]


def graph_size(k: int) -> int:
    """A sample of fixed size keeps a category from falling into ever finer parts as images are added."""
    return max(params.GRAPH_NODES, min(params.NODES_PER_CATEGORY * k, 8 * params.GRAPH_NODES))
