"""What the numbers of YOLO's lines mean. A line does not say, so all of a data set's lines are judged together.

After the class comes a box about its centre, such a box and keypoints, or an outline. A confidence and a track's number
may follow. Some tools put the confidence before the box.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from gcd_core.data.boxes.records import around

Numbers = Sequence[float]
_JUDGED = 500
"""The lines by which the layout is chosen."""


class Parsed(NamedTuple):
    place: list[float]
    score: float | None
    track: int | None


class Layout(NamedTuple):
    of_keypoints: int = 0
    """How many numbers the keypoints take."""
    is_tracked: bool = False
    is_score_first: bool = False

    @classmethod
    def of(cls, rows: Sequence[Numbers], of_keypoints: int | None) -> Self:
        """`of_keypoints` is what the data set's settings say, if they do."""
        rows = rows[:: max(1, len(rows) // _JUDGED)]
        of_keypoints = _keypoints(rows) if of_keypoints is None else of_keypoints
        longer = [row for row in rows if len(row) > 4 + of_keypoints]
        is_tracked = 2 * sum(_is_track(row[-1]) for row in longer) > len(longer)
        scored = [row for row in rows if len(row) == 5 and not is_tracked]
        return cls(of_keypoints, is_tracked, sum(_fits(row[1:]) for row in scored) > sum(_fits(row) for row in scored))

    def parse(self, row: Numbers) -> Parsed:
        numbers = [*row[:4], *row[4 + self.of_keypoints :]]
        track = int(numbers.pop()) if self.is_tracked and len(numbers) > 4 and _is_track(numbers[-1]) else None
        score = numbers.pop(0 if self.is_score_first and len(numbers) == 5 else -1) if len(numbers) % 2 else None
        if len(numbers) > 4:
            return Parsed(around(numbers[::2], numbers[1::2]), score, track)
        x, y, width, height = numbers
        return Parsed([x - width / 2, y - height / 2, width, height], score, track)


def _is_track(number: float) -> bool:
    return number >= 1 and number.is_integer()


def _fits(box: Numbers) -> bool:
    return all(abs(centre - 0.5) + side / 2 <= 0.501 for centre, side in zip(box[:2], box[2:4], strict=True))


def _keypoints(rows: Sequence[Numbers]) -> int:
    """Poses are all of one length, and most of their keypoints lie in their box. Outlines seldom pass for that."""
    commonest = int(np.bincount([len(row) for row in rows]).argmax())
    alike = np.array([row for row in rows if len(row) == commonest])
    if commonest < 6 or max(map(len, rows)) - min(map(len, rows)) > 1:
        return 0
    inside = {0: 0.7}
    may_be_poses = np.mean(list(map(_fits, alike))) > 0.8 and not _are_outlines(alike)
    for width, extra in itertools.product((3, 2), (0, 1, 2)):
        count, rest = divmod(commonest - 4 - extra, width)
        if rest or count < 1 or (extra == 2 and not all(map(_is_track, alike[:, -1]))):
            continue
        points = alike[:, 4 : 4 + count * width].reshape(len(alike), count, width)
        says_how_visible = width == 3 and np.isin(points[..., 2], (0, 1, 2)).all()
        is_inside = (np.abs(points[..., :2] - alike[:, None, :2]) <= 0.6 * alike[:, None, 2:4]).all(axis=2)
        is_shown = points[..., :2].any(axis=2)
        if says_how_visible or may_be_poses:
            share = is_inside[is_shown].mean() if is_shown.any() else 1
            inside[count * width] = max(share, inside.get(count * width, 0))
    return max(inside, key=inside.__getitem__)


def _are_outlines(rows: np.ndarray) -> bool:
    """Whether the first four numbers pass for two corners: of a turned rectangle, or of a convex or smooth shape."""
    count = (rows.shape[1] - all(map(_is_track, rows[:, -1]))) // 2
    points = rows[:, : 2 * count].reshape(len(rows), count, 2)
    if count == 4:
        skew = np.abs(points[:, 0] + points[:, 2] - points[:, 1] - points[:, 3]).max(axis=1)
        return bool(np.mean(skew < 0.5 * np.ptp(points, axis=1).max(axis=1)) > 0.8)
    if count < 4:
        return count == 3
    steps = np.linalg.norm(points - np.roll(points, 1, axis=1), axis=2)
    is_joined = steps[:, 1:3].max(axis=1) <= 3 * np.delete(steps, [1, 2], axis=1).max(axis=1)
    around_it = 2 * np.ptp(points, axis=1).sum(axis=1)
    is_simple = (steps.sum(axis=1) <= 1.02 * around_it) | (steps.max(axis=1) < 0.1 * around_it)
    return bool(np.mean(is_joined & is_simple) > 0.9)
