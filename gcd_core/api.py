"""Discover, sweep, open a run, predict, add. torch is imported only by the calls that need it. See docs/python.md."""

import atexit
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gcd_core.data.dataset import Dataset, Listing, lined_up
from gcd_core.data.source import Source, from_python, reading_from_python, unlabelled_images
from gcd_core.errors import GCDError
from gcd_core.review.corrections import stored_corrections
from gcd_core.runs import reader
from gcd_core.runs.format import SUMMARY
from gcd_core.runs.sweep import Sweep
from gcd_core.support.cache_budget import running_job
from gcd_core.support.files import PathLike
from gcd_core.support.progress import Progress, silent
from gcd_core.workflows import grid as grids
from gcd_core.workflows.resuming import stored_by_first_release

log = logging.getLogger(__name__)

Say = Callable[[str], None]
"""Takes the lines that tell how the input was read."""


class Run(reader.Run):
    """A run folder. As the last line of a notebook's cell, it shows its scores and the player."""

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str:
        from gcd_core.export import player

        return player.show(self)


def discover(
    data: Any,
    out: PathLike | None = None,
    *,
    labels: Any = None,
    known_classes: int | None = None,
    split_file: PathLike | None = None,
    hide: Sequence[str] = (),
    corrections: PathLike | None = None,
    image_column: str | int | None = None,
    label_column: str | int | None = None,
    encoding: str | None = None,
    table_folder: str | Sequence[str] = (),
    class_level: int | None = None,
    unlabelled: str | int | Sequence[str | int] = (),
    progress: Progress = silent,
    **settings: Any,
) -> Run:
    """Find the categories in `data`, as `gcd-explorer train` does.

        run = discover(features, labels=["cat", None, "dog", None, ...], k=5)
        run.predictions()["category"]

    `data` is a path, an array or tensor of features or images, a list of paths or PIL images, a torch or Hugging Face
    dataset, or a DataFrame. `labels` is a sequence, a mapping, a column's name or a table's path. Without `out`, the
    run lasts until Python exits. `settings` are those of docs/settings.md. Write λ as `lambda_`.
    `image_column` to `unlabelled` say how a table or a folder tree is read, as in docs/data.md.
    """
    reading = reading_from_python(image_column, label_column, encoding, table_folder, class_level, unlabelled)
    source, listing = from_python(data, labels, known_classes, split_file, hide, corrections, reading)
    return train_source(source, _named(settings), _folder(out), progress, listing)


def sweep(
    data: Any,
    out: PathLike | None = None,
    *,
    grid: Mapping[str, Any] | None = None,
    seeds: Iterable[int] | None = None,
    labels: Any = None,
    known_classes: int | None = None,
    split_file: PathLike | None = None,
    hide: Sequence[str] = (),
    corrections: PathLike | None = None,
    image_column: str | int | None = None,
    label_column: str | int | None = None,
    encoding: str | None = None,
    table_folder: str | Sequence[str] = (),
    class_level: int | None = None,
    unlabelled: str | int | Sequence[str | int] = (),
    progress: Progress = silent,
    **settings: Any,
) -> Sweep:
    """Train every combination in `grid` with each seed (0, 1 and 2 by default), as `gcd-explorer sweep` does.

        sweep("demo", "runs/beta", method="ncgcd", grid={"beta": [0, 1, 3]}).results

    The other arguments are those of `discover`.
    """
    if not isinstance(grid, Mapping | None):
        raise GCDError("`grid` maps each setting to the values to try, as in grid={'alpha': [0.5, 0.8]}.")
    if seeds is None:
        seeds = [settings["seed"]] if "seed" in settings else grids.SEEDS
    axes = {name: _listed(values) for name, values in _named(grid or {}).items()}
    reading = reading_from_python(image_column, label_column, encoding, table_folder, class_level, unlabelled)
    source, listing = from_python(data, labels, known_classes, split_file, hide, corrections, reading)
    return sweep_source(source, grids.expand(axes, _listed(seeds), _named(settings)), _folder(out), progress, listing)


def open_run(path: PathLike) -> Run:
    """Open a run folder, finished or not."""
    return Run(Path(path).expanduser())


def predict(
    run: Run | PathLike, images: Any, *, method: Any = None, device: str = "auto", progress: Progress = silent
) -> pd.DataFrame:
    """Sort new images into a finished run's categories, under the names that the user gave them.

    `images` is anything that `discover` takes. A run of your own method needs that `method` again.
    """
    opened = run if isinstance(run, Run) else open_run(run)
    opened.require_model()
    from gcd_core.workflows import predict as prediction

    dataset = unlabelled_images(images, progress)
    table = prediction.predict(opened, dataset, method, device, progress)
    return table if dataset.rows is None else lined_up(table, dataset.rows)


def add(
    run: Run | PathLike,
    images: Any,
    out: PathLike | None = None,
    *,
    method: Any = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Run:
    """A new run with the images of `run`, as they are sorted now, and `images` too. Only those are encoded.

    Each joins a category, or a new one with others that fit none. The arguments are as for `predict` and `discover`.
    """
    opened = run if isinstance(run, Run) else open_run(run)
    opened.require_model()
    from gcd_core.workflows.add import add_images

    batch = unlabelled_images(images, progress)
    with running_job():
        return Run(add_images(opened, batch, _folder(out).expanduser(), method, device, progress))


def train_source(
    source: Source,
    overrides: Mapping[str, Any],
    out: Path,
    progress: Progress,
    listing: Listing | None = None,
    say: Say = log.warning,
) -> Run:
    from gcd_core.learn.recipe import resolve
    from gcd_core.workflows.train import train

    resolve(overrides)  # A mistyped setting should not wait for the images to be read.
    dataset = _read(source, out, progress, listing, say)
    with running_job():
        return Run(train(dataset, resolve(overrides, dataset.suggested), out.expanduser(), progress).path)


def sweep_source(
    source: Source,
    cells: list[dict[str, Any]],
    out: Path,
    progress: Progress,
    listing: Listing | None = None,
    say: Say = log.warning,
) -> Sweep:
    from gcd_core.workflows.sweep import resolve_cells, run_sweep

    resolve_cells(cells)
    dataset = _read(source, out, progress, listing, say)
    with running_job():
        return run_sweep(dataset, cells, out.expanduser(), progress)


def _read(source: Source, out: Path, progress: Progress, listing: Listing | None, say: Say) -> Dataset:
    out = out.expanduser()
    copied = None if (out / SUMMARY).exists() else stored_corrections(out)
    dataset = source.load(progress, listing, stored_by_first_release(out), copied)
    say("\n".join(dataset.account))
    return dataset


def _named(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name.rstrip("_"): value for name, value in settings.items()}


def _listed(values: Any) -> list[Any]:
    """One value stands for a list of one."""
    return [values] if isinstance(values, str | type) or not isinstance(values, Iterable) else list(values)


def _folder(out: PathLike | None) -> Path:
    if isinstance(out, str | os.PathLike):
        return Path(out)
    if out is not None:
        raise GCDError("The second argument, `out`, is the folder to write to. Give labels by name: labels=...")
    scratch = tempfile.mkdtemp(prefix="gcd-explorer-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch, "run")
