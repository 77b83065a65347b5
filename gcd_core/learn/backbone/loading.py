"""Pretrained backbones, by names such as `dinov2-small+siglip@160`, each split into a frozen trunk and a last block."""

import copy
import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from timm.models import vision_transformer
from torch import Tensor, nn

from gcd_core.data.benchmarks import sample_photos
from gcd_core.errors import GCDError, explaining, option
from gcd_core.learn.backbone import int8, weights
from gcd_core.learn.backbone.devices import ShrinkingBatches
from gcd_core.learn.backbone.folded import FoldedTail, can_fold, pack_tokens, standardised
from gcd_core.learn.backbone.patching import Background, outside_centre
from gcd_core.learn.backbone.views import Camera
from gcd_core.settings.schema import Settings
from gcd_core.support import hub
from gcd_core.support.files import allowed, digest, read_json
from gcd_core.support.progress import Progress

SHORT_NAMES = {
    "dinov2-small": "facebook/dinov2-small",
    "dino": "vit_base_patch16_224.dino",
    "dinov2": "facebook/dinov2-base",
    "dinov2-registers": "vit_base_patch14_reg4_dinov2.lvd142m",
    "siglip": "google/siglip-base-patch16-224",
    "clip": "vit_base_patch16_clip_quickgelu_224.openai",
}
_OFFLINE_DESIGNS = {"dinov2": "vit_base_patch14_dinov2.lvd142m"}
"""With a weights file, the same architecture is built without asking the network."""
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_SIGLIP_DEFAULTS = {"patch_size": 16, "hidden_size": 768, "intermediate_size": 3072}
_SIGLIP_DEFAULTS |= {"num_hidden_layers": 12, "num_attention_heads": 12}
_ACTIVATIONS: dict[str, Any] = {"gelu": None, "gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh"}
_ACTIVATIONS |= {name: name for name in ("quick_gelu", "relu", "silu")}
_MIN_INT8_COSINE = 0.988
"""The least mean cosine between features in int8 and in float32. A photo and its mirror image have about 0.985."""
log = logging.getLogger(__name__)

_IMAGE_SIZES = range(28, 1025)


