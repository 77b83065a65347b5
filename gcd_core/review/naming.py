"""Suggest names, and find images by text, for a run that has SigLIP."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from gcd_core.cluster.geometry import quantise, unit
from gcd_core.cluster.model import FEATURES
from gcd_core.errors import GCDError
from gcd_core.review.text_tower import text_tower
from gcd_core.support.files import assets, read_arrays, write_arrays
from gcd_core.support.labels import folded

NAME_LIST = "name-list.npz"
MOST_NAMES = 2_000
GENERAL_LIST = "general-names.npz"
"""Among the assets: everyday names, with their vectors by one model."""


class Namer:
    def __init__(self, run: Path) -> None:
        self._run = run
        stored = read_arrays(run, FEATURES) if (run / FEATURES).exists() else {}
        self.model = str(stored.get("text_model", ""))
        """Empty for a run without SigLIP, of which nothing else may be asked."""
        self._images = stored.get("siglip", np.empty((0, 0)))

    def own_list(self) -> list[str]:
        return self._own["names"].tolist() if self._own else []

    def keep_list(self, lines: Sequence[str]) -> None:
        """Suggest from these names from now on, or from the general list again if there are none."""
        names = list({folded(line): " ".join(line.split()) for line in lines if line.strip()}.values())
        if len(names) > MOST_NAMES:
            raise GCDError(f"The list has {len(names):,} names, and the limit is {MOST_NAMES:,}. Shorten it.")
        if names:
            write_arrays(self._run / NAME_LIST, name_arrays(self.model, names))
        else:
            (self._run / NAME_LIST).unlink(missing_ok=True)

    def suggest(self, groups: Sequence[np.ndarray], count: int = 3) -> list[list[str]]:
        """For each group of rows, the names whose text lies nearest to the mean of its images."""
        listed = self._own or self._general
        if not listed or not groups:
            return [[] for _ in groups]
        means = np.stack([self._unit(rows).mean(axis=0) for rows in groups])
        fit = means @ unit(listed["vectors"]).T
        return listed["names"][np.argsort(-fit, axis=1, kind="stable")[:, :count]].tolist()

    def search(self, text: str) -> np.ndarray:
        """All rows, the best match first."""
        return np.argsort(-self._unit(slice(None)) @ text_tower(self.model)([_prompt(text)])[0], kind="stable")

    def _unit(self, rows: np.ndarray | slice) -> np.ndarray:
        return unit(self._images[rows])

    @property
    def _own(self) -> dict[str, np.ndarray]:
        return read_arrays(self._run, NAME_LIST) if (self._run / NAME_LIST).exists() else {}

    @cached_property
    def _general(self) -> dict[str, np.ndarray]:
        """A model in a folder is the list's own if it reads a name alike."""
        listed = read_arrays(assets(), GENERAL_LIST)
        if Path(self.model).is_dir() and self._images.shape[1] == listed["vectors"].shape[1]:
            with suppress(GCDError):
                own = text_tower(self.model)([_prompt(listed["names"][0])])[0]
                return listed if unit(listed["vectors"][:1])[0] @ own > 0.99 else {}
        return listed if str(listed["model"]) == self.model else {}


def name_arrays(model: str, names: Sequence[str]) -> dict[str, np.ndarray]:
    vectors = text_tower(model)([_prompt(name) for name in names])
    return {"model": np.array(model), "names": np.array(names), "vectors": quantise(vectors)}


def _prompt(name: str) -> str:
    return f"a photo of {name}"
