"""Discover, sweep, compare, open a run, predict, add. torch is imported only by the calls that need it.

The examples use `features`, 60 rows in three clear groups of 20, and `labels`, which name three rows of the first
group "cat" and three of the second "dog".
"""

import atexit
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from gcd_core.analysis import columns
from gcd_core.analysis import verdicts as analysis
from gcd_core.analysis.comparison import Comparison, by_method
from gcd_core.data.batch import Batch
from gcd_core.data.dataset import Dataset, Listing, lined_up
from gcd_core.data.source import Source, from_python
from gcd_core.errors import GCDError
from gcd_core.runs.format import SWEEP
from gcd_core.runs.reader import Run
from gcd_core.runs.sweep import Sweep
from gcd_core.settings import schema
from gcd_core.support.cache_budget import running_job
from gcd_core.support.files import PathLike
from gcd_core.support.progress import OnEpoch, Progress, silent
from gcd_core.workflows import corrections
from gcd_core.workflows.batches import read_batch
from gcd_core.workflows.models import Model, read_model

log = logging.getLogger(__name__)


def discover(
    data: Any,
    out: PathLike | None = None,
    *,
    progress: Progress = silent,
    on_epoch: OnEpoch | None = None,
    **options: Any,
) -> Run:
    """Find the categories in `data`, as `gcd-explorer train` does.

    Parameters
    ----------
    data : path, array, tensor, list, dataset or DataFrame
        Images, or features of shape (n, width) or (n, views, width).
    out : path, optional
        The run's folder. Without one, the run lasts until Python exits.
    progress : callable, optional
        Takes a stage's name, the units done and the units in all.
    on_epoch : callable, optional
        Takes each recorded epoch's measures, as a dict of numbers: a row of `Run.history`.
    labels : sequence of length n, mapping, column name or path of a table, optional
        A label is a name or a whole number. None, NaN, "" and -1 mean that an image has no label.
    known_classes, split_file, split_seed, labelled_share, hide, hold_out, corrections : optional
        These choose the labels that training sees, as the flags of `gcd-explorer train` with the same names do.
    model : path, optional
        A .gcd file. The images are sorted into its names, and into new categories where they fit none.
    boxes, box_threshold, confounder : optional
        A file of boxes to sort instead of the frames, their least confidence, and a column or folder level to ignore.
    image_column, label_column, encoding, table_folder, class_level, unlabelled, as_class, channels : optional
        How a table, a folder tree or an image's channels are read, as in docs/reference/data.md.
    **options
        Any setting in docs/reference/settings.md, such as `k` or `method`. Write λ as `lambda_`.

    Returns
    -------
    Run
        The finished run.

    Examples
    --------
    >>> discover(features, labels=labels, k=3, epochs=1).predictions()["category"][19::20].tolist()
    ['cat', 'dog', 'new 1']
    """
    source, listing = from_python(data, options)
    folder = _folder(out)
    return train_on(lambda: _read(source, listing, folder, progress), _named(options), folder, progress, on_epoch)


def sweep(
    data: Any,
    out: PathLike | None = None,
    *,
    grid: Mapping[str, Any] | None = None,
    seeds: Iterable[int] | None = None,
    progress: Progress = silent,
    on_epoch: OnEpoch | None = None,
    **options: Any,
) -> Sweep:
    """Train every combination of some settings with each seed, as `gcd-explorer sweep` does.

    Parameters
    ----------
    data, out, progress, **options
        These are as for `discover`.
    grid : mapping, optional
        The values to try for each setting. It may also vary the split, by `split_seed`, `known_classes` and
        `labelled_share`.
    seeds : iterable of int, default (0, 1, 2)
    on_epoch : callable, optional
        It is called as for `discover`, and its measures also have `cell`, the run's name.

    Returns
    -------
    Sweep
        The finished sweep.

    Examples
    --------
    >>> sweep(features, labels=labels, k=3, epochs=1, grid={"beta": [0, 3]}, seeds=[0]).results["beta"].tolist()
    [0.0, 3.0]
    """
    if not isinstance(grid, Mapping | None):
        raise GCDError("`grid` maps each setting to the values to try, as in grid={'alpha': [0.5, 0.8]}.")
    if seeds is None:
        seeds = [options["seed"]] if "seed" in options else schema.SEEDS
    axes = {name: _listed(values) for name, values in _named(grid or {}).items()}
    source, listing = from_python(data, options)
    cells, folder = schema.expand_grid(axes, _listed(seeds), _named(options)), _folder(out)

    def read(split: Mapping[str, Any]) -> Dataset:
        return _read(replace(source, **split), listing and listing.copy(), folder, progress)

    return sweep_on(read, cells, folder, progress, on_epoch)


