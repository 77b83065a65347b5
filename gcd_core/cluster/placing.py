"""The first half of `fit`: group the images into sightings, and fit the space in which those are compared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gcd_core.cluster import params
from gcd_core.cluster.clouds import find_clouds
from gcd_core.cluster.geometry import even_sample, group_means
from gcd_core.cluster.neighbours import nearest_centre, nearest_others
from gcd_core.cluster.params import Params
from gcd_core.cluster.sightings import Sightings, by_visit
from gcd_core.cluster.space import Space, by_position, fit_whitening, no_whitening, weigh_backbones

_SAMPLE = 4_000


class Placed(NamedTuple):
    seen: Sightings
    space: Space
    points: np.ndarray
    """(sightings, width) In the space; or as they were given, if they form clouds so."""
    clouds: np.ndarray | None
    """(sightings,) Each one's cloud, if the sightings are plainly separate clouds."""

    @property
    def raw(self) -> Sequence[np.ndarray]:
        """The sightings in each backbone, before any whitening."""
        return [self.points] if self.space.by_position else self.seen.features


def place(
    features: Sequence[np.ndarray], labels: np.ndarray, settings: Params, sequences: np.ndarray | None = None
) -> Placed:
    """Only directions count, unless the vectors are a few coordinates, or clouds that directions would mix up."""
    means = [views[:, 0] if views.shape[1] == 1 else views.mean(axis=1) for views in features]
    is_narrow = len(means) == 1 and means[0].shape[1] <= params.WIDEST_COORDINATES
    seen = Sightings.of(np.arange(len(labels)), labels, means, settings.seed)
    if settings.duplicates and not is_narrow:
        seen = by_visit(seen, sequences, 2 if settings.k == "auto" else settings.k, settings.seed)

    first, clouds = seen.features[0], seen.clouds
    rows = even_sample(len(first), _SAMPLE)
    sample = [each[rows] for each in seen.features]
    space = _fit_space(features, labels, sample, settings, by_neighbours=clouds is None)
    if is_narrow or (clouds is not None and not _are_apart(space.frozen(sample), clouds[rows])):
        space = Space([by_position(first)], np.ones(1), settings.frozen_share)
    if clouds is not None:
        return Placed(seen, space, first - first.mean(axis=0), clouds)
    points = space.frozen(seen.features)
    return Placed(seen, space, points, None if is_narrow else find_clouds(points, seen.labels, settings.seed))


def place_tuned(tuned: np.ndarray, labels: np.ndarray, settings: Params) -> Placed:
    """Each image alone, in the space of a tuned backbone's features, which have shape (n, width).

    Visits and clouds are not sought, since training makes every class look like one.
    """
    space = _fit_space(
        [tuned[:, None]], labels, [tuned[even_sample(len(tuned), _SAMPLE)]], settings, by_neighbours=True
    )
    return Placed(Sightings(np.arange(len(labels)), labels, [tuned], None), space, space.frozen([tuned]), None)


def _fit_space(
    features: Sequence[np.ndarray], labels: np.ndarray, sample: list[np.ndarray], settings: Params, by_neighbours: bool
) -> Space:
    """Whiten by the views and the labels, weigh the backbones, and whiten again with the neighbours that this gives."""
    whitenings = [
        fit_whitening(views, labels) if settings.whitening else no_whitening(views.shape[2]) for views in features
    ]
    weights = np.full(len(features), 1 / len(features))
    if settings.weighing and len(features) > 1:
        weights = weigh_backbones([whiten(each) for whiten, each in zip(whitenings, sample, strict=True)])
    if settings.whitening and by_neighbours:
        nearest = nearest_others(Space(whitenings, weights, 1).frozen(sample), 1)[:, 0]
        whitenings = [fit_whitening(views, labels, own, nearest) for views, own in zip(features, sample, strict=True)]
    return Space(whitenings, weights, settings.frozen_share)


def _are_apart(points: np.ndarray, clusters: np.ndarray) -> bool:
    """Whether all but a stray point in a hundred are nearest to their own cluster's mean."""
    own = np.unique(clusters, return_inverse=True)[1]
    return bool((nearest_centre(points, group_means(points, own, own.max() + 1)) == own).mean() >= 0.99)
