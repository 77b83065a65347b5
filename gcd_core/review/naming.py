"""Suggest names, and find images by text, by SigLIP and by what other models said of the images."""

from collections import Counter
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
    def __init__(self, run: Path, guesses: Sequence[str] = ()) -> None:
        """`guesses` has the name that another model gave each image, or an empty text."""
        self._run, self._guesses = run, np.array(guesses, object)
        stored = read_arrays(run, FEATURES) if (run / FEATURES).exists() else {}
        self.model = str(stored.get("text_model", ""))
        """Empty for a run without SigLIP, which can suggest only the guesses."""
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

    def suggest(self, rows: np.ndarray, count: int = 3) -> list[str]:
        """The guesses that a quarter of these images share, and then the names whose text lies nearest to them."""
        guessed = Counter(filter(None, self._guesses[rows] if len(self._guesses) else ()))
        names = [name for name, times in guessed.most_common() if 4 * times >= guessed.total()]
        if self.model and (listed := self._own or self._general):
            fit = unit(listed["vectors"]) @ self._unit(rows).mean(axis=0)
            nearest = listed["names"][np.argsort(-fit, kind="stable")[:count]].tolist()
            names += [name for name in nearest if folded(name) not in map(folded, names)]
        return names[:count]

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
