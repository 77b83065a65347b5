"""Read a batch for a run, and give its columns and sites the run's names."""

import logging
from collections import Counter
from typing import Any

from gcd_core.data import columns
from gcd_core.data.batch import Batch, read_images
from gcd_core.data.dataset import Dataset, extras_of, path_of
from gcd_core.data.source import warn_of_missing_sites
from gcd_core.errors import GCDError, option
from gcd_core.runs.reader import Run
from gcd_core.support.labels import folded
from gcd_core.support.progress import Progress

log = logging.getLogger(__name__)


def read_batch(run: Run, images: Any, batch: Batch, progress: Progress) -> Dataset:
    """New images, with their values of the run's confounder. The batch's `confounder` is another name for those."""
    ignored = run.manifest.origin.get("confounder")
    if batch.confounder is not None and ignored is None:
        raise GCDError(
            f"The run {run.path} ignores no column, so its categories cannot. Train with {option('confounder')}."
        )
    ((depth, _),) = Counter(path.count("/") for path in run.paths).most_common(1)
    dataset = read_images(images, progress, run.rendering, batch.read_like(run.manifest.origin), depth, run.state.names)
    if batch.boxes is None and len(run.frame_table):
        log.warning(
            f"Warning: the run sorted boxes, and these are whole images. Give {option('boxes')}, unless they are crops."
        )
    spelling = {folded(name): name for name in [*run.extras, *run.frame_extras]}
    for item in (*dataset.items, *dataset.frames):
        item.extras = {spelling.get(folded(name), name): value for name, value in item.extras.items()}
    if ignored is not None:
        _give_sites(dataset, columns.find(run.extras, ignored) or ignored, batch)
    return dataset


def _give_sites(dataset: Dataset, name: str, batch: Batch) -> None:
    """Write each image's and each frame's site into the column `name`."""
    items = [*dataset.items, *dataset.frames]
    given, extras, values = batch.confounder or name, extras_of(items), [""] * len(items)
    if batch.confounder or batch.table or columns.find(extras, given) or columns.folder_level(given) is not None:
        values = columns.values(extras, list(map(path_of, items)), given, "confounder")
    if columns.find(extras, given) is None:
        dataset.inferred = [name]
    if not any(values):
        values = [f"batch {dataset.fingerprint[:6]}"] * len(items)
        log.warning(
            f"Warning: '{name}' is not given for these images, so they count as one new value of it. "
            f"If they have several, give {option('table')} or {option('confounder')}."
        )
    for item, value in zip(items, values, strict=True):
        item.extras[name] = value
    dataset.origin["confounder"] = name
    warn_of_missing_sites(dataset, name, values[: len(dataset)])
