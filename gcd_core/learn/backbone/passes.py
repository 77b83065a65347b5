"""Run the frozen trunk over the views that the cache lacks."""

import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from gcd_core.data.dataset import TrainingSet
from gcd_core.data.images import Scaling
from gcd_core.errors import GCDError, option
from gcd_core.learn import ranks
from gcd_core.learn.backbone import views
from gcd_core.learn.backbone.cache import SHARD, Cache
from gcd_core.learn.backbone.devices import Network, ShrinkingBatches, pass_precision
from gcd_core.learn.backbone.loading import Backbone
from gcd_core.settings.schema import Framing
from gcd_core.support.files import cache_home, digest
from gcd_core.support.progress import Progress

Recipes = dict[str, Callable[[], np.ndarray]]
"""For each cache key, how to draw that view."""


class TrunkPasses:
    """Gives the cache keys of a view of every image, having made sure that the cache holds them."""

    def __init__(
        self,
        data: TrainingSet,
        backbone: Backbone,
        framing: Framing,
        with_tokens: bool,
        progress: Progress,
        scaling: Scaling = "stretch",
        int8: bool = False,
    ) -> None:
        self.data, self.backbone, self.with_tokens, self.progress = data, backbone, with_tokens, progress
        self.camera = views.Camera(backbone.size, framing, scaling)
        self._framed = [self.camera.key(content, content in data.deep) for content in data.contents]
        self._int8 = int8
        self._run = ShrinkingBatches(backbone.mean.device, backbone.size)

    @cached_property
    def cache(self) -> Cache:
        backbone = self.backbone
        precision = "int8" if self._int8 else str(pass_precision(backbone.mean.device)).removeprefix("torch.")
        return Cache(cache_home() / f"{backbone.fingerprint}-{backbone.build}-{precision}", self.with_tokens)

    @cached_property
    def network(self) -> Backbone:
        """What computes the cache's rows."""
        return self.backbone.in_int8() if self._int8 else self.backbone

    def keys(self, number: int) -> list[str]:
        return [f"{key}-{number}" for key in self._framed]

    def plain(self, number: int, title: str = "Backbone") -> list[str]:
        keys = self.keys(number)
        stage = f"{title}, view {number + 1}" if number else f"{title}, clean view"
        self._fill({key: partial(self._draw, row, number) for row, key in enumerate(keys)}, stage)
        return keys

    def features(self, keys: Sequence[str]) -> Tensor:
        """The untrained backbone's output for views that are in the cache."""
        return torch.stack(self.cache.rows(keys, "features"))

    def patched(self, number: int, classes: np.ndarray, share: float) -> list[str]:
        """SVA's views, each patched from one image of another class."""
        contents, framed = self.data.contents, self._framed
        rngs = [views.view_rng(content, number, 1) for content in contents]
        partners = [views.partner(row, classes, rng) for row, rng in enumerate(rngs)]
        keys = [digest(framed[row], framed[other], f"{number} {share}") for row, other in enumerate(partners)]

        def draw(row: int) -> np.ndarray:
            own, other = (self._draw(index, number + 1) for index in (row, partners[row]))
            return views.patched_view(own, other, self.backbone.grid, share, views.view_rng(contents[row], number, 2))

        self._fill({key: partial(draw, row) for row, key in enumerate(keys)}, f"Backbone, patched view {number + 1}")
        return keys

    def _draw(self, row: int, number: int) -> np.ndarray:
        source = self.data.sources[row]
        assert source is not None
        return self.camera.fixed(source, self.data.contents[row], number)

    def _fill(self, recipes: Recipes, stage: str) -> None:
        shards = self.cache.missing(list(recipes))
        if not shards:
            return
        done = len(recipes) - sum(map(len, shards))
        self._check_disk(len(recipes) - done)
        self.progress(stage, done, len(recipes))
        # Under torchrun each rank starts on its own share, then finds the others' shards already made.
        shards = ranks.own_first(shards)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            pixels = [pool.submit(recipes[key]) for key in shards[0]]
            for keys, upcoming in zip(shards, [*shards[1:], []], strict=True):
                current, pixels = pixels, [pool.submit(recipes[key]) for key in upcoming]
                self.cache.fill(keys, partial(self._encode, [view.result for view in current]))
                done += len(keys)
                self.progress(stage, done, len(recipes))

    @torch.no_grad()
    def _encode(self, drawings: Sequence[Callable[[], np.ndarray]]) -> dict[str, Tensor]:
        pixels = np.stack([draw() for draw in drawings])
        if not self.with_tokens:
            return {"features": self._run(self.network, pixels)}
        tokens = self._run(self.network.trunk, pixels).half()
        return {"tokens": tokens, "features": self.backbone.last_block()(tokens.float())}

    def _check_disk(self, count: int) -> None:
        folder = self.cache.folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise GCDError(
                f"Could not create {folder}: {error.strerror}. Set GCD_EXPLORER_CACHE to another."
            ) from error
        needed, free = count * self.backbone.bytes_per_view * self.with_tokens, shutil.disk_usage(folder).free
        if needed > free:
            raise GCDError(
                f"The cache in {folder} needs {needed / 1e9:.1f} GB more and the disk has {free / 1e9:.1f} GB. Free "
                f"some space, set GCD_EXPLORER_CACHE to another disk, or cache less with {option('blocks', 0)}."
            )


def run_on_clean_views(
    network: Network, data: TrainingSet, camera: views.Camera, device: torch.device, progress: Progress
) -> Tensor:
    """A network's output for every image, without the cache."""
    sources = [source for source in data.sources if source is not None]
    run, outputs = ShrinkingBatches(device, camera.size), []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(sources), SHARD):
            pixels = pool.map(camera.clean, sources[start : start + SHARD])
            outputs.append(run(network, np.stack(list(pixels))))
            progress("Backbone, clean view", min(start + SHARD, len(sources)), len(sources))
    return torch.cat(outputs)
