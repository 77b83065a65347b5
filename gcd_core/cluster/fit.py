"""The default method: from frozen features and a few labels to a `CategoryModel`. It trains nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gcd_core.cluster import kmeans, params
from gcd_core.cluster.balancing import balance
from gcd_core.cluster.clouds import resized
from gcd_core.cluster.geometry import normalise, split_by
from gcd_core.cluster.graph import FEWEST, sample_rows
from gcd_core.cluster.matching import match_classes, name_clusters
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.neighbours import vote
from gcd_core.cluster.params import Params
from gcd_core.cluster.partition import Partition, graph_size, partition
from gcd_core.cluster.placing import Placed, place, place_tuned
from gcd_core.cluster.select_k import KEstimate
from gcd_core.cluster.sites import SiteEffects
from gcd_core.cluster.strays import Extents
from gcd_core.support import limits


def fit(
    features: Sequence[np.ndarray],
    labels: np.ndarray,
    settings: Params,
    sites: np.ndarray | None = None,
    sequences: np.ndarray | None = None,
) -> CategoryModel:
    """Sort n images into the known classes and new categories.

    Parameters
    ----------
    features : one array of shape (n, views, width) for each backbone
        The clean view comes first.
    labels : array of shape (n,)
        Class ids from 0, and -1 for no label.
    settings : Params
    sites : array of shape (n,), optional
        Each image's value of a confounder, whose effect is removed first.
    sequences : array of shape (n,), optional
        An id from 0 that images share if they were taken in one go, and -1 where that is not known.
    """
    effects = None
    if sites is not None:
        effects, cell = SiteEffects.fit(features, sites, labels)
        features = effects.removed(features, cell)
    placed = place(features, labels, settings, sequences)
    found = _partition(placed, None if settings.k == "auto" else settings.k, settings)
    if settings.k == "auto":
        found = _with_strays_apart(found, placed)
    elif _classes_seem_even(found, placed, labels, settings) and _balancing_is_harmless(
        features, labels, settings, sequences
    ):
        found = _balanced(found, placed, labels, settings.seed)

    is_same = placed.clouds is None and len(placed.points) == len(labels) and all(f.shape[1] == 1 for f in features)
    frozen = placed.points if is_same else placed.space.frozen([views[:, 0] for views in features])
    model = CategoryModel(labels, labels, frozen, features[0][:, 0], "point vote", space=placed.space, frozen=frozen)
    return _holding(replace(model, seed=settings.seed, site_effects=effects, placed=placed), found)


def refit(model: CategoryModel, embedding: np.ndarray, settings: Params) -> CategoryModel:
    """Sort the images of a model that `fit` made again, into as many categories, beside a trained embedding."""
    placed, estimate = model.placed, model.estimate
    assert placed is not None and estimate is not None
    if placed.clouds is not None or placed.space.by_position:  # Training has nothing to add to plain shapes.
        return replace(model, embedding=embedding)
    space = replace(placed.space, trained=True)
    points = space.joined(placed.points, normalise(placed.seen.means(embedding)))
    found = _partition_again(model, placed._replace(points=points), settings)
    return _holding(replace(model, embedding=embedding, space=space), found)


def sort_tuned(
    model: CategoryModel, tuned: np.ndarray, settings: Params, frozen_share: float
) -> tuple[np.ndarray, np.ndarray]:
    """Sort the images of a model that `fit` made again, by a tuned backbone's features of shape (n, width).

    The frozen features stand beside them with the weight `frozen_share`. The result is each image's point and category.
    """
    placed = place_tuned(tuned, model.labels, settings)
    if frozen_share:
        parts = placed.points * (1 - frozen_share) ** 0.5, model.frozen_points * frozen_share**0.5
        placed = placed._replace(points=np.hstack(parts))
    return placed.points, _holding(replace(model, placed=placed), _partition_again(model, placed, settings)).category


def estimate_k(features: np.ndarray, labels: np.ndarray, sequences: np.ndarray | None = None) -> KEstimate:
    """K for a method that has its own clustering. That needs two categories, and sets no image apart."""
    found = fit([features[:, None]], labels, Params(), sequences=sequences).estimate
    assert found is not None
    return replace(found, k=max(2, found.categories), apart=None)


def _partition(placed: Placed, k: int | None, settings: Params) -> Partition:
    points, labels = placed.points, placed.seen.labels
    if placed.clouds is None:
        found = partition(points, placed.raw, labels, k, settings.seed)
    else:
        count = int(placed.clouds.max()) + 1
        estimate = KEstimate(k) if k else KEstimate(count, [{"k": count, "clouds": 1}], (count, count))
        found = Partition(resized(points, placed.clouds, labels, k), estimate)
    if settings.clustering == "communities":
        return found
    clusters = kmeans.cluster(settings.clustering, points, labels, found.estimate.k, settings.seed)
    return Partition(clusters, found.estimate)


def _partition_again(model: CategoryModel, placed: Placed, settings: Params) -> Partition:
    """What `fit` decided stays: K, the images that fit nothing, and whether to balance."""
    estimate = model.estimate
    assert estimate is not None
    found = _partition(placed, estimate.categories, settings)
    if estimate.balanced:
        found = _balanced(found, placed, model.labels, settings.seed)
    return found._replace(estimate=estimate)


def _classes_seem_even(found: Partition, placed: Placed, labels: np.ndarray, settings: Params) -> bool:
    """Whether the tree's known categories, whose sizes many labels make reliable, each have an even share."""
    known, (fewest_classes, fewest_labels) = int(labels.max()) + 1, params.BALANCING_LABELS
    has_labels = known >= fewest_classes and (labels >= 0).sum() >= fewest_labels * known and (labels < 0).any()
    if not (settings.balancing and has_labels) or found.branches is None or placed.space.by_position:
        return False
    clusters = found.clusters[placed.seen.of_row]
    sizes = np.bincount(clusters)[np.unique(clusters[labels >= 0])]
    return bool(np.abs(sizes * found.estimate.k / len(labels) - 1).mean() < params.BALANCING_SPREAD)


