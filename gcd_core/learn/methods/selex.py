"""SelEx (Rastegar et al., 2024), as its authors revised it in 2026: contrast along a hierarchy of pseudo-labels."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from gcd_core.cluster.geometry import group_means
from gcd_core.cluster.kmeans import balanced_kmeans, kmeans
from gcd_core.cluster.outcomes import Readout
from gcd_core.learn.heads import Adapter, BottleneckHead
from gcd_core.learn.losses import distances, same_label_contrastive, smoothed_contrastive
from gcd_core.learn.methods.base import Batch, Method, Task, to_numpy
from gcd_core.settings.schema import PAPER_TRAINING, Share, Temperature

_RESTARTS = 10


class Level(NamedTuple):
    """Of each image: its group, and the distance from that group's centre to the nearest other."""

    group: Tensor
    gap: Tensor


class SelEx(Method):
    title = "SelEx"
    rule = "balanced semi-supervised k-means"
    paper = PAPER_TRAINING | {"epochs": 50, "blocks": 2, "weight_decay": 1e-4, "outputs": 65_536, "level_epochs": 10}

    class Settings(Method.Settings):
        tau_unsupervised: Temperature = Field(0.25, description="Temperature of the unsupervised contrastive loss.")
        alpha: Share = 0.75
        """α, the share of the unsupervised target that is spread over the other images."""
        outputs: int = Field(4096, ge=64, le=65_536)
        """Width of the head's output, of which each level sees half as much as the one before."""
        level_epochs: int = Field(2, ge=1, le=10_000)
        """Epochs after which the next coarser level joins the losses."""

    settings: Settings

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        # The read-out clusters the backbone's feature, so with a frozen backbone something else must shape it.
        self.adapter = nn.Identity() if task.backbone_trains else Adapter(task.width, settings.hidden)
        self.head = BottleneckHead(task.width, settings.hidden, settings.outputs)
        self.levels: list[Level] = []
        # Its authors weigh an unlabelled image by the labelled share of all images. On CUB this gives 57%.
        self.labelled_in_batch = 1 / (1 + float((task.labels < 0).mean()))

    def embed(self, features: Tensor) -> Tensor:
        return F.normalize(self.adapter(features))

    def observe(self, epoch: int, features: Tensor) -> None:
        """Rebuild the levels that the next epoch uses. Every array is in the order of the images."""
        if epoch == 0 and isinstance(self.adapter, Adapter):
            self.adapter.centre_on(features)
        task, seed, h = self.task, self.settings.seed + epoch, to_numpy(self.embed_all(features))
        finest = balanced_kmeans(h, task.labels, task.k, seed, restarts=1)
        centres, self.levels = group_means(h, finest, task.k), []
        for size in level_sizes(task.known, task.k)[: 1 + epoch // self.settings.level_epochs]:
            group = finest if size == task.k else kmeans(centres, size, seed)[finest]
            group = np.unique(group, return_inverse=True)[1]
            apart = distances(torch.from_numpy(group_means(h, group, group.max() + 1))).fill_diagonal_(torch.inf)
            self.levels.append(Level(torch.from_numpy(group).to(features.device), apart.amin(1)[group].to(features)))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings, h = self.settings, self.adapter(batch.features)
        q = self.head(h if self.task.backbone_trains else h * self.task.width**0.5)
        apart, in_h = distances(q), distances(h.detach())
        unlike, by_levels = torch.zeros_like(in_h), q.new_zeros(())
        for depth, level in enumerate(self.levels):
            unlike += (in_h > level.gap[batch.ids]) / 2**depth
            logits = -distances(q[:, : max(1, settings.outputs >> (depth + 1))]) / settings.tau_supervised
            by_levels = by_levels + same_label_contrastive(logits, level.group[batch.ids]) / 2 ** (depth + 1)
        unsupervised = smoothed_contrastive(-apart / settings.tau_unsupervised, unlike, settings.alpha)
        supervised = same_label_contrastive(-apart / settings.tau_supervised, batch.labels)
        return {
            "contrastive_unsupervised": (1 - settings.lambda_) * unsupervised,
            "contrastive_supervised": settings.lambda_ * supervised / 2,
            "hierarchy": settings.lambda_ * by_levels / 2,
        }

    def read_out(self, features: Tensor) -> Readout:
        h = to_numpy(self.embed_all(features))
        return Readout(h, balanced_kmeans(h, self.task.labels, self.task.k, self.settings.seed, _RESTARTS))


def level_sizes(known: int, k: int) -> list[int]:
    """The known and the novel groups are halved separately, until one known group is left."""
    sizes, novel = [k], k - known
    while known > 1:
        known, novel = known // 2, min(novel, max(1, novel // 2))
        sizes.append(known + novel)
    return sizes
