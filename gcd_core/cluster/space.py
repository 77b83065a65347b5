"""The space in which images are compared: each backbone's whitened features and any embedding, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gcd_core.cluster import params
from gcd_core.cluster.geometry import even_sample, group_means, normalise
from gcd_core.cluster.graph import NeighbourGraph

_SAMPLE = 3_000


class Whitening(NamedTuple):
    """A map from one backbone's features to unit vectors."""

    mean: np.ndarray
    axes: np.ndarray
    """(width, width) to multiply by; or, if narrower, the few scaled directions to take away."""
    radius: float = 0
    """Above 0, position counts: the vectors are laid on a sphere, within this distance of `mean` at its pole."""

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        if self.radius:
            return normalise(np.pad((vectors - self.mean) / self.radius, ((0, 0), (0, 1)), constant_values=1))
        centred = normalise(vectors) - self.mean
        along = centred @ self.axes
        return normalise(along if along.shape == centred.shape else centred - along @ self.axes.T)


def no_whitening(width: int) -> Whitening:
    return Whitening(np.zeros(width, np.float32), np.empty((width, 0), np.float32))


def by_position(vectors: np.ndarray) -> Whitening:
    mean = vectors.mean(axis=0)
    return no_whitening(len(mean))._replace(mean=mean, radius=float(np.linalg.norm(vectors - mean, axis=1).max()) or 1)


def fit_whitening(
    views: np.ndarray,
    labels: np.ndarray,
    sample: np.ndarray | None = None,
    nearest: np.ndarray | None = None,
    floor: float = params.WHITENING_FLOOR,
) -> Whitening:
    """Shrink the directions in which an image's views differ, one class's images do, and neighbours do.

    `views` is (n, views, width), and `nearest` has the nearest other row of each row of `sample`. Each covariance is
    scaled to a mean variance of at most 1, and less if it comes from few images. `floor` is added in every direction.
    """
    unit, width, labelled = normalise(views.mean(axis=1)), views.shape[2], np.flatnonzero(labels >= 0)
    labelled = labelled[even_sample(len(labelled), _SAMPLE)]
    within = unit[labelled] - group_means(unit, labels, labels.max() + 1)[labels[labelled]]
    some = normalise(views[even_sample(len(views), _SAMPLE // views.shape[1])])
    between_views = (some - some.mean(axis=1, keepdims=True)).reshape(-1, width)
    differences = [(within, len(within) - labels.max() - 1, 1.0), (between_views, len(between_views) / 2, 1.0)]
    if sample is not None:
        steps = normalise(sample) - normalise(sample)[nearest]
        differences.append((steps, len(steps) / 2, params.NEIGHBOUR_WHITENING))
    parts = [
        each / linalg.norm(each) * float(weight * freedom / (freedom + params.WHITENING_PRIOR * width)) ** 0.5
        for each, freedom, weight in differences
        if freedom > 0 and np.abs(each).max() > 1e-5
    ]
    if not parts:
        return no_whitening(width)._replace(mean=unit.mean(axis=0))
    variances, axes = _principal_axes(np.vstack(parts))
    scales = (1 + variances * width / floor) ** -0.5
    axes = axes * scales if len(scales) == width else axes * (1 - scales) ** 0.5
    return Whitening(unit.mean(axis=0), axes.astype(np.float32))


def _principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared singular values, and their right vectors as columns. This is several times quicker than an SVD."""
    if len(rows) >= rows.shape[1]:
        variances, axes = linalg.eigh(rows.T @ rows, driver="evd")
        return np.maximum(variances, 0), axes
    variances, left = linalg.eigh(rows @ rows.T, driver="evd")
    kept = variances > 1e-5 * variances[-1]
    return variances[kept], rows.T @ (left[:, kept] / np.sqrt(variances[kept]))


@dataclass(frozen=True)
class Space:
    """Cosines in it are a weighted mean of those in its parts."""

    whitenings: list[Whitening]
    weights: np.ndarray
    """Of the backbones. They add up to 1."""
    frozen_share: float
    trained: bool = False
    """Whether the embedding is a part."""

    @property
    def by_position(self) -> bool:
        return bool(self.whitenings[0].radius)

    def frozen(self, features: Sequence[np.ndarray]) -> np.ndarray:
        parts = zip(self.whitenings, self.weights.tolist(), features, strict=False)
        return np.hstack([whiten(each) * weight**0.5 for whiten, weight, each in parts])

    @property
    def trained_share(self) -> float:
        """The embedding is made from the first backbone, so it counts for less where that does."""
        weight = (1 - self.frozen_share) * min(1, 2 * float(self.weights[0]))
        return weight / (weight + self.frozen_share)

    def joined(self, frozen: np.ndarray, embedding: np.ndarray) -> np.ndarray:
        if not self.trained:
            return frozen
        return np.hstack([embedding * self.trained_share**0.5, frozen * (1 - self.trained_share) ** 0.5])

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: np.array(getattr(self, name)) for name in ("weights", "frozen_share", "trained")}
        for at, whitening in enumerate(self.whitenings):
            arrays |= {f"{name}_{at}": np.asarray(value) for name, value in whitening._asdict().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Space":
        whitenings = [
            Whitening(arrays[f"mean_{at}"], arrays[f"axes_{at}"], float(arrays.get(f"radius_{at}", 0)))
            for at in range(len(arrays["weights"]))
        ]
        return cls(whitenings, arrays["weights"], float(arrays["frozen_share"]), bool(arrays["trained"]))


def weigh_backbones(spaces: Sequence[np.ndarray]) -> np.ndarray:
    """Trust a backbone by how clearly the images fall into groups in it. No label is used."""
    rows = even_sample(len(spaces[0]), _SAMPLE)
    weights = np.exp(params.BACKBONE_SHARPNESS * np.array([_information(each[rows]) for each in spaces]))
    return np.asarray(weights / weights.sum())


def _information(points: np.ndarray) -> float:
    """How much easier the best grouping makes it to guess each point's neighbours, in nats per point."""
    graph = NeighbourGraph(points, np.full(len(points), -1))
    tree = graph.point_tree
    fit = tree.flows(graph.edges)[0] * (params.CROSSING_COST - np.log(tree.sizes / len(points)))
    return float(fit[np.unique(tree.prune(fit))].sum() - fit[-1]) / len(points)
