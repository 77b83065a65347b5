"""Read a run folder. This needs neither torch nor the source images."""

import logging
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gcd_core.cluster.discoverer import Discoverer
from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.linkage import Tree
from gcd_core.cluster.outcomes import Round
from gcd_core.cluster.spreading import Spread
from gcd_core.data.dataset import lined_up
from gcd_core.errors import GCDError, option
from gcd_core.evaluate.accuracy import by_name
from gcd_core.runs import format as layout
from gcd_core.runs.categories import Categories
from gcd_core.runs.edits import EditLog
from gcd_core.runs.format import Manifest, Probes, Snapshot, read_arrays, reading
from gcd_core.runs.ledger import Ledger
from gcd_core.runs.model import StoredModel
from gcd_core.settings import catalogue
from gcd_core.settings.catalogue import MethodInfo
from gcd_core.support.files import read_json
from gcd_core.support.text import unguarded

T = TypeVar("T")

log = logging.getLogger(__name__)


class Run:
    """A run as it stood when each of its parts was first read. Open it again to see later epochs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._model: StoredModel | None = None
        self._spread: tuple[Ledger, Spread] | None = None
        if not (path / layout.MANIFEST).is_file():
            raise GCDError(f"{path} is not a run: it has no {layout.MANIFEST}. Give a folder that training wrote.")
        with self._reading(layout.MANIFEST) as file:
            content = read_json(file)
            if content["format"] > layout.VERSION:
                raise GCDError(
                    f"The run {path} is in format {content['format']}, and this version reads up to "
                    f"{layout.VERSION}. Upgrade GCD Explorer to open it."
                )
            self.manifest = Manifest(**content)
            self.settings = self.manifest.settings
            self.method: str = self.settings["method"]

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def method_info(self) -> MethodInfo:
        return catalogue.info(self.method, self.manifest.methods)

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    @property
    def finished(self) -> bool:
        return self.has(layout.SUMMARY)

    @property
    def preview(self) -> "Run | None":
        """While the run is unfinished, its first categories, if it has any yet."""
        ready = not self.finished and self.has(f"{layout.PREVIEW}/{layout.SUMMARY}")
        return Run(self.path / layout.PREVIEW) if ready else None

    @property
    def is_preview(self) -> bool:
        return self.path.name == layout.PREVIEW and (self.path.parent / layout.MANIFEST).is_file()

    @property
    def folder(self) -> Path:
        """The folder that the user knows it by."""
        return self.path.parent if self.is_preview else self.path

    @cached_property
    def summary(self) -> dict[str, Any]:
        """K and the last epoch's measures."""
        self.require_finished()
        with self._reading(layout.SUMMARY) as file:
            summary = dict(read_json(file))
            summary = {key: summary[key] for key in ("k", "k_estimated", "all", "old", "new")} | summary
        if "by_name" in summary or not self._measures:
            return summary
        last = self.measures(self._measures[-1]["epoch"])
        return summary | {key: last[key] for key in ("by_name", "balanced")}

    def predictions(self, edited: bool = True) -> pd.DataFrame:
        """One row per image: `image`, `category`, `kind`, `labelled`, `score`, `confidence` and `checked`.

        By default it is the current result, with all answers and edits. Rows are sorted by image.
        For data that was given from Python, they have its order and its index.
        An unfinished run gives its preview's, with a warning and `attrs["preview"]` set.
        """
        if (preview := self.preview) is not None:
            log.warning(f"{self.path} has not finished, so these categories are a preview.")
            table = preview.predictions(edited)
            table.attrs["preview"] = True
            return table
        if self.settings["record"] == "full":
            ledger = self.edits.replay() if edited else self.edits.start
            table = self.categories(ledger).table(self.embedding, self.spread(ledger).confidence)
        else:
            self.require_finished()
            with self._reading(layout.PREDICTIONS) as file:
                text = dict.fromkeys(("image", "category"), unguarded)
                table = pd.read_csv(file, converters=text, keep_default_na=False)
            table = table.assign(confidence=np.nan, checked=False)
        if not self.has(layout.ROWS):
            return table
        with self._reading(layout.ROWS) as file:
            return lined_up(table, pd.read_parquet(file))

    @cached_property
    def history(self) -> pd.DataFrame:
        """One row per recorded epoch: accuracy, collapse measures and loss terms."""
        measures = map(self._completed, self._measures)
        rows = [{name: value for name, value in row.items() if not isinstance(value, list)} for row in measures]
        return pd.DataFrame(rows, dtype=float).astype({"epoch": int}) if rows else pd.DataFrame({"epoch": []})

    def require_finished(self) -> None:
        if not self.finished:
            raise GCDError(f"The run {self.path} has not finished. Wait for it, or resume it as it was started.")

    def protect(self, path: Path) -> None:
        """Refuse an output path that would replace the model's own predictions or images table."""
        if path.is_file() and path.resolve().parent == self.path.resolve() and path.name in layout.TABLES:
            raise GCDError(f"{path} is part of the run and is never overwritten. Choose another {option('out')}.")

    def require_model(self) -> None:
        self.require_finished()
        if self.is_preview:
            raise GCDError(f"The run {self.folder} has only its preview so far. Wait for it to finish.")
        if self.settings["record"] != "full" or not (self.model.folder / layout.MODEL).is_file():
            raise GCDError(f"The run {self.path} holds no model. Train one here, with {option('record', 'full')}.")

    @cached_property
    def images(self) -> pd.DataFrame:
        with self._reading(layout.IMAGES) as file:
            table = pd.read_parquet(file)
            if len(table[["image", "content", "label", "truth", "hidden", "mapped"]]) != self.manifest.images:
                raise ValueError("the number of images is wrong")
            return table

    @cached_property
    def labels(self) -> np.ndarray:
        return self.images["label"].to_numpy()

    @cached_property
    def truth(self) -> np.ndarray:
        return self.images["truth"].to_numpy()

    @cached_property
    def scored(self) -> np.ndarray:
        """The unlabelled images whose true class is known."""
        return np.asarray((self.labels < 0) & (self.truth >= 0))

    @property
    def has_truth(self) -> bool:
        return bool(self.scored.any())

    @cached_property
    def extras(self) -> pd.DataFrame:
        """The label table's other columns."""
        return self.images.filter(regex="^extra:").rename(columns=lambda name: name.removeprefix("extra:"))

    @cached_property
    def thumbnails(self) -> list[bytes]:
        """WebP, one per image; an empty list for a run that has no pictures."""
        if not self.has(layout.THUMBNAILS):
            return []
        with self._reading(layout.THUMBNAILS) as file:
            return pd.read_parquet(file)["webp"].tolist()

    @cached_property
    def names(self) -> list[str]:
        """The categories as the model named them: known classes first."""
        with self._reading(layout.CATEGORIES) as file:
            return list(read_json(file)["names"])

    @cached_property
    def k_evidence(self) -> pd.DataFrame:
        with self._reading(layout.CATEGORIES) as file:
            return pd.DataFrame(read_json(file)["evidence"])

    @cached_property
    def epochs(self) -> list[int]:
        """The epochs that have a map."""
        return [row["epoch"] for row in self._measures if self.has(layout.snapshot_file(row["epoch"]))]

    @cached_property
    def frames(self) -> list[float]:
        """The epochs that have a map, and the frames between them, such as 0.25."""
        return [frame for epoch in self.epochs for frame in [*self.frames_within(epoch), epoch]]

    def frames_within(self, epoch: int) -> list[float]:
        """Those that lead up to an epoch."""
        return [row["epoch"] for row in self._frame_measures if epoch - 1 < row["epoch"] < epoch]

    @cached_property
    def rounds(self) -> list[int]:
        """The epochs after which a clustering round was stored."""
        return [epoch for epoch in self.epochs if self.has(layout.round_file(epoch))]

    def measures(self, epoch: float) -> dict[str, Any]:
        rows = self._frame_measures if epoch % 1 else self._measures
        return self._completed(next(row for row in rows if row["epoch"] == epoch))

    def snapshot(self, epoch: float) -> Snapshot:
        return self._record(Snapshot, layout.snapshot_file(epoch))

    def category_at(self, epoch: float) -> np.ndarray:
        return self.array(layout.snapshot_file(epoch), "category").astype(np.int64)

    def round(self, epoch: int) -> Round:
        return self._record(Round, layout.round_file(epoch))

    def probes(self) -> Probes:
        return self._record(Probes, layout.PROBES)

    def array(self, name: str, key: str) -> np.ndarray:
        return read_arrays(self.path, name, [key])[key]

    @cached_property
    def embedding(self) -> np.ndarray:
        """The final embedding, as unit vectors."""
        self._require_full()
        return normalise(self.array(layout.EMBEDDING, "vectors").astype(np.float32))

    @cached_property
    def features(self) -> np.ndarray:
        """The frozen backbone's features, as unit vectors; the final embedding where they were not kept."""
        if not self.has(layout.FEATURES):
            return self.embedding
        return normalise(self.array(layout.FEATURES, "vectors").astype(np.float32))

    @property
    def discoverer(self) -> Discoverer | None:
        """What made the model's own categories, for a method that predicts with one."""
        return self.model_after("").discoverer

    @cached_property
    def model_categories(self) -> Categories:
        self._require_full()
        category = self.array(layout.EMBEDDING, "category").astype(np.int64)
        return Categories.unedited(self.names, len(self.manifest.known), category, self.images)

    @cached_property
    def edits(self) -> EditLog:
        carried = read_arrays(self.path, layout.CARRIED) if self.has(layout.CARRIED) else {}
        return EditLog(self.path / layout.EDITS, Ledger.starting(self.model_categories, carried), self)

    def model_after(self, refinement: str) -> StoredModel:
        """The model of a retraining, or the run's own for "". Only the last one asked for stays in memory."""
        model = self._model
        if model is None or model.refinement != refinement:
            self._model = model = StoredModel(self, refinement)
        return model

    @property
    def model(self) -> StoredModel:
        """The model behind the current result."""
        return self.model_after(self.edits.replay().refinement)

    @property
    def review_space(self) -> np.ndarray:
        return self.model.points

    @property
    def hierarchy(self) -> Tree:
        """Coarser and finer categories around the model's."""
        return self.model.tree

    def spread(self, ledger: Ledger) -> Spread:
        """Every image's category and confidence, given all that was said."""
        last = self._spread
        if last is None or last[0] is not ledger:
            self._spread = last = ledger, self.model_after(ledger.refinement).spreader.spread(ledger.to_spread)
        return last[1]

    def categories(self, ledger: Ledger | None = None) -> Categories:
        """The final categories after the user's edits."""
        ledger = ledger or self.edits.replay()
        return ledger.categories(self.spread(ledger).category if ledger.spreads.any() else None)

    @cached_property
    def _measures(self) -> list[dict[str, Any]]:
        return self._read_measures("epochs", int)

    @cached_property
    def _frame_measures(self) -> list[dict[str, Any]]:
        return self._read_measures("frames", float)

    def _read_measures(self, folder: str, number: type[float]) -> list[dict[str, Any]]:
        rows = []
        for path in sorted((self.path / folder).glob("[0-9]*.json")):
            with self._reading(f"{folder}/{path.name}") as file:
                row = read_json(file)
                rows.append({**row, "epoch": number(row["epoch"])})
        return rows

    def _completed(self, row: dict[str, Any]) -> dict[str, Any]:
        """An epoch's measures, with the two accuracies that format 1 did not store worked out from what it did."""
        if "by_name" not in row:
            row["by_name"] = row["balanced"] = None
            if "per_class" in row:
                row["balanced"] = float(np.nanmean(np.array(row["per_class"], dtype=float)))
            if "per_class" in row and self.has(layout.snapshot_file(row["epoch"])):
                predicted = self.category_at(row["epoch"])[self.scored]
                row["by_name"] = by_name(self.truth[self.scored], predicted, self.manifest.classes, self.manifest.known)
        return row

    def _require_full(self) -> None:
        self.require_finished()
        if self.settings["record"] != "full":
            raise GCDError(
                f"The run {self.path} kept only its measures. Train it again with {option('record', 'full')}."
            )

    def _record(self, kind: type[T], name: str) -> T:
        with self._reading(name) as file, file.open("rb") as stream:
            return kind(**np.load(stream))

    def _reading(self, name: str) -> AbstractContextManager[Path]:
        return reading(self.path, name)
