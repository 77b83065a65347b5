"""What a run's categories and prototypes are called, before and after review. Every page and export asks here."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from gcd_core.cluster.geometry import majority
from gcd_core.cluster.matching import overlap
from gcd_core.runs.format import EDITS
from gcd_core.runs.reader import Run

LEFT_OUT = "(left out)"
"""Stands for the excluded images, and for a prototype that has no image."""


@dataclass(frozen=True)
class Categories:
    """The categories that the user sees. Until a review changes them, there is one for each prototype."""

    run: Run
    names: list[str]
    known: int
    """How many of them, from the start, are known classes."""
    of_prototype: np.ndarray
    """(K,) The category that has most of each prototype's images."""
    prototype: np.ndarray
    """Each category's fullest prototype, or -1 if a review has made the category and none stands for it."""
    result: np.ndarray
    """(n,) Each image's category at the end."""

    def at(self, epoch: float) -> np.ndarray:
        """Each image's category. Before the last epoch, that is the category of the image's prototype."""
        return self.result if epoch == self.run.epochs[-1] else self.of_prototype[self.run.category_at(epoch)]

    @property
    def labels(self) -> np.ndarray:
        """(n,) The known category of each image that came with a label, or -1."""
        if not _is_reviewed(self.run):
            return self.run.labels
        return np.where((self.run.labels >= 0) & (self.result < self.known), self.result, -1)

    @property
    def prototype_names(self) -> list[str]:
        """Several prototypes of one category are told apart by their numbers."""
        shared = Counter(self.of_prototype.tolist())
        return [
            self.names[category] + f", prototype {number}" * (shared[category] > 1)
            for number, category in enumerate(self.of_prototype.tolist())
        ]


def categories_of(run: Run) -> Categories:
    k, found = len(run.names), run.category_at(run.epochs[-1])
    if not _is_reviewed(run):
        return Categories(run, run.names, len(run.manifest.known), np.arange(k), np.arange(k), found)
    state = run.state
    live = np.flatnonzero(state.sizes)
    result = np.where(state.excluded, len(live), np.searchsorted(live, state.assigned))
    of_prototype = majority(found, np.where(state.excluded, -1, result), k) % (len(live) + 1)
    names = [state.names[index] for index in live]
    if len(live) in result or len(live) in of_prototype:
        names.append(LEFT_OUT)
    held = overlap(result, found, (len(names), k)) * (of_prototype == np.arange(len(names))[:, None])
    prototype = np.where(held.any(axis=1), held.argmax(axis=1), -1)
    return Categories(run, names, int((live < state.known).sum()), of_prototype, prototype, result)


def _is_reviewed(run: Run) -> bool:
    return run.finished and run.has(EDITS) and bool(run.store.read().edits)
