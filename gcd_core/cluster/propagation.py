"""Label propagation: extend a person's answers to similar images, and say how sure each image's category is.

Each category has a score at every image. It starts from the grouping, and a Gaussian process corrects it by the user's
labels. The process runs on one block of images at a time, with the labels near that block, so an answer changes only a
few blocks. The result depends on the labels, and never on their order.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gcd_core.cluster import params
from gcd_core.cluster.blocks import BlockGraph
from gcd_core.cluster.geometry import even_sample

_MOST_LABELS = 240
_CANDIDATES = 64


class Evidence(NamedTuple):
    """What propagation needs of a review. Each array has shape (n,)."""

    group: np.ndarray
    """The category before propagation."""
    label: np.ndarray
    """The user's label, or -1."""
    spreads: np.ndarray
    """Whether the label may move other images. If not, the grouping has it already, and it only holds its ground."""
    prior: np.ndarray

    @classmethod
    def of(cls, group: np.ndarray, label: np.ndarray, spreads: np.ndarray) -> "Evidence":
        prior = np.where(np.isin(group, label), *params.GROUP_PRIORS).astype(np.float32)
        return cls(group, label, spreads & (label >= 0), prior)


class LabelPropagation:
    def __init__(self, points: np.ndarray, graph: BlockGraph) -> None:
        self._points, self._graph = points, graph
        self._questions: dict[int, tuple[bytes, list[tuple[float, int]]]] = {}

    def solve(self, evidence: Evidence, blocks: np.ndarray, category: np.ndarray, margin: np.ndarray) -> None:
        """Write the category of each image in these blocks, and its margin over the next by the labels alone."""
        for block in blocks:
            rows = self._graph.members[block]
            category[rows], margin[rows] = self._predict(evidence, self._labels_near(block, evidence), rows)
        np.copyto(category, evidence.label, where=evidence.label >= 0)

    def affected(self, before: Evidence, after: Evidence) -> np.ndarray:
        """The blocks whose solution may differ."""
        changed = np.any([old != new for old, new in zip(before, after, strict=True)], axis=0)
        labelled = changed & ((before.label >= 0) | (after.label >= 0))
        own, graph = np.unique(self._graph.block[changed]), self._graph
        same_category = np.flatnonzero(np.isin(graph.home, graph.home[graph.block[labelled]]))
        others = np.setdiff1d(np.union1d(graph.reach[labelled], same_category), own)
        used = [any(changed[self._labels_near(block, each)].any() for each in (before, after)) for block in others]
        return np.append(own, others[np.array(used, bool)])

    def confidence_terms(self, category: np.ndarray, margin: np.ndarray, label: np.ndarray) -> list[np.ndarray | float]:
        """What `confidence` is regressed on. Runs in formats 1 to 3 have weights for the first four terms alone.

        The image's own terms cannot show that its category has absorbed a class. Those of the category can: it then
        has many images for its labels, and they are far from those labels.
        """
        margin, agreement, is_open = np.minimum(margin, 0.6), self._graph.agreement(category), label < 0
        guesses, labels = np.bincount(category, is_open), np.bincount(category, ~is_open)
        has_labels = (labels > 0)[category]

        def over_category(values: np.ndarray) -> np.ndarray:
            return np.asarray(np.bincount(category, values * is_open) / np.maximum(guesses, 1))[category]

        def over_run(values: np.ndarray) -> float:
            return float(values[is_open & has_labels].sum() / max(1, (is_open & has_labels).sum()))

        return [
            1.0,
            margin,
            agreement,
            self._mean_knn_agreement,
            np.sqrt(np.maximum(margin, 0)),
            np.minimum(margin, 0),
            agreement == 1,
            over_category(margin),
            over_category(agreement),
            over_run(margin),
            np.log1p(np.minimum(labels, 100))[category],
            np.log1p(np.minimum(guesses, 1000))[category],
            (guesses / len(category))[category],
            float(has_labels.mean()),
            float(np.log1p(min(100, (labels > 0).sum()))),
        ]

    def leave_one_out(self, evidence: Evidence, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The category and the margin that each of these images would have without its own label."""
        near = [self._labels_near(self._graph.block[row], evidence, without=row) for row in rows]
        categories, margins = zip(
            *(self._predict(evidence, labels, rows[[at]]) for at, labels in enumerate(near)), strict=True
        )
        return np.concatenate(categories), np.concatenate(margins)

    def questions(self, evidence: Evidence, uncertainty: np.ndarray, askable: np.ndarray, count: int) -> np.ndarray:
        """Up to `count` askable rows, by how much uncertainty their answers would remove from the images near them."""
        ranked, open_ = [], (uncertainty * askable).astype(np.float32)
        for block, rows in enumerate(self._graph.members):
            near = self._labels_near(block, evidence)
            parts = (near, evidence.group[near], evidence.group[rows], open_[rows], np.array(count))
            key, known = b"".join(part.tobytes() for part in parts), self._questions.get(block)
            if known is None or known[0] != key:
                self._questions[block] = known = key, self._best_questions(evidence, near, rows, open_[rows], count)
            ranked += known[1]
        best = np.array([row for _, row in sorted(ranked, key=lambda each: -each[0])[:count]], np.int64)
        others = np.setdiff1d(np.flatnonzero(askable), best) if len(best) < count else best[:0]
        return np.concatenate([best, others[np.argsort(-uncertainty[others], kind="stable")]])[:count]

    @cached_property
    def _mean_knn_agreement(self) -> float:
        return float(self._graph.agreement(self._graph.home[self._graph.block]).mean())

    def _labels_near(self, block: int, evidence: Evidence, without: int = -1) -> np.ndarray:
        """Too many give a fixed sample: answers before other labels, and the block's own first, with room for all."""
        rows = np.concatenate([each[evidence.label[each] >= 0] for each in self._graph.within_reach[block]])
        rows = rows[rows != without]
        if len(rows) <= _MOST_LABELS:
            return rows
        inside, spreads = self._graph.block[rows] == block, evidence.spreads[rows]
        shuffled, kept = np.argsort(rows * 2_654_435_761 % 2**32), np.zeros(len(rows), bool)
        parts = (inside & spreads, 0.5), (~inside & spreads, 0.7), (inside, 0.85), (~inside, 1), (inside, 1)
        for part, share in parts:
            kept[shuffled[(part & ~kept)[shuffled]][: int(share * _MOST_LABELS) - kept.sum()]] = True
        return rows[kept]

    def _predict(self, evidence: Evidence, near: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = evidence.group[rows], evidence.label[near], evidence.group[near]
        ids, local = np.unique(np.concatenate(parts), return_inverse=True)
        one_hot = np.eye(len(ids), dtype=np.float32)
        own, labels, theirs = (one_hot[part] for part in np.split(local, np.cumsum([len(rows), len(near)])))
        residual = (labels - evidence.prior[near, None] * theirs) * evidence.spreads[near, None]
        factor, between = self._condition(evidence, near, rows)
        weights = linalg.cho_solve((factor, True), np.hstack([residual, labels]), check_finite=False)
        correction, by_labels = np.hsplit(between @ weights, 2)
        scores = evidence.prior[rows, None] * own + correction
        winner = np.where(own + labels.sum(axis=0) > 0, scores, -np.inf).argmax(axis=1)
        is_winner = one_hot[winner] > 0
        return ids[winner], by_labels[is_winner] - np.where(is_winner, 0, by_labels).max(axis=1)

    def _best_questions(
        self, evidence: Evidence, near: np.ndarray, rows: np.ndarray, uncertainty: np.ndarray, count: int
    ) -> list[tuple[float, int]]:
        """Gains and rows, each as if those before it had been answered. Uncertainty is 0 where one may not ask.

        The gain is the share of their variance that an answer takes from the uncertain images.
        """
        order = np.argsort(-uncertainty, kind="stable")[: np.count_nonzero(uncertainty)]
        first, rest = np.split(order, [_CANDIDATES // 2])
        sampled = rest[even_sample(len(rest), _CANDIDATES // 2)]
        chosen = np.concatenate([first, sampled])
        stands_for = np.concatenate([np.ones(len(first)), np.full(len(sampled), len(rest) / max(1, len(sampled)))])
        rows, uncertainty = rows[chosen], uncertainty[chosen]
        factor, between = self._condition(evidence, near, rows)
        explained = linalg.solve_triangular(factor, between.T, lower=True, check_finite=False)
        points, group = self._points[rows], evidence.group[rows]
        covariance = self._kernel(points, points, group, group) - explained.T @ explained
        weight = stands_for * uncertainty**0.5 / (covariance.diagonal() + 0.02)
        acquisition, found, ceiling = uncertainty**0.25, [], np.inf
        for _ in range(min(count, len(chosen))):
            variance = covariance.diagonal() + params.ANSWER_NOISE
            gain = np.where(acquisition > 0, np.maximum(covariance, 0) ** 2 @ weight / variance * acquisition, -1)
            best = int(gain.argmax())
            ceiling = min(ceiling, float(gain[best]))
            found.append((ceiling, int(rows[best])))
            covariance = covariance - np.outer(covariance[best], covariance[best]) / variance[best]
            acquisition[best] = 0
        return found

    def _condition(self, evidence: Evidence, near: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Cholesky factor of the labelled images' covariance, and that of `rows` with them."""
        points, group = self._points[near], evidence.group[near]
        among = self._kernel(points, points, group, group) + params.ANSWER_NOISE * np.eye(len(near), dtype=np.float32)
        between = self._kernel(self._points[rows], points, evidence.group[rows], group)
        return linalg.cholesky(among, lower=True, check_finite=False), between

    def _kernel(self, first: np.ndarray, second: np.ndarray, groups: np.ndarray, others: np.ndarray) -> np.ndarray:
        """A near part, a far part, and one for being in the same group."""
        distance = np.maximum(1 - first @ second.T, 0) / float(self._graph.scale)
        same = groups[:, None] == others
        near, decay, far, group = params.KERNEL
        return np.asarray(near * np.exp(-decay * distance) + far * np.exp(-distance) + np.float32(group) * same)
