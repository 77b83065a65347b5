"""ClearGCD: semantic view alignment (SVA) and shortcut suppression (SSR), added to SimGCD or LegoGCD."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from gcd_core.cluster.geometry import group_means
from gcd_core.learn.losses import STUDENT, bank_attraction, bank_repulsion, view_consistency
from gcd_core.learn.methods.base import Batch, Task, to_numpy
from gcd_core.learn.methods.legogcd import LegoGCD
from gcd_core.settings.schema import Epochs, Patching, Share, Weight


class ClearGCD(LegoGCD):
    title = "ClearGCD"
    paper = LegoGCD.paper | {"patched_view": "third", "mask": "centre", "patch_share": 0.5}

    class Settings(LegoGCD.Settings):
        base: Literal["simgcd", "legogcd"] = "simgcd"
        """The method that ClearGCD is added to."""
        alpha: float = Field(1.0, gt=0, le=1000)
        """α, the weight of the base method's losses and of SVA's."""
        beta: Weight = 0.1
        """β, the weight of SSR."""
        sva: bool = True
        """Semantic view alignment: train on views patched with another class's surroundings."""
        ssr: bool = True
        """Shortcut suppression: pull images to a known class's mean, or push them from all such means."""
        ssr_ramp: Epochs = 5
        """Epochs over which SSR's weight rises from 0."""
        patched_view: Literal["both", "second", "third"] = "both"
        """SVA's view replaces the second view in half of each loss (`both`), all of it (`second`) or none (`third`)."""
        mask: Literal["attention", "centre"] = "attention"
        """The background is what the backbone's attention marks as such; or, as published, all but the centre."""
        patch_share: Share = 1.0
        """Share of the background's patches that SVA replaces."""
        patched_views: int = Field(1, ge=1, le=64)
        """Cached patched views per image."""

        @property
        def patching(self) -> Patching | None:
            is_third, by_attention = self.patched_view != "second", self.mask == "attention"
            return Patching(self.patch_share, self.patched_views, is_third, by_attention) if self.sva else None

        def idle(self) -> dict[str, str]:
            idle = {} if self.base == "legogcd" else dict.fromkeys(["delta", "ler_weight"], "the base is simgcd")
            idle |= (
                {}
                if self.sva
                else dict.fromkeys(["patched_view", "mask", "patch_share", "patched_views"], "sva is off")
            )
            return idle | ({} if self.ssr else dict.fromkeys(["beta", "ssr_ramp"], "ssr is off"))

    settings: Settings

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        self.bank = torch.empty(0)
        self._classes = task.labels

    def observe(self, epoch: int, features: Tensor) -> None:
        """Refresh SSR's bank of known-class means, and the classes by which SVA picks partners."""
        super().observe(epoch, features)
        h, labels = self.adapter(features), self.task.labels
        self.bank = F.normalize(torch.from_numpy(group_means(to_numpy(h), labels, self.task.known)).to(h))
        self._classes = np.where(labels >= 0, labels, to_numpy(self.last_layer(h).argmax(dim=1)))

    def patch_classes(self) -> np.ndarray | None:
        return self._classes if self.settings.sva else None

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Eq. 11. The first views are weak, and are the anchor of the patched ones."""
        settings, h = self.settings, self.adapter(batch.features)
        logits = self.last_layer(h)
        terms = self.simgcd_losses(h, logits, batch)
        if settings.base == "legogcd":
            terms["local_entropy"] = self.local_entropy_loss(logits, batch)
        if settings.sva:  # Eq. 7, which also does the job of LegoGCD's dual-view term.
            weak = logits.chunk(2)[0]
            h_patched = h.chunk(2)[1] if batch.third is None else self.adapter(batch.third)
            patched = self.last_layer(h_patched)
            if settings.patched_view == "both":  # A weak view reads the background, so it cannot be the only teacher.
                pair = self.simgcd_losses(torch.cat([h.chunk(2)[0], h_patched]), torch.cat([weak, patched]), batch)
                terms |= {name: (terms[name] + term) / 2 for name, term in pair.items()}
            terms["sva_consistency"] = view_consistency(torch.cat([weak, patched]))
        elif settings.base == "legogcd":
            terms["dual_view"] = self.dual_view_loss(logits)
        terms = {name: settings.alpha * term for name, term in terms.items()}
        if settings.ssr:
            terms |= self.ssr_losses(h, logits, batch)
        return terms

    def ssr_losses(self, h: Tensor, logits: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Eq. 8 and 9, on two views of the unlabelled images, by the class predicted for the first."""
        settings, similarity = self.settings, F.normalize(h) @ self.bank.T
        predicted = logits.chunk(2)[0].argmax(dim=1).repeat(2).masked_fill(batch.labels >= 0, -1)
        ramp = min(1, batch.epoch / settings.ssr_ramp) if settings.ssr_ramp else 1
        return {
            "ssr_attraction": settings.beta * ramp * bank_attraction(similarity, predicted, STUDENT),
            "ssr_repulsion": settings.beta * ramp * bank_repulsion(similarity, predicted),
        }
