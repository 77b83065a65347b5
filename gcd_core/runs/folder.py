"""The files that every run has. Reading them needs neither torch nor the source images."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gcd_core.data.dataset import FRAME_COLUMNS, own_columns
from gcd_core.data.planes import Rendering
from gcd_core.errors import GCDError, option
from gcd_core.runs import format as layout
from gcd_core.support.files import read_arrays, read_json, reading
from gcd_core.support.labels import FITS_NOTHING


class Training(NamedTuple):
    """What it takes to build a network again before loading its weights."""

    settings: dict[str, Any]
    labels: np.ndarray
    k: int


class RunFolder:
    """A run as it stood when each of its files was first read. Open it again to see later epochs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / layout.MANIFEST).is_file():
            raise GCDError(f"{path} is not a run: it has no {layout.MANIFEST}. Give a folder that training wrote.")
        with reading(path, layout.MANIFEST) as file:
            content = read_json(file)
            layout.require_readable(path, content["format"])
            self.manifest = layout.Manifest(**content)
            self.settings = self.manifest.settings
            self.method: str = self.settings["method"]

    @property
    def rendering(self) -> Rendering:
        return self.manifest.rendering.changed(scaling=self.settings.get("scaling", "bits"))

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def array(self, name: str, key: str) -> np.ndarray:
        return read_arrays(self.path, name, [key])[key]

    @property
    def finished(self) -> bool:
        return self.has(layout.SUMMARY)

    @property
    def is_preview(self) -> bool:
        return self.path.name == layout.PREVIEW and (self.path.parent / layout.MANIFEST).is_file()

    @property
    def folder(self) -> Path:
        """The folder that the user knows it by."""
        return self.path.parent if self.is_preview else self.path

    def model_folder(self, refinement: str) -> Path:
        if refinement and not refinement.isalnum():
            raise GCDError(f"The run {self.path} is damaged: it names the refinement {refinement!r}. Restore it.")
        return self.path / layout.REFINED / refinement if refinement else self.path

    def training(self, refinement: str) -> Training:
        """Only a network that the manifest does not describe has a file for this."""
        if not refinement and not self.has(layout.TRAINING):
            return Training(self.settings, self.labels, len(self.names))
        with reading(self.model_folder(refinement), layout.TRAINING) as file:
            stored = read_json(file)
            return Training(dict(stored["settings"]), np.array(stored["labels"], np.int64), int(stored["k"]))

    def require_finished(self) -> None:
        if not self.finished:
            raise GCDError(f"The run {self.path} has not finished. Wait for it, or resume it as it was started.")

    def require_full(self) -> None:
        self.require_finished()
        if self.settings["record"] != "full":
            raise GCDError(f"The run {self.path} kept only its measures. Train again with {option('record', 'full')}.")

    def protect(self, path: Path, more: Sequence[Path] = ()) -> None:
        """Refuse an output path that is one of the run's own files, or would replace one of its inputs or of `more`."""
        target, origin = path.resolve(), self.manifest.origin
        if target.is_relative_to(self.path.resolve()):
            top = target.relative_to(self.path.resolve()).parts[:1]
            if top and top[0].casefold() in layout.OWN_NAMES:
                raise GCDError(f"{path} is part of the run and is never overwritten. Choose another {option('out')}.")
        inputs = [
            Path(each)
            for each in (*origin.values(), *self.manifest.added, *self.manifest.added_files)
            if isinstance(each, str)
        ]
        for each in [*inputs, *more] if target.is_file() else ():
            if each.is_absolute() and each.exists() and any(map(each.samefile, (target, *target.parents))):
                raise GCDError(
                    f"{path} is among the files that were given as input, which are never changed. "
                    f"Choose another {option('out')}."
                )

    @cached_property
    def images(self) -> pd.DataFrame:
        """Two files whose names differ only in how an accent is encoded are told apart by a number."""
        with reading(self.path, layout.IMAGES) as file:
            table = pd.read_parquet(file)
            if len(table[["image", "content", "label", "truth", "hidden", "mapped"]]) != self.manifest.images:
                raise ValueError("the number of images is wrong")
        while (again := table["image"].duplicated()).any():
            table.loc[again, "image"] = table["image"][again].str.replace(r"(\.\w+)?$", r" (2)\1", n=1, regex=True)
        return table if "pixels" in table else table.assign(pixels=table["content"])

    @cached_property
    def index(self) -> pd.Index:
        """The images' names."""
        return pd.Index(self.images["image"], dtype=object)

    @cached_property
    def sources(self) -> list[str]:
        """The name of each image's file, which for a box is its frame."""
        return list(self.images.get("source", self.index))

    @cached_property
    def frame_table(self) -> pd.DataFrame:
        """If the images are boxes, one row per photo, with or without any. Otherwise it has no rows."""
        if not self.has(layout.FRAMES):
            return pd.DataFrame(columns=FRAME_COLUMNS)
        with reading(self.path, layout.FRAMES) as file:
            return pd.read_parquet(file)

    @cached_property
    def paths(self) -> list[str]:
        """Each image's file below its batch's folder. Its folders are the image's levels."""
        return self._paths(self.images, self.sources)

    @cached_property
    def batches(self) -> np.ndarray:
        """Each image's batch, counted from 1. What formats 2 and 3 added counts as part of the first."""
        return np.asarray(self.images.get("batch", np.ones(len(self.index), np.int64)))

    @cached_property
    def frame_paths(self) -> list[str]:
        return self._paths(self.frame_table, list(self.frame_table["source"]))

    def _paths(self, table: pd.DataFrame, names: list[str]) -> list[str]:
        """Formats 2 and 3 have only the names, with a batch's number before those that were taken."""
        if "below" in table:
            return list(table["below"])
        return [re.sub(r"^(batch \d+/)+", "", name) for name in names] if self.manifest.added else names

    @cached_property
    def extras(self) -> pd.DataFrame:
        """The user's own columns."""
        return own_columns(self.images)

    @cached_property
    def frame_extras(self) -> pd.DataFrame:
        return own_columns(self.frame_table)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.images["label"].to_numpy()

    @cached_property
    def names(self) -> list[str]:
        """The categories as the model named them: known classes first."""
        with reading(self.path, layout.CATEGORIES) as file:
            return list(read_json(file)["names"])

    @property
    def k(self) -> int:
        """The number of those, without the images that fit nothing."""
        return len(self.names) - (FITS_NOTHING in self.names[len(self.manifest.known) :])

    @cached_property
    def thumbnails(self) -> list[bytes]:
        """WebP, one per image; an empty list for a run that has no pictures."""
        if not self.has(layout.THUMBNAILS):
            return []
        with reading(self.path, layout.THUMBNAILS) as file:
            return pd.read_parquet(file)["webp"].tolist()

    @cached_property
    def rows(self) -> pd.DataFrame | None:
        """For data that was given from Python: each input's `image` name, in its order and under its index."""
        if not self.has(layout.ROWS):
            return None
        with reading(self.path, layout.ROWS) as file:
            return pd.read_parquet(file)
