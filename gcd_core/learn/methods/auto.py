"""The default: the Discoverer on frozen features. Given epochs, it also trains as NC-GCD does, and makes its rounds.

Alignment pulls an image to its cluster's prototype whether or not it belongs there, after which the embedding
only repeats the mistake. The frozen features have not been pulled, so they count in every round.
"""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, model_validator
from torch import Tensor

from gcd_core.cluster import params
from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.neighbours import nearest_centre
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.learn.methods.base import Task, to_numpy
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.settings import schema
from gcd_core.settings.schema import Epochs

_LARGE = 20_000
_OF_CLUSTERING = {"clustering", "balancing", "preview", "weighing", "duplicates", "whitening"}


class Auto(NCGCD):
    title = "Auto"
    needs_labels = False
    many_backbones = True
    paper: ClassVar[dict[str, Any]] = {}

    class Settings(NCGCD.Settings):
        backbone: str = Field("dinov2-small+siglip@160", description=NCGCD.Settings.by_name()["backbone"].description)
        int8: bool = Field(True, description=NCGCD.Settings.by_name()["int8"].description)
        epochs: Epochs = 0
        """Passes over the images. With 0 nothing trains. The other settings of the training then have no effect."""
        k_estimator: Literal["communities", "frozen", "paper"] = "communities"  # type: ignore[assignment]
        """How K is estimated: with the categories, in all backbones and views; or as for the other methods."""
        clustering: Literal["communities", "ward", "ss-ward", "ss-kmeans"] = "communities"
        """The clustering: communities of any sizes, or one of NC-GCD's in the same space."""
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
        """Count the frames of one visit, and other near-duplicates, as one image."""
        whitening: bool = True
        """Discount the directions in which an image's views differ, its neighbours, or one known class's images."""

        @model_validator(mode="before")
        @classmethod
        def _no_block_without_epochs(cls, values: dict[str, Any]) -> dict[str, Any]:
            """That keeps the block's tokens out of the cache."""
            return values | {"blocks": 0} if values.get("epochs", 0) in (0, "0") else values

        def idle(self) -> dict[str, str]:
            of_training = self.by_name().keys() - schema.Settings.by_name().keys() - _OF_CLUSTERING | {"blocks"}
            return super().idle() if self.epochs else dict.fromkeys(of_training, "with no epochs nothing trains")

    settings: Settings
    clusters_tuned_features = False  # New images are placed in the frozen space, with the embedding beside it.

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        self._is_last = False
        self._bank_size = min(self._bank_size, params.GRAPH_NODES)
        if settings.readout == "clusters":
            kind = "communities" if settings.clustering == "communities" else self.rule
            self.rule = f"{kind} of the trained and the frozen features"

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
        return self.cluster_beside_frozen(features)

    def category_model(self, category: np.ndarray, embedding: np.ndarray, features: np.ndarray) -> CategoryModel:
        if self.sorted is None or self.settings.readout != "clusters":
            return super().category_model(category, embedding, features)
        return replace(self.sorted, category=category, embedding=embedding, stored={})
