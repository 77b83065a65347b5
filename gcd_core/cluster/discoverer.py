"""The engine behind `auto`: it clusters vectors, some with labels, and then places new ones."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from gcd_core.cluster.duplicates import group_duplicates
from gcd_core.cluster.geometry import group_means, normalise, quantise
from gcd_core.cluster.graph import NeighbourGraph, Neighbours, labelling_rate
from gcd_core.cluster.kmeans import Clustering, cluster
from gcd_core.cluster.linkage import Tree, hierarchy
from gcd_core.cluster.matching import name_clusters
from gcd_core.cluster.neighbours import vote
from gcd_core.cluster.select_k import KSelector, ward_coordinates
from gcd_core.cluster.space import Space, fit_whitening, no_whitening, weigh_backbones
from gcd_core.errors import BadValueError
from gcd_core.support import limits
from gcd_core.support.labels import read_labels, sorted_classes, with_new_names


class Discoverer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Give feature vectors their known class, or a new category. Only the vectors' directions count.

    >>> X = np.repeat(np.eye(3), 4, axis=0) + np.linspace(0, 0.1, 12)[:, None]
    >>> y = ["cat", "cat", None, None] + ["dog", "dog", None, None] + [None] * 4
    >>> Discoverer(k=3).fit_predict(X, y)[3::4].tolist()
    ['cat', 'dog', 'new 1']

    `k` counts the known classes too. The keyword-only parameters are the settings of `auto` that have their names.
    After `fit`, `labels_` holds each row's category, `categories_` lists them, known ones first, and `k_` counts them.
    `k_range_` is the fewest and the most that are plausible, and `cut` gives coarser or finer categories.
    """

    def __init__(
        self,
        k: int | Literal["auto"] = "auto",
        seed: int = 0,
        *,
        whitening: bool = True,
        diffusion: bool = True,
        novelty: float = 3.0,
        frozen_share: float = 0.5,
        weighing: bool = True,
        duplicates: bool = True,
        clustering: Literal["communities"] | Clustering = "communities",
    ) -> None:
        self.k, self.seed = k, seed
        self.whitening, self.diffusion, self.novelty = whitening, diffusion, novelty
        self.frozen_share, self.weighing = frozen_share, weighing
        self.duplicates, self.clustering = duplicates, clustering

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is rows × features. `y` holds names or whole numbers, with None, NaN, "" or -1 for no label."""
        vectors = self._checked(X, reset=True)
        given = read_labels([None] * len(vectors) if y is None else y, len(vectors), "y")
        classes = sorted_classes(given)
        code = {label: index for index, label in enumerate(classes)}
        labels = np.array([-1 if label is None else code[label] for label in given])
        self._check_k(len(classes), int((labels < 0).sum()))
        self.start([vectors[:, None]], labels)
        _, clusters = self.update()
        self.settle(np.where(labels >= 0, labels, name_clusters(clusters, labels, self.k_, None)[clusters]))
        self.categories_ = _category_labels(classes, self.k_)
        self.labels_ = self.categories_[self.category_]
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X, y).labels_

    def predict(self, X: Any) -> np.ndarray:
        """The category of each row, by a vote of the fitted rows nearest to it."""
        check_is_fitted(self)
        return np.asarray(self.categories_[self.assign([self._checked(X, reset=False)])])

    def cut(self, k: int) -> np.ndarray:
        """A cluster number for each fitted row, when there are `k`. Cuts are nested, with the categories among them."""
        return self.tree_.cut(k)

    # The stages below are for the project's own use. Labels and categories are ids there, with the known ones first.

    def start(self, features: Sequence[np.ndarray], labels: np.ndarray) -> None:
        """Take each backbone's frozen features, as rows × views × width with the clean view first.

        From here on a group of near-duplicates is one point. Novelty is how far the labels near an image fall short
        of those in a known class. It is measured before training draws the labelled images away from the rest.
        """
        means, self._given = [views.mean(axis=1) for views in features], labels
        self._expected = max(2 * (int(labels.max()) + 1), len(labels) // 200) if self.k == "auto" else int(self.k)
        self._group = np.arange(len(labels))
        if self.duplicates:
            fewest = 2 if self.k == "auto" else int(self.k)
            self._group = group_duplicates(np.hstack([normalise(each) for each in means]), labels, fewest, self.seed)
        self._labels = np.full(self._group.max() + 1, -1)
        np.maximum.at(self._labels, self._group, labels)
        means = [self._grouped(each) for each in means]

        whitenings = [
            fit_whitening(each, self._labels) if self.whitening else no_whitening(each.shape[1]) for each in means
        ]
        weights = np.full(len(means), 1 / len(means))
        if self.weighing and len(means) > 1:
            weights = weigh_backbones([whiten(each) for whiten, each in zip(whitenings, means, strict=True)], self.seed)
        self.space_ = Space(whitenings, weights, self.frozen_share)
        self._frozen, self._clean = self.space_.frozen(means), self.space_.frozen([views[:, 0] for views in features])
        self._frozen_neighbours = Neighbours(self._frozen, self._expected, self.seed)
        share = NeighbourGraph(self._frozen_neighbours, self._labels).labelled_share()
        self._novelty = self.novelty * np.maximum(labelling_rate(share, self._labels, 0.5) - share, 0)

    def update(self, trained: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Cluster, with a trained embedding if there is one. Returns each row's coordinates, and its cluster."""
        self._trained, points, found = trained, self._frozen, self._frozen_neighbours
        if trained is not None:
            points = self.space_.joined(self._frozen, normalise(self._grouped(trained)))
            found = Neighbours(points, self._expected, self.seed)
        if self.k == "auto" or self.clustering == "communities":
            chooser = KSelector(points, found, self._labels, self._expected, self._novelty, self.diffusion)
            fewest, self.k_, most = chooser.k_range
            self.k_range_ = fewest, most
            self.evidence_ = dict(
                zip(chooser.communities.candidates.tolist(), chooser.communities.scores[:, 1].tolist(), strict=True)
            )
        if self.k != "auto":
            self.k_ = int(self.k)
        if self.clustering == "communities":
            coordinates, clusters = chooser.choose(self.k_)
        else:
            coordinates = ward_coordinates(points, found, self._labels, self.k_, self._novelty, self.diffusion)
            clusters = cluster(self.clustering, coordinates, self._labels, self.k_, self.seed)
        return coordinates[self._group], clusters[self._group]

    def settle(self, category: np.ndarray) -> None:
        """Keep the last clustering, under the ids that it was given, for `assign` and `cut`."""
        self.category_, self.points_ = category, self.space_.joined(self._clean, self._trained)
        self.tree_ = hierarchy(self.points_, category, self._given, self.seed)

    def assign(self, features: Sequence[np.ndarray], trained: np.ndarray | None = None) -> np.ndarray:
        """The category ids of new vectors."""
        return vote(self.locate(features, trained), self.points_, self.category_)

    def locate(self, features: Sequence[np.ndarray], trained: np.ndarray | None = None) -> np.ndarray:
        """New vectors in the space of `points_`."""
        return self.space_.joined(self.space_.frozen(features), trained)

    @property
    def frozen_points(self) -> np.ndarray:
        """`points_` without the trained embedding, which has learned any wrong label by heart."""
        return normalise(self.points_[:, -self.space_.frozen_width :])

    def to_arrays(self) -> dict[str, np.ndarray]:
        own = {"points": quantise(self.points_), "category": self.category_}
        return own | self.tree_.to_arrays() | self.space_.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """A run's Discoverer, which can `assign` and `cut`."""
        engine = cls()
        engine.space_, engine.category_ = Space.from_arrays(arrays), arrays["category"]
        engine.points_ = normalise(arrays["points"].astype(np.float32))
        engine.tree_ = Tree(arrays["leaf"], len(arrays["merges"]) + 1, arrays["merges"], arrays["costs"])
        return engine

    def _grouped(self, vectors: np.ndarray) -> np.ndarray:
        return group_means(vectors, self._group, len(self._labels))

    def _checked(self, X: Any, reset: bool) -> np.ndarray:
        if hasattr(X, "detach"):
            X = X.detach().cpu().float()
        vectors = validate_data(
            self, X, reset=reset, dtype=[np.float32, np.float64], ensure_min_samples=2 if reset else 1
        )
        return normalise(vectors).astype(np.float32, copy=False)

    def _check_k(self, known: int, unlabelled: int) -> None:
        fewest, most = max(1, known), min(known + unlabelled, limits.CATEGORIES)
        if known > limits.CATEGORIES:
            raise BadValueError(f"`y` has {known:,} classes and the limit is {limits.CATEGORIES:,}. Check the labels.")
        if self.k != "auto" and not (isinstance(self.k, Integral) and fewest <= int(self.k) <= most):
            raise BadValueError(
                f"k={self.k!r} does not fit {known} known classes and {unlabelled:,} unlabelled rows. "
                f"Use 'auto', or a whole number from {fewest} to {most}."
            )


def _category_labels(classes: list[str | int], k: int) -> np.ndarray:
    """New categories take the next numbers if the classes are numbers, and names otherwise."""
    numbers = [label for label in classes if isinstance(label, int)]
    if len(numbers) == len(classes):
        first = max(numbers, default=-1) + 1
        return np.array([*numbers, *range(first, first + k - len(numbers))], dtype=np.int64)
    names = [label for label in classes if isinstance(label, str)]
    return np.array([*numbers, *with_new_names(names, k - len(numbers), len(names))], dtype=object)
