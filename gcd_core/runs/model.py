"""A run's model, or one of its retrainings, and the space in which it compares the run's images."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from gcd_core.cluster.discoverer import Discoverer
from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.linkage import Tree, hierarchy
from gcd_core.cluster.spreading import Spreader
from gcd_core.runs import format as layout
from gcd_core.support.files import read_json, write_json


class Owner(Protocol):
    """What a model needs of its run."""

    path: Path
    settings: dict[str, Any]

    @property
    def labels(self) -> np.ndarray: ...
    @property
    def names(self) -> list[str]: ...
    @property
    def embedding(self) -> np.ndarray: ...
    @property
    def features(self) -> np.ndarray: ...


class Training(NamedTuple):
    """What it takes to build a model again before loading its weights."""

    settings: dict[str, Any]
    labels: np.ndarray
    k: int

    def write(self, folder: Path) -> None:
        write_json(folder / layout.TRAINING, {"settings": self.settings, "labels": self.labels.tolist(), "k": self.k})


class StoredModel:
    def __init__(self, run: Owner, refinement: str) -> None:
        """`refinement` names a retraining's folder, or is empty for the run's own model."""
        if refinement and not refinement.isalnum():
            raise ValueError("a refinement is named by letters and digits")
        self._run, self.refinement = run, refinement
        self._prefix = f"{layout.REFINED}/{refinement}/" if refinement else ""
        self.folder = run.path / self._prefix

    @cached_property
    def training(self) -> Training:
        """Only a model that the run's manifest does not describe has a file for this."""
        if not self.refinement and not (self.folder / layout.TRAINING).exists():
            return Training(self._run.settings, self._run.labels, len(self._run.names))
        with layout.reading(self._run.path, self._prefix + layout.TRAINING) as file:
            stored = read_json(file)
            return Training(dict(stored["settings"]), np.array(stored["labels"], np.int64), int(stored["k"]))

    @cached_property
    def category(self) -> np.ndarray:
        """Of each image, in the model's own numbering, which starts with the classes that it was taught."""
        return self._array("category").astype(np.int64)

    @cached_property
    def embedding(self) -> np.ndarray:
        return normalise(self._array("vectors").astype(np.float32)) if self.refinement else self._run.embedding

    @cached_property
    def discoverer(self) -> Discoverer | None:
        if not (self.folder / layout.DISCOVERER).exists():
            return None
        with layout.reading(self._run.path, self._prefix + layout.DISCOVERER) as file, file.open("rb") as stream:
            return Discoverer.from_arrays(np.load(stream))

    @property
    def points(self) -> np.ndarray:
        """The unit vectors by which review judges likeness: the Discoverer's own, or else the frozen features.

        The embedding alone would hide the doubt, since training pulls each category into a tight ball, right or wrong.
        """
        return self._run.features if self.discoverer is None else self.discoverer.points_

    @property
    def frozen_width(self) -> int:
        """How many of the points' last coordinates are untrained."""
        return self.points.shape[1] if self.discoverer is None else self.discoverer.space_.frozen_width

    @cached_property
    def tree(self) -> Tree:
        if self.discoverer is not None:
            return self.discoverer.tree_
        return hierarchy(self.points, self.category, self._run.labels, self._run.settings["seed"])

    @property
    def own_cut(self) -> int:
        """The cut of the tree that gives the model's categories."""
        return len(np.unique(self.category))

    @cached_property
    def spreader(self) -> Spreader:
        return Spreader(self.points, self.category, self.frozen_width)

    def _array(self, key: str) -> np.ndarray:
        return layout.read_arrays(self._run.path, self._prefix + layout.EMBEDDING, [key])[key]
