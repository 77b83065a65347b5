"""Encoders whose features are fixed, so that only a head trains."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from gcd_core.cluster.sites import SiteEffects
from gcd_core.errors import GCDError, option
from gcd_core.learn.backbone import views
from gcd_core.learn.encoders.base import Encoder, Views, two_views
from gcd_core.learn.methods.base import to_numpy

_DROPOUT = 0.1


class VectorEncoder(Encoder):
    """Ready-made features. With one vector per image, dropout makes the two views."""

    def start(self) -> None:
        self.vectors = torch.from_numpy(np.asarray(self.data.vectors, dtype=np.float32)).to(self.device)
        self.frozen = self.vectors[:, 0]

    def prepare(self, k: int, patched: bool, augment: views.Augment | None = None) -> None:
        if augment:
            raise GCDError("The method's `augment` changes pixels, and feature vectors have none. Give images.")

    def frozen_views(self) -> Tensor:
        return self.vectors

    def pair(self, ids: np.ndarray, rng: Generator, patch_classes: np.ndarray | None) -> Views:
        features = self.vectors[np.tile(ids, 2), two_views(len(ids), self.vectors.shape[1], rng)]
        if self.vectors.shape[1] == 1:
            features = features * torch.from_numpy(rng.random(features.shape) >= _DROPOUT).to(features) / (1 - _DROPOUT)
        return Views(features)


class SiteFreeEncoder(VectorEncoder):
    """Another encoder's frozen features, without the confounder's effects. Only a head can train on them."""

    def __init__(self, inner: Encoder) -> None:
        super().__init__(inner.data, inner.settings, inner.device)
        if inner.settings.patching:
            raise GCDError(
                f"SVA changes pixels, and a confounder is taken out of features. Add {option('sva', False)}."
            )
        self._inner, self.backbone = inner, inner.backbone

    def start(self) -> None:
        inner, data = self._inner, self.data
        assert data.sites is not None
        inner.start()
        others = [each[:, None] for each in inner.other_features()]
        inner.prepare(k=2, patched=False)
        features = [to_numpy(inner.frozen_views()), *others]
        self.site_effects, cells = SiteEffects.fit(features, data.sites, data.labels)
        first, *self._others = self.site_effects.removed(features, cells)
        self.vectors = torch.from_numpy(first).to(self.device)
        self.frozen = self.vectors[:, 0]

    def other_features(self) -> tuple[np.ndarray, ...]:
        return tuple(each[:, 0] for each in self._others)

    def siglip_features(self) -> tuple[str, np.ndarray | None]:
        return self._inner.siglip_features()


def without_sites(encoder: Encoder) -> Encoder:
    return encoder if encoder.data.sites is None else SiteFreeEncoder(encoder)
