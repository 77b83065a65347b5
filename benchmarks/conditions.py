"""The conditions under which people's collections come. docs/explanation/results.md defines them."""

from typing import NamedTuple

import numpy as np

CONDITIONS = ("half", "few", "tail", "none", "dominant", "dominant-none", "handful", "handful-none")


class Split(NamedTuple):
    rows: np.ndarray
    """The images that are kept, in their order."""
    labels: np.ndarray
    """Their labels, as ids from 0, or -1."""


def split(truth: np.ndarray, condition: str, seed: int) -> Split:
    """One draw of a condition. Under one seed, `half`, `few` and `tail` have the same known classes."""
    rng, sizes = np.random.default_rng(seed), np.bincount(truth)
    shape = condition.removesuffix("-none")
    classes = rng.permutation(len(sizes))
    if shape in ("dominant", "handful"):  # They take the larger classes, so that the small ones have some images.
        by_size = np.argsort(-sizes * rng.uniform(0.5, 1, len(sizes)))
        classes = by_size[: 7 if shape == "dominant" else rng.integers(2, 6)]
    in_turn = np.append(classes[0], rng.permutation(classes[1:])) if shape == "dominant" else rng.permutation(classes)
    known = in_turn[: 0 if condition.endswith("none") else (len(classes) + 1) // 2]

    ranks, kept = np.arange(len(classes)), sizes[classes]
    if shape == "tail":
        kept = np.maximum(4, (kept / 12 ** (ranks / ranks[-1])).round())
    if shape == "dominant":
        kept = np.append(kept[0], np.maximum(5, (0.2 * kept[0] / ranks[1:]).round()))
    parts = [rng.permutation(np.flatnonzero(truth == each))[: int(n)] for each, n in zip(classes, kept, strict=True)]
    rows = np.sort(np.concatenate(parts))
    return Split(rows, with_labels(truth[rows], known, rng, most=len(rows) if condition == "half" else 3))


def with_labels(
    truth: np.ndarray, known: np.ndarray, rng: np.random.Generator, most: int, share: float = 0.5
) -> np.ndarray:
    """Label a random `share` of each known class, but at least one image and at `most` so many."""
    labels = np.full(len(truth), -1)
    for label, each in enumerate(np.sort(known)):
        own = rng.permutation(np.flatnonzero(truth == each))
        labels[own[: np.clip(int(share * len(own)), 1, most)]] = label
    return labels
