"""Spread a person's answers over the images near them, and say how sure each image's category is.

The work is done a block of images at a time, from the evidence near that block, and only for blocks whose evidence has
changed. The result depends on what was said, and never on the order.
"""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gcd_core.cluster.confidence import Confidence
from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.linkage import small_groups
from gcd_core.cluster.local_process import Images, LocalProcess
from gcd_core.cluster.neighbours import neighbours

_BLOCK = 400
"""A model's category with more images than this is divided into blocks."""
_REACH = 12
"""An image is evidence for the blocks of its own category, and for this many that lie nearest to it."""
_MOST_EVIDENCE = 240
_START_VOUCHED, _START_NAMELESS = np.float32(0.5), np.float32(0.3)


class Evidence(NamedTuple):
    group: np.ndarray
    """Every image's category before spreading."""
    said: np.ndarray
    """The category that it stands for, or -1."""
    spreads: np.ndarray
    """Whether that may move others. If not, it is in the grouping already, and only holds its ground."""
    named: np.ndarray
    """For each category, whether a person could mean it by an answer."""


class Spread(NamedTuple):
    category: np.ndarray
    confidence: np.ndarray
    """The chance that the person would give the image its category's name: 0 while that has none."""


@dataclass
class _Solved:
    key: bytes
    images: Images
    process: LocalProcess
    category: np.ndarray
    lead: np.ndarray
    questions: dict[bytes, list[tuple[float, int]]] = field(default_factory=dict)


class Spreader:
    def __init__(self, points: np.ndarray, category: np.ndarray, frozen: int) -> None:
        """`category` is the model's. The last `frozen` coordinates of the points are untrained."""
        self._points, self._blocks = points, _blocks(points, category)
        self._block_of = np.empty(len(points), np.int64)
        for number, rows in enumerate(self._blocks):
            self._block_of[rows] = number
        self._centres = normalise(group_means(points, self._block_of, len(self._blocks)))
        self._home = category[[rows[0] for rows in self._blocks]]
        self._scale = max(0.01, 1 - float((points.mean(axis=0) ** 2).sum()))
        self._reach = np.full((len(points), min(_REACH, len(self._blocks))), -1, np.int32)
        self._confidence = Confidence(points[:, -frozen:], category, self._blocks, self._centres)
        self._solved: dict[int, _Solved] = {}
        self._last: tuple[Evidence, list[_Solved]] | None = None
        self._lock = threading.Lock()

    def spread(self, evidence: Evidence) -> Spread:
        category, lead = np.empty_like(evidence.group), np.empty(len(self._points), np.float32)
        for solved in self._all_solved(evidence):
            category[solved.images.rows], lead[solved.images.rows] = solved.category, solved.lead
        category = np.where(evidence.said >= 0, evidence.said, category)
        confidence = np.where(evidence.said >= 0, 1, self._confidence(category, lead))
        return Spread(category, confidence * evidence.named[category])

    def questions(self, evidence: Evidence, askable: np.ndarray, count: int) -> np.ndarray:
        """Up to `count` rows, by how much doubt their answers would remove from the images near them."""
        doubt, ranked = 1 - self.spread(evidence).confidence, []
        for solved in self._all_solved(evidence):
            own = (doubt[solved.images.rows] * askable[solved.images.rows]).astype(np.float32)
            key, known = own.tobytes() + str(count).encode(), solved.questions
            if key not in known:
                solved.questions = known = {key: solved.process.best_questions(solved.images, own, count)}
            ranked += known[key]
        best = np.array([row for _, row in sorted(ranked, key=lambda each: -each[0])[:count]], np.int64)
        if len(best) == count:
            return best
        others = np.setdiff1d(np.flatnonzero(askable), best)
        return np.concatenate([best, others[np.argsort(-doubt[others], kind="stable")]])[:count]

    def without_own(self, evidence: Evidence, rows: np.ndarray) -> np.ndarray:
        """The category that each of these images would have if nothing had been said of it."""
        with self._lock:
            near, everyone = self._evidence_near(evidence.said), _everyone(evidence)
        found = []
        for row, block in zip(rows, self._block_of[rows], strict=True):
            process = self._process(block, near[block][near[block] != row], everyone, evidence)
            found.append(process.predict(everyone.at(np.array([row])))[0][0])
        return np.array(found, np.int64)

    def _all_solved(self, evidence: Evidence) -> list[_Solved]:
        with self._lock:
            if self._last is None or self._last[0] is not evidence:
                near, everyone = self._evidence_near(evidence.said), _everyone(evidence)
                for block, rows in enumerate(self._blocks):
                    images, process = everyone.at(rows), self._process(block, near[block], everyone, evidence)
                    parts = (*images, *process.evidence, process.said, process.spreads)
                    key = b"".join(part.tobytes() for part in parts)
                    if block not in self._solved or self._solved[block].key != key:
                        self._solved[block] = _Solved(key, images, process, *process.predict(images))
                self._last = evidence, list(self._solved.values())
            return self._last[1]

    def _evidence_near(self, said: np.ndarray) -> list[np.ndarray]:
        """For each block, the rows of the evidence that reaches it."""
        rows = np.flatnonzero(said >= 0)
        if len(fresh := rows[self._reach[rows, 0] < 0]):
            self._reach[fresh] = neighbours(self._points[fresh], self._centres, _REACH)[0]
        own, reach = self._home[self._block_of[rows]], self._reach[rows]
        foreign = self._home[reach] != own[:, None]
        visitors = _by_key(np.broadcast_to(rows[:, None], reach.shape)[foreign], reach[foreign], len(self._blocks))
        residents = _by_key(rows, own, self._home.max() + 1)
        return [np.concatenate([residents[home], more]) for home, more in zip(self._home, visitors, strict=True)]

    def _process(self, block: int, near: np.ndarray, everyone: Images, evidence: Evidence) -> LocalProcess:
        if len(near) > _MOST_EVIDENCE:
            near = _thinned(near, self._block_of[near] == block, evidence.spreads[near])
        return LocalProcess(self._points, self._scale, everyone.at(near), evidence.said[near], evidence.spreads[near])


def _everyone(evidence: Evidence) -> Images:
    start = np.where(np.isin(evidence.group, evidence.said), _START_VOUCHED, _START_NAMELESS)
    return Images(np.arange(len(start)), evidence.group, start)


def _thinned(rows: np.ndarray, inside: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """A fixed sample: answers before labels, and those inside the block first, with room left for the others."""
    shuffled, kept = np.argsort(rows * 2_654_435_761 % 2**32), np.zeros(len(rows), bool)
    for part, share in ((inside & spreads, 0.5), (~inside & spreads, 0.7), (inside, 0.85), (~inside, 1), (inside, 1)):
        kept[shuffled[(part & ~kept)[shuffled]][: int(share * _MOST_EVIDENCE) - kept.sum()]] = True
    return rows[kept]


def _blocks(points: np.ndarray, category: np.ndarray) -> list[np.ndarray]:
    blocks = []
    for rows in _by_key(np.arange(len(points)), category, category.max() + 1):
        if len(rows) <= _BLOCK:
            blocks.append(rows)
        else:
            parts = small_groups(points[rows], 2 * len(rows) // _BLOCK, seed=0)
            blocks += _by_key(rows, parts, parts.max() + 1)
    return [rows for rows in blocks if len(rows)]


def _by_key(values: np.ndarray, keys: np.ndarray, count: int) -> list[np.ndarray]:
    """The values with key 0, those with key 1, and so on."""
    return np.split(values[np.argsort(keys, kind="stable")], np.cumsum(np.bincount(keys, minlength=count))[:-1])
