"""Give new images the categories of a run, by all that a person has said of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gcd_core.cluster.classifier import Classifier
from gcd_core.cluster.geometry import unit
from gcd_core.cluster.model import CategoryModel, Encoded
from gcd_core.cluster.neighbours import VOTERS, neighbours
from gcd_core.cluster.strays import Familiar
from gcd_core.review.labels import ReviewState
from gcd_core.support.labels import FITS_NOTHING

_NAMELESS_TRUST = 0.3
"""The images of a category that has no name have no confidence. They count this much."""


class Placed(NamedTuple):
    """Each array has shape (m,)."""

    category: np.ndarray
    confidence: np.ndarray
    fits_nothing: np.ndarray


@dataclass(frozen=True, eq=False)
class Placer:
    """Places by the model's own rule until a person corrects it or divides a category, and then by a classifier."""

    model: CategoryModel
    state: ReviewState
    stored: Classifier | None = None
    is_fixed: bool = False
    """Whether the rule was settled earlier, when the `stored` classifier was fitted or found not to be needed."""

    def __call__(self, new: Encoded, labels: np.ndarray | None = None) -> Placed:
        """`labels` are the categories that came with the new images, or -1. They teach the classifier too."""
        state, points, classifier = self.state, self.points_of(new.points, new.embedding), self.classifier
        if labels is not None and (labels >= 0).any():
            classifier = self._fitted(points[labels >= 0], labels[labels >= 0])
        category = self.model.predict(new, state.category) if classifier is None else classifier(points)
        is_judged = state.sizes[category] > 0  # A name that came with the batch has no earlier images.
        vectors = self.model.unwhitened(new.frozen, new.features)
        fits_nothing = is_judged & self._familiar.excludes(vectors, np.where(is_judged, category, state.sizes.argmax()))
        return Placed(category, self._confidence(new, category), fits_nothing | (state.kinds(category) == FITS_NOTHING))

    @cached_property
    def classifier(self) -> Classifier | None:
        """None where the model's own rule holds."""
        if self.is_fixed:
            return self.stored
        state = self.state
        is_corrected = (state.checked & ~state.excluded & (state.label != state.group)).any()
        is_taught = is_corrected or self.model.is_divided(state.category)
        return self._fitted(self._points[:0], np.empty(0, np.int64)) if is_taught else None

    def points_of(self, points: np.ndarray, embedding: np.ndarray) -> np.ndarray:
        """The classifier's input. A published method's points are frozen features, so its embedding joins them."""
        return points if self.model.space is not None else np.hstack([points, unit(embedding)]) * np.float32(0.5**0.5)

    @cached_property
    def _points(self) -> np.ndarray:
        return self.points_of(self.model.points, self.model.embedding)

    @cached_property
    def _familiar(self) -> Familiar:
        kept, model = ~self.state.excluded, self.model
        frozen = model.frozen_points if model.by_position else model.features
        return Familiar.of(model.unwhitened(frozen, model.features)[kept], self.state.category[kept])

    def _fitted(self, more: np.ndarray, their_labels: np.ndarray) -> Classifier | None:
        """None for coordinates or a few dimensions, in which no linear rule parts many categories."""
        state = self.state
        if self.model.by_position or self._points.shape[1] < 2 * np.count_nonzero(state.sizes):
            return None
        is_apart = state.kinds(state.category) == FITS_NOTHING
        category = np.where(is_apart & ~(is_apart | state.excluded).all(), -1, state.category)
        trust = np.where(state.named[state.category], state.confidence, _NAMELESS_TRUST)
        return Classifier.fit(
            np.vstack([self._points, more]) if len(more) else self._points,
            np.append(category, their_labels),
            np.append(state.evidence.label >= 0, np.ones(len(more), bool)),
            np.append(trust, np.ones(len(more))),
        )

    def _confidence(self, new: Encoded, category: np.ndarray) -> np.ndarray:
        """The chance that the run's nearest images are of that category, the nearer ones counting more."""
        state, nearest = self.state, neighbours(new.points, self.model.points, VOTERS)[0]
        weights = ~state.excluded[nearest] / np.arange(1, nearest.shape[1] + 1) ** 2
        theirs = state.confidence[nearest]
        chances = np.where(state.category[nearest] == category[:, None], theirs, (1 - theirs) / 2)
        return np.asarray(
            (chances * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9) * state.named[category]
        )
