"""Choose the encoder that the data and the settings allow."""

from collections.abc import Callable

import torch

from gcd_core.data.dataset import TrainingSet
from gcd_core.errors import GCDError, option
from gcd_core.learn.backbone import views
from gcd_core.learn.backbone.cache import TrunkPasses
from gcd_core.learn.backbone.loading import Backbone, Choice, choices
from gcd_core.learn.encoders.base import Encoder
from gcd_core.learn.encoders.cached import CachedEncoder, cached_views
from gcd_core.learn.encoders.fresh import FreshEncoder
from gcd_core.learn.encoders.vectors import VectorEncoder
from gcd_core.settings.schema import Settings
from gcd_core.support.progress import Progress

Loader = Callable[[Choice, Progress], Backbone]


def build_encoder(
    data: TrainingSet, settings: Settings, device: torch.device, progress: Progress, load: Loader = Choice.load
) -> tuple[Encoder, list[str]]:
    """The encoder that the settings ask for, with a note for each way in which it must do less."""

    def passes(backbone: Backbone, with_tokens: bool, camera: views.Camera | None = None) -> TrunkPasses:
        camera = camera or views.Camera.of(backbone.size, settings, data)
        return TrunkPasses(data, backbone, camera, with_tokens, progress, backbone.takes_int8(settings))

    encoder: Encoder
    if data.vectors is not None:
        if settings.patching:
            raise GCDError(
                f"SVA changes pixels, and feature vectors have none. Give images, or add {option('sva', False)}."
            )
        encoder, notes = VectorEncoder(data, settings, device), ["The input is feature vectors, so only a head trains."]
    else:
        backbone, *others = (load(choice, progress).to(device) for choice in choices(settings))
        blocks, notes = _trainable_blocks(backbone, len(data.labels), settings)
        if blocks and data.sites is not None:
            blocks, notes = 0, ["A confounder is taken out of the frozen features, so only a head trains."]
        if settings.views == "fresh":
            encoder = FreshEncoder(passes(backbone, with_tokens=False), settings, device, blocks)
        else:
            encoder = CachedEncoder(
                passes(backbone.with_tail(max(1, blocks)), with_tokens=blocks > 0), settings, device
            )
        encoder.others = [passes(other, with_tokens=False) for other in others]
        stains = views.stain_cameras(views.Camera.of(backbone.size, settings, data), settings)
        encoder.others += [passes(backbone, False, camera) for camera in stains]
    if not settings.epochs:
        return encoder, []
    rates = {"head_only_lr"} if encoder.tuned() else {"lr", "head_lr_scale"}
    for name in sorted(rates & settings.chosen):
        notes.append(f"{name} has no effect on this run, whose learning rate is {rate_setting(encoder)}.")
    return encoder, notes


def rate_setting(encoder: Encoder) -> str:
    """The setting that holds a run's learning rate."""
    return "lr" if encoder.tuned() else "head_only_lr"


def _trainable_blocks(backbone: Backbone, images: int, settings: Settings) -> tuple[int, list[str]]:
    if not settings.blocks:
        return 0, []
    if not backbone.foldable:
        return 0, [f"{choices(settings)[0].name} has no plain ViT block to tune, so only a head trains."]
    if settings.blocks > (depth := len(backbone.model.blocks)):
        raise GCDError(f"blocks is {settings.blocks}, but {settings.backbone} has only {depth}. Use at most that.")
    if settings.views == "fresh":
        return settings.blocks, []
    gigabytes = images * cached_views(settings) * backbone.with_tail(settings.blocks).bytes_per_view / 1e9
    if gigabytes > settings.cache_gb:
        return 0, [
            f"Tokens would take {gigabytes:.1f} GB, over the budget of {settings.cache_gb:g} GB, so only a head "
            "trains. Raise cache_gb to tune the last block too."
        ]
    return settings.blocks, []
