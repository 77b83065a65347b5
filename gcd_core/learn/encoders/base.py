"""What every encoder offers: the features of all images, and those of a training batch."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.kmeans import semi_supervised_kmeans
from gcd_core.cluster.sites import SiteEffects
from gcd_core.data.dataset import TrainingSet
from gcd_core.learn.backbone import views
from gcd_core.learn.backbone.cache import LOOKING, TrunkPasses
from gcd_core.learn.backbone.loading import Backbone
from gcd_core.learn.methods.base import Task, no_patches, to_numpy
from gcd_core.settings.schema import Settings


class Views(NamedTuple):
    """A batch's first views and then its second, as `Batch` holds them."""

    features: Tensor
    patches: Callable[[], Tensor] = no_patches
    third: Tensor | None = None

    @classmethod
    def of(cls, features: Tensor, images: int, patches: Callable[[], Tensor] = no_patches) -> "Views":
        """From the rows of two views of each image, or of three."""
        both, third = features[: 2 * images], features[2 * images :]
        return cls(both, lambda: patches()[: 2 * images], third if len(third) else None)


class Encoder:
    """The backbone's side of a model. A method owns everything after it."""

    def __init__(self, data: TrainingSet, settings: Settings, device: torch.device) -> None:
        self.data, self.settings, self.device = data, settings, device
        self.backbone: Backbone | None = None
        self.frozen = torch.empty(0)
        """The untrained features of every image's clean view, after `start`."""
        self.others: list[TrunkPasses] = []
        """Further backbones, which stay frozen and see the clean view alone."""
        self.site_effects: SiteEffects | None = None
        """What was taken out of the features, after `start`."""

    def other_features(self) -> tuple[np.ndarray, ...]:
        numbered = enumerate(self.others, 2)
        return tuple(
            to_numpy(each.features(each.plain(0, f"{LOOKING} with network {number}"))) for number, each in numbered
        )

    def siglip_features(self) -> tuple[str, np.ndarray | None]:
        """If SigLIP is among the backbones, its model's name and its features, after `start`."""
        backbones = [self.backbone, *(other.backbone for other in self.others)]
        for backbone, features in zip(backbones, [to_numpy(self.frozen), *self.other_features()], strict=True):
            if backbone is not None and backbone.text_model:
                return backbone.text_model, features
        return "", None

    def task(self, k: int) -> Task:
        return Task(self.data.labels, k, self.frozen.shape[1], bool(self.tuned()))

    def start(self) -> None:
        """Do what the first map needs, and no more."""

    def prepare(self, k: int, patched: bool, augment: views.Augment | None = None) -> None:
        """Do what training needs. `augment` is a method's own change to every view but the clean one."""

    def frozen_views(self) -> Tensor:
        """The untrained features of the fixed views, the clean one first, after `prepare`: images × views × width."""
        return self.frozen[:, None]

    def clean(self) -> Tensor:
        """The current features of every image's clean view."""
        return self.frozen

    def pair(self, ids: np.ndarray, rng: Generator, patch_classes: np.ndarray | None) -> Views:
        """Two views of each image. With `patch_classes`, the second or a third is SVA's."""
        raise NotImplementedError

    def pairs(self, batches: np.ndarray, rng: Generator, patch_classes: np.ndarray | None) -> Iterator[Views]:
        """`pair` for each batch, computed when it is asked for."""
        return (self.pair(ids, rng, patch_classes) for ids in batches)

    def tuned(self) -> dict[str, Tensor]:
        """The trainable tensors, under their names in the backbone."""
        return {}

    def frozen_classes(self, k: int) -> np.ndarray:
        """A guess at each image's class that no seed or training affects, for choosing SVA's partners."""
        return semi_supervised_kmeans(normalise(to_numpy(self.frozen)), self.data.labels, k, seed=0)


def two_views(count: int, available: int, rng: Generator) -> np.ndarray:
    """View numbers for the first views and then the second, different wherever there is a choice."""
    first = rng.integers(available, size=count)
    return np.concatenate([first, (first + rng.integers(1, max(2, available), size=count)) % available])
