"""The default recipe: NC-GCD, with a clustering that keeps listening to the pretrained features.

Alignment pulls an image to its cluster's prototype whether or not it belongs there, after which the embedding
only repeats the mistake. The frozen features have not been pulled, so they get a growing say in each round.
"""

import numpy as np
from torch import Tensor

from gcd_core.config import AutoSettings
from gcd_core.geometry import whiten
from gcd_core.learn.methods.base import Task, to_numpy
from gcd_core.learn.methods.ncgcd import NCGCD


class Auto(NCGCD[AutoSettings]):
    def __init__(self, task: Task, options: AutoSettings) -> None:
        super().__init__(task, options)
        self.rule += " of the trained and the frozen features"
        self._frozen = np.empty(0)

    def begin(self, frozen: Tensor) -> None:
        self._frozen = whiten(to_numpy(frozen), self.options.whitening)

    def clustering_space(self, epoch: int, features: Tensor) -> np.ndarray:
        """Unit vectors whose cosines are a weighted mean of the embedding's and the frozen features'."""
        if not epoch:
            return whiten(to_numpy(features), self.options.whitening)
        share = self.options.frozen_share * epoch / self.options.epochs
        return np.hstack([to_numpy(self.embedding) * (1 - share) ** 0.5, self._frozen * share**0.5])