def compare(runs: Iterable[Any] | Mapping[str, Any] | Sweep | PathLike, against: str | None = None) -> Comparison:
    """Compare finished runs on one split: each method's own result, its epoch 0, and one common read-out.

    Parameters
    ----------
    runs : runs, sweeps or their paths; or a mapping from a row's title to those
        Without a mapping, the runs that differ only in a seed share a row. Imported runs count like any other.
    against : str, optional
        The title of the row that the others are set against. By default it is the first.

    Returns
    -------
    Comparison
        The tables of runs, methods and paired differences.

    Examples
    --------
    >>> truth = np.repeat(["ant", "bee", "fly"], 20)
    >>> done = sweep(features, labels=truth, known_classes=1, grid={"method": ["kmeans", "auto"]})
    >>> compare(done).table[["Method", "All", "Runs"]].to_numpy().tolist()
    [['k-means', '100.0 ± 0.0', 3], ['Auto', '100.0 ± 0.0', 3]]
    """
    if isinstance(runs, Mapping):
        return Comparison({str(title): _runs_in(each) for title, each in runs.items()}, against)
    return Comparison(by_method(_runs_in(runs)), against)


def open_run(path: PathLike) -> Run:
    """Open a run folder, finished or not. This needs no torch.

    Parameters
    ----------
    path : path
        A folder that training, `add` or `import` wrote.

    Returns
    -------
    Run

    Examples
    --------
    >>> open_run(discover(features, k=3, epochs=1).path).finished
    True
    """
    return Run(path)


def load_model(path: PathLike, *, device: str = "auto", backbone: str = "", weights: PathLike = "") -> Model:
    """Load a .gcd file, which `Review.export` or `gcd-explorer export` wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : path
    device : "auto", "cpu", "mps", "cuda" or "cuda:N"
    backbone, weights : optional
        The folder or the file, if the run had a local one. A model file holds no path.

    Returns
    -------
    Model

    Examples
    --------
    >>> Review(discover(features, labels=labels, k=3)).export("pets.gcd")
    0
    >>> load_model("pets.gcd").names
    ['cat', 'dog', 'new 1']
    """
    return Model(*read_model(Path(path).expanduser(), {"backbone": backbone, "weights": weights}), device)


def verdicts(run: Run | PathLike, epoch: int | None = None) -> pd.DataFrame:
    """Say what became of each true class, and why. The run needs true classes, as a benchmark has.

    Parameters
    ----------
    run : Run or path
    epoch : int, default the last

    Returns
    -------
    DataFrame with a row per class
        `class`, `kind`, `images` and `accuracy`; the `verdict` (found, split, merged or absorbed), `with` what and
        `since` which epoch; a linear probe's F1 as `probe_before` and `probe_after`; what to `mend`; and a `sentence`.

    Examples
    --------
    >>> run = discover(features, labels=np.repeat(["ant", "bee", "fly"], 20), known_classes=1, epochs=1)
    >>> verdicts(run)["verdict"].tolist()
    ['found', 'found', 'found']
    """
    return analysis.table(run if isinstance(run, Run) else Run(run), epoch).reset_index(drop=True)


def predict(
    run: Run | PathLike,
    images: Any,
    *,
    boxes: PathLike | None = None,
    box_threshold: float | None = None,
    table: PathLike | None = None,
    confounder: str | None = None,
    method: Any = None,
    device: str = "auto",
    progress: Progress = silent,
    encoding: str | None = None,
    image_column: str | None = None,
    table_folder: Iterable[str] | str = (),
) -> pd.DataFrame:
    """Sort new images into a finished run's categories, under the names that the user gave them.

    Parameters
    ----------
    run : Run or path
    images : anything that `discover` takes, such as features of shape (m, width)
    boxes, box_threshold, encoding, image_column, table_folder : optional
        These are as for `discover`. The threshold, the encoding and the column are the run's own unless they are given.
    table : path, optional
        A table of the images' own columns, such as their site. It gives no labels.
    confounder : str, optional
        Where these images have the values of the run's confounder, if not under the same name.
    method : class or "FILE.py:Class", optional
        The run's method, if it is your own.
    device : "auto", "cpu", "mps", "cuda" or "cuda:N"
    progress : callable, optional
        It is called as for `discover`.

    Returns
    -------
    DataFrame of m rows, with `image`, `category`, `kind`, `labelled`, `score`, `fits_nothing` and `confidence`
        The images' own columns follow.

    Examples
    --------
    >>> predict(discover(features, labels=labels, k=3, epochs=1), np.eye(2, 16))["category"].tolist()
    ['cat', 'dog']
    """
    opened = _with_model(run)
    from gcd_core.workflows import predict as workflow

    reading = _reading(confounder, encoding, image_column, table_folder)
    dataset = read_batch(opened, images, Batch(boxes, box_threshold, table, **reading), progress)
    if dataset.frames:
        log.warning("\n".join(dataset.reading))
    result = workflow.predict(opened, dataset, method, device, progress)
    return result if dataset.rows is None else lined_up(result, dataset.rows)


