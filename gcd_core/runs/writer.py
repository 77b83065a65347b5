"""Claim a run folder and write what does not change from epoch to epoch."""

import json
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from filelock import FileLock, Timeout
from joblib import cpu_count

from gcd_core.cluster.geometry import even_sample
from gcd_core.cluster.model import CategoryModel
from gcd_core.data import images
from gcd_core.data.crops import Crop
from gcd_core.data.dataset import Dataset, Item, extras_of
from gcd_core.errors import GCDError, option
from gcd_core.runs import format as layout
from gcd_core.runs.folder import Training
from gcd_core.runs.reader import Run
from gcd_core.settings import stored
from gcd_core.settings.catalogue import MethodInfo
from gcd_core.settings.schema import Settings
from gcd_core.support.files import digest, write_bytes, write_json
from gcd_core.support.progress import Progress
from gcd_core.support.release import __version__

Methods = Mapping[str, MethodInfo]

NO_WEIGHTS = safetensors.numpy.save({})
"""The weights file of a model that trained nothing."""
_LARGE_THUMBNAILS_UP_TO = 6_000


@contextmanager
def claim(folder: Path, dataset: Dataset, settings: Settings, methods: Methods) -> Iterator[Settings]:
    """Hold the folder, which must be new, empty or this same run's, and yield the settings to go on with."""
    check_place(folder, dataset, layout.MANIFEST)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock", timeout=0)
        lock.acquire()
    except Timeout as error:
        raise GCDError(
            f"Another process is training in {folder}. Wait for it, or choose another {option('out')}."
        ) from error
    except OSError as error:
        raise GCDError(f"Could not create {folder}: {error.strerror}. Choose another {option('out')}.") from error
    try:
        if (folder / layout.MANIFEST).exists():
            run = Run(folder)
            settings = _resumed(run, dataset, settings)
            check_same_code(folder, run.manifest.methods, methods)
        for leftover in folder.rglob(".*.partial"):
            leftover.unlink()
        yield settings
    finally:
        lock.release()


def describe(
    folder: Path,
    dataset: Dataset,
    settings: Settings,
    kind: layout.Input,
    notes: list[str],
    progress: Progress,
    methods: Methods,
) -> None:
    """Write the manifest, the table of images and the thumbnails, unless they are there."""
    if not (folder / layout.MANIFEST).exists():
        manifest = layout.Manifest(
            version=__version__,
            id=run_id(dataset, settings.as_dict()),
            settings=settings.as_dict(),
            chosen=sorted(settings.chosen),
            methods=dict(methods),
            input=kind,
            origin=dataset.origin,
            fingerprint=dataset.fingerprint,
            images=len(dataset),
            known=dataset.known,
            classes=dataset.classes,
            old=len(dataset.old),
            notes=[*dataset.warnings, *notes],
            reading=dataset.reading,
            account=dataset.counts,
            rendering=dataset.rendering,
            skipped=dataset.skipped,
            excluded=dataset.excluded,
            added=dataset.added,
            added_files=dataset.added_files,
        )
        write_json(folder / layout.MANIFEST, manifest.model_dump(mode="json"))
    if dataset.corrections is not None and not (folder / layout.CORRECTIONS).exists():
        write_json(folder / layout.CORRECTIONS, dataset.corrections)
    if not (folder / layout.IMAGES).exists():
        table = dataset.table().assign(
            mapped=np.isin(np.arange(len(dataset)), even_sample(len(dataset), settings.map_points)),
            path=[_path_of(item) for item in dataset.items],
            deep=[item.deep for item in dataset.items],
        )
        _write_table(folder / layout.IMAGES, table)
    if dataset.frames and not (folder / layout.FRAMES).exists():
        _write_table(folder / layout.FRAMES, dataset.frame_table())
    if dataset.rows is not None and not (folder / layout.ROWS).exists():
        _write_table(folder / layout.ROWS, dataset.rows, index=True)
    has_pictures = all(item.thumbnail or item.source is not None for item in dataset.items)
    if settings.record == "full" and has_pictures and not (folder / layout.THUMBNAILS).exists():
        _write_table(folder / layout.THUMBNAILS, pd.DataFrame({"webp": _thumbnails(dataset, settings, progress)}))


def write_model(folder: Path, model: CategoryModel, weights: bytes | None, training: Training | None = None) -> None:
    """Every model is written here. `training` is for a network that the run's manifest does not describe."""
    if weights is not None:
        write_bytes(folder / layout.MODEL, weights)
    model.save(folder)
    if training is not None:
        write_json(folder / layout.TRAINING, training._asdict() | {"labels": training.labels.tolist()})


