"""Place new images among a run's categories, as the user has edited them. An image of the run keeps its own."""

import numpy as np
import pandas as pd

from gcd_core.cluster.geometry import even_sample, group_means, normalise
from gcd_core.cluster.neighbours import nearest_centre, neighbours, vote
from gcd_core.runs.categories import Categories
from gcd_core.runs.reader import Run

_CALIBRATION = 2_000
_OUTLIER_QUANTILE = 0.01


def under_edits(
    run: Run, images: pd.DataFrame, predicted: np.ndarray, embedding: np.ndarray, features: np.ndarray
) -> pd.DataFrame:
    """The model has `predicted` its own categories. Where the user has divided one, the nearest image decides."""
    categories, kept = _kept(run)
    original, category = run.model_categories.category[kept], np.empty_like(predicted)
    for index in np.unique(predicted):
        rows, members = np.flatnonzero(predicted == index), kept[original == index]
        if not len(members):  # The user excluded the whole category.
            members = kept
        category[rows] = categories.category[members[neighbours(features[rows], run.features[members], 1)[0][:, 0]]]
    category = _recalled(run, kept, categories.category[kept], images, category)
    score = np.einsum("nd,nd->n", embedding, categories.centres(run.embedding)[category])
    return _table(run, categories, kept, images, category, score, features)


def by_vote(
    run: Run, images: pd.DataFrame, points: np.ndarray, embedding: np.ndarray, features: np.ndarray
) -> pd.DataFrame:
    """Once review has moved past the model's categories, the run's images vote, as they are sorted now."""
    categories, kept = _kept(run)
    category = vote(points, run.review_space[kept], categories.category[kept])
    category = _recalled(run, kept, categories.category[kept], images, category)
    score = np.einsum("nd,nd->n", embedding, categories.centres(run.model.embedding)[category])
    return _table(run, categories, kept, images, category, score, features)


def by_nearest_centre(run: Run, images: pd.DataFrame, embedding: np.ndarray, features: np.ndarray) -> pd.DataFrame:
    """The rule of format-1 runs. A merged category keeps a centre for each of its parts."""
    categories, kept = _kept(run)
    category = categories.category[kept]
    origin = np.where(categories.checked[kept], category, run.model_categories.category[kept])
    parts, part_of = np.unique(np.stack([category, origin], axis=1), axis=0, return_inverse=True)
    centres = normalise(group_means(run.embedding[kept], part_of.ravel(), len(parts)))
    part = _recalled(run, kept, part_of.ravel(), images, nearest_centre(embedding, centres))
    score = np.einsum("nd,nd->n", embedding, centres[part])
    return _table(run, categories, kept, images, parts[part, 0], score, features)


def _kept(run: Run) -> tuple[Categories, np.ndarray]:
    """The edited categories and the rows that are not excluded; the model's own if every row is."""
    categories = run.categories()
    if (categories.category < 0).all():
        categories = run.model_categories
    return categories, np.flatnonzero(categories.category >= 0)


def _recalled(run: Run, kept: np.ndarray, values: np.ndarray, images: pd.DataFrame, guesses: np.ndarray) -> np.ndarray:
    """The guesses, except that an image which is in the run gets its value there."""
    seen = dict(zip(run.images["content"].to_numpy()[kept], values, strict=True))
    return np.array([seen.get(content, guess) for content, guess in zip(images["content"], guesses, strict=True)])


def _table(
    run: Run,
    categories: Categories,
    kept: np.ndarray,
    images: pd.DataFrame,
    category: np.ndarray,
    score: np.ndarray,
    features: np.ndarray,
) -> pd.DataFrame:
    known = run.features[kept]
    usual = neighbours(known[even_sample(len(known), _CALIBRATION)], known, 2)[1][:, -1]
    fits_nothing = neighbours(features, known, 1)[1][:, 0] < np.quantile(usual, _OUTLIER_QUANTILE)
    table = pd.DataFrame(
        {
            "image": images["image"],
            "category": np.array(categories.names, dtype=object)[category],
            "kind": np.where(fits_nothing, "fits nothing", categories.kinds(category)),
            "labelled": False,
            "score": score.astype(float).round(4),
            "fits_nothing": fits_nothing,
        }
    )
    return table.sort_values("image", ignore_index=True)
