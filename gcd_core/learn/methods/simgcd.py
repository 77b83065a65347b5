"""SimGCD (Wen, Zhao and Qi, 2023): a cosine classifier that learns by self-distillation."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.kmeans import semi_supervised_kmeans
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.learn import losses
from gcd_core.learn.heads import BOTTLENECK, Adapter, CosineLayer, mlp
from gcd_core.learn.methods.base import Batch, Method, Task, to_numpy
from gcd_core.settings.schema import PAPER_TRAINING, Epochs, Temperature, Weight


class SimGCD(Method):
    """SimGCD: a cosine classifier that learns by self-distillation. Subclass it to change a part.

    Parameters
    ----------
    task, settings
        These are as for `Method`.

    Examples
    --------
    >>> discover(features, labels=labels, k=3, epochs=1, method=SimGCD).summary["method"]
    'simgcd'
    """

    title = "SimGCD"
    rule = "the classifier"
    paper = PAPER_TRAINING | {"epsilon": 2.0, "teacher_warmup": 30, "prototypes": "random"}

    class Settings(Method.Settings):
        tau_unsupervised: Temperature = Field(1.0, description="Temperature of the unsupervised contrastive loss.")
        epsilon: Weight = 2.0
        """ε, the weight of the mean-entropy term that keeps all outputs in use."""
        teacher_warmup: Epochs = 5
        """Epochs over which the teacher's temperature falls from 0.07 to 0.04."""
        prototypes: Literal["random", "clusters"] = "clusters"
        """Start the classifier at random, or at the centres of a clustering of the frozen features."""
        centred: bool = True
        """Subtract the mean from a frozen backbone's features. Otherwise, similar features can all end in one class."""

    settings: Settings

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        # The classifier reads the backbone's feature, so with a frozen backbone something else must shape it.
        self.adapter = nn.Identity() if task.backbone_trains else Adapter(task.width, settings.hidden, settings.centred)
        self.mlp = mlp(task.width, settings.hidden, settings.hidden, BOTTLENECK)
        self.last_layer = CosineLayer(task.width, task.k)

    def embed(self, features: Tensor) -> Tensor:
        return F.normalize(self.adapter(features))

    def observe(self, epoch: int, features: Tensor) -> Round | None:
        if epoch == 0 and isinstance(self.adapter, Adapter):
            self.adapter.centre_on(features)
        if epoch == 0 and self.settings.prototypes == "clusters":
            h = to_numpy(self.embed_all(features))
            clusters = semi_supervised_kmeans(h, self.task.labels, self.task.k, self.settings.seed)
            centres = torch.from_numpy(normalise(group_means(h, clusters, self.task.k))).to(features)
            weight = self.last_layer.weight
            weight.copy_(torch.where(centres.any(dim=1, keepdim=True), centres, weight))
        return None

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        h = self.adapter(batch.features)
        return self.simgcd_losses(h, self.last_layer(h), batch)

    def simgcd_losses(self, h: Tensor, logits: Tensor, batch: Batch) -> dict[str, Tensor]:
        settings, share = self.settings, self.settings.lambda_
        z = F.normalize(self.mlp(h if self.task.backbone_trains else h * self.task.width**0.5))
        teacher = 0.07 - 0.03 * min(1, batch.epoch / max(1, settings.teacher_warmup - 1))
        return {
            "contrastive_unsupervised": (1 - share) * losses.info_nce(z, settings.tau_unsupervised),
            "contrastive_supervised": share * losses.supervised_contrastive(z, batch.labels, settings.tau_supervised),
            "distillation": (1 - share) * losses.self_distillation(logits, teacher),
            "mean_entropy": (1 - share) * settings.epsilon * losses.mean_entropy_penalty(logits),
            "cross_entropy": share * losses.labelled_cross_entropy(logits, batch.labels),
        }

    def probabilities(self, features: Tensor) -> Tensor:
        return (self.last_layer(self.embed(features)) / losses.STUDENT).softmax(dim=1)

    def read_out(self, features: Tensor) -> Readout:
        h = self.embed_all(features)
        prototypes = F.normalize(self.last_layer.weight)
        return Readout(to_numpy(h), to_numpy(self.last_layer(h).argmax(dim=1)), to_numpy(prototypes))
