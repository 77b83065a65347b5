"""Exact nearest neighbours by dot product, a block of rows at a time."""

from collections.abc import Iterator

import numpy as np

_BLOCK = 2**24
VOTERS = 10
_GROUP = 16


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Slices of rows small enough that a rows × columns table never exists whole."""
    step = max(1, _BLOCK // max(1, columns))
    return (slice(start, start + step) for start in range(0, rows, step))


def nearest_centre(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The closest centre by Euclidean distance, which for unit centres is the one of highest cosine."""
    offset = (centres**2).sum(axis=1) / 2
    blocks = row_blocks(len(points), len(centres))
    return np.concatenate([(points[block] @ centres.T - offset).argmax(axis=1) for block in blocks])


def neighbours(queries: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and dot products of each query's `count` most similar points, most similar first."""
    count = min(count, len(points))
    indices, similarities = [], []
    for block in row_blocks(len(queries), len(points)):
        top, values = _largest(queries[block] @ points.T, count)
        indices.append(top)
        similarities.append(values)
    return np.concatenate(indices), np.concatenate(similarities)


def other_neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`neighbours` among the points themselves, leaving each point out even when it has exact copies."""
    return _without_own(*neighbours(points, points, count + 1), np.arange(len(points)))


def nearest_others(points: np.ndarray, count: int, rows: np.ndarray | None = None) -> np.ndarray:
    """The indices of `other_neighbours`, by Euclidean distance. With `rows`, those of these points alone."""
    points, rows = points - points.mean(axis=0), np.arange(len(points)) if rows is None else rows
    halves = np.einsum("nd,nd->n", points, points)[:, None] / 2
    queries = np.hstack([points, 0 * halves - 1])[rows]
    return _without_own(*neighbours(queries, np.hstack([points, halves]), count + 1), rows)[0]


def _without_own(indices: np.ndarray, similarities: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    own = indices == rows[:, None]
    own[~own.any(axis=1), -1] = True
    return indices[~own].reshape(len(own), -1), similarities[~own].reshape(len(own), -1)


def vote(queries: np.ndarray, points: np.ndarray, category: np.ndarray) -> np.ndarray:
    """Each query's category by its nearest points. Votes fall steeply with distance, so a point gets its own."""
    nearest, similarity = neighbours(queries, points, VOTERS)
    weights = 1 / np.maximum(1 - similarity.astype(np.float64), 1e-7) ** 2
    return tally(category[nearest], weights)[0]


def tally(votes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The winner of each row of votes, and the winner's total weight. Both arguments are (queries, voters)."""
    totals = np.einsum("qij,qj->qi", votes[:, :, None] == votes[:, None], weights)
    return votes[np.arange(len(votes)), totals.argmax(axis=1)], totals.max(axis=1)


def _largest(table: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's largest entries, in order. The table is used up."""
    if count > 2 and table.shape[1] > 4 * _GROUP * count:
        columns = _promising_columns(table, count)
        top, values = _largest(np.take_along_axis(table, columns, axis=1), count)
        return np.take_along_axis(columns, top, axis=1), values
    if count > 2:
        top = np.argpartition(table, -count, axis=1)[:, -count:]
        values = np.take_along_axis(table, top, axis=1)
        order = np.argsort(-values, axis=1, kind="stable")
        return np.take_along_axis(top, order, axis=1), np.take_along_axis(values, order, axis=1)
    rows = np.arange(len(table))
    top, values = np.empty((len(table), count), np.int64), np.empty((len(table), count), table.dtype)
    for rank in range(count):  # Several times faster than a partition.
        top[:, rank] = table.argmax(axis=1)
        values[:, rank] = table[rows, top[:, rank]]
        table[rows, top[:, rank]] = -np.inf
    return top, values


def _promising_columns(table: np.ndarray, count: int) -> np.ndarray:
    """Columns that hold each row's `count` largest entries, found at a sixth of the cost of a partition.

    The columns are dealt into groups. Those entries can lie only in the `count` groups with the highest maxima,
    or in the few columns that were left over.
    """
    rows, columns = table.shape
    groups = columns // _GROUP
    maxima = table[:, : groups * _GROUP].reshape(rows, _GROUP, groups).max(axis=1)
    best = np.argpartition(maxima, -count, axis=1)[:, -count:]
    members = (best[:, :, None] + groups * np.arange(_GROUP)).reshape(rows, -1)
    return np.hstack([members, np.tile(np.arange(groups * _GROUP, columns), (rows, 1))])
