"""The methods' losses: contrastive ones, those on prototypes, and those on a classifier's cosine logits."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

STUDENT = 0.1
"""The temperature that turns cosines into class probabilities."""

_SHARP = 0.05
_MARGIN = 0.4


def mean_over(values: Tensor, chosen: Tensor) -> Tensor:
    """The mean of the `chosen` values, or 0 for none. Indexing by a mask would make the host wait for the GPU."""
    return (values * chosen).sum() / chosen.sum().clamp(min=1)


def other_view(rows: Tensor) -> Tensor:
    """For each row, that of the same image's other view."""
    return rows.roll(len(rows) // 2, dims=0)


def info_nce(z: Tensor, temperature: float) -> Tensor:
    """The contrastive loss that picks each row's other view out of all the other rows.

    Parameters
    ----------
    z : Tensor of shape (2b, d)
        Unit vectors: the first views of b images, and then their second views.
    temperature : float

    Returns
    -------
    scalar Tensor

    Examples
    --------
    >>> round(info_nce(torch.eye(2).repeat(2, 1), temperature=1).item(), 3)  # log(2 + e) - 1
    0.551
    """
    logits = (z @ z.T / temperature).masked_fill(_identity(z), -torch.inf)
    return (logits.logsumexp(dim=1) - (z * other_view(z)).sum(dim=1) / temperature).mean()


def supervised_contrastive(z: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """The contrastive loss that picks out, among the labelled rows, those with the same label.

    Parameters
    ----------
    z : Tensor of shape (2b, d)
        Unit vectors: the first views of b images, and then their second views.
    labels : Tensor of shape (2b,)
        -1 stands for no label.
    temperature : float

    Returns
    -------
    scalar Tensor

    Examples
    --------
    >>> round(supervised_contrastive(torch.eye(2).repeat(2, 1), torch.tensor([0, 1, 0, 1]), 1).item(), 3)
    0.551
    """
    return same_label_contrastive(z @ z.T / temperature, labels)


def same_label_contrastive(logits: Tensor, labels: Tensor) -> Tensor:
    """The supervised contrastive loss, for any (2b, 2b) similarities that have been divided by their temperature."""
    rivals = (labels >= 0) & ~_identity(logits)
    positive = (labels[:, None] == labels) & rivals
    attraction = (logits * positive).sum(dim=1) / positive.sum(dim=1).clamp(min=1)
    lowest = torch.finfo(logits.dtype).min  # With -inf, a row with no rival would have NaN for a gradient.
    return mean_over(logits.masked_fill(~rivals, lowest).logsumexp(dim=1) - attraction, labels >= 0)


def mean_shift_contrastive(z: Tensor, neighbour_means: Tensor, shift: float, temperature: float) -> Tensor:
    """CMS's loss: contrast embeddings after one mean-shift step. Only other images are in the denominator."""
    moved = (1 - shift) * z + shift * neighbour_means
    s = moved / moved.norm(dim=1, keepdim=True).detach()
    logits = (s @ s.T / temperature).masked_fill(_identity(z) | other_view(_identity(z)), -torch.inf)
    return (logits.logsumexp(dim=1) - (s * other_view(s)).sum(dim=1) / temperature).mean()


def distances(rows: Tensor) -> Tensor:
    """Euclidean, between all rows. The floor keeps the gradient finite where two are equal."""
    dots = rows @ rows.T
    return (dots.diagonal()[:, None] + dots.diagonal() - 2 * dots).clamp(min=1e-12).sqrt()


def smoothed_contrastive(logits: Tensor, unlike: Tensor, smoothing: float) -> Tensor:
    """SelEx's unsupervised loss: the target is the other view, but for a share that `unlike` spreads over the rest."""
    unlike = (unlike - unlike.min()) / (unlike.max() - unlike.min()).clamp(min=1e-12)
    own = _identity(logits)
    target = (1 - smoothing) * other_view(own).to(logits) + smoothing * unlike / unlike.sum(dim=1).clamp(min=1e-12)
    logs = logits.masked_fill(own, -torch.inf).log_softmax(dim=1).masked_fill(own, 0)
    return -(target * logs).sum(dim=1).mean()


def _identity(rows: Tensor) -> Tensor:
    return torch.eye(len(rows), dtype=torch.bool, device=rows.device)


def etf_alignment(z: Tensor, frame: Tensor, targets: Tensor) -> Tensor:
    """NC-GCD's Eq. 6 and 7: the squared distance to the target prototype, over rows that have one."""
    return mean_over((z - frame[targets]).square().sum(dim=1), targets >= 0)


def bank_attraction(similarity: Tensor, predicted: Tensor, temperature: float) -> Tensor:
    """ClearGCD's Eq. 8: a row predicted as a known class should be closest to that class's mean.

    `similarity` holds cosines with the known classes' means. A row that is `predicted` as -1 is left out.
    """
    return _cross_entropy(similarity / temperature, predicted.masked_fill(predicted >= similarity.shape[1], -1))


def bank_repulsion(similarity: Tensor, predicted: Tensor) -> Tensor:
    """ClearGCD's Eq. 9: a row predicted as novel should be far from them all. -log(1 - sigmoid) is softplus."""
    return mean_over(F.softplus(similarity).mean(dim=1), predicted >= similarity.shape[1])


def labelled_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return _cross_entropy(logits / STUDENT, labels)


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return mean_over(F.cross_entropy(logits, targets, ignore_index=-1, reduction="none"), targets >= 0)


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
    chosen, sharp = (labels < 0) & (confidence >= threshold) & (predicted < known), logits / _SHARP
    entropy = -(sharp.softmax(dim=1) * (sharp + _MARGIN * prior.log()).log_softmax(dim=1)).sum(dim=1)
    return (entropy * chosen).mean()


def dual_view_term(logits: Tensor) -> Tensor:
    """LegoGCD's DKL as its code has it. The second softmax makes it much milder than a KL divergence."""
    first, second = (logits / STUDENT).softmax(dim=1).chunk(2)
    return (first * (first.log_softmax(dim=1) - second.log_softmax(dim=1))).sum(dim=1).mean()


def view_consistency(logits: Tensor) -> Tensor:
    """ClearGCD's Eq. 7: KL(weak view ‖ patched view), with the weak view as a fixed anchor."""
    weak, patched = (logits / STUDENT).log_softmax(dim=1).chunk(2)
    return F.kl_div(patched, weak.detach(), reduction="batchmean", log_target=True)