def _balancing_is_harmless(
    features: Sequence[np.ndarray], labels: np.ndarray, settings: Params, sequences: np.ndarray | None
) -> bool:
    """Hide every second label of each class, cluster with and without balancing, and compare on the hidden labels."""
    rows = sample_rows(labels, graph_size(int(settings.k)), settings.seed)
    labels, shown = labels[rows], labels[rows].copy()
    for own in split_by(np.flatnonzero(labels >= 0), labels[labels >= 0]):
        shown[own[1::2]] = -1
    placed = place([each[rows] for each in features], shown, settings, None if sequences is None else sequences[rows])
    by_tree, is_hidden = _partition(placed, int(settings.k), settings), shown != labels

    def accuracy(found: Partition) -> float:
        clusters = found.clusters[placed.seen.of_row]
        return float((clusters == match_classes(clusters, shown, found.estimate.k)[labels])[is_hidden].mean())

    return accuracy(by_tree) - accuracy(_balanced(by_tree, placed, shown, settings.seed)) <= params.BALANCING_LOSS


def _balanced(found: Partition, placed: Placed, labels: np.ndarray, seed: int) -> Partition:
    """Sizes count images, so each image stands at its sighting's point. Of a large set, a sample is balanced."""
    sightings = placed.seen.of_row[sample_rows(labels, graph_size(found.estimate.k), seed)]
    sightings = np.append(sightings, np.setdiff1d(np.unique(found.clusters, return_index=True)[1], sightings))
    points, clusters = placed.points[sightings], np.full(len(placed.points), -1)
    ids, start = np.unique(found.clusters[sightings], return_inverse=True)
    clusters[sightings] = ids[balance(points, start, placed.seen.labels[sightings])]
    if len(others := np.flatnonzero(clusters < 0)):
        clusters[others] = vote(placed.points[others], points, clusters[sightings])
    return Partition(clusters, replace(found.estimate, balanced=True))


def _with_strays_apart(found: Partition, placed: Placed) -> Partition:
    """Set apart the sightings that fit nothing. One of several images is a category: a species that came once."""
    seen, clusters, estimate = placed.seen, found.clusters.copy(), found.estimate
    points = placed.points if placed.space.by_position else normalise(seen.features[0])
    is_stray = Extents.of(points, clusters).exclude(points, clusters) & (seen.labels < 0)
    lone_visits = np.flatnonzero(is_stray & (np.bincount(seen.of_row) >= FEWEST))[: limits.CATEGORIES - estimate.k]
    clusters[lone_visits], is_stray[lone_visits] = estimate.k + np.arange(len(lone_visits)), False
    k = estimate.k + len(lone_visits)
    fewest, most = estimate.range or (k, k)
    apart = is_stray[seen.of_row] if is_stray.any() else None
    estimate = replace(estimate, k=k + (apart is not None), range=(fewest, max(most, k)), apart=apart)
    return Partition(clusters, estimate, found.branches)


def _holding(model: CategoryModel, found: Partition) -> CategoryModel:
    """The model with these categories: the known classes, then the new ones by size, then "fits nothing"."""
    assert model.placed is not None
    of_row, labels, estimate, branches = model.placed.seen.of_row, model.labels, found.estimate, found.branches
    clusters = found.clusters[of_row]
    if estimate.apart is not None:
        clusters = np.where(estimate.apart, estimate.k - 1, clusters)
    category_of = name_clusters(clusters, labels, estimate.k, None, estimate.apart)
    category = np.where(labels >= 0, labels, category_of[clusters])
    branches = None if branches is None else branches._replace(leaf=branches.leaf[of_row])
    return replace(model, category=category, estimate=estimate, branches=branches)
