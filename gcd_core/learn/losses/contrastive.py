"""Contrastive losses on unit vectors."""

import torch
from torch import Tensor

from gcd_core.learn.losses.common import mean_or_zero, other_view


def info_nce(z: Tensor, temperature: float) -> Tensor:
    """Pick each row's other view out of all other rows."""
    logits = (z @ z.T / temperature).masked_fill(_identity(z), -torch.inf)
    return (logits.logsumexp(dim=1) - (z * other_view(z)).sum(dim=1) / temperature).mean()


def supervised_contrastive(z: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Among labelled rows, pick out those with the same label."""
    z, labels = z[labels >= 0], labels[labels >= 0]
    logits = z @ z.T / temperature
    positive = (labels[:, None] == labels) & ~_identity(z)
    attraction = (logits * positive).sum(dim=1) / positive.sum(dim=1)
    return mean_or_zero(logits.masked_fill(_identity(z), -torch.inf).logsumexp(dim=1) - attraction)


def mean_shift_contrastive(z: Tensor, neighbour_means: Tensor, shift: float, temperature: float) -> Tensor:
    """CMS's loss: contrast embeddings after one mean-shift step. Only other images are in the denominator."""
    moved = (1 - shift) * z + shift * neighbour_means
    s = moved / moved.norm(dim=1, keepdim=True).detach()
    logits = (s @ s.T / temperature).masked_fill(_identity(z) | other_view(_identity(z)), -torch.inf)
    return (logits.logsumexp(dim=1) - (s * other_view(s)).sum(dim=1) / temperature).mean()


def _identity(rows: Tensor) -> Tensor:
    return torch.eye(len(rows), dtype=torch.bool, device=rows.device)
