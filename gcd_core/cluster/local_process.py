"""A Gaussian process over one block of images, given the evidence near it.

Each category has a score at every image. It starts from the grouping, and the process corrects it by what was said.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gcd_core.cluster.geometry import even_sample

_NOISE = 0.08
_CANDIDATES = 64


class Images(NamedTuple):
    rows: np.ndarray
    group: np.ndarray
    start: np.ndarray
    """Each one's score for its own group, before any answer. An answer sets a score of 1."""

    def at(self, places: np.ndarray) -> "Images":
        return Images(self.rows[places], self.group[places], self.start[places])


@dataclass(frozen=True)
class LocalProcess:
    points: np.ndarray
    scale: float
    """The mean cosine distance between two images."""
    evidence: Images
    said: np.ndarray
    spreads: np.ndarray

    def predict(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Each image's category, and its lead over the next by the evidence alone."""
        ids, local = np.unique(np.concatenate([images.group, self.said, self.evidence.group]), return_inverse=True)
        one_hot = np.eye(len(ids), dtype=np.float32)
        own, said, theirs = (one_hot[part] for part in np.split(local, np.cumsum([len(images.rows), len(self.said)])))
        explained, inverse = self._explained(images)
        weights = explained @ inverse
        surprise = (said - self.evidence.start[:, None] * theirs) * self.spreads[:, None]
        scores = images.start[:, None] * own + weights @ surprise
        winner = np.where(own + said.sum(axis=0) > 0, scores, -np.inf).argmax(axis=1)

        by_evidence, is_winner = weights @ said, one_hot[winner] > 0
        return ids[winner], by_evidence[is_winner] - np.where(is_winner, 0, by_evidence).max(axis=1)

    def best_questions(self, images: Images, doubt: np.ndarray, count: int) -> list[tuple[float, int]]:
        """Gains and rows, each as if the ones before it had been answered. Doubt is 0 where one may not ask.

        The gain is the share of their variance that an answer takes from the doubtful images.
        """
        by_doubt = np.argsort(-doubt, kind="stable")[: np.count_nonzero(doubt)]
        first, rest = np.split(by_doubt, [_CANDIDATES // 2])
        sampled = rest[even_sample(len(rest), _CANDIDATES // 2)]
        chosen = np.concatenate([first, sampled])
        stands_for = np.concatenate([np.ones(len(first)), np.full(len(sampled), len(rest) / max(1, len(sampled)))])
        images, doubt = images.at(chosen), doubt[chosen]
        explained, _ = self._explained(images)
        covariance = self._kernel(images, images) - explained @ explained.T
        weight, appeal = stands_for * doubt**0.5 / (covariance.diagonal() + 0.02), doubt**0.25
        found, ceiling = [], np.inf
        for _ in range(min(count, len(chosen))):
            variance = covariance.diagonal() + _NOISE
            gain = np.where(appeal > 0, np.maximum(covariance, 0) ** 2 @ weight / variance * appeal, -1)
            best = int(gain.argmax())
            ceiling = min(ceiling, float(gain[best]))
            found.append((ceiling, int(images.rows[best])))
            covariance = covariance - np.outer(covariance[best], covariance[best]) / variance[best]
            appeal[best] = 0
        return found

    def _explained(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """E and L⁻¹, where LLᵀ is the evidence's covariance, and EEᵀ is what it takes from that of the images."""
        identity = np.eye(len(self.said), dtype=np.float32)
        if not len(identity):
            return np.empty((len(images.rows), 0), np.float32), identity
        among = self._kernel(self.evidence, self.evidence) + _NOISE * identity
        factor = linalg.cholesky(among, lower=True, check_finite=False)
        inverse = linalg.solve_triangular(factor, identity, lower=True, check_finite=False)
        return self._kernel(images, self.evidence) @ inverse.T, inverse

    def _kernel(self, first: Images, second: Images) -> np.ndarray:
        """A near part, a far part, and one for being in the same group."""
        distance = np.maximum(1 - self.points[first.rows] @ self.points[second.rows].T, 0) / self.scale
        same = first.group[:, None] == second.group
        return np.asarray(0.45 * np.exp(-3 * distance) + 0.4 * np.exp(-distance) + np.float32(0.15) * same)
