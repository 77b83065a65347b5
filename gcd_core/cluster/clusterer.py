"""The clustering behind `auto`: it fits a space to the frozen features, and finds the categories in it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gcd_core.cluster import kmeans, params
from gcd_core.cluster.clouds import find_clouds, outliers, resized
from gcd_core.cluster.communities import Communities
from gcd_core.cluster.duplicates import group_duplicates
from gcd_core.cluster.geometry import even_sample, group_means, normalise
from gcd_core.cluster.graph import NeighbourGraph, sample_rows
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.neighbours import nearest_centre, vote
from gcd_core.cluster.params import Params
from gcd_core.cluster.select_k import KEstimate
from gcd_core.cluster.space import Space, by_position, fit_whitening, no_whitening, weigh_backbones
from gcd_core.support import limits


class Clusterer:
    """Making one clusters the frozen features. Labels are ids from 0, with -1 for no label.

    `features` are each backbone's, of shape (n, views, width) with the clean view first.
    """

    def __init__(self, features: Sequence[np.ndarray], labels: np.ndarray, settings: Params) -> None:
        self._settings, self._given = settings, labels
        self._k = None if settings.k == "auto" else settings.k
        self._group, self._labels = np.arange(len(labels)), labels
        means = [views[:, 0] if views.shape[1] == 1 else views.mean(axis=1) for views in features]
        self._clouds = find_clouds(means[0], labels, settings.seed) if len(means) == 1 else None
        if settings.duplicates and self._group_duplicates(means):
            means = [self._grouped(each) for each in means]
            self._clouds = find_clouds(means[0], self._labels, settings.seed) if len(means) == 1 else None

        self.space = self._fit_space(features, means)
        self._frozen = self.space.frozen(means)
        is_clean = len(self._frozen) == len(labels) and all(views.shape[1] == 1 for views in features)
        self.points = self._frozen if is_clean else self.space.frozen([views[:, 0] for views in features])
        """(n, width) The clean views in the space."""
        if self._clouds is None and not self.space.by_position:
            self._clouds = find_clouds(self._frozen, self._labels, settings.seed)
        elif self._clouds is not None:
            self._frozen = means[0] - means[0].mean(axis=0)

        clusters, estimate = self._partition(self._frozen)
        self._apart = outliers(self._frozen, clusters) & (self._labels < 0) & (self._k is None)
        self._k = estimate.k
        if self._apart.any():
            estimate = replace(estimate, k=estimate.k + 1, apart=self._apart[self._group])
        self.estimate = estimate
        self.clusters = self._of_rows(clusters)
        """(n,) Rows that fit nothing have the last id."""

    def cluster(self, embedding: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's coordinates and cluster, with the same K, beside a trained embedding. Plain clouds need none."""
        if embedding is None or self._clouds is not None or self.space.by_position:
            return self.points, self.clusters
        self.space = replace(self.space, trained=True)
        points = self.space.joined(self._frozen, normalise(self._grouped(embedding)))
        return points[self._group], self._of_rows(self._partition(points)[0])

    def model(self, category: np.ndarray, embedding: np.ndarray, features: np.ndarray) -> CategoryModel:
        """The last clustering, under the ids in `category`."""
        space, seed = self.space, self._settings.seed
        return CategoryModel(
            category, self._given, embedding, features, "point vote", space=space, frozen=self.points, seed=seed
        )

    def _partition(self, points: np.ndarray) -> tuple[np.ndarray, KEstimate]:
        labels, k, settings = self._labels, self._k, self._settings
        if self._clouds is not None:
            clusters, found = resized(points, self._clouds, labels, k), int(self._clouds.max()) + 1
            estimate = KEstimate(k) if k else KEstimate(found, [{"k": found, "clouds": 1}], (found, found))
        else:
            clusters, estimate = communities(points, labels, k, settings.seed)
        if settings.clustering != "communities":
            clusters = kmeans.cluster(settings.clustering, points, labels, estimate.k, settings.seed)
        return clusters, estimate

    def _group_duplicates(self, means: list[np.ndarray]) -> bool:
        """From here on, a group of near-duplicates is one point. Groups that form no categories are the categories."""
        labels, seed, clouds = self._given, self._settings.seed, self._clouds
        if _is_narrow(means) or (clouds is not None and np.median(np.bincount(clouds)[clouds]) > params.SMALL_GROUP):
            return False
        joined = np.hstack([normalise(each) for each in means])
        group = group_duplicates(joined, labels, self._k or 2, seed)
        tight = group if clouds is None else clouds
        centres = group_means(joined, tight, tight.max() + 1)[np.bincount(tight) > 1]
        if len(centres) < 2:
            return False
        centres = normalise(centres - centres.mean(axis=0))
        if not communities(centres, np.full(len(centres), -1), None, seed)[0].any():
            return False
        self._group, self._labels = group, np.full(group.max() + 1, -1)
        np.maximum.at(self._labels, group, labels)
        return True

    def _fit_space(self, features: Sequence[np.ndarray], means: list[np.ndarray]) -> Space:
        """Only directions count, unless the vectors are a few coordinates, or clouds that directions would mix up."""
        settings, weights = self._settings, np.full(len(means), 1 / len(means))
        whitenings = [
            fit_whitening(views, self._given, params.WHITENING_FLOOR)
            if settings.whitening
            else no_whitening(views.shape[2])
            for views in features
        ]
        rows = even_sample(len(self._labels), params.GRAPH_NODES // 2)
        sample = [whiten(each[rows]) for whiten, each in zip(whitenings, means, strict=True)]
        if settings.weighing and len(means) > 1:
            weights = weigh_backbones(sample)
        if _is_narrow(means) or (self._clouds is not None and not _are_apart(sample[0], self._clouds[rows])):
            whitenings = [by_position(means[0])]
        return Space(whitenings, weights, settings.frozen_share)

    def _of_rows(self, clusters: np.ndarray) -> np.ndarray:
        return np.asarray(np.where(self._apart, self.estimate.k - 1, clusters)[self._group])

    def _grouped(self, vectors: np.ndarray) -> np.ndarray:
        return group_means(vectors, self._group, len(self._labels))


def estimate_k(features: np.ndarray, labels: np.ndarray) -> KEstimate:
    """K for a method that has its own clustering. That needs two categories, and sets no image apart."""
    found = Clusterer([features[:, None]], labels, Params()).estimate
    return replace(found, k=max(2, found.k - (found.apart is not None)), apart=None)


def communities(points: np.ndarray, labels: np.ndarray, k: int | None, seed: int) -> tuple[np.ndarray, KEstimate]:
    """The criterion's categories. The graph joins a sample of a large set, and the other points vote by it.

    A fixed sample keeps a category from falling into ever finer parts as images are added.
    """
    expected = k or 2 * (int(labels.max()) + 1)
    for _ in range(2):  # Again on a larger sample, if the categories need one.
        nodes = sample_rows(labels, _graph_size(expected), seed)
        found = Communities(NeighbourGraph(points[nodes], labels[nodes]))
        own = found.clusters(k)
        if own.max() >= limits.CATEGORIES:
            own = found.clusters(limits.CATEGORIES)
        expected = int(own.max()) + 1
        if len(nodes) >= min(len(points), _graph_size(expected)):
            break
    clusters, others = np.full(len(points), -1), np.setdiff1d(np.arange(len(points)), nodes)
    clusters[nodes] = own
    if len(others):
        clusters[others] = vote(points[others], points[nodes], own)
    if k:
        return clusters, KEstimate(k)
    k, (fewest, most) = int(own.max()) + 1, found.k_range()
    evidence = [{"k": at, "bits": bits} for at, bits in enumerate(found.evidence(4 * k).tolist()) if bits > -np.inf]
    return clusters, KEstimate(k, evidence, (min(fewest, k), max(most, k)))


def _graph_size(k: int) -> int:
    """Enough that a class of a fifth of the mean size is a small group."""
    return max(params.GRAPH_NODES, min(5 * params.SMALL_GROUP * k, 8 * params.GRAPH_NODES))


def _is_narrow(features: list[np.ndarray]) -> bool:
    return len(features) == 1 and features[0].shape[1] <= params.WIDEST_COORDINATES


def _are_apart(points: np.ndarray, clusters: np.ndarray) -> bool:
    """Whether all but a stray point in a hundred are nearest to their own cluster's mean."""
    own = np.unique(clusters, return_inverse=True)[1]
    return bool((nearest_centre(points, group_means(points, own, own.max() + 1)) == own).mean() >= 0.99)
