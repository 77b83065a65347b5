"""A linear classifier in which every category counts equally, however few images it has."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from gcd_core.cluster import params
from gcd_core.cluster.geometry import even_sample, split_by

_MOST_ROWS = 20_000


class Classifier(NamedTuple):
    categories: np.ndarray
    """(c,) The id of each output."""
    weights: np.ndarray
    """(width, c)"""
    bias: np.ndarray
    """(c,)"""

    @classmethod
    def fit(cls, points: np.ndarray, category: np.ndarray, is_label: np.ndarray, trust: np.ndarray) -> Self:
        """Ridge regression from unit vectors to their categories. Category -1 is left out.

        A label counts 1. The other images of its category count by their `trust`, and together at most as much as
        its labels, so that the model's guesses fill a category out and never outvote a person.
        """
        categories = np.unique(category[category >= 0])
        rows, weights = [], []
        for own in split_by(np.flatnonzero(category >= 0), np.searchsorted(categories, category[category >= 0])):
            most = max(10, _MOST_ROWS // (2 * len(categories)))
            labelled, guessed = (
                part[even_sample(len(part), most)] for part in (own[is_label[own]], own[~is_label[own]])
            )
            shares = trust[guessed] + 1e-3
            weight = np.append(np.ones(len(labelled)), shares * min(1, max(1, len(labelled)) / max(shares.sum(), 1e-3)))
            rows.append(np.append(labelled, guessed))
            weights.append(weight / weight.sum())
        means = np.array([weight @ points[own] for own, weight in zip(rows, weights, strict=True)], np.float32)
        centre = means.mean(axis=0)
        scaled = (points[np.concatenate(rows)] - centre) * np.sqrt(np.concatenate(weights), dtype=np.float32)[:, None]
        gram = scaled.T @ scaled + params.CLASSIFIER_RIDGE * np.eye(len(centre), dtype=np.float32)
        solved = linalg.solve(gram, (means - centre).T, assume_a="pos")
        return cls(categories, solved, 1 / len(categories) - centre @ solved)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """(m,) Each point's category."""
        return np.asarray(self.categories[(points @ self.weights + self.bias).argmax(axis=1)])
