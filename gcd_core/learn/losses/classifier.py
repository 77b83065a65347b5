"""Losses on a classifier's cosine logits."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gcd_core.learn.losses.common import mean_or_zero, other_view

STUDENT = 0.1
"""The temperature that turns cosines into class probabilities."""

_SHARP = 0.05
_MARGIN = 0.4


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
