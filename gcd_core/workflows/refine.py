"""Fit a run's space and categories again, from all that a person has said. Nothing trains."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from PIL.Image import Image

from gcd_core.cluster.geometry import unit
from gcd_core.cluster.model import GEOMETRY, CategoryModel
from gcd_core.cluster.params import Params
from gcd_core.data import columns, images
from gcd_core.data.dataset import TrainingSet
from gcd_core.data.planes import Planes
from gcd_core.data.sequences import find_sequences
from gcd_core.errors import GCDError
from gcd_core.learn.backbone.devices import choose_device, explaining_memory
from gcd_core.learn.backbone.views import CROP
from gcd_core.learn.encoders import build_encoder
from gcd_core.learn.fitting import fit_frozen
from gcd_core.learn.registry import Recipe, resolve
from gcd_core.review.refining import fit_to_answers
from gcd_core.runs import format as layout
from gcd_core.runs.folder import Training
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run
from gcd_core.runs.writer import NO_WEIGHTS, write_model
from gcd_core.settings import catalogue, stored
from gcd_core.support.cache_budget import running_job
from gcd_core.support.files import writing
from gcd_core.support.progress import Progress

_CACHED = ("backbone", "weights", "image_size", "framing", "scaling", "int8", "cache_gb", "seed", "views")
"""The settings that decide what is in the cache, and the seed."""


@contextmanager
def retrained(run: Run, device: str, progress: Progress) -> Iterator[str]:
    """Fit a new model, and yield the name of its folder, for the step that adopts it."""
    if run.manifest.input not in ("images", "vectors"):
        raise GCDError(f"The run {run.path} was imported, so there is nothing to retrain. Answers still spread.")
    if run.is_preview:
        raise GCDError(f"The run {run.folder} is still training. Refine it when it has finished. Answers still spread.")
    lock = FileLock(run.path / ".refine.lock", timeout=0)
    with writing(run.path), running_job():
        try:
            lock.acquire()
        except Timeout as error:
            raise GCDError(f"The run {run.path} is being refined already. Wait for that to finish.") from error
        try:
            _drop_unused(run)
            _train(run, folder := run.model_folder(uuid.uuid4().hex), device, progress)
            yield folder.name
        finally:
            lock.release()


def _drop_unused(run: Run) -> None:
    """Retrainings that were interrupted, or undone for good. Those of an earlier format stay with their log."""
    log = run.store.read()
    used = {step.get("folder") for step in (*log.edits, *log.undone)}
    for folder in (run.path / layout.REFINED).glob("[0-9a-f]" * 32):
        if folder.name not in used and ((folder / GEOMETRY).exists() or not (folder / layout.TRAINING).exists()):
            shutil.rmtree(folder, ignore_errors=True)


def _train(run: Run, folder: Path, device: str, progress: Progress) -> None:
    recipe, chosen, state = _recipe(run, device), choose_device(device), run.state

    def fit(labels: np.ndarray) -> CategoryModel:
        encoder, _ = build_encoder(_training_set(run, labels), recipe.settings, chosen, progress)
        with explaining_memory(chosen):
            encoder.start()
            progress("Sorting the images again", 0, 1)
            return fit_frozen(encoder, "auto")

    before = run.store.model(state.refinement)
    model = fit_to_answers(state, before, fit)
    model = replace(model, site_effects=model.site_effects or before.site_effects)  # Stored vectors have none left.
    write_model(folder, model, NO_WEIGHTS, Training(recipe.settings.as_dict(), model.labels, model.k))


def _recipe(run: Run, device: str) -> Recipe:
    """The default method, untrained, on the features that the run has cached."""
    before, method = stored.BEFORE | run.settings, catalogue.DEFAULT_METHOD
    names = [*_CACHED, *(Params.model_fields.keys() - {"k"} if run.method == method else ())]
    values: dict[str, Any] = {name: before[name] for name in names if name in before}
    if values["views"] == "fresh":  # It works from the cache.
        del values["views"]
    return resolve({**values, "method": method, "epochs": 0, "record": "final", "device": device})


def _training_set(run: Run, labels: np.ndarray) -> TrainingSet:
    contents, name = run.images["content"].tolist(), run.manifest.origin.get("confounder")
    sites = None if name is None else columns.sites(run.extras, run.paths, name)
    sequences = find_sequences(run.extras, run.images.get("capture_time", [""] * len(labels)), sites)
    if run.manifest.input == "vectors":
        vectors = run.model.features if run.model.by_position else unit(run.model.features)
        return TrainingSet([None] * len(labels), contents, labels, vectors[:, None], sequences=sequences)
    originals = Originals(run)
    sources = [partial(_original, run, originals, row) for row in range(len(labels))]
    deep = frozenset(run.images["content"][run.images["deep"]]) if "deep" in run.images else frozenset()
    return TrainingSet(sources, contents, labels, None, deep, sites, sequences, run.rendering)


def _original(run: Run, originals: Originals, row: int) -> Image | Planes:
    """Called only for an image that the cache lacks."""
    if (source := originals.find(row)) is None:
        raise GCDError(
            f"The image {run.images['image'].iat[row]} is not in the cache, and no longer where the run found it. "
            "Say where the images are with `locate`. Answers still spread without that."
        )
    return images.decode(source, 2 * round(run.settings["image_size"] / CROP))
