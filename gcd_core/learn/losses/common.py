"""Pieces that the losses share."""

from torch import Tensor


def mean_or_zero(values: Tensor) -> Tensor:
    """The mean, or for no values a zero that still belongs to the graph."""
    return values.sum() / max(1, len(values))


def other_view(rows: Tensor) -> Tensor:
    """For each row, that of the same image's other view."""
    return rows.roll(len(rows) // 2, dims=0)
