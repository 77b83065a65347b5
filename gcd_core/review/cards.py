"""What can be said of the final categories without any truth."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gcd_core.cluster.geometry import typical_rows
from gcd_core.cluster.linkage import ward_tree
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.neighbours import neighbours
from gcd_core.review.labels import ReviewState
from gcd_core.support import limits


@dataclass(frozen=True)
class Overview:
    table: pd.DataFrame
    """One row per category that has images, indexed by its id."""
    margin: np.ndarray
    """Each image's cosine with its own category's centre, less that with the nearest other centre."""
    runner_up: np.ndarray
    category: np.ndarray

    def members(self, category: int) -> np.ndarray:
        """A category's images, from the most typical to the most borderline."""
        rows = np.flatnonzero(self.category == category)
        return rows[np.argsort(-self.margin[rows], kind="stable")]

    def among(self, shown: np.ndarray) -> "Overview":
        """Of the images that are marked alone."""
        category = np.where(shown, self.category, -1)
        if shown.all() or self.table.empty:
            return self
        table = self.table.assign(
            images=np.bincount(category[category >= 0], minlength=self.table.index.max() + 1)[self.table.index]
        )
        return replace(self, table=table[table["images"] > 0], category=category)


def overview(model: CategoryModel, state: ReviewState) -> Overview:
    features, category, sizes = model.points, state.category, state.sizes
    live, centres = np.flatnonzero(sizes), state.centres(features)
    if not len(live):
        return Overview(pd.DataFrame(), np.zeros(len(category)), category, category)
    own = state.scores(features)
    nearest, similarity = neighbours(features, centres[live], 2)
    other = np.where(live[nearest[:, 0]] == category, -1, 0)
    rows = np.arange(len(category))
    runner_up, margin = live[nearest[rows, other]], own - similarity[rows, other]

    between = centres[live] @ centres[live].T
    np.fill_diagonal(between, -np.inf)
    to_known = np.where(live < state.known, between, -np.inf)
    names, kept = np.array(state.names, dtype=object), category >= 0
    table = pd.DataFrame(
        {
            "category": names[live],
            "kind": state.kinds(live),
            "images": sizes[live],
            "labelled": np.bincount(category[kept], state.given[kept], len(sizes))[live].astype(int),
            "cohesion": np.bincount(category[kept], own[kept], len(sizes))[live] / sizes[live],
            "nearest known": np.where(np.isfinite(to_known.max(axis=1)), names[live[to_known.argmax(axis=1)]], ""),
            "nearest": names[live[between.argmax(axis=1)]],
            "similarity": np.maximum(between.max(axis=1), -1),
        },
        index=live,
    )
    return Overview(table, margin, runner_up, category)


def tree_drawing(model: CategoryModel, state: ReviewState) -> dict[str, Any]:
    """The top of the run's tree, down to its `finest` cut, with the current `cut` and the model's `own`.

    A branch is the places of its two children, from 0 to `finest`, and then its level and theirs. A branch at
    level L joins two of L clusters.
    """
    tree, own, cut = model.tree, model.k, state.cut
    finest = min(tree.leaves, limits.CATEGORIES, max(3 * own, 20, cut or 0))
    cluster = np.empty(tree.leaves, np.int64)
    cluster[tree.leaf] = tree.cut(finest)
    merges, below, top = [], {index: [index] for index in range(finest)}, np.arange(finest)
    for first, second in cluster[tree.merges[tree.leaves - finest :]]:
        a, b = top[first], top[second]
        merges.append((a, b))
        top[below[b]] = a
        below[a] += below.pop(b)
    place = np.argsort([index for members in below.values() for index in members]).astype(float)
    level, branches = np.full(finest, finest + 1), []
    for done, (a, b) in enumerate(merges):
        branches.append([float(place[a]), float(place[b]), finest - done, int(level[a]), int(level[b])])
        place[a], level[a] = (place[a] + place[b]) / 2, finest - done
    return {"finest": finest, "own": own, "cut": cut or own, "branches": branches}


def halves(model: CategoryModel, state: ReviewState, index: int) -> tuple[np.ndarray, np.ndarray]:
    """A category in two: the images that stay and those that leave. Labelled and checked ones stay."""
    rows = np.flatnonzero(state.category == index)
    second = ward_tree(model.points[rows]).cut(2) == 1 if len(rows) > 1 else np.zeros(len(rows), bool)
    fixed = ~state.open[rows]
    leaves = min(second, ~second, key=lambda side: ((side & fixed).sum(), side.sum())) & ~fixed
    return rows[~leaves], rows[leaves]


def typical(model: CategoryModel, state: ReviewState, members: np.ndarray) -> list[str]:
    """A few of these rows' images, to serve as their exemplars."""
    return list(state.images[typical_rows(model.points, members)])


def similar(model: CategoryModel, row: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The images that look most like one image, itself first, with their cosines."""
    nearest, similarity = neighbours(model.points[[row]], model.points, count)
    return nearest[0], similarity[0]


def near_misses(model: CategoryModel, state: ReviewState, index: int, count: int) -> np.ndarray:
    """Unanswered rows outside a category, by their likeness to its three nearest surest images."""
    members, others = np.flatnonzero(state.category == index), np.flatnonzero(state.open & (state.category != index))
    if not (len(members) and len(others)):
        return others[:0]
    surest = members[np.argsort(-state.confidence[members], kind="stable")[:200]]
    likeness = neighbours(model.points[others], model.points[surest], 3)[1].mean(axis=1)
    return others[np.argsort(-likeness, kind="stable")[:count]]
