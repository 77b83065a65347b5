"""Run a series of checkpoints over the same images, as if they were the epochs of one training."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gcd_core.cluster.outcomes import Readout
from gcd_core.cluster.select_k import KEstimate, estimate_k
from gcd_core.data.dataset import TrainingSet
from gcd_core.learn.backbone import weights
from gcd_core.learn.backbone.devices import choose_device
from gcd_core.learn.backbone.loading import Backbone
from gcd_core.learn.backbone.passes import TrunkPasses
from gcd_core.learn.checkpoints import Checkpoint, backbone_of
from gcd_core.learn.encoders import CachedEncoder
from gcd_core.learn.methods.base import Method, Task, to_numpy
from gcd_core.learn.recipe import Recipe, resolve
from gcd_core.support.files import digest
from gcd_core.support.progress import Progress


class Replay:
    """After each `read_out`, the attributes are those of that checkpoint. The first one settles K."""

    backbone: Backbone
    encoder: CachedEncoder
    method: Method
    estimate: KEstimate

    def __init__(self, data: TrainingSet, recipe: Recipe, several: bool, progress: Progress) -> None:
        self._data, self._recipe, self._several, self._progress = data, recipe, several, progress
        self._device = choose_device(recipe.settings.device)
        self._started = False

    @torch.no_grad()
    def read_out(self, checkpoint: Checkpoint, epoch: int) -> Readout:
        features = self._encode(backbone_of(checkpoint.backbone, checkpoint.path).to(self._device))
        self.method = _loaded(checkpoint, self._recipe, self._data.labels, features.shape[1]).to(self._device)
        if not self._started:
            k = self._recipe.settings.k
            embedding = to_numpy(self.method.embed_all(features))
            self.estimate = estimate_k(embedding, self._data.labels) if k == "auto" else KEstimate(k)
        self._started = True
        self.method.task = replace(self.method.task, k=self.estimate.k)
        self.method.observe(epoch, features)
        return self.method.read_out(features)

    def _encode(self, backbone: Backbone) -> torch.Tensor:
        """Checkpoints that differ only in their last block share one pass through the trunk."""
        settings = self._recipe.settings
        if self._started and self.encoder.block is not None and _same_trunk(self.backbone, backbone):
            self.encoder.block = backbone.last_block()
        else:
            fits = len(self._data.labels) * backbone.bytes_per_view <= settings.cache_gb * 1e9
            with_tokens = self._several and fits
            passes = TrunkPasses(self._data, backbone, settings.framing, with_tokens, self._progress, settings.scaling)
            self.encoder = CachedEncoder(passes, settings, self._device)
            self.encoder.start()
        self.encoder.frozen = self.encoder.clean()
        self.encoder.backbone = self.backbone = backbone
        return self.encoder.frozen


def check(checkpoint: Checkpoint, labels: np.ndarray) -> tuple[dict[str, Any], int | None, str]:
    """Refuse a faulty file before any image is encoded. Returns its settings, its epoch and a digest of it."""
    backbone = backbone_of(checkpoint.backbone, checkpoint.path)
    shape = {**checkpoint.settings, "backbone": "checkpoint", "image_size": backbone.size, "framing": "centre"}
    _loaded(checkpoint, resolve(shape), labels, backbone.model.embed_dim)
    head = (tensor.float().numpy().tobytes() for tensor in checkpoint.method.values())
    return shape, checkpoint.epoch, digest(backbone.fingerprint, *head)


def _loaded(checkpoint: Checkpoint, recipe: Recipe, labels: np.ndarray, width: int) -> Method:
    """K shapes only a classifier, whose checkpoint fixes it."""
    k = recipe.settings.k if checkpoint.settings["method"] == "simgcd" else 2
    method = recipe.build(Task(labels, int(k), width, backbone_trains=True))
    weights.load_strictly(method, checkpoint.method, checkpoint.path)
    return method


def _same_trunk(first: Backbone, second: Backbone) -> bool:
    last = (f"blocks.{len(first.model.blocks) - 1}.", "norm.")
    theirs = second.model.state_dict()
    return all(
        name in theirs and torch.equal(tensor, theirs[name])
        for name, tensor in first.model.state_dict().items()
        if not name.startswith(last)
    )
