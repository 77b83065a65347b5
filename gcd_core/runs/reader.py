"""A run as users and pages see it. This needs neither torch nor the source images."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gcd_core.cluster.geometry import unit
from gcd_core.cluster.model import EMBEDDING, CategoryModel
from gcd_core.cluster.outcomes import Round
from gcd_core.data.columns import spelt_alike, with_folders
from gcd_core.data.dataset import lined_up, with_own_columns
from gcd_core.errors import GCDError, option
from gcd_core.evaluate.measures import by_name
from gcd_core.review import disputes, spot_check
from gcd_core.review.labels import ReviewState
from gcd_core.review.spot_check import SpotCheck
from gcd_core.runs import format as layout
from gcd_core.runs.folder import RunFolder
from gcd_core.runs.store import Store
from gcd_core.settings import catalogue
from gcd_core.support.files import PathLike, read_json, reading
from gcd_core.support.text import unguarded

T = TypeVar("T")

log = logging.getLogger(__name__)


class Run(RunFolder):
    """A run folder, as `discover` and `open_run` return it. In a notebook, it shows its scores and the player.

    Attributes
    ----------
    path : Path
    settings, summary : dict
        The settings that it was made with, and K with the last epoch's measures. See docs/reference/run-folder.md.
    finished : bool
    history : DataFrame
        One row per recorded epoch: accuracy, collapse measures and loss terms.

    Examples
    --------
    >>> run = discover(features, labels=labels, k=3, epochs=2)
    >>> run.summary["k"], run.history["epoch"].tolist(), run.predictions().shape
    (3, [0, 1, 2], (60, 7))
    """

    def __init__(self, path: PathLike) -> None:
        super().__init__(Path(path).expanduser())
        self.store = Store(self)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str:
        from gcd_core.export.player import in_notebook

        return in_notebook(self)

    @property
    def method_info(self) -> catalogue.MethodInfo:
        return catalogue.info(self.method, self.manifest.methods)

    @property
    def preview(self) -> "Run | None":
        """While the run is unfinished, its first categories, if it has any yet."""
        ready = not self.finished and self.has(f"{layout.PREVIEW}/{layout.SUMMARY}")
        return Run(self.path / layout.PREVIEW) if ready else None

    @property
    def state(self) -> ReviewState:
        """The user's labels and the result, as of the latest step by anyone."""
        return self.store.read().state

    @property
    def model(self) -> CategoryModel:
        """The model behind that result."""
        return self.store.model(self.state.refinement)

    def spot_check(self) -> SpotCheck | None:
        """What the latest spot check shows, if any of its images has an answer."""
        log = self.store.read()
        return spot_check.evaluate(self.store.model(log.state.refinement), log.state, log.edits, self.batches)

    @cached_property
    def summary(self) -> dict[str, Any]:
        self.require_finished()
        with reading(self.path, layout.SUMMARY) as file:
            summary = dict(read_json(file))
            summary = {key: summary[key] for key in ("k", "k_estimated", "all", "old", "new")} | summary
        if "by_name" in summary or not self._measures:
            return summary
        last = self.measures(self._measures[-1]["epoch"])
        return summary | {key: last[key] for key in ("by_name", "balanced")}

    def predictions(self, edited: bool = True) -> pd.DataFrame:
        """Each image's category. Until the run has finished, the categories are those of its preview.

        Parameters
        ----------
        edited : bool
            Whether to apply what was said in review. If false, the result is the model's own.

        Returns
        -------
        DataFrame with a row per image
            The columns are `image`, `category`, `kind`, `labelled`, `score`, `confidence` and `checked`, and then the
            images' own. Data from Python keeps its order and index.
        """
        if (preview := self.preview) is not None:
            log.warning(f"{self.path} has not finished, so these categories are a preview.")
            table = preview.predictions(edited)
            table.attrs["preview"] = True
            return table
        if self.settings["record"] == "full":
            table = (
                self._with_doubts(self.state.table(self.embedding))
                if edited
                else self.store.start.table(self.embedding)
            )
        else:
            self.require_finished()
            with reading(self.path, layout.PREDICTIONS) as file:
                text = dict.fromkeys(("image", "category"), unguarded)
                table = pd.read_csv(file, converters=text, keep_default_na=False)
            table = table.assign(confidence=np.nan, checked=False)
        table = with_own_columns(table, self.images)
        return table if self.rows is None else lined_up(table, self.rows)

    @cached_property
    def history(self) -> pd.DataFrame:
        measures = map(self._completed, self._measures)
        rows = [{name: value for name, value in row.items() if not isinstance(value, list)} for row in measures]
        return pd.DataFrame(rows, dtype=float).astype({"epoch": int}) if rows else pd.DataFrame({"epoch": []})

    @property
    def weights(self) -> Path:
        """The file of the network behind the current result."""
        return self.model_folder(self.state.refinement) / layout.MODEL

    def require_model(self) -> None:
        self.require_finished()
        if self.is_preview:
            raise GCDError(f"The run {self.folder} has only its preview so far. Wait for it to finish.")
        if self.settings["record"] != "full" or not self.weights.is_file():
            raise GCDError(f"The run {self.path} holds no model. Train one here, with {option('record', 'full')}.")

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
    def columns(self) -> pd.DataFrame:
        """The user's columns and the levels of folders, to group the images by."""
        return with_folders(self.extras, self.paths).apply(spelt_alike)

    @cached_property
    def k_evidence(self) -> pd.DataFrame:
        with reading(self.path, layout.CATEGORIES) as file:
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

    def snapshot(self, epoch: float) -> layout.Snapshot:
        return self._record(layout.Snapshot, layout.snapshot_file(epoch))

    def category_at(self, epoch: float) -> np.ndarray:
        return self.array(layout.snapshot_file(epoch), "category").astype(np.int64)

    def round(self, epoch: int) -> Round:
        return self._record(Round, layout.round_file(epoch))

    def probes(self) -> layout.Probes:
        return self._record(layout.Probes, layout.PROBES)

    @cached_property
    def embedding(self) -> np.ndarray:
        """The final embedding, as unit vectors."""
        self.require_full()
        return unit(self.array(EMBEDDING, "vectors"))

    @cached_property
    def category(self) -> np.ndarray:
        """Each image's category as training left it, among `names`."""
        self.require_full()
        return self.array(EMBEDDING, "category").astype(np.int64)

    @cached_property
    def _measures(self) -> list[dict[str, Any]]:
        return self._read_measures("epochs", int)

    @cached_property
    def _frame_measures(self) -> list[dict[str, Any]]:
        return self._read_measures("frames", float)

    def _with_doubts(self, table: pd.DataFrame) -> pd.DataFrame:
        """With a column for the images that a person was not sure of, and one for a second reviewer's names."""
        state, disputed = self.state, self.store.disputes()
        if (unsure := state.unsure & state.open).any():
            table["not sure"] = table["image"].isin(state.images[unsure])
        if disputed:
            table["also called"] = table["image"].map({image: said[0] for image, said in disputed.items()}).fillna("")
            table.loc[table["also called"] != "", "confidence"] = disputes.CONFIDENCE
        return table

    def _read_measures(self, folder: str, number: type[float]) -> list[dict[str, Any]]:
        rows = []
        for path in sorted((self.path / folder).glob("[0-9]*.json")):
            with reading(self.path, f"{folder}/{path.name}") as file:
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

    def _record(self, kind: type[T], name: str) -> T:
        with reading(self.path, name) as file, file.open("rb") as stream:
            return kind(**np.load(stream))