class Backbone(nn.Module):
    """A timm model with its preprocessing: uint8 pixels in, one feature vector per image out."""

    mean: Tensor
    std: Tensor

    def __init__(self, model: Any, size: int, statistics: dict[str, Any], text_model: str = "", tail: int = 1) -> None:
        super().__init__()
        self.model: Any = model.requires_grad_(False)
        self.size, self.statistics = size, statistics
        self.text_model = text_model
        """For SigLIP, the model whose text tower shares its space."""
        self.tail = tail
        """The last blocks, which can train on cached tokens. The trunk is what comes before them."""
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(statistics[name]).view(3, 1, 1) * 255, persistent=False)
        self.eval()

    @property
    def foldable(self) -> bool:
        return can_fold(self.model)

    @property
    def grid(self) -> int:
        """Patches per side. SVA uses ViT-B/16's grid on a backbone that has none."""
        return int(self.model.patch_embed.grid_size[0]) if self.foldable else 14

    @property
    def bytes_per_view(self) -> int:
        """What one view's tokens take in the cache."""
        if not self.foldable:
            return 0
        return 2 * int(self.model.embed_dim * (self.tail * (self.grid**2 + self.model.num_prefix_tokens) + 1))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the weights and the preprocessing."""
        tensors = [self.mean, self.std, *self.model.state_dict().values()]
        return digest(str(self.size), *(tensor.cpu().contiguous().numpy().tobytes() for tensor in tensors))

    @cached_property
    def build(self) -> str:
        """A digest of what the weights do not show of the architecture, such as the activation."""
        traits = ("num_heads", "eps", "approximate", "global_pool", "pool_type", "stride")
        layers = [
            f"{type(layer).__name__} {[getattr(layer, name) for name in traits if name in vars(layer)]}"
            for layer in self.model.modules()
        ]
        return digest(*layers)[:8]

    def forward(self, pixels: np.ndarray) -> Tensor:
        return self.model(self._normalised(pixels))

    def trunk(self, pixels: np.ndarray) -> Tensor:
        """The input of each block of the tail, in the form that `FoldedTail` reads."""
        model = self.model
        tokens, eps = model.blocks[: -self.tail](self._embedded(pixels)), model.blocks[-1].norm1.eps
        parts = [pack_tokens(tokens, eps)]
        for block in model.blocks[-self.tail : -1]:
            tokens = block(tokens)
            parts.append(standardised(tokens, eps))
        return torch.cat(parts, dim=1)

    def folded_tail(self) -> FoldedTail:
        """A trainable copy of the tail."""
        return FoldedTail(self.model.blocks[-self.tail :], self.model.norm)

    def with_tail(self, blocks: int) -> "Backbone":
        """The same model, cut before its last `blocks`."""
        if blocks == self.tail:
            return self
        return Backbone(self.model, self.size, self.statistics, self.text_model, blocks).to(self.mean.device)

    def backgrounds(self, pixels: np.ndarray, by_attention: bool) -> np.ndarray:
        """(n, grid, grid) The patches that SVA may replace in a batch of views. Only a plain ViT has an attention."""
        if not (by_attention and self.foldable):
            return np.tile(outside_centre(self.grid), (len(pixels), 1, 1))
        tokens = ShrinkingBatches(self.mean.device, self.size)(self.trunk, pixels)
        return Background.fit(self.folded_tail(), tokens, self.grid).of(tokens)

    def takes_int8(self, settings: Settings) -> bool:
        on_cpu = self.mean.device.type == "cpu"
        return settings.int8 and settings.views != "fresh" and on_cpu and int8.can_quantise(self.model)

    @torch.no_grad()
    def in_int8(self) -> "Backbone":
        """A stand-in for passes without gradients, whose blocks before the last work in integers.

        It is checked on three photos. If its features stray, it is made more carefully, or else not at all.
        """
        photos = np.stack([Camera(self.size, "whole").clean(each) for each in sample_photos(3)])
        exact, blocks = self(photos), list(self.model.blocks[:-1])
        for is_careful in (False, True):
            quick = self._quantised(int8.evened_out(blocks, self._embedded(photos)) if is_careful else blocks)
            if (cosine := float(torch.cosine_similarity(quick(photos), exact).mean())) >= _MIN_INT8_COSINE:
                return quick
        log.warning(f"This backbone runs in float32, since int8 changes its features (to a cosine of {cosine:.3f}).")
        return self

    def with_tensors(self, tuned: weights.State) -> "Backbone":
        """A copy with some tensors replaced."""
        model = copy.deepcopy(self.model)
        weights.load_strictly(model, model.state_dict() | tuned, "The run's model")
        return Backbone(model, self.size, self.statistics, tail=self.tail).to(self.mean.device)

    def _quantised(self, blocks: list[Any]) -> "Backbone":
        """With these in place of all blocks but the last. The input of each block of the tail stays within reach."""
        cut = len(blocks) + 1 - self.tail
        stretches = filter(None, [blocks[:cut], *([block] for block in blocks[cut:])])
        model = copy.deepcopy(self.model, {id(tensor): tensor for tensor in self.model.parameters()})
        model.blocks = nn.Sequential(*map(int8.Int8Blocks, stretches), self.model.blocks[-1])
        return Backbone(model, self.size, self.statistics, self.text_model, self.tail)

    def _embedded(self, pixels: np.ndarray) -> Tensor:
        """The input of the first block."""
        model = self.model
        return model.norm_pre(model._pos_embed(model.patch_embed(self._normalised(pixels))))

    def _normalised(self, pixels: np.ndarray) -> Tensor:
        return (torch.as_tensor(pixels).to(self.mean.device).permute(0, 3, 1, 2) - self.mean) / self.std


@lru_cache(maxsize=2)
def load_backbone(name: str, size: int, weights_file: str = "") -> Backbone:
    """A backbone by short name, timm name, Hugging Face name or folder. The result is shared: copy it to train it.

    `weights_file` replaces the pretrained weights with a local file's, or with seeded noise if it is "random".
    """
    name, text_model = _full_name(_OFFLINE_DESIGNS.get(name, name) if weights_file else name), ""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        if "/" in name or Path(name, "config.json").is_file():
            model, statistics = _transformers_model(name, size)
            if not weights_file:
                load_weights(model, weights.read_file(hub.fetch(name, hub.WEIGHTS)), name)
                text_model = name if model.attn_pool else ""
        else:
            model = _timm_model(name, size, pretrained=not weights_file)
            statistics = timm.data.resolve_model_data_config(model)
    if weights_file not in ("", "random"):
        place, state = weights.backbone_in(weights.read_file(allowed(Path(weights_file))), model)
        load_weights(model, state, weights_file)
        if place:
            log.warning(f"The backbone is '{place}' in {weights_file}. Its other tensors are not used.")
    return Backbone(model, size, statistics, text_model)


def load_weights(model: Any, state: weights.State, origin: object) -> None:
    """Load timm's or transformers' names strictly, less any classifier, resampling the position embeddings."""
    if any(name.endswith("head.probe") for name in state) and getattr(model, "attn_pool", None):
        state = weights.from_siglip(state, model.patch_embed.grid_size[0])
    elif any(name.endswith("embeddings.cls_token") for name in state):
        state = weights.from_transformers(state)
    classifier = getattr(model, "pretrained_cfg", {}).get("classifier", "head")
    state = {name: tensor for name, tensor in state.items() if not name.startswith((f"{classifier}.", "mask_token"))}
    if isinstance(model, vision_transformer.VisionTransformer) and "pos_embed" in state:
        prefix = 0 if model.no_embed_class else model.num_prefix_tokens
        shape = list(getattr(state["pos_embed"], "shape", ()))
        if len(shape) == 3 and shape[1] > prefix and (shape[1] - prefix) ** 0.5 % 1 == 0:
            state["pos_embed"] = timm.layers.resample_abs_pos_embed(
                state["pos_embed"], new_size=model.patch_embed.grid_size, num_prefix_tokens=prefix, antialias=True
            )
    weights.load_strictly(model, state, origin)


def _full_name(name: str) -> str:
    return SHORT_NAMES.get(name, name).removeprefix("hf-hub:").removeprefix("timm/")


def _timm_model(name: str, size: int, pretrained: bool) -> Any:
    if not timm.is_model(name):
        raise GCDError(
            f"'{name}' is not a known backbone. Use {', '.join(SHORT_NAMES)}, a timm name or a Hugging Face name; "
            f"give a local file as {option('weights', 'FILE')}."
        )
    with hub.downloading(name):
        try:
            model: Any = timm.create_model(name, pretrained=pretrained, num_classes=0, img_size=size)
        except TypeError:  # Convolutional networks take any size, and have no such argument.
            model = timm.create_model(name, pretrained=pretrained, num_classes=0)
    if isinstance(model, vision_transformer.VisionTransformer):
        _check_size(name, size, model.patch_embed.patch_size[0])
        return model
    fix = f"Try its own size, {option('image_size', model.pretrained_cfg['input_size'][-1])}."
    with explaining(f"{name} cannot take images of {size} px", fix, RuntimeError, AssertionError), torch.no_grad():
        model.eval()(torch.zeros(1, 3, size, size))
    return model


def _transformers_model(name: str, size: int) -> tuple[Any, dict[str, Any]]:
    fix = "Use its timm name if it has one, or give its features as vectors."
    path = hub.fetch(name, "config.json", fix)
    try:
        config = read_json(path)
        kind = config["model_type"].removesuffix("_vision_model")
        config = {**_SIGLIP_DEFAULTS, **config.get("vision_config", config)} if kind == "siglip" else config
        width = config["hidden_size"]
    except (ValueError, KeyError, TypeError, AttributeError):
        config, kind = {}, None
    activation = config.get("hidden_act", "gelu_pytorch_tanh" if kind == "siglip" else "gelu")
    if kind not in ("vit", "dinov2", "siglip") or config.get("use_swiglu_ffn") or activation not in _ACTIVATIONS:
        raise GCDError(f"{name} is not a plain ViT, DINOv2 or SigLIP in the transformers format. {fix}")
    _check_size(name, size, config["patch_size"])
    vit = partial(
        vision_transformer.VisionTransformer,
        img_size=size,
        patch_size=config["patch_size"],
        embed_dim=width,
        depth=config["num_hidden_layers"],
        num_heads=config["num_attention_heads"],
        num_classes=0,
        act_layer=_ACTIVATIONS[activation],
    )
    if kind == "siglip":
        ratio = config["intermediate_size"] / width
        return vit(mlp_ratio=ratio, class_token=False, global_pool="map"), _statistics(name, kind)
    ratio = config.get("mlp_ratio") or config["intermediate_size"] / width
    model = vit(mlp_ratio=ratio, qkv_bias=config.get("qkv_bias", True), init_values=1.0 if kind == "dinov2" else None)
    for module in model.modules():
        if isinstance(module, nn.LayerNorm):
            module.eps = config.get("layer_norm_eps", 1e-6)
    return model, _statistics(name, kind)


def _statistics(name: str, kind: str) -> dict[str, Any]:
    """A DINOv2 has ImageNet's unless it says otherwise, which Meta's own do not."""
    file = "preprocessor_config.json"
    if kind == "dinov2" and (name.startswith("facebook/") or not hub.find(name, file)):
        return IMAGENET
    path = hub.fetch(name, file)
    fault = f"{path} needs `image_mean` and `image_std`, with one or three values each"
    with explaining(fault, "Copy the model again.", ValueError, KeyError, TypeError):
        return {each: np.broadcast_to(read_json(path)[f"image_{each}"], 3).astype(float).tolist() for each in IMAGENET}


def _check_size(name: str, size: int, patch: int) -> None:
    if size % patch:
        raise GCDError(
            f"{name} needs an image size that is a multiple of {patch}. "
            f"Try {option('image_size', max(2, round(size / patch)) * patch)}."
        )


@dataclass(frozen=True)
class Choice:
    name: str
    size: int
    weights: str

    @property
    def bytes_to_download(self) -> int:
        if self.weights:
            return 0
        name = _full_name(self.name)
        if "/" not in name and timm.is_model(name):
            with suppress(RuntimeError):  # An unknown tag, which loading explains.
                name = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None) or name
        return hub.bytes_to_download(name) if "/" in name else 0

    def load(self, progress: Progress) -> Backbone:
        if size := self.bytes_to_download:
            stage = f"Downloading {self.name} once: {size / 1e6:,.0f} MB"
            log.warning(stage)
            progress(stage, 0, 1)
        return load_backbone(self.name, self.size, self.weights)


def choices(settings: Settings) -> list[Choice]:
    """The first may be tuned; the others stay frozen. `@` gives one an image size of its own."""
    if Path(settings.backbone).is_dir():  # A folder's name may hold any character.
        return [Choice(settings.backbone, settings.image_size, settings.weights)]
    found: list[Choice] = []
    for part in settings.backbone.split("+"):
        sized = re.fullmatch(r"(.+)@(\d+)", part.strip())
        name, size = (sized[1], int(sized[2])) if sized else (part.strip(), settings.image_size)
        if not name or size not in _IMAGE_SIZES:
            raise GCDError(f"'{settings.backbone}' is not a backbone. Write NAME, NAME@PX with 28 to 1,024 px, or A+B.")
        found.append(Choice(name, size, settings.weights if not found or settings.weights == "random" else ""))
    return found
