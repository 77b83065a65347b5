"""Heads that turn a backbone's feature into a unit embedding."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BOTTLENECK = 256


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with GELU between them, initialised as in DINO."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        linear = nn.Linear(inputs, outputs)
        nn.init.trunc_normal_(linear.weight, std=0.02)
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.GELU()]
    return nn.Sequential(*layers[:-1])


class CosineLayer(nn.Module):
    """Cosines with learned directions."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Linear(inputs, outputs, bias=False).weight

    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(x) @ F.normalize(self.weight).T


class PlainHead(nn.Module):
    """NC-GCD's head."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.mlp = mlp(inputs, hidden, outputs)

    def forward(self, h: Tensor) -> Tensor:
        return F.normalize(self.mlp(h))


class ResidualHead(nn.Module):
    """The feature plus an MLP that starts at zero, so that training starts from the pretrained geometry."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.inner, self.outer = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)
        for parameter in self.outer.parameters():
            nn.init.zeros_(parameter)

    def forward(self, h: Tensor) -> Tensor:
        width = h.shape[1]
        h = F.normalize(h) * width**0.5
        return F.normalize(F.pad(h, (0, self.outer.out_features - width)) + self.outer(F.gelu(self.inner(h))))


class Adapter(ResidualHead):
    """Learns in place of a frozen backbone's last block.

    It takes the mean direction off first. In a narrow cone, as SigLIP's features are, a classifier's steps move all
    images alike, and soon into one class.
    """

    centre: Tensor

    def __init__(self, width: int, hidden: int, centred: bool = True) -> None:
        super().__init__(width, hidden, width)
        self._centred = centred
        self.register_buffer("centre", torch.zeros(width), persistent=centred)

    def centre_on(self, features: Tensor) -> None:
        self.centre.copy_(F.normalize(features).mean(dim=0) * self._centred)

    def forward(self, h: Tensor) -> Tensor:
        return super().forward(F.normalize(h) - self.centre)


class BottleneckHead(nn.Module):
    """CMS's head. Its output spans at most 256 dimensions, however wide it is."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.mlp = mlp(inputs, hidden, hidden, BOTTLENECK)
        self.last_layer = CosineLayer(BOTTLENECK, outputs)

    def forward(self, h: Tensor) -> Tensor:
        return F.normalize(self.last_layer(self.mlp(h)))


HEADS = {"residual": ResidualHead, "mlp": PlainHead, "bottleneck": BottleneckHead}
