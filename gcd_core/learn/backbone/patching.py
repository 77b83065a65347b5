"""ClearGCD's patched views (Eq. 6): choose another image, and the patches to take from it."""

from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from gcd_core.learn.backbone.folded import FoldedTail

CENTRE = 8 / 14
"""The paper's mask leaves this share of each side, in the middle, untouched."""
FITTED_ON = 256
"""The images from which the look of the background is learned."""
_SMALLEST_OBJECT = 0.03
"""An image with less foreground than this, such as a texture, is left whole. Patching would replace all of it."""


class Background(NamedTuple):
    """Tells background patches from those of objects, by their tokens.

    Attention alone marks a few parts of an object. The direction in which the tokens change with the attention
    marks all of it, so an object that fills the frame leaves next to no background.
    """

    direction: Tensor
    threshold: float
    grid: int

    @classmethod
    @torch.no_grad()
    def fit(cls, tail: FoldedTail, packed: Tensor, grid: int) -> Self:
        """From a batch of the trunk's outputs. The threshold is Otsu's: it parts the scores best into two groups."""
        attention = tail.attention_map(packed, grid).clamp(min=1e-12).log().flatten()
        tokens = packed[:, -(grid**2) :].flatten(0, 1)
        direction = (attention - attention.mean()) @ tokens / len(tokens)
        scores = np.sort((tokens @ direction).cpu().double().numpy())
        below, sums = np.arange(1, len(scores)), np.cumsum(scores)[:-1]
        above = len(scores) - below
        between = below * above * (sums / below - (scores.sum() - sums) / above) ** 2
        return cls(direction, float(scores[between.argmax()]), grid)

    @torch.no_grad()
    def of(self, packed: Tensor) -> np.ndarray:
        """(n, grid, grid) Whether each patch is background. A little smoothing closes holes in the objects."""
        scores = (packed[:, -(self.grid**2) :] @ self.direction).cpu().numpy().reshape(-1, self.grid, self.grid)
        smoothed = ndimage.gaussian_filter(scores, sigma=self.grid / 12, mode="nearest", axes=(1, 2))
        found = smoothed < self.threshold
        return np.asarray(found & (found.mean(axis=(1, 2), keepdims=True) < 1 - _SMALLEST_OBJECT))


def outside_centre(grid: int) -> np.ndarray:
    """(grid, grid) The patches that the paper takes for background."""
    margin = max(1, round(grid * (1 - CENTRE) / 2))
    outside = np.ones((grid, grid), dtype=bool)
    outside[margin:-margin, margin:-margin] = False
    return outside


def partner(row: int, classes: np.ndarray, rng: np.random.Generator) -> int:
    """A random row of another class; the row itself if there is none, so that patching changes nothing."""
    for other in rng.integers(len(classes), size=8):
        if classes[other] != classes[row]:
            return int(other)
    others = np.flatnonzero(classes != classes[row])
    return int(rng.choice(others)) if len(others) else row


def patched_view(
    view: np.ndarray, other: np.ndarray, background: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """A random `share` of the `background` patches come from the `other` view."""
    candidates, grid = np.flatnonzero(background), len(background)
    replaced = np.zeros(grid * grid, dtype=bool)
    replaced[rng.choice(candidates, round(share * len(candidates)), replace=False)] = True
    cell = np.arange(len(view)) * grid // len(view)
    return np.where(replaced.reshape(grid, grid)[cell][:, cell, None], other, view)
