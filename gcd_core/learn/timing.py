"""Predict an encoder's time and disk from a few views on its device."""

import time
from collections.abc import Callable

import numpy as np
import torch

from gcd_core.learn.backbone.cache import SHARD
from gcd_core.learn.backbone.devices import ShrinkingBatches
from gcd_core.learn.backbone.loading import Backbone
from gcd_core.learn.encoders import CachedEncoder, Encoder, FreshEncoder
from gcd_core.learn.registry import Recipe
from gcd_core.learn.trainer import steps_per_epoch
from gcd_core.settings.schema import TrainedSettings

_FRESH_PASSES = 3.2
"""Through the backbone, per image and epoch: two views, their gradients and the evaluation."""
_CACHED_PASSES = 4
"""Through the last block, per image and epoch: two views, the head and the evaluation."""
_CPU_VIEWS = 6
"""Enough to keep a CPU as busy as a full batch does."""


def remaining_cost(encoder: Encoder, recipe: Recipe) -> tuple[float, int]:
    """The seconds and the bytes of cache that a run still needs."""
    if not isinstance(encoder, CachedEncoder | FreshEncoder):
        return 0, 0
    passes, settings, images = encoder.passes, encoder.settings, len(encoder.data.labels)
    backbone, fresh = passes.backbone, settings.views == "fresh"
    keys = [key for number in range(1 if fresh else int(settings.views)) for key in passes.keys(number)]
    missing = sum(map(len, passes.cache.missing(keys)))
    if settings.patching and not fresh:
        missing += images * settings.patching.views

    per_view = _seconds_per_view(passes.network, encoder.device)
    seconds = per_view * missing
    for other in encoder.others:
        seconds += _seconds_per_view(other.network, encoder.device) * sum(map(len, other.cache.missing(other.keys(0))))
    if fresh:
        seconds += per_view * _FRESH_PASSES * images * settings.epochs
    if not passes.with_tokens:
        return seconds, 0
    run, pixels = ShrinkingBatches(encoder.device, backbone.size), _blank_pixels(1, backbone.size)
    tail, tokens = backbone.folded_tail(), run(backbone.trunk, pixels).repeat(128, 1, 1)
    step = _seconds_warm(lambda: torch.autograd.grad(tail(tokens).sum(), tail.blocks[0].block.attn.qkv.weight)[0].cpu())
    seconds += _CACHED_PASSES * _images_drawn(recipe, images) * step / len(tokens)
    return seconds, missing * backbone.bytes_per_view


def _images_drawn(recipe: Recipe, images: int) -> int:
    """By all training steps together."""
    settings = recipe.settings
    if not isinstance(settings, TrainedSettings):
        return 0
    return steps_per_epoch(settings, images) * settings.epochs * min(settings.batch_size, images)


def _seconds_per_view(backbone: Backbone, device: torch.device) -> float:
    run = ShrinkingBatches(device, backbone.size)
    pixels = _blank_pixels(min(run.size, _CPU_VIEWS if device.type == "cpu" else SHARD), backbone.size)
    return _seconds_warm(lambda: run(backbone, pixels).cpu()) / len(pixels)


def _blank_pixels(count: int, size: int) -> np.ndarray:
    return np.zeros((count, size, size, 3), np.uint8)


def _seconds_warm(work: Callable[[], object]) -> float:
    work()
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
