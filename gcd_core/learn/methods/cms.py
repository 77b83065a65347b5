"""Contrastive Mean-Shift learning (Choi, Kang and Cho, 2024), on which NC-GCD builds."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from gcd_core.cluster.kmeans import mean_shift
from gcd_core.cluster.linkage import ward_tree
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.cluster.select_k import labelled_accuracy
from gcd_core.learn.heads import HEADS
from gcd_core.learn.losses import mean_shift_contrastive, supervised_contrastive
from gcd_core.learn.methods.base import Batch, Method, Task, to_numpy
from gcd_core.settings.schema import PAPER_TRAINING, Share

_MOST_SHIFTS = 19
_BANK = 20_000
"""Neighbours are sought among at most this many images, which keeps an epoch linear in their number."""


class CMS(Method):
    title = "CMS"
    rule = "Ward clustering after mean shift"
    paper = PAPER_TRAINING | {"head": "bottleneck", "lr": 0.05, "tau_unsupervised": 0.25, "neighbours": 8}
    paper |= {"final_lr": 0.005, "decay_biases": True}

    class Settings(Method.Settings):
        head: Literal["residual", "mlp", "bottleneck"] = "residual"
        """The head: an MLP added to the feature, NC-GCD's plain MLP, or CMS's with its 256-d bottleneck."""
        shift: Share = 0.5
        """How far an embedding moves to the mean of its neighbours; 0 turns mean shift off."""
        neighbours: int = Field(4, ge=1, le=1000)
        """Neighbours in that mean."""

        def idle(self) -> dict[str, str]:
            return {} if self.shift else {"neighbours": "shift is 0"}

    settings: Settings

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        self.width = self.embedding_width()
        self.head = HEADS[settings.head](task.width, settings.hidden, self.width)
        self.embedding = torch.empty(0)
        self._bank_size = _BANK

    def embedding_width(self) -> int:
        return max(self.task.width, self.task.k)

    def embed(self, features: Tensor) -> Tensor:
        return self.head(features)

    def observe(self, epoch: int, features: Tensor) -> Round | None:
        self.embedding = self.embed_all(features)
        return None

    def refresh(self, features: Tensor) -> None:
        self.embedding = self.embed_all(features)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return self.representation_losses(self.embed(batch.features), batch)

    def representation_losses(self, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        settings = self.settings
        nearby = self._neighbour_means(z, batch.ids) if settings.shift else z
        unsupervised = mean_shift_contrastive(z, nearby, settings.shift, settings.tau_unsupervised)
        supervised = supervised_contrastive(z, batch.labels, settings.tau_supervised)
        return {
            "contrastive_unsupervised": (1 - settings.lambda_) * unsupervised,
            "contrastive_supervised": settings.lambda_ * supervised,
        }

    def read_out(self, features: Tensor) -> Readout:
        """Shift and cluster repeatedly, until two rounds bring no gain on the labelled images."""
        settings, task = self.settings, self.task
        points = z = to_numpy(self.embedding)
        most_shifts = _MOST_SHIFTS if settings.shift else 0
        scores: list[float] = []
        for shifts in range(most_shifts + 1):
            if shifts:
                points = mean_shift(points, settings.neighbours, settings.shift, self._bank_size)
            clusters = ward_tree(points, k=task.k, seed=settings.seed).cut(task.k)
            scores.append(labelled_accuracy(clusters, task.labels))
            if scores[-1] == max(scores):
                best = clusters
            if shifts - np.argmax(scores) >= 2:
                break
        return Readout(z, best)

    @torch.no_grad()
    def _neighbour_means(self, z: Tensor, ids: Tensor) -> Tensor:
        bank = self.embedding[: self._bank_size]  # Rows are sorted by digest, so this is a random sample.
        own = ids[:, None] == torch.arange(len(bank), device=ids.device)
        similarity = (z @ bank.T).masked_fill_(own, -torch.inf)
        return bank[similarity.topk(min(self.settings.neighbours, len(bank) - 1), sorted=False).indices].mean(dim=1)
