"""LegoGCD (Cao et al., 2024): two more terms for SimGCD, against forgetting the known classes."""

import torch
from torch import Tensor

from gcd_core.learn.losses import dual_view_term, local_entropy
from gcd_core.learn.methods.base import Batch, Task
from gcd_core.learn.methods.simgcd import SimGCD
from gcd_core.settings.schema import Share, Weight


class LegoGCD(SimGCD):
    title = "LegoGCD"

    class Settings(SimGCD.Settings):
        delta: Share = 0.7
        """δ, the confidence above which an image counts for the local entropy term."""
        ler_weight: Weight = 2.0
        """Weight of the local entropy term."""

    settings: Settings
    prior: Tensor

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        self.register_buffer("prior", torch.full((task.k,), 1 / task.k))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        h = self.adapter(batch.features)
        logits = self.last_layer(h)
        return {
            **self.simgcd_losses(h, logits, batch),
            "local_entropy": self.local_entropy_loss(logits, batch),
            "dual_view": self.dual_view_loss(logits),
        }

    def local_entropy_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """This also moves the running mean of the predictions."""
        entropy = local_entropy(logits, batch.labels, self.task.known, self.prior, self.settings.delta)
        self.prior.lerp_(logits.detach().softmax(dim=1).mean(dim=0), 0.001)
        return self.settings.ler_weight * entropy

    def dual_view_loss(self, logits: Tensor) -> Tensor:
        return (1 - self.settings.lambda_) * dual_view_term(logits)
