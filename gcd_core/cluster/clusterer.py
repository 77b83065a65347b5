"""The clustering behind `auto`: it fits a space to the frozen features once, and then clusters in every round."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from gcd_core.cluster import kmeans
from gcd_core.cluster.duplicates import group_duplicates
from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.graph import NeighbourGraph, Neighbours, labelling_rate
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.select_k import KEstimate, KSelector, ward_coordinates
from gcd_core.cluster.space import Space, fit_whitening, no_whitening, weigh_backbones
from gcd_core.errors import BadValueError


class Params(BaseModel):
    """docs/settings.md says what each does."""

    k: int | Literal["auto"] = "auto"
    seed: int = Field(0, ge=0)
    whitening: bool = True
    diffusion: bool = True
    novelty: float = Field(3.0, ge=0, allow_inf_nan=False)
    frozen_share: float = Field(0.5, ge=0, le=1)
    weighing: bool = True
    duplicates: bool = True
    clustering: Literal["communities", "ward", "ss-ward", "ss-kmeans"] = "communities"

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Params":
        """Those of `values` that are parameters, checked."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise BadValueError(f"{fault['loc'][0]}={fault['input']!r} cannot be used. {fault['msg']}.") from None


class Clusterer:
    """Labels and categories are ids, with the known classes first and -1 for no label."""

    def __init__(self, params: Params) -> None:
        self.params = params

    def fit_space(self, features: Sequence[np.ndarray], labels: np.ndarray) -> None:
        """Take each backbone's frozen features, of shape (n, views, width) with the clean view first.

        From here on a group of near-duplicates is one point. Novelty is how far the labels near an image fall short
        of those in a known class. It is measured before training draws the labelled images away from the rest.
        """
        params, k = self.params, self.params.k
        means, self._given = [views.mean(axis=1) for views in features], labels
        self._expected = max(2 * (int(labels.max()) + 1), len(labels) // 200) if k == "auto" else k
        self._group = np.arange(len(labels))
        if params.duplicates:
            joined = np.hstack([normalise(each) for each in means])
            self._group = group_duplicates(joined, labels, 2 if k == "auto" else k, params.seed)
        self._labels = np.full(self._group.max() + 1, -1)
        np.maximum.at(self._labels, self._group, labels)
        means = [self._grouped(each) for each in means]

        whitenings = [
            fit_whitening(each, self._labels) if params.whitening else no_whitening(each.shape[1]) for each in means
        ]
        weights = np.full(len(means), 1 / len(means))
        if params.weighing and len(means) > 1:
            weights = weigh_backbones([by(each) for by, each in zip(whitenings, means, strict=True)], params.seed)
        self.space = Space(whitenings, weights, params.frozen_share)
        self._frozen, self._clean = self.space.frozen(means), self.space.frozen([views[:, 0] for views in features])
        self._frozen_neighbours = Neighbours(self._frozen, self._expected, params.seed)
        share = NeighbourGraph(self._frozen_neighbours, self._labels).labelled_share()
        self._novelty = params.novelty * np.maximum(labelling_rate(share, self._labels, 0.5) - share, 0)

    def cluster(self, embedding: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's coordinates and cluster, using a trained embedding if there is one. It also sets `estimate`."""
        params, points, found = self.params, self._frozen, self._frozen_neighbours
        self.space = replace(self.space, trained=embedding is not None)
        if embedding is not None:
            points = self.space.joined(self._frozen, normalise(self._grouped(embedding)))
            found = Neighbours(points, self._expected, params.seed)
        self.estimate = KEstimate(0)
        if params.k == "auto" or params.clustering == "communities":
            selector = KSelector(points, found, self._labels, self._expected, self._novelty, params.diffusion)
            self.estimate = selector.estimate
        if params.k != "auto":
            self.estimate = KEstimate(params.k, range=self.estimate.range)
        k = self.estimate.k
        if params.clustering == "communities":
            coordinates, clusters = selector.choose(k)
        else:
            coordinates = ward_coordinates(points, found, self._labels, k, self._novelty, params.diffusion)
            clusters = kmeans.cluster(params.clustering, coordinates, self._labels, k, params.seed)
        return coordinates[self._group], clusters[self._group]

    def model(self, category: np.ndarray, embedding: np.ndarray, features: np.ndarray) -> CategoryModel:
        """The last clustering, under the ids in `category`."""
        space, frozen, seed = self.space, self._clean, self.params.seed
        return CategoryModel(
            category, self._given, embedding, features, "point vote", space=space, frozen=frozen, seed=seed
        )

    def _grouped(self, vectors: np.ndarray) -> np.ndarray:
        return group_means(vectors, self._group, len(self._labels))
