"""A model that has left its run: write it as a file, and load that to name images."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gcd_core.cluster.model import Encoded
from gcd_core.data.batch import read_images
from gcd_core.data.dataset import Dataset, lined_up
from gcd_core.errors import GCDError, option
from gcd_core.export.model_card import model_card
from gcd_core.runs import learned as files
from gcd_core.runs.learned import Learned
from gcd_core.runs.reader import Run
from gcd_core.settings import catalogue
from gcd_core.support.labels import FITS_NOTHING
from gcd_core.support.progress import Progress, silent

SUFFIXES = (files.SUFFIX, ".onnx")


def model_file(run: Run, suffix: str, progress: Progress = silent) -> bytes:
    """The run's model, with all that was said in review, as a .gcd or an .onnx file."""
    run.require_model()
    if run.state.excluded.all():
        raise GCDError(f"Every image of {run.path} is excluded, so its model has no category. Undo that first.")
    learned = Learned.of(run, run.state)
    if learned.training.settings["method"] not in catalogue.installed() or learned.input == "checkpoints":
        raise GCDError(
            f"The run {run.path} was imported or has a method that is not installed, and a model file holds no code. "
            "Use `predict` with the run."
        )
    if suffix == files.SUFFIX:
        return files.to_file(learned, model_card(run, learned))
    from gcd_core.learn.onnx_export import to_onnx

    return to_onnx(learned, model_card(run, learned), progress)


class Model:
    """A model from a .gcd file, as `load_model` returns it. Its backbones stay loaded between calls.

    Attributes
    ----------
    names : list of str
        The categories that it can give.
    card : str
        What it was made from and how accurate it was, as Markdown.

    Examples
    --------
    >>> Review(discover(features, labels=labels, k=3)).export("pets.gcd")
    0
    >>> model = load_model("pets.gcd")
    >>> model.predict(np.eye(2, 16))["category"].tolist(), model.embed(np.eye(2, 16)).shape
    (['cat', 'dog'], (2, 16))
    """

    def __init__(self, learned: Learned, card: str, device: str) -> None:
        from gcd_core.learn.inference import Inference

        self.card, self._placer, self._rendering = card, learned.placer, learned.rendering
        self.names = [
            name for name, size in zip(self._placer.state.names, self._placer.state.sizes, strict=True) if size
        ]
        self._inference: Inference = Inference(learned, None, device)

    def __repr__(self) -> str:
        return f"<Model of {len(self.names)} categories>"

    def predict(self, images: Any, progress: Progress = silent) -> pd.DataFrame:
        """Name some images.

        Parameters
        ----------
        images : anything that `gcd_core.predict` takes
        progress : callable, optional
            It is called as for `discover`.

        Returns
        -------
        DataFrame with a row per image
            The columns are `image`, `category`, `confidence` and `fits_nothing`. Files are sorted by name, and data in
            memory keeps its order.
        """
        dataset, new = self._encoded(images, progress)
        category, confidence, fits_nothing = self._placer(new)
        names = np.array(self._placer.state.names, dtype=object)[category]
        columns = {"category": names, "confidence": confidence.astype(float).round(3)}
        return _in_order(dataset, columns | {"fits_nothing": fits_nothing | (names == FITS_NOTHING)})

    def embed(self, images: Any, progress: Progress = silent) -> np.ndarray:
        """Turn some images into points of the embedding.

        Parameters
        ----------
        images : anything that `gcd_core.predict` takes
        progress : callable, optional
            It is called as for `discover`.

        Returns
        -------
        ndarray of shape (n_images, width)
            Unit vectors, in the order of `predict`'s rows. An image that could not be read has NaN.
        """
        dataset, new = self._encoded(images, progress)
        rows = _in_order(dataset, {"row": np.arange(len(dataset))})["row"].fillna(-1).to_numpy(int)
        return np.where(rows[:, None] >= 0, new.embedding[rows], np.float32("nan"))

    def _encoded(self, images: Any, progress: Progress) -> tuple[Dataset, Encoded]:
        dataset = read_images(images, progress, self._rendering)
        return dataset, self._inference.encode(dataset.training, progress)


def read_model(path: Path, settings: dict[str, Any]) -> tuple[Learned, str]:
    """`settings` may name the local `backbone` or `weights` that the file leaves out."""
    if path.suffix.lower() == ".onnx":
        raise GCDError(f"{path} is for ONNX Runtime alone. Give {option('model')} a .gcd file of the same run.")
    return files.from_file(path, {name: str(settings[name]) for name in ("backbone", "weights") if settings.get(name)})


def _in_order(dataset: Dataset, columns: dict[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame({"image": [item.name for item in dataset.items], **columns})
    return table.sort_values("image", ignore_index=True) if dataset.rows is None else lined_up(table, dataset.rows)
