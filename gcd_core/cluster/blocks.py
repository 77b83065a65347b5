"""The neighbour graph of a finished model, in blocks of similar images, so that an answer's work stays local."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gcd_core.cluster.geometry import group_means, normalise, split_by
from gcd_core.cluster.linkage import small_groups
from gcd_core.cluster.neighbours import neighbours, other_neighbours

_BLOCK = 400
"""A category with more images than this is divided into blocks."""
_REACH, _KNN = 12, 10
_EXACT_UP_TO, _SEARCHED = 4_000, 600
"""In a larger set, neighbours are sought in an image's block and this many images of the nearest other blocks."""


@dataclass(frozen=True, eq=False)
class BlockGraph:
    block: np.ndarray
    """(n,) Each image's block."""
    home: np.ndarray
    """(blocks,) Each block's category in the model."""
    reach: np.ndarray
    """(n, 12) The blocks nearest to each image. Its label counts there, and in all blocks of its category."""
    knn_indices: np.ndarray
    """(n, 10) Each image's neighbours in the frozen features, where training has not hidden the doubt."""
    scale: np.ndarray
    """The mean cosine distance between two images."""

    @classmethod
    def build(cls, points: np.ndarray, frozen: np.ndarray, category: np.ndarray) -> "BlockGraph":
        """`points` and `frozen` are unit vectors."""
        members = []
        for rows in filter(len, split_by(np.arange(len(points)), category)):
            count = 2 * len(rows) // _BLOCK
            members += split_by(rows, small_groups(points[rows], count, seed=0)) if len(rows) > _BLOCK else [rows]
        block = np.repeat(np.arange(len(members)), list(map(len, members)))[np.argsort(np.concatenate(members))]
        centres = normalise(group_means(points, block, len(members)))
        exact = len(frozen) <= _EXACT_UP_TO
        return cls(
            block=block,
            home=category[[rows[0] for rows in members]],
            reach=neighbours(points, centres, _REACH)[0].astype(np.int32),
            knn_indices=(other_neighbours(frozen, _KNN)[0] if exact else _nearby(frozen, members, centres)),
            scale=np.array(max(0.01, 1 - float((points.mean(axis=0) ** 2).sum()))),
        )

    @cached_property
    def members(self) -> list[np.ndarray]:
        return split_by(np.arange(len(self.block)), self.block)

    @cached_property
    def within_reach(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each block, the rows whose labels count there: those of its category, and the others."""
        own = self.home[self.block]
        rows, ranks = np.nonzero(self.home[self.reach] != own[:, None])
        others, same = split_by(rows, self.reach[rows, ranks], len(self.home)), split_by(np.arange(len(own)), own)
        return [(same[home], more) for home, more in zip(self.home, others, strict=True)]

    def agreement(self, category: np.ndarray) -> np.ndarray:
        """The share of each image's neighbours that are in its category, the nearest counting most."""
        weights = 1 / np.arange(2, 2 + self.knn_indices.shape[1], dtype=np.float32)
        return np.asarray(((category[self.knn_indices] == category[:, None]) * (weights / weights.sum())).sum(axis=1))


def _nearby(frozen: np.ndarray, members: list[np.ndarray], centres: np.ndarray) -> np.ndarray:
    indices, sizes = np.empty((len(frozen), _KNN), np.int32), np.array(list(map(len, members)))
    for number, rows in enumerate(members):
        nearest = np.argsort(-(centres @ centres[number]), kind="stable")
        nearest = nearest[nearest != number]
        nearest = nearest[: np.searchsorted(np.cumsum(sizes[nearest]), _SEARCHED) + 1]
        among = np.concatenate([rows, *(members[other] for other in nearest)])
        indices[rows] = among[neighbours(frozen[rows], frozen[among], _KNN + 1)[0][:, 1:]]
    return indices
