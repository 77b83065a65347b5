"""The space in which images are compared: each backbone's whitened features and the trained embedding, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gcd_core.cluster.communities import Communities
from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.graph import Neighbours

_SAMPLE = 3_000
_SHARPNESS, _FLOOR = 4, 0.3
"""A backbone's weight is (bits + floor) to this power, so that one with no clusters still has some."""


class Whitening(NamedTuple):
    mean: np.ndarray
    axes: np.ndarray

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return normalise((normalise(vectors) - self.mean) @ self.axes)


def no_whitening(width: int) -> Whitening:
    return Whitening(np.zeros(width, np.float32), np.eye(width, dtype=np.float32))


def fit_whitening(vectors: np.ndarray, labels: np.ndarray, floor: float = 0.5) -> Whitening:
    """`floor` times the mean variance is added to each direction's, so that a few labels change little else."""
    unit = normalise(vectors)
    offsets = unit[labels >= 0] - group_means(unit, labels, labels.max() + 1)[labels[labels >= 0]]
    variances, axes = np.linalg.eigh(offsets.T @ offsets / max(1, len(offsets)))
    return Whitening(unit.mean(axis=0), axes * (variances + floor * variances.mean() + 1e-9) ** -0.5)


@dataclass(frozen=True)
class Space:
    """Cosines in it are a weighted mean of those in its parts."""

    whitenings: list[Whitening]
    weights: np.ndarray
    """Of the backbones. They add up to 1."""
    frozen_share: float
    trained: bool = False
    """Whether the embedding is a part."""

    def frozen(self, features: Sequence[np.ndarray]) -> np.ndarray:
        parts = zip(self.whitenings, self.weights.tolist(), features, strict=False)
        return np.hstack([whiten(each) * weight**0.5 for whiten, weight, each in parts])

    def joined(self, frozen: np.ndarray, embedding: np.ndarray) -> np.ndarray:
        """The embedding is made from the first backbone, so it counts for less where that does."""
        if not self.trained:
            return frozen
        weight = (1 - self.frozen_share) * min(1, 2 * float(self.weights[0]))
        share = weight / (weight + self.frozen_share)
        return np.hstack([embedding * share**0.5, frozen * (1 - share) ** 0.5])

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {
            "weights": self.weights,
            "frozen_share": np.array(self.frozen_share),
            "trained": np.array(self.trained),
        }
        for at, whitening in enumerate(self.whitenings):
            arrays |= {f"mean_{at}": whitening.mean, f"axes_{at}": whitening.axes}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Space":
        whitenings = [Whitening(arrays[f"mean_{at}"], arrays[f"axes_{at}"]) for at in range(len(arrays["weights"]))]
        return cls(whitenings, arrays["weights"], float(arrays["frozen_share"]), bool(arrays["trained"]))


def weigh_backbones(spaces: Sequence[np.ndarray], seed: int) -> np.ndarray:
    """Trust a backbone by how clearly the images fall into clusters in it. No label is used."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(spaces[0]))[:_SAMPLE])
    unlabelled = np.full(len(rows), -1)
    bits = [
        Communities(each[rows], Neighbours(each[rows], 2, seed), unlabelled, 2).codelength_saving for each in spaces
    ]
    weights = (np.array(bits) + _FLOOR) ** _SHARPNESS
    return np.asarray(weights / weights.sum())
