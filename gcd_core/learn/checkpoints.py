"""Read checkpoints of SimGCD's, LegoGCD's, CMS's and GCD's code, and replay a series as the epochs of one training."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from timm.models.vision_transformer import VisionTransformer

from gcd_core.cluster.fit import estimate_k
from gcd_core.cluster.outcomes import Readout
from gcd_core.cluster.select_k import KEstimate
from gcd_core.data.dataset import TrainingSet
from gcd_core.errors import GCDError
from gcd_core.learn.backbone import devices, views, weights
from gcd_core.learn.backbone.cache import TrunkPasses
from gcd_core.learn.backbone.loading import IMAGENET, Backbone
from gcd_core.learn.encoders import CachedEncoder
from gcd_core.learn.methods.base import Method, Task, to_numpy
from gcd_core.learn.registry import Recipe, resolve
from gcd_core.support.files import allowed, digest
from gcd_core.support.progress import Progress

_LAYOUTS = {"simgcd": ("0.", "1.", ""), "cms": ("backbone.", "img_projection_head.", "head.")}
"""Each method's prefixes: of the backbone and the head in the file, and of the head in our model."""

_HEAD_WIDTH = 64
_TRAINED_SIZE = 224


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    backbone: weights.State
    method: weights.State
    settings: dict[str, Any]
    """What the shapes tell: the method, the head's width, and K if the file has it."""
    epoch: int | None


def read(path: Path) -> Checkpoint:
    content = weights.read_file(allowed(path))
    nested = (content[key] for key in ("model", "model_state_dict") if isinstance(content.get(key), dict))
    stored = next(nested, content)
    state = {str(name).removeprefix("module."): value for name, value in stored.items() if torch.is_tensor(value)}
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise GCDError(f"{path} holds NaN or infinite weights. Use a checkpoint from before its training diverged.")
    epoch = content["epoch"] if type(content.get("epoch")) is int else None
    for method, (backbone, head, ours) in _LAYOUTS.items():
        tensors = weights.below(state, head)
        if f"{backbone}cls_token" in state and "mlp.0.weight" in tensors:
            _fold_weight_norm(tensors, path)
            settings: dict[str, Any] = {"method": method, "hidden": len(tensors["mlp.0.weight"])}
            if method == "simgcd":
                settings |= {"k": len(tensors["last_layer.weight"]), "prototypes": "random"}
            else:
                settings |= {"head": "bottleneck"} | ({"k": content["k"]} if "k" in content else {})
            own = {ours + name: tensor for name, tensor in tensors.items()}
            return Checkpoint(path, _as_timm(weights.below(state, backbone)), own, settings, epoch)
    if "cls_token" in state:  # GCD saves the backbone alone, and clusters its features.
        return Checkpoint(path, _as_timm(state), {}, {"method": "ss-kmeans", "cosine": False}, epoch)
    raise GCDError(
        f"{path} is not in the layout of SimGCD, LegoGCD, CMS or GCD. Export embeddings and import those instead."
    )


def backbone_of(state: weights.State, origin: Path) -> Backbone:
    """The DINO-style ViT that has these tensors. Its heads are 64 wide, as in every standard size."""
    try:
        width, _, patch, _ = state["patch_embed.proj.weight"].shape
        registers = state["reg_token"].shape[1] if "reg_token" in state else 0
        size = math.isqrt(state["pos_embed"].shape[1]) * patch
        model = VisionTransformer(
            img_size=size,
            patch_size=patch,
            embed_dim=width,
            depth=sum(name.endswith(".norm1.weight") for name in state),
            num_heads=max(1, width // _HEAD_WIDTH),
            mlp_ratio=len(state["blocks.0.mlp.fc1.weight"]) / width,
            init_values=1.0 if "blocks.0.ls1.gamma" in state else None,
            reg_tokens=registers,
            no_embed_class=registers > 0,
            num_classes=0,
        )
    except (KeyError, ValueError, IndexError, AssertionError, RuntimeError) as error:
        raise GCDError(f"The backbone in {origin} is not a whole DINO ViT. Check the checkpoint.") from error
    weights.load_strictly(model, state, origin)
    return Backbone(model, size, IMAGENET)


def _as_timm(state: weights.State) -> weights.State:
    """DINOv2's own code keeps positions for 518 px, and resamples them at each call. Do that once, its way."""
    if "mask_token" not in state:
        return state
    state = {name: tensor for name, tensor in state.items() if name != "mask_token"}
    with suppress(KeyError, ValueError, IndexError, RuntimeError):  # `backbone_of` names the fault.
        first, grid = state["pos_embed"][:, :1].float(), state["pos_embed"][:, 1:].float()
        stored, side = math.isqrt(grid.shape[1]), _TRAINED_SIZE // state["patch_embed.proj.weight"].shape[-1]
        grid = grid.unflatten(1, (stored, stored)).permute(0, 3, 1, 2)
        if stored != side and "register_tokens" in state:
            grid = F.interpolate(grid, size=(side, side), mode="bicubic", antialias=True)
        elif stored != side:
            grid = F.interpolate(grid, scale_factor=(side + 0.1) / stored, mode="bicubic")
        grid = grid.flatten(2).mT
        if "register_tokens" in state:  # timm gives positions to the patches alone in such a model.
            state |= {"reg_token": state.pop("register_tokens"), "cls_token": state["cls_token"] + first}
            state["pos_embed"] = grid
        else:
            state["pos_embed"] = torch.cat([first, grid], dim=1)
    return state


def _fold_weight_norm(head: weights.State, path: Path) -> None:
    """Keep the last layer's directions, under PyTorch's old or new names. Its magnitudes are frozen at 1."""
    for g, v in (("weight_g", "weight_v"), ("parametrizations.weight.original0", "parametrizations.weight.original1")):
        if f"last_layer.{g}" in head and f"last_layer.{v}" in head:
            magnitudes, head["last_layer.weight"] = head.pop(f"last_layer.{g}"), head.pop(f"last_layer.{v}")
            if (magnitudes - 1).abs().max() > 1e-3:
                raise GCDError(f"The last layer in {path} is not of unit length. Import its embeddings instead.")
            if head["last_layer.weight"].ndim == head["mlp.0.weight"].ndim == 2:
                return
    raise GCDError(f"{path} has no weight-normalised last layer. Check that it is the whole model.")


class Replay:
    """After each `read_out`, the attributes are those of that checkpoint. The first one settles K."""

    backbone: Backbone
    encoder: CachedEncoder
    method: Method
    estimate: KEstimate

    def __init__(self, data: TrainingSet, recipe: Recipe, several: bool, progress: Progress) -> None:
        self._data, self._recipe, self._several, self._progress = data, recipe, several, progress
        self._device = devices.choose_device(recipe.settings.device)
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
        if self._started and self.encoder.tail is not None and _same_trunk(self.backbone, backbone):
            self.encoder.tail = backbone.folded_tail()
        else:
            fits = len(self._data.labels) * backbone.bytes_per_view <= settings.cache_gb * 1e9
            camera = views.Camera.of(backbone.size, settings, self._data)
            passes = TrunkPasses(self._data, backbone, camera, self._several and fits, self._progress, int8=False)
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
    """The method with the checkpoint's weights. Only SimGCD's shapes depend on K."""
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
