"""The quick way to train a backbone: on the cached tokens of a few fixed views."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from gcd_core.learn.backbone import devices, views
from gcd_core.learn.backbone.cache import TrunkPasses
from gcd_core.learn.encoders.base import Encoder, Views, two_views
from gcd_core.learn.methods.base import no_patches
from gcd_core.settings.schema import Settings


class CachedEncoder(Encoder):
    """A few fixed views, run through the trunk once. The folded last block trains, or else only the head does."""

    def __init__(self, passes: TrunkPasses, settings: Settings, device: torch.device) -> None:
        super().__init__(passes.data, settings, device)
        self.passes, self.backbone = passes, passes.backbone
        self.tail = passes.backbone.folded_tail() if passes.with_tokens else None
        self._views: list[Sequence[Tensor]] = []
        self._plain, self._resident = int(settings.views), False

    def start(self) -> None:
        if self._views:  # `auto` starts its encoder for `fit`, and training then starts it again.
            return
        keys = self.passes.plain(0)
        self.frozen = self.passes.features(keys).to(self.device)
        self._add_view(keys)

    def prepare(self, k: int, patched: bool, augment: views.Augment | None = None) -> None:
        if augment:
            del self._views[1:]
        for number in range(len(self._views), self._plain):
            self._add_view(self.passes.augmented(number, augment) if augment else self.passes.plain(number))
        if patched and (patching := self.settings.patching):
            classes = self.frozen_classes(k)
            for number in range(patching.views):
                self._add_view(self.passes.patched(number, classes, patching))

    def frozen_views(self) -> Tensor:
        each = [self.passes.features(self.passes.keys(number)) for number in range(self._plain)]
        return torch.stack(each, dim=1)

    @torch.no_grad()
    def clean(self) -> Tensor:
        if self.tail is None:
            return self.frozen
        rows = self._views[0]
        return torch.cat([self._encode(rows[start : start + 256]) for start in range(0, len(rows), 256)])

    def pair(self, ids: np.ndarray, rng: Generator, patch_classes: np.ndarray | None) -> Views:
        numbers = two_views(len(ids), self._plain, rng)
        if patch_classes is not None and (patching := self.settings.patching):
            plain = numbers if patching.third else numbers[: len(ids)]
            numbers = np.append(plain, rng.integers(self._plain, len(self._views), len(ids)))
        rows = [self._views[number][row] for number, row in zip(numbers, np.resize(ids, len(numbers)), strict=True)]

        def patches() -> Tensor:
            return torch.stack([row[-(self.passes.backbone.grid**2) :] for row in rows]).to(self.device).float()

        return Views.of(self._encode(rows), len(ids), no_patches if self.tail is None else patches)

    def tuned(self) -> dict[str, Tensor]:
        if self.tail is None:
            return {}
        first = len(self.passes.backbone.model.blocks) - len(self.tail.blocks)
        numbered = enumerate(self.tail.blocks, first)
        return {name: tensor for at, each in numbered for name, tensor in each.block.named_parameters(f"blocks.{at}")}

    def _add_view(self, keys: list[str]) -> None:
        """All views stay on the device, or none does."""
        rows = self.passes.cache.rows(keys, "features" if self.tail is None else "tokens")
        if not self._views:
            self._resident = devices.has_room(self.device, cached_views(self.settings) * len(rows) * rows[0].nbytes)
        if self._resident:
            rows = [row for at in range(0, len(rows), 256) for row in torch.stack(rows[at : at + 256]).to(self.device)]
        self._views.append(rows)

    def _encode(self, rows: Sequence[Tensor]) -> Tensor:
        if self.tail is not None and self.device.type == "cpu":
            return self.tail(rows)
        batch = torch.stack(list(rows)).to(self.device)
        with devices.mixed_precision(self.device):
            return batch if self.tail is None else self.tail(batch.float()).float()


def cached_views(settings: Settings) -> int:
    return int(settings.views) + (settings.patching.views if settings.patching else 0)
