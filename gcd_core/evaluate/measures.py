"""What is measured at each epoch: clustering accuracy, and the four signs of neural collapse.

Accuracy is as the GCD literature reports it: one Hungarian matching over all scored images. Each measure of collapse
is 0 when collapse is complete.
"""

from dataclasses import dataclass

import numpy as np

from gcd_core.cluster.geometry import group_means, ideal_cosine, normalise
from gcd_core.cluster.matching import best_match, overlap
from gcd_core.cluster.neighbours import nearest_centre

SCORES = {"all": "All", "old": "Old", "new": "New", "by_name": "By name", "balanced": "Balanced"}
"""The accuracies of a run's summary, with their titles."""
Measures = dict[str, float | None]


@dataclass(frozen=True)
class Accuracy:
    """Fractions correct. `old` or `new` is None when no scored image is of that kind."""

    all: float
    old: float | None
    new: float | None
    per_class: np.ndarray
    """Recall of each class; NaN for one with no scored image."""
    class_of: np.ndarray
    """The class matched to each predicted id; -1 for none."""

    @property
    def balanced(self) -> float:
        """`all`, with every class counting equally."""
        return float(np.nanmean(self.per_class))


def accuracy(truth: np.ndarray, predicted: np.ndarray, is_old: np.ndarray, k: int | None = None) -> Accuracy:
    """Score ids in `range(k)` against true classes. `is_old` has one flag per class."""
    table = overlap(predicted, truth, (k or predicted.max() + 1, len(is_old)))
    class_of = best_match(table)
    correct = class_of[predicted] == truth
    with np.errstate(invalid="ignore"):
        per_class = np.bincount(truth, correct, len(is_old)) / table.sum(axis=0)
    old = is_old[truth]
    return Accuracy(float(correct.mean()), mean_or_none(correct[old]), mean_or_none(correct[~old]), per_class, class_of)


def by_name(truth: np.ndarray, predicted: np.ndarray, classes: list[str], known: list[str]) -> float | None:
    """The share of the known classes' images that are in the category of their own name, with no matching."""
    category_of = {name: index for index, name in enumerate(known)}
    own = np.array([category_of.get(name, -1) for name in classes])[truth]
    return mean_or_none((predicted == own)[own >= 0])


def mean_or_none(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


@dataclass(frozen=True)
class Collapse:
    measures: Measures
    """`nc1` to `nc4`, each also with `_known` and `_novel`."""
    cosines: np.ndarray
    """Between the centred class means; NaN for a class with no image."""


def measure_collapse(
    embedding: np.ndarray, groups: np.ndarray, is_known: np.ndarray, prototypes: np.ndarray, prototype_of: np.ndarray
) -> Collapse:
    """Measure how the images in `groups` (-1 for none) lie. `prototype_of` gives each group's prototype, or -1.

    NC1: variance within classes over variance between them, each class counting equally.
    NC2: mean distance of the cosines between centred class means from -1/(K-1).
    NC3: one less the cosine between a centred class mean and its centred prototype.
    NC4: share of images whose nearest prototype is not that of their nearest class mean.
    """
    embedding, groups = embedding[groups >= 0], groups[groups >= 0]
    sizes = np.bincount(groups, minlength=len(is_known))
    present = sizes > 0
    means = group_means(embedding, groups, len(sizes))
    centred = means - means[present].mean(axis=0)
    between = max(float((centred[present] ** 2).sum(axis=1).mean()), 1e-12)
    squares = np.bincount(groups, np.einsum("nd,nd->n", embedding, embedding), len(sizes)) / np.maximum(sizes, 1)
    within = np.maximum(squares - (means**2).sum(axis=1), 0)

    directions = normalise(centred)
    cosines = np.where(present & present[:, None], directions @ directions.T, np.nan)
    others = present & ~np.eye(len(sizes), dtype=bool)
    error = np.abs(cosines - ideal_cosine(max(2, present.sum())))
    angle_error = np.where(others, error, 0).sum(axis=1) / np.maximum(others.sum(axis=1), 1)

    matched = present & (prototype_of >= 0)
    duality = 1 - (directions * normalise(prototypes - prototypes.mean(axis=0))[prototype_of]).sum(axis=1)
    by_mean = prototype_of[present][nearest_centre(embedding, means[present])]
    disagree = np.bincount(groups, by_mean != nearest_centre(embedding, prototypes), len(sizes)) / np.maximum(sizes, 1)

    equal = np.ones(len(sizes))
    parts = {
        "nc1": (within / between, present, equal),
        "nc2": (angle_error, present, equal),
        "nc3": (duality, matched, equal),
        "nc4": (disagree, present, sizes),
    }
    measures: Measures = {}
    for name, (values, valid, weights) in parts.items():
        for suffix, chosen in (("", valid), ("_known", valid & is_known), ("_novel", valid & ~is_known)):
            mean = float(np.average(values[chosen], weights=weights[chosen])) if chosen.any() else None
            measures[name + suffix] = mean
    return Collapse(measures, cosines)
