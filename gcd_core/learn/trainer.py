"""The one training loop. It knows no method by name and sees no truth."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from gcd_core.errors import GCDError, option
from gcd_core.learn.backbone.devices import loss_scaler
from gcd_core.learn.encoders import Encoder, Views, rate_setting
from gcd_core.learn.methods.base import Batch, Method
from gcd_core.settings.schema import TrainedSettings
from gcd_core.support.files import write_bytes


class Trainer:
    """SGD on a cosine schedule. An epoch's batches depend on the seed and its number alone, so resuming is exact."""

    def __init__(self, encoder: Encoder, method: Method, settings: TrainedSettings) -> None:
        self.encoder, self.method, self.settings = encoder, method, settings
        self.steps = steps_per_epoch(settings, len(method.task.labels))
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
                "weight_decay": settings.weight_decay if tensor.ndim > 1 or settings.decay_biases else 0.0,
                "peak": head_lr if name.startswith("method.") else settings.lr,
            }
            for name, tensor in self.parameters.items()
        ]
        self._scaler = loss_scaler(encoder.device)
        # When a scaler skips the first step, fused SGD keeps a momentum that it never filled.
        fused = encoder.device.type != "mps" and not self._scaler.is_enabled()
        self.optimiser = torch.optim.SGD(groups, settings.lr, momentum=0.9, fused=fused)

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
            group["lr"] = group["peak"] * (settings.final_lr + (1 - settings.final_lr) * decay)
        rng = np.random.default_rng([settings.seed, completed])
        batches = draw_batches(
            self.method.task.labels, self.steps, settings.batch_size, rng, self.method.labelled_in_batch
        )
        totals: dict[str, float] = defaultdict(float)
        torch.manual_seed(settings.seed * 100_003 + completed)  # For methods that draw, as dropout does.
        for ids, views in zip(batches, self.encoder.pairs(batches, rng, self.method.patch_classes()), strict=True):
            for name, value in self._step(ids, views, completed).items():
                totals[f"loss_{name}"] += value / len(batches)
            yield dict(totals)

    def _step(self, ids: np.ndarray, views: Views, completed: int) -> dict[str, float]:
        labels, device = self.method.task.labels, self.encoder.device
        self.method.train()
        rows, row_labels = (torch.from_numpy(np.tile(array, 2)).to(device) for array in (ids, labels[ids]))
        terms = self.method.losses(Batch(rows, views.features, row_labels, completed, views.patches, views.third))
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
        metadata = {"epoch": str(epoch), "losses": json.dumps(losses), "scaler": json.dumps(self._scaler.state_dict())}
        write_bytes(path, serialised(tensors, metadata))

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
        if any(stored[name].shape != tensor.shape for name, tensor in current.items()):  # K was another.
            return 0, {}
        for tensor, value in zip(current.values(), restored[2], strict=True):
            tensor.copy_(value)
        for name, tensor in self.parameters.items():
            if f"momentum.{name}" in stored:
                self.optimiser.state[tensor]["momentum_buffer"] = stored[f"momentum.{name}"].to(tensor.device).clone()
        if scaler := json.loads(metadata.get("scaler", "{}")):
            self._scaler.load_state_dict(scaler)
        return restored[:2]


def steps_per_epoch(settings: TrainedSettings, images: int) -> int:
    """As many as the images fill, within the method's bounds if it has any."""
    filled = min(images // settings.batch_size, getattr(settings, "most_steps", images))
    return max(filled, getattr(settings, "least_steps", 1))


def draw_batches(labels: np.ndarray, steps: int, size: int, rng: np.random.Generator, share: float = 0.5) -> np.ndarray:
    """The papers' sampler: draws with replacement, this `share` of them labelled on average."""
    labelled = labels >= 0
    odds = np.where(labelled, share / max(1, labelled.sum()), (1 - share) / max(1, (~labelled).sum()))
    return rng.choice(len(labels), (steps, min(size, len(labels))), p=odds / odds.sum())


def model_state(tuned: dict[str, Tensor], method: Method) -> dict[str, Tensor]:
    return {f"backbone.{name}": tensor for name, tensor in tuned.items()} | method.state_dict(prefix="method.")


def serialised(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(on_cpu, metadata)