def run_id(dataset: Dataset, settings: dict[str, Any]) -> str:
    names = [f"{item.name}\0{item.truth}\0" for item in dataset.items]
    if dataset.rows is not None:  # Its results line up with the input, so the order is part of it.
        names += map(str, dataset.rows.itertuples())
    if "confounder" in dataset.origin and dataset.training.sites is not None:
        names += list(dataset.training.sites)
    return digest(json.dumps({**settings, "device": None}, sort_keys=True), dataset.fingerprint, *names)


def check_place(folder: Path, dataset: Dataset, manifest: str) -> None:
    """Refuse a folder that holds a user's files, or lies among their images."""
    if folder.is_file():
        raise GCDError(f"{folder} is a file. Give {option('out')} a folder.")
    if folder.is_dir() and not (folder / manifest).exists() and any(folder.glob("[!.]*")):
        raise GCDError(f"{folder} already holds other files. Give {option('out')} a new or empty folder.")
    data = Path(dataset.origin["data"])
    if data.is_absolute() and folder.resolve().is_relative_to(data.resolve()):
        raise GCDError(
            f"{folder} is inside the image folder, which is never changed. Give {option('out')} a place beside it."
        )


def check_same_code(folder: Path, before: Methods, now: Methods) -> None:
    """Results of a user's method must not pass for those of its next version."""
    for name in before.keys() & now.keys():
        if before[name].code != now[name].code:
            raise GCDError(
                f"{folder} was made with other code for {name}, and was left as it is. Choose another {option('out')}."
            )


def _resumed(run: Run, dataset: Dataset, settings: Settings) -> Settings:
    cause = stored.difference(run.settings, run.manifest.chosen, settings)
    if run.manifest.id != run_id(dataset, run.settings):
        cause = "its images, boxes, labels or confounder differ"
    elif run.manifest.rendering.channels != dataset.rendering.channels:
        cause = "its channels differ"
    elif run.manifest.format > 2:  # Earlier formats read some columns in another way.
        cause = cause or _changed_input(run, dataset)
    if cause:
        raise GCDError(
            f"{run.path} holds a different run ({cause}) and was left as it is. Choose another {option('out')}."
        )
    return stored.kept(run.settings, settings)


def _changed_input(run: Run, dataset: Dataset) -> str | None:
    """How the frames or the user's columns differ. They do not change the categories, but they change the counts."""
    pairs = [(run.extras, extras_of(dataset.items), run.index)] if run.has(layout.IMAGES) else []
    if run.has(layout.FRAMES):
        had, has = set(run.frame_table["source"]), [frame.name for frame in dataset.frames]
        if strangers := had.symmetric_difference(has):
            return f"{'it has' if min(strangers) in had else 'it lacks'} the frame {min(strangers)}"
        for frame, state in zip(dataset.frames, run.frame_table["state"], strict=True):
            if frame.state != state:
                return f"the frame {frame.name} was {state}, and is now {frame.state}"
        pairs.append((run.frame_extras, extras_of(dataset.frames), pd.Index(has)))
    for before, now, names in pairs:
        before, now = before.align(now, fill_value="")
        for row, column in np.argwhere((before != now).to_numpy())[:1]:
            was, has_now = before.iat[row, column], now.iat[row, column]
            return f"'{now.columns[column]}' of {names[row]} was '{was}', and is now '{has_now}'"
    return None


def _path_of(item: Item) -> bytes:
    path = item.source.path if isinstance(item.source, Crop) else item.source
    return os.fsencode(path.absolute()) if isinstance(path, Path) else b""


def _thumbnails(dataset: Dataset, settings: Settings, progress: Progress) -> list[bytes]:
    items, rendering = dataset.items, dataset.rendering.changed(scaling=settings.scaling)
    side = 96 if len(items) <= _LARGE_THUMBNAILS_UP_TO else 64

    def thumbnail_of(item: Item) -> bytes:
        if item.thumbnail:
            return item.thumbnail
        assert item.source is not None
        return images.thumbnail(item.source, side, rendering)

    made = []
    with ThreadPoolExecutor(cpu_count()) as pool:
        for thumbnail in pool.map(thumbnail_of, items):
            made.append(thumbnail)
            progress("Making thumbnails", len(made), len(items))
    return made


def _write_table(path: Path, table: pd.DataFrame, index: bool = False) -> None:
    write_bytes(path, table.to_parquet(compression="zstd", index=index))
