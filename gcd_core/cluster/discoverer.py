"""The clustering behind `auto` as a scikit-learn estimator."""

from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from gcd_core.cluster.fit import fit
from gcd_core.cluster.kmeans import Clustering
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.params import Params
from gcd_core.errors import BadValueError, GCDError
from gcd_core.support import limits
from gcd_core.support.labels import FITS_NOTHING, folded, read_labels, sorted_classes, with_new_names


class _NotFitted(GCDError, NotFittedError):  # type: ignore[misc]
    pass


class Discoverer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Give feature vectors their known class, or a new category.

    Parameters
    ----------
    k : int or "auto"
        The number of categories, the known classes included.
    seed : int
    whitening, duplicates, clustering
        The settings of `auto` that have these names, in docs/reference/settings.md.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's category. If `y` holds numbers, new categories take the next ones. A row that fits
        nothing has -1, or "fits nothing" among names.
    categories_ : ndarray of shape (k_,)
        The known classes, then the new categories by size.
    k_ : int
    k_range_ : tuple of (int, int)
        The fewest and the most categories that are plausible.

    Examples
    --------
    >>> X = np.repeat(np.eye(3), 4, axis=0) + np.linspace(0, 0.1, 12)[:, None]
    >>> model = Discoverer(k=3).fit(X, ["cat", "cat", None, None, "dog", "dog"] + [None] * 6)
    >>> model.predict(np.eye(3)).tolist()
    ['cat', 'dog', 'new 1']
    >>> len(set(model.cut(5)))
    5
    """

    def __init__(
        self,
        k: int | Literal["auto"] = "auto",
        seed: int = 0,
        *,
        whitening: bool = True,
        duplicates: bool = True,
        clustering: Literal["communities"] | Clustering = "communities",
    ) -> None:
        self.k, self.seed = k, seed
        self.whitening, self.duplicates, self.clustering = whitening, duplicates, clustering

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Find the categories of some feature vectors.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
        y : array of shape (n_samples,), optional
            Names or whole numbers, with None, NaN, "" or -1 for no label.
        groups : array of shape (n_samples,), optional
            Each row's site or batch. Its effect on the features is removed first.

        Returns
        -------
        Discoverer
            This estimator, fitted.
        """
        vectors = self._checked(X, reset=True)
        given = read_labels([None] * len(vectors) if y is None else y, len(vectors), "y")
        classes = sorted_classes(given)
        code = {label: index for index, label in enumerate(classes)}
        labels = np.array([-1 if label is None else code[label] for label in given], np.int64)
        self._check_k(len(classes), int((labels < 0).sum()))
        self._model = model = fit([vectors[:, None]], labels, Params.of(self.get_params()), _sites(groups, vectors))
        assert model.estimate is not None
        self.k_ = model.estimate.categories
        self.k_range_ = model.estimate.range or (self.k_, self.k_)
        self.categories_ = _category_labels(classes, self.k_)
        self._names = np.append(self.categories_, FITS_NOTHING if self.categories_.dtype == object else -1)
        self.labels_ = self._names[model.category]
        return self

    def fit_predict(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """Find the categories of some feature vectors, and return them.

        Parameters
        ----------
        X, y, groups
            These are as for `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The same as `labels_`.
        """
        return self.fit(X, y, groups).labels_

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """Give new rows a category, by a vote of the nearest fitted rows.

        Parameters
        ----------
        X : array of shape (n_queries, n_features)
        groups : array of shape (n_queries,), optional
            The sites of these rows, if `fit` was given sites. Without them, the rows count as one new site.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        model, vectors = self._fitted(), self._checked(X, reset=False)
        if groups is None and model.site_effects is not None:
            groups = [None] * len(vectors)
        return np.asarray(self._names[model.predict(model.transform([vectors], _sites(groups, vectors)))])

    def cut(self, k: int) -> np.ndarray:
        """Group the fitted rows more coarsely or more finely. The cuts are nested, and one of them is the categories.

        Parameters
        ----------
        k : int
            The number of groups.

        Returns
        -------
        ndarray of shape (n_samples,)
            Each fitted row's group, as a number.
        """
        tree = self._fitted().tree
        if not (isinstance(k, Integral) and k >= 1):
            raise BadValueError(f"There is no cut at {k!r}. Give a whole number from 1 to {tree.leaves:,}.")
        return tree.cut(k)

    def _fitted(self) -> CategoryModel:
        if not hasattr(self, "_model"):
            raise _NotFitted("This Discoverer is not fitted yet. Call `fit` first.")
        return self._model

    def _checked(self, X: Any, reset: bool) -> np.ndarray:
        if hasattr(X, "detach"):
            X = X.detach().cpu().float()
        vectors = validate_data(
            self, X, reset=reset, dtype=[np.float32, np.float64], ensure_min_samples=2 if reset else 1
        )
        return np.asarray(vectors, np.float32)

    def _check_k(self, known: int, unlabelled: int) -> None:
        fewest, most = max(1, known), min(known + unlabelled, limits.CATEGORIES)
        if known > limits.CATEGORIES:
            raise BadValueError(f"`y` has {known:,} classes and the limit is {limits.CATEGORIES:,}. Check the labels.")
        if self.k != "auto" and not (isinstance(self.k, Integral) and fewest <= int(self.k) <= most):
            raise BadValueError(
                f"k={self.k!r} does not fit {known} known classes and {unlabelled:,} unlabelled rows. "
                f"Use 'auto', or a whole number from {fewest} to {most}."
            )


def _sites(groups: Any, vectors: np.ndarray) -> np.ndarray | None:
    """As in a table, a site is the same in any letter case. The rows that have none share one."""
    if groups is None:
        return None
    return np.array(["" if each is None else folded(str(each)) for each in read_labels(groups, len(vectors), "groups")])


def _category_labels(classes: list[str | int], k: int) -> np.ndarray:
    """New categories take the next numbers if the classes are numbers, and names otherwise."""
    numbers = [label for label in classes if isinstance(label, int)]
    if len(numbers) == len(classes):
        first = max(numbers, default=-1) + 1
        return np.array([*numbers, *range(first, first + k - len(numbers))], dtype=np.int64)
    names = [label for label in classes if isinstance(label, str)]
    return np.array([*numbers, *with_new_names(names, k - len(numbers), len(names))], dtype=object)
