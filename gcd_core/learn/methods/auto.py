"""The default recipe: NC-GCD's training, with the Discoverer to make its rounds and its result.

Alignment pulls an image to its cluster's prototype whether or not it belongs there, after which the embedding
only repeats the mistake. The frozen features have not been pulled, so they count in every round.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from torch import Tensor

from gcd_core.cluster.clusterer import Clusterer, Params
from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.graph import graph_size
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.neighbours import nearest_centre
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.learn.methods.base import Task, to_numpy
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.settings.schema import Epochs, Share, Weight

_LARGE = 20_000


class Auto(NCGCD):
    title = "Auto"
    needs_labels = False
    many_backbones = True
    k_pilot = (4, 15)
    paper: ClassVar[dict[str, Any]] = {}

    class Settings(NCGCD.Settings):
        backbone: str = Field("dinov2-small+siglip@160", description=NCGCD.Settings.by_name()["backbone"].description)
        int8: bool = Field(True, description=NCGCD.Settings.by_name()["int8"].description)
        k_estimator: Literal["communities", "frozen", "paper"] = "communities"  # type: ignore[assignment]
        """How K is estimated: by communities after a short contrastive training, or as for the other methods."""
        clustering: Literal["communities", "ward", "ss-ward", "ss-kmeans"] = "communities"  # type: ignore[assignment]
        """The clustering of each round: communities of any sizes, or one of NC-GCD's on the diffusion map."""
        warmup: Epochs = Field(5, description=NCGCD.Settings.by_name()["warmup"].description)
        least_steps: int = Field(8, ge=1, le=10_000)
        """The fewest steps in an epoch. A small set is drawn from more than once."""
        most_steps: int = Field(128, ge=1, le=1_000_000)
        """The most steps in an epoch. A large set is sampled."""
        preview: bool = True
        """On a CPU, give first categories from small views, if the backbones will take over a minute."""
        weighing: bool = True
        """Weigh the backbones by how clearly the images cluster in each, instead of equally."""
        duplicates: bool = True
        """Count a group of near-duplicates as one image."""
        frozen_share: Share = 0.5
        """The frozen features' weight in the clustering, against the trained embedding's."""
        whitening: bool = True
        """Discount the directions in which frozen features of one known class differ."""
        diffusion: bool = True
        """Cluster by paths between neighbours, not by straight distances."""
        novelty: Weight = 3.0
        """How strongly Ward keeps images with few labelled ones nearby apart from the known classes."""

    settings: Settings

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        self._is_last, self._views = False, np.empty(0)
        self._bank_size = min(self._bank_size, graph_size(task.k))
        self._clusterer = Clusterer(Params.of(settings.as_dict() | {"k": task.k}))
        if settings.readout == "clusters":
            kind = "communities" if settings.clustering == "communities" else self.rule
            self.rule = f"{kind} of the trained and the frozen features"

    def begin(self, frozen: Callable[[], Tensor]) -> None:
        views, others = to_numpy(frozen()), (each[:, None] for each in self.task.other_features)
        if not np.array_equal(views, self._views):
            self._clusterer.fit_space([views, *others], self.task.labels)
            self._views = views

    def observe(self, epoch: int, features: Tensor) -> Round | None:
        self._is_last = epoch == self.settings.epochs
        return super().observe(epoch, features)

    def read_out(self, features: Tensor) -> Readout:
        """Clustering a large set takes longer than an epoch, so between rounds its images take the nearest cluster."""
        has_clusters = self._is_last or self._clusters is not None
        if has_clusters or len(features) <= _LARGE or self.settings.readout != "clusters":
            return super().read_out(features)
        z = to_numpy(self.embedding)
        centres = normalise(group_means(z, to_numpy(self.targets), self.task.k))
        return Readout(z, nearest_centre(z, centres), to_numpy(self.frame))

    def cluster(self, features: Tensor) -> tuple[np.ndarray, np.ndarray]:
        if self._trained:
            return self._clusterer.cluster(to_numpy(self.embedding))
        self.begin(lambda: features[:, None])  # The other views are not ready yet.
        return self._clusterer.cluster()

    def category_model(self, category: np.ndarray, embedding: np.ndarray, features: np.ndarray) -> CategoryModel:
        build = self._clusterer.model if self.settings.readout == "clusters" else super().category_model
        return build(category, embedding, features)
