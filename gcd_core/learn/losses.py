"""The methods' losses: contrastive ones, those on prototypes, and those on a classifier's cosine logits."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

STUDENT = 0.1
"""The temperature that turns cosines into class probabilities."""

_SHARP = 0.05
_MARGIN = 0.4


def mean_or_zero(values: Tensor) -> Tensor:
    """The mean, or for no values a zero that still belongs to the graph."""
    return values.sum() / max(1, len(values))


def other_view(rows: Tensor) -> Tensor:
    """For each row, that of the same image's other view."""
    return rows.roll(len(rows) // 2, dims=0)


def info_nce(z: Tensor, temperature: float) -> Tensor:
    """Pick each row's other view out of all other rows. `z` is (2b, d) unit vectors: first views, then second ones.

    Examples
    --------
    >>> round(info_nce(torch.eye(2).repeat(2, 1), temperature=1).item(), 3)  # log(2 + e) - 1
    0.551
    """
    logits = (z @ z.T / temperature).masked_fill(_identity(z), -torch.inf)
    return (logits.logsumexp(dim=1) - (z * other_view(z)).sum(dim=1) / temperature).mean()


def supervised_contrastive(z: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Among labelled rows, pick out those with the same label. `z` is (2b, d), and `labels` (2b,), with -1 for none.

    Examples
    --------
    >>> round(supervised_contrastive(torch.eye(2).repeat(2, 1), torch.tensor([0, 1, 0, 1]), 1).item(), 3)
    0.551
    """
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


def labelled_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return mean_or_zero(F.cross_entropy(logits[labels >= 0] / STUDENT, labels[labels >= 0], reduction="none"))


def self_distillation(logits: Tensor, teacher_temperature: float) -> Tensor:
    """Each view learns the other's sharpened prediction."""
    return F.cross_entropy(logits / STUDENT, (other_view(logits).detach() / teacher_temperature).softmax(dim=1))


def mean_entropy_penalty(logits: Tensor) -> Tensor:
    """log K less the entropy of the mean prediction: zero when every output is used equally."""
    mean = (logits / STUDENT).softmax(dim=1).mean(dim=0)
    return math.log(len(mean)) + torch.xlogy(mean, mean).sum()


def local_entropy(logits: Tensor, labels: Tensor, known: int, prior: Tensor, threshold: float) -> Tensor:
    """LegoGCD's LER: sharpen unlabelled rows that are confidently a known class. The mean is over all rows."""
    confidence, predicted = (logits / STUDENT).softmax(dim=1).max(dim=1)
    chosen = logits[(labels < 0) & (confidence >= threshold) & (predicted < known)] / _SHARP
    return -(chosen.softmax(dim=1) * (chosen + _MARGIN * prior.log()).log_softmax(dim=1)).sum() / len(logits)


def dual_view_term(logits: Tensor) -> Tensor:
    """LegoGCD's DKL as its code has it. The second softmax makes it much milder than a KL divergence."""
    first, second = (logits / STUDENT).softmax(dim=1).chunk(2)
    return (first * (first.log_softmax(dim=1) - second.log_softmax(dim=1))).sum(dim=1).mean()


def view_consistency(logits: Tensor) -> Tensor:
    """ClearGCD's Eq. 7: KL(weak view ‖ patched view), with the weak view as a fixed anchor."""
    weak, patched = (logits / STUDENT).log_softmax(dim=1).chunk(2)
    return F.kl_div(patched, weak.detach(), reduction="batchmean", log_target=True)
