"""Checks that need no truth: wrong labels and near-duplicates."""

import numpy as np
import pandas as pd

from gcd_core.cluster.geometry import unit
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.neighbours import neighbours, tally
from gcd_core.cluster.visits import near_copies
from gcd_core.review.labels import ReviewState

_VOTERS = 10
_MOST_FOR_OWN, _LEAST_FOR_OTHER = 0.1, 0.6
_FOUND = 0.5


def likely_mistakes(model: CategoryModel, state: ReviewState) -> pd.DataFrame:
    """One row per doubtful label, the surest first, indexed by the image's row. A corrected one is left out."""
    labelled = np.flatnonzero(state.given & ~state.checked & (state.category >= 0))
    rows, other, share = outvoted(model.frozen_points, state.category, labelled)
    names = np.array(state.names, dtype=object)
    table = pd.DataFrame(
        {
            "image": state.images[rows],
            "label": names[state.category[rows]],
            "looks like": names[other],
            "neighbours (%)": (100 * share).round().astype(int),
        },
        index=rows,
    )
    return table.sort_values("neighbours (%)", ascending=False, kind="stable")


def near_duplicates(model: CategoryModel, state: ReviewState) -> pd.DataFrame:
    """One row per image that has a near copy, indexed by its row. The largest groups come first."""
    kept = np.flatnonzero(state.category >= 0)
    first = near_copies(unit(model.features[kept]), model.seed)
    sizes = np.bincount(first)[first]
    order = np.lexsort((first, -sizes))[: (sizes > 1).sum()]
    rows = kept[order]
    return pd.DataFrame(
        {
            "group": pd.factorize(first[order])[0] + 1,
            "image": state.images[rows],
            "category": state.name_of(rows),
        },
        index=rows,
    )


def outvoted(points: np.ndarray, category: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those of `rows` whose neighbours are in one other category: the rows, that category and its share of the vote.

    Near neighbours count most, and a category of one image is never outvoted. Category -1 has no vote.
    """
    voters = np.flatnonzero(category >= 0)
    rows = rows[np.bincount(category[voters])[category[rows]] > 1]
    if not len(rows):
        return rows, rows, np.empty(0)
    nearest = voters[neighbours(points[rows], points[voters], _VOTERS + 1)[0]]
    others = nearest != rows[:, None]
    weights = others / (others.cumsum(axis=1) + 1)
    weights /= weights.sum(axis=1, keepdims=True)
    theirs = category[nearest]
    winner, share = tally(theirs, weights)
    own = (weights * (theirs == category[rows, None])).sum(axis=1)
    doubtful = (own <= _MOST_FOR_OWN) & (share >= _LEAST_FOR_OTHER)
    return rows[doubtful], winner[doubtful], share[doubtful]


def rediscovery(hidden: np.ndarray, state: ReviewState) -> pd.DataFrame:
    """For each class whose labels were hidden, where the model put those images.

    It is rediscovered if most of them share one novel category, in which they outnumber the other hidden and
    labelled images.
    """
    rows = []
    for name in sorted(set(hidden) - {""}):
        counts = np.bincount(state.category[hidden == name])
        home = int(counts.argmax())
        checkable = (state.category == home) & ((hidden != "") | state.given)
        together, novel = counts[home] / counts.sum(), home >= state.known
        rows.append(
            {
                "hidden class": name,
                "images": int(counts.sum()),
                "most went to": state.names[home],
                "kind": "novel" if novel else "known",
                "together (%)": round(100 * together),
                "rediscovered": bool(novel and together > _FOUND and counts[home] / checkable.sum() > _FOUND),
            }
        )
    return pd.DataFrame(rows)
