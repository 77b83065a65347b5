"""Losses that pull embeddings to prototypes, or push them away."""

import torch.nn.functional as F
from torch import Tensor

from gcd_core.learn.losses.common import mean_or_zero


def etf_alignment(z: Tensor, frame: Tensor, targets: Tensor) -> Tensor:
    """NC-GCD's Eq. 6 and 7: the squared distance to the target prototype, over rows that have one."""
    chosen = targets >= 0
    return mean_or_zero((z[chosen] - frame[targets[chosen]]).square().sum(dim=1))


def bank_attraction(similarity: Tensor, predicted: Tensor, temperature: float) -> Tensor:
    """ClearGCD's Eq. 8: a row predicted as a known class should be closest to that class's mean.

    `similarity` holds cosines with the known classes' means.
    """
    known = predicted < similarity.shape[1]
    return mean_or_zero(F.cross_entropy(similarity[known] / temperature, predicted[known], reduction="none"))


def bank_repulsion(similarity: Tensor, predicted: Tensor) -> Tensor:
    """ClearGCD's Eq. 9: a row predicted as novel should be far from them all. -log(1 - sigmoid) is softplus."""
    return mean_or_zero(F.softplus(similarity[predicted >= similarity.shape[1]]).mean(dim=1))
