"""The one training loop, and an estimate of its time and disk. It knows no method by name and sees no truth."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from gcd_core.errors import GCDError, option
from gcd_core.learn.backbone.cache import SHARD
from gcd_core.learn.backbone.devices import ShrinkingBatches, loss_scaler
from gcd_core.learn.backbone.loading import Backbone
from gcd_core.learn.encoders import CachedEncoder, Encoder, FreshEncoder, rate_setting
from gcd_core.learn.methods.base import Batch, Method
from gcd_core.learn.registry import Recipe
from gcd_core.settings.schema import TrainedSettings
from gcd_core.support.files import write_bytes

_FRESH_PASSES = 3.2
"""Through the backbone, per image and epoch: two views, their gradients and the evaluation."""
_CACHED_PASSES = 4
"""Through the last block, per image and epoch: two views, the head and the evaluation."""
_CPU_VIEWS = 6
"""Enough to keep a CPU as busy as a full batch does."""


class Trainer:
    """SGD on a cosine schedule. An epoch's batches depend on the seed and its number alone, so resuming is exact."""

    def __init__(self, encoder: Encoder, method: Method, settings: TrainedSettings, steps: int | None = None) -> None:
        """By default an epoch has as many `steps` as fill it with images."""
        self.encoder, self.method, self.settings = encoder, method, settings
        self.steps = steps or steps_per_epoch(settings, len(method.task.labels))
        self.parameters = {f"backbone.{name}": tensor for name, tensor in encoder.tuned().items()}
        self.parameters |= dict(method.named_parameters("method"))
        if not self.parameters:
            raise GCDError(
                f"{type(method).__name__} has no parameters, and here the backbone is frozen. Give it a head."
            )
        head_lr = settings.lr * settings.head_lr_scale if encoder.tuned() else settings.head_only_lr
        groups = [
            {
                "params": [tensor],
                "weight_decay": settings.weight_decay if tensor.ndim > 1 else 0.0,
                "peak": head_lr if name.startswith("method.") else settings.lr,
            }
            for name, tensor in self.parameters.items()
        ]
        self.optimiser = torch.optim.SGD(groups, settings.lr, momentum=0.9, fused=encoder.device.type != "mps")
        self._scaler = loss_scaler(encoder.device)

    @torch.random.fork_rng(devices=[])
    def train_epoch(self, completed: int) -> dict[str, float]:
        """Train the epoch after `completed` others, and return the mean of each loss term."""
        *_, losses = self.step_by_step(completed)
        return losses

    def step_by_step(self, completed: int) -> Iterator[dict[str, float]]:
        """The same, pausing after each step. The last value is the epoch's. It seeds torch's generator."""
        settings = self.settings
        decay = (1 + math.cos(math.pi * completed / settings.epochs)) / 2
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * (0.001 + 0.999 * decay)
        rng = np.random.default_rng([settings.seed, completed])
        batches = draw_batches(self.method.task.labels, self.steps, settings.batch_size, rng)
        totals: dict[str, float] = defaultdict(float)
        torch.manual_seed(settings.seed * 100_003 + completed)  # For methods that draw, as dropout does.
        for ids, features in zip(batches, self.encoder.pairs(batches, rng, self.method.patch_classes()), strict=True):
            for name, value in self._step(ids, features, completed).items():
                totals[f"loss_{name}"] += value / len(batches)
            yield dict(totals)

    def _step(self, ids: np.ndarray, features: Tensor, completed: int) -> dict[str, float]:
        labels, device = self.method.task.labels, self.encoder.device
        self.method.train()
        rows, row_labels = (torch.from_numpy(np.tile(array, 2)).to(device) for array in (ids, labels[ids]))
        terms = self.method.losses(Batch(rows, features, row_labels, completed))
        values = torch.stack(list(terms.values()))
        logged = dict(zip(terms, values.tolist(), strict=True))
        for name, value in logged.items():
            if not math.isfinite(value):
                raise self.diverged(f"The loss term '{name}'", completed + 1)
        self.optimiser.zero_grad()
        self._scaler.scale(values.sum()).backward()
        self._scaler.step(self.optimiser)
        self._scaler.update()
        self.method.eval()
        return logged

    def diverged(self, what: str, epoch: int) -> GCDError:
        name = rate_setting(self.encoder)
        return GCDError(
            f"{what} became NaN or infinite in epoch {epoch}; the run is kept up to epoch {epoch - 1}. Train into "
            f"a new folder with a lower learning rate, such as {option(name, getattr(self.settings, name) / 10)}."
        )

    def save(self, path: Path, epoch: int, losses: dict[str, float]) -> None:
        momenta = {
            f"momentum.{name}": self.optimiser.state[tensor]["momentum_buffer"]
            for name, tensor in self.parameters.items()
            if tensor in self.optimiser.state
        }
        tensors = model_state(self.encoder.tuned(), self.method) | momenta
        write_bytes(path, serialised(tensors, {"epoch": str(epoch), "losses": json.dumps(losses)}))

    @torch.no_grad()
    def restore(self, path: Path) -> tuple[int, dict[str, float]]:
        """Load what `save` wrote, and return its epoch and losses. Without a sound file, training starts over."""
        try:
            with safetensors.safe_open(path, framework="pt") as file:
                metadata = file.metadata()
            stored = safetensors.torch.load(path.read_bytes())
            current = model_state(self.encoder.tuned(), self.method)
            restored = int(metadata["epoch"]), json.loads(metadata["losses"]), [stored[name] for name in current]
        except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError):
            return 0, {}
        for tensor, value in zip(current.values(), restored[2], strict=True):
            tensor.copy_(value)
        for name, tensor in self.parameters.items():
            if f"momentum.{name}" in stored:
                self.optimiser.state[tensor]["momentum_buffer"] = stored[f"momentum.{name}"].to(tensor.device).clone()
        return restored[:2]


def steps_per_epoch(settings: TrainedSettings, images: int) -> int:
    """As many as the images fill, within the method's bounds if it has any."""
    filled = min(images // settings.batch_size, getattr(settings, "most_steps", images))
    return max(filled, getattr(settings, "least_steps", 1))


def draw_batches(labels: np.ndarray, steps: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """The papers' sampler: draws with replacement, half of them labelled on average."""
    labelled = labels >= 0
    odds = np.where(labelled, 1 / max(1, labelled.sum()), 1 / max(1, (~labelled).sum()))
    return rng.choice(len(labels), (steps, min(size, len(labels))), p=odds / odds.sum())


def model_state(tuned: dict[str, Tensor], method: Method) -> dict[str, Tensor]:
    return {f"backbone.{name}": tensor for name, tensor in tuned.items()} | method.state_dict(prefix="method.")


def serialised(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(on_cpu, metadata)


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
    block, tokens = backbone.last_block(), run(backbone.trunk, pixels).repeat(128, 1, 1)
    step = _seconds_warm(lambda: torch.autograd.grad(block(tokens).sum(), block.block.attn.qkv.weight)[0].cpu())
    seconds += _CACHED_PASSES * _images_drawn(recipe, images) * step / len(tokens)
    return seconds, missing * backbone.bytes_per_view


def _images_drawn(recipe: Recipe, images: int) -> int:
    """By all training steps together, those that estimate K included."""
    settings = recipe.settings
    if not isinstance(settings, TrainedSettings):
        return 0
    pilot = math.prod(recipe.method.k_pilot) if settings.k == "auto" else 0
    return (steps_per_epoch(settings, images) * settings.epochs + pilot) * min(settings.batch_size, images)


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
