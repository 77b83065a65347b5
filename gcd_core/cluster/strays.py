"""The one rule for an image that fits nothing, in `fit`, `predict` and `add`.

It lies beyond the reach of its category; or it is unlike every image of the run, which none of those can be.
Both are judged in the first backbone without whitening, which draws together the images that it was fitted to.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gcd_core.cluster import params
from gcd_core.cluster.geometry import even_sample, group_means, split_by
from gcd_core.cluster.neighbours import neighbours, row_blocks
from gcd_core.cluster.visits import by_likeness

_MEASURABLE = 9
"""The fewest members whose distances show how far a category reaches."""
_MEDIAN_OF, _CALIBRATION = 200, 2_000


@dataclass(frozen=True)
class Extents:
    """How far each category reaches, as the cube root of a squared distance, which is nearly normal in any space."""

    middles: np.ndarray
    """(K, width)"""
    reach: np.ndarray
    """(K,)"""

    @classmethod
    def of(cls, points: np.ndarray, category: np.ndarray, sightings: np.ndarray | None = None) -> Self:
        """Medians keep strays from hiding each other. A small category borrows the spread of the others.

        `sightings` is each category's number of those, if its points may be the frames of a few visits.
        """
        members = split_by(np.arange(len(points)), category)
        middles, sizes = np.zeros((len(members), points.shape[1]), np.float32), np.bincount(category)
        for index in np.flatnonzero(sizes):
            rows = members[index]
            middles[index] = np.median(points[rows[even_sample(len(rows), _MEDIAN_OF)]], axis=0)
        distances = _distances(points, middles, category)

        usual, spread = np.zeros(len(members)), np.zeros(len(members))
        for index in np.flatnonzero(sizes):
            own = distances[members[index]]
            usual[index] = np.median(own)
            spread[index] = 1.48 * np.median(np.abs(own - usual[index])) / max(usual[index], 1e-12)
        sizes = np.maximum(sizes if sightings is None else sightings, 2)
        spread *= 1 + 3 / np.sqrt(sizes)  # A spread that few members show may be too small.
        usual *= np.cbrt(_outside(sizes))
        usual = np.where(sizes < _MEASURABLE, np.maximum(usual, np.median(usual[category])), usual)
        spread = np.maximum(spread, np.median(spread[category]))
        return cls(middles, np.where(usual > 0, usual * (1.001 + furthest(len(points)) * spread), np.inf))

    def exclude(self, points: np.ndarray, category: np.ndarray) -> np.ndarray:
        """Whether each point lies beyond the reach of its category."""
        return np.asarray(_distances(points, self.middles, category) > self.reach[category])


@dataclass(frozen=True)
class Familiar:
    """What a run's images are like, to judge new ones by.

    A new image is unlike all of them if it is clearly further from the nearest than 99% of them are from theirs, and
    further from its category's mean than every member is.
    """

    known: np.ndarray
    limit: float
    """The cosine distance from the nearest known image, beyond which a new one is isolated."""
    means: np.ndarray
    outermost: np.ndarray
    """(K,) The squared distance from a category's mean that a new member may have."""
    extents: Extents

    @classmethod
    def of(cls, known: np.ndarray, category: np.ndarray) -> Self:
        sample = known[even_sample(len(known), _CALIBRATION)]
        visits = sample[np.unique(by_likeness(sample, seed=0))]
        sizes, others = np.bincount(category).astype(float), known
        if params.FEWEST_SIGHTINGS <= len(visits) <= len(sample) / 2:  # A new visit is then compared with the visits.
            sizes, sample, others = sizes * len(visits) / len(sample), visits, visits

        usual = 1 - neighbours(sample, others, 2)[1][:, -1]
        middle, loneliest = np.quantile(usual, [0.5, 0.99])
        limit = params.STRANGER_MARGIN * loneliest + (loneliest - middle) * 200 / len(
            others
        )  # Few images show it badly.
        means = group_means(known, category, len(sizes))
        outermost = np.zeros(len(means))
        np.maximum.at(outermost, category, squared_distances(known, means, category))
        return cls(known, limit, means, outermost * _outside(sizes), Extents.of(known, category, sizes))

    def excludes(self, new: np.ndarray, category: np.ndarray) -> np.ndarray:
        """Whether each new unit vector fits nothing, given the category that it would have."""
        is_isolated = 1 - neighbours(new, self.known, 1)[1][:, 0] > self.limit + 1e-6
        is_outermost = squared_distances(new, self.means, category) > self.outermost[category]
        return np.asarray((is_isolated & is_outermost) | self.extents.exclude(new, category))


def _outside(sizes: np.ndarray) -> np.ndarray:
    """The squared distance of a new point from a middle, against that of the members, who pull it towards them."""
    sizes = np.maximum(sizes, 2)
    return np.asarray((sizes + 1.5) / (sizes - 1))


def furthest(count: int) -> float:
    """In standard deviations: beyond the largest of `count` normal values."""
    return float(np.sqrt(2 * np.log(count)) + params.OUTLIER_MARGIN)


def squared_distances(points: np.ndarray, centres: np.ndarray, own: np.ndarray) -> np.ndarray:
    """From each point to its `own` centre."""
    offsets = (points[block] - centres[own[block]] for block in row_blocks(*points.shape))
    return np.concatenate([np.einsum("nd,nd->n", each, each) for each in offsets])


def _distances(points: np.ndarray, middles: np.ndarray, category: np.ndarray) -> np.ndarray:
    return np.asarray(np.cbrt(squared_distances(points, middles, category)))