def add(
    run: Run | PathLike,
    images: Any,
    out: PathLike | None = None,
    *,
    boxes: PathLike | None = None,
    box_threshold: float | None = None,
    table: PathLike | None = None,
    confounder: str | None = None,
    method: Any = None,
    device: str = "auto",
    progress: Progress = silent,
    encoding: str | None = None,
    image_column: str | None = None,
    table_folder: Iterable[str] | str = (),
) -> Run:
    """Make a new run that has the images of `run`, as they are sorted now, and a batch of new images.

    Each new image joins a category, or forms a new category with other images that fit none.

    Parameters
    ----------
    run : Run or path
        A finished run, which is not changed.
    images : anything that `discover` takes
    out : path, optional
        The new run's folder. Without one, the run lasts until Python exits.
    boxes, box_threshold, table, confounder, method, device, progress, encoding, image_column, table_folder : optional
        These are as for `predict`.

    Returns
    -------
    Run
        The new run.

    Examples
    --------
    >>> add(discover(features, labels=labels, k=3, epochs=1), np.eye(2, 16)).predictions()["category"][60:].tolist()
    ['cat', 'dog']
    """
    opened = _with_model(run)
    from gcd_core.workflows import adding

    reading = _reading(confounder, encoding, image_column, table_folder)
    batch = read_batch(opened, images, Batch(boxes, box_threshold, table, **reading), progress)
    with running_job():
        return _checked(adding.add(opened, batch, _folder(out).expanduser(), method, device, progress))


def train_on(
    read: Callable[[], Dataset],
    overrides: Mapping[str, Any],
    out: Path,
    progress: Progress,
    on_epoch: OnEpoch | None = None,
) -> Run:
    from gcd_core.learn.registry import resolve
    from gcd_core.workflows.adding import start_from_model
    from gcd_core.workflows.train import train

    resolve(overrides)  # A mistyped setting should not wait for the images to be read.
    dataset = read()
    with running_job():
        if "model" in dataset.origin:
            return _checked(start_from_model(dataset, overrides, out.expanduser(), progress))
        return _checked(
            train(dataset, resolve(overrides, dataset.suggested), out.expanduser(), progress, on_epoch).path
        )


def sweep_on(
    read: Callable[[Mapping[str, Any]], Dataset],
    cells: list[dict[str, Any]],
    out: Path,
    progress: Progress,
    on_epoch: OnEpoch | None = None,
) -> Sweep:
    from gcd_core.workflows.sweep import run_sweep

    with running_job():
        return run_sweep(read, cells, out.expanduser(), progress, on_epoch)


def _read(source: Source, listing: Listing | None, out: Path, progress: Progress) -> Dataset:
    dataset = corrections.load_to_sort(source, progress, out.expanduser(), listing)
    log.warning("\n".join(dataset.reading))
    return dataset


def _reading(confounder: str | None, encoding: str | None, image_column: object, folders: Any) -> dict[str, Any]:
    column, folders = None if image_column is None else str(image_column), tuple(map(str, _listed(folders)))
    return {"confounder": confounder, "encoding": encoding, "image_column": column, "table_folder": folders}


def _checked(folder: Path) -> Run:
    run = Run(folder)
    if moved := run.finished and run.summary.get("sites_moved"):
        name = run.manifest.origin["confounder"]
        log.warning("Removed the effect of '%s', which was %.0f%% of the features' variance.", name, 100 * moved)
    if run.settings["record"] == "full" and (warning := columns.warning(run)):
        log.warning("Warning: %s", warning)
    return run


def _with_model(run: Run | PathLike) -> Run:
    opened = run if isinstance(run, Run) else Run(run)
    opened.require_model()
    return opened


def _runs_in(given: Any) -> list[Run]:
    """A sweep stands for its finished runs."""
    if isinstance(given, Run):
        return [given]
    if isinstance(given, Sweep):
        return [Run(given.run_folder(cell)) for cell in given.results.get("cell", [])]
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        return _runs_in(Sweep(path) if (path / SWEEP).exists() else Run(path))
    if not isinstance(given, Iterable):
        raise GCDError(f"{given!r} is not a run or a sweep. Give those, or their folders.")
    return [run for each in given for run in _runs_in(each)]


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
