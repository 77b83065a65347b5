"""What can be said of the final categories without any truth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gcd_core.cluster.geometry import typical_rows
from gcd_core.cluster.linkage import ward_tree
from gcd_core.cluster.neighbours import neighbours
from gcd_core.runs.categories import Categories
from gcd_core.runs.reader import Run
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


def overview(run: Run, categories: Categories) -> Overview:
    features, category, sizes = run.review_space, categories.category, categories.sizes
    live, centres = np.flatnonzero(sizes), categories.centres(features)
    if not len(live):
        return Overview(pd.DataFrame(), np.zeros(len(category)), category, category)
    own = categories.scores(features)
    nearest, similarity = neighbours(features, centres[live], 2)
    other = np.where(live[nearest[:, 0]] == category, -1, 0)
    rows = np.arange(len(category))
    runner_up, margin = live[nearest[rows, other]], own - similarity[rows, other]

    between = centres[live] @ centres[live].T
    np.fill_diagonal(between, -np.inf)
    to_known = np.where(live < categories.known, between, -np.inf)
    names, kept = np.array(categories.names, dtype=object), category >= 0
    table = pd.DataFrame(
        {
            "category": names[live],
            "kind": categories.kinds(live),
            "images": sizes[live],
            "labelled": np.bincount(category[kept], categories.labelled[kept], len(sizes))[live].astype(int),
            "cohesion": np.bincount(category[kept], own[kept], len(sizes))[live] / sizes[live],
            "nearest known": np.where(np.isfinite(to_known.max(axis=1)), names[live[to_known.argmax(axis=1)]], ""),
            "nearest": names[live[between.argmax(axis=1)]],
            "similarity": np.maximum(between.max(axis=1), -1),
        },
        index=live,
    )
    return Overview(table, margin, runner_up, category)


def tree_drawing(run: Run) -> dict[str, Any]:
    """The top of the run's tree, down to its `finest` cut, with the current `cut` and the model's `own`.

    A branch is the places of its two children, from 0 to `finest`, and then its level and theirs. A branch at
    level L joins two of L clusters.
    """
    tree, own, cut = run.hierarchy, run.model.own_cut, run.edits.replay().cut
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


def halves(run: Run, categories: Categories, index: int) -> tuple[np.ndarray, np.ndarray]:
    """A category in two: the images that stay and those that leave. None that a person vouched for leaves."""
    rows = np.flatnonzero(categories.category == index)
    second = ward_tree(run.review_space[rows]).cut(2) == 1 if len(rows) > 1 else np.zeros(len(rows), bool)
    vouched = ~categories.open[rows]
    leaves = min(second, ~second, key=lambda side: ((side & vouched).sum(), side.sum())) & ~vouched
    return rows[~leaves], rows[leaves]


def stand_ins(run: Run, index: int, leaving: np.ndarray) -> list[str]:
    """Images to stand for the rest of a category that some leave, so that it does not follow them."""
    ledger = run.edits.replay()
    if (ledger.evidence == index).any():
        return []
    staying = np.setdiff1d(np.flatnonzero(run.categories(ledger).category == index), leaving)
    return list(ledger.images[typical_rows(run.review_space, staying)])


def similar(run: Run, row: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The images that look most like one image, itself first, with their cosines."""
    nearest, similarity = neighbours(run.review_space[[row]], run.review_space, count)
    return nearest[0], similarity[0]
