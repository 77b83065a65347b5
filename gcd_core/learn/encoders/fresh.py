"""The papers' way to train a backbone: on new views at every step."""

import copy
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from joblib import cpu_count
from numpy.random import Generator
from torch import Tensor

from gcd_core.learn.backbone import devices, views
from gcd_core.learn.backbone.cache import TrunkPasses, run_on_clean_views
from gcd_core.learn.backbone.folded import pack_tokens
from gcd_core.learn.backbone.loading import Backbone
from gcd_core.learn.backbone.patching import partner, patched_view
from gcd_core.learn.encoders.base import Encoder, Views
from gcd_core.settings.schema import Settings
from gcd_core.support.progress import silent

_AHEAD = 2
"""Batches of fresh views that are being drawn at any time."""


class FreshEncoder(Encoder):
    """The papers' procedure: new views at every step, through the whole backbone."""

    def __init__(self, passes: TrunkPasses, settings: Settings, device: torch.device, blocks: int) -> None:
        super().__init__(passes.data, settings, device)
        self.passes = passes
        self.backbone: Backbone = copy.deepcopy(passes.backbone)
        if blocks:
            self.backbone.model.blocks[-blocks:].requires_grad_(True)
        self._sources = [source for source in self.data.sources if source is not None]
        self._augment: views.Augment | None = None

    def start(self) -> None:
        self.frozen = self.passes.features(self.passes.plain(0)).to(self.device)

    def prepare(self, k: int, patched: bool, augment: views.Augment | None = None) -> None:
        self._augment = augment

    def clean(self) -> Tensor:
        if not self.tuned():
            return self.frozen
        return run_on_clean_views(self.backbone, self.data, self.passes.camera, self.device, silent)

    def pairs(self, batches: np.ndarray, rng: Generator, patch_classes: np.ndarray | None) -> Iterator[Views]:
        """The next batches' images are decoded while this one trains."""
        with ThreadPoolExecutor(cpu_count()) as pool:

            def order(ids: np.ndarray) -> list[Future[list[np.ndarray]]]:
                draws = zip(ids, rng.spawn(len(ids)), strict=True)
                return [pool.submit(self.passes.camera.pair, self._sources[row], own) for row, own in draws]

            ordered = deque(map(order, batches[:_AHEAD]))
            for at, ids in enumerate(batches):
                ordered.extend(map(order, batches[at + _AHEAD : at + _AHEAD + 1]))
                first, second = zip(*(pair.result() for pair in ordered.popleft()), strict=True)
                yield self._encode(self._changed([*first, *second], ids, rng, patch_classes), len(ids))

    def _changed(
        self, drawn: list[np.ndarray], ids: np.ndarray, rng: Generator, patch_classes: np.ndarray | None
    ) -> np.ndarray:
        """With the method's augmentation, and with SVA's views, which are the second ones patched."""
        if self._augment:
            drawn = [views.augmented(view, self._augment, rng) for view in drawn]
        if patch_classes is not None and (patching := self.settings.patching):
            first, second = drawn[: len(ids)], drawn[len(ids) :]
            drawn = first + second if patching.third else first
            backgrounds = self.passes.backbone.backgrounds(
                np.stack(second), patching.by_attention and bool(self.tuned())
            )
            for at, view in enumerate(second):
                other = partner(at, patch_classes[ids], rng)
                drawn.append(
                    patched_view(view, second[other], backgrounds[at] & backgrounds[other], patching.share, rng)
                )
        return np.stack(drawn)

    def _encode(self, pixels: np.ndarray, images: int) -> Views:
        backbone = self.backbone
        size = devices.cpu_batch(backbone.size) if self.device.type == "cpu" else len(pixels)

        def run() -> Tensor:
            with devices.mixed_precision(self.device):
                return torch.cat([backbone(pixels[at : at + size]) for at in range(0, len(pixels), size)]).float()

        if not (backbone.foldable and self.settings.blocks):
            return Views.of(run(), images)
        last, tokens = backbone.model.blocks[-1], []
        with last.register_forward_pre_hook(lambda _, given: tokens.append(given[0])):
            features = run()

        def patches() -> Tensor:
            return pack_tokens(torch.cat(tokens).float(), last.norm1.eps)[:, -(backbone.grid**2) :]

        return Views.of(features, images, patches)

    def tuned(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self.backbone.model.named_parameters() if tensor.requires_grad}
