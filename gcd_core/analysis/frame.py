"""How classes lie around their prototypes, and how near both are to a simplex ETF."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from gcd_core.analysis.classes import class_of_category, membership
from gcd_core.cluster.geometry import even_sample, ideal_cosine, simplex_etf, span_coordinates
from gcd_core.runs.reader import Run

_POINTS_PER_CLASS = 150

Epoch = TypeVar("Epoch", int, float)


def matched_classes(run: Run) -> list[int]:
    """The classes that have a prototype at the last epoch."""
    return sorted(int(index) for index in class_of_category(run, run.epochs[-1]) if index >= 0)


def spans(run: Run, chosen: Sequence[int], epochs: Sequence[float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three classes in 2-D or four in 3-D: some of their rows, and those and the prototypes at each epoch.

    Each class keeps the category that it is matched to at the last epoch.
    """
    categories = [class_of_category(run, run.epochs[-1]).tolist().index(index) for index in chosen]
    member = membership(run)
    sampled = even_sample(len(member), len(run.snapshot(run.epochs[-1]).dots))
    shown = np.concatenate([np.flatnonzero(member[sampled] == index)[:_POINTS_PER_CLASS] for index in chosen])
    points, corners = [], []
    for snapshot in map(run.snapshot, epochs):
        gram = snapshot.prototype_cosines[np.ix_(categories, categories)].astype(np.float64)
        points.append(span_coordinates(snapshot.dots[np.ix_(shown, categories)], gram, len(chosen) - 1))
        corners.append(span_coordinates(gram, gram, len(chosen) - 1))
    return sampled[shown], np.stack(points), np.stack(corners)


def key_epochs(epochs: Sequence[Epoch], most: int) -> list[Epoch]:
    """At most `most` epochs, evenly spaced, with the first and the last."""
    return [epochs[at] for at in np.linspace(0, len(epochs) - 1, min(len(epochs), most)).round().astype(int)]


def pair_angles(cosines: np.ndarray) -> np.ndarray:
    """The angle of each distinct pair, in degrees."""
    pairs = cosines[np.triu_indices(len(cosines), 1)].astype(np.float64)
    return np.degrees(np.arccos(np.clip(pairs[~np.isnan(pairs)], -1, 1)))


def ideal_angle(k: int) -> float:
    return float(np.degrees(np.arccos(ideal_cosine(k))))


def ideal_cosines(k: int) -> np.ndarray:
    return np.where(np.eye(k, dtype=bool), 1.0, ideal_cosine(k))


def etf_distance(cosines: np.ndarray) -> float:
    """The mean distance of the pairwise cosines from -1/(K-1)."""
    pairs = cosines[np.triu_indices(len(cosines), 1)].astype(np.float64)
    return float(np.nanmean(np.abs(pairs - ideal_cosine(len(cosines)))))


def sandbox(k: int) -> tuple[np.ndarray, np.ndarray]:
    """A real K-simplex: its cosines, and its vertices in 3-D, which is exact up to K = 4 and a shadow beyond."""
    frame = simplex_etf(k, k).astype(np.float64)
    turn = 2 * np.pi * np.arange(k) / k
    waves = np.stack([np.cos(turn), np.sin(turn), np.cos(2 * turn)], axis=1)[:, : min(3, k - 1)]
    axes = np.linalg.qr(frame.T @ waves)[0]
    return frame @ frame.T, np.pad(frame @ axes, ((0, 0), (0, 3 - axes.shape[1])))
