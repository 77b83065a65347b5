"""Retrain a run on all that a person has said. The result is one more step in its log."""

import shutil
import uuid
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from PIL.Image import Image

from gcd_core.cluster.geometry import quantise
from gcd_core.cluster.matching import name_clusters
from gcd_core.data import images
from gcd_core.data.dataset import TrainingSet
from gcd_core.errors import GCDError
from gcd_core.learn.backbone.devices import choose_device, explaining_memory
from gcd_core.learn.encoders import build_encoder
from gcd_core.learn.fitting import Fit
from gcd_core.learn.recipe import Recipe, resolve
from gcd_core.learn.trainer import model_state, write_tensors
from gcd_core.runs import format as layout
from gcd_core.runs.model import Training
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run
from gcd_core.settings import stored
from gcd_core.support.cache_budget import running_job
from gcd_core.support.progress import Progress

_AS_BEFORE = ("backbone", "weights", "image_size", "framing", "scaling", "int8", "cache_gb", "seed")
"""The settings that decide what is in the cache, and the seed."""
_IF_CHOSEN = ("epochs", "batch_size", "hidden", "blocks", "least_steps", "most_steps", "duplicates", "weighing")


def refine(run: Run, device: str, progress: Progress) -> None:
    """Answers that arrive meanwhile are kept, and spread over the new model."""
    if run.manifest.input not in ("images", "vectors"):
        raise GCDError(f"The run {run.path} was imported, so there is nothing to retrain. Answers still spread.")
    if run.is_preview:
        raise GCDError(f"The run {run.folder} is still training. Refine it when it has finished. Answers still spread.")
    try:
        with FileLock(run.path / ".refine.lock", timeout=0), running_job():
            _drop_unused(run)
            folder = run.path / layout.REFINED / uuid.uuid4().hex
            _train(run, folder, device, progress)
            run.edits.add("refine", folder=folder.name, heirs=_heirs(run, folder.name))
    except Timeout as error:
        raise GCDError(f"The run {run.path} is being refined already. Wait for that to finish.") from error


def _heirs(run: Run, refinement: str) -> dict[str, str]:
    """For each new cluster whose images mostly have one name now, an image that stands for that name.

    Retraining often cuts a piece off a named category, and its images should not lose their name for that.
    """
    ledger, model = run.edits.replay(), run.model_after(refinement)
    now, heirs = run.spread(ledger).category, {}
    for cluster in range(model.training.labels.max() + 1, model.category.max() + 1):
        counts = np.bincount(now[model.category == cluster], minlength=1)
        speakers = np.flatnonzero(ledger.lessons == counts.argmax())
        if len(speakers) and counts.max() > counts.sum() / 2:
            heirs[str(cluster)] = ledger.images[speakers[0]]
    return heirs


def _drop_unused(run: Run) -> None:
    """Retrainings that were undone or interrupted."""
    used = {edit["folder"] for edit in run.edits.entries() if edit["action"] == "refine"}
    for folder in (run.path / layout.REFINED).glob("[0-9a-f]" * 32):
        if folder.name not in used:
            shutil.rmtree(folder, ignore_errors=True)


def _train(run: Run, folder: Path, device: str, progress: Progress) -> None:
    lessons = run.edits.replay().lessons
    labels = np.where(lessons >= 0, np.searchsorted(np.unique(lessons[lessons >= 0]), lessons), -1)
    recipe, chosen = _recipe(run, device), choose_device(device)
    encoder, _ = build_encoder(_training_set(run, labels), recipe.settings, chosen, progress)
    with explaining_memory(chosen):
        fit = Fit(encoder, recipe, folder / layout.STATE, progress)
        *_, last = fit.epochs()
    clusters, k, engine = last.readout.clusters, fit.estimate.k, fit.method.discoverer
    category = np.where(labels >= 0, labels, name_clusters(clusters, labels, k, None)[clusters])
    assert engine is not None
    engine.settle(category)
    write_tensors(folder / layout.MODEL, model_state(encoder.tuned(), fit.method))
    layout.write_arrays(folder / layout.DISCOVERER, engine.to_arrays())
    layout.write_arrays(folder / layout.EMBEDDING, {"vectors": quantise(last.readout.embedding), "category": category})
    Training(recipe.settings.as_dict(), labels, k).write(folder)
    (folder / layout.STATE).unlink(missing_ok=True)


def _recipe(run: Run, device: str) -> Recipe:
    """Always `auto`, which takes any number of labels, on the run's own backbones."""
    before = stored.BEFORE | run.settings
    values: dict[str, Any] = {name: before[name] for name in _AS_BEFORE}
    if before["preset"] != "paper" and before["epochs"]:
        values |= {name: before[name] for name in _IF_CHOSEN if name in (run.manifest.chosen or ())}
    if isinstance(before["views"], int):
        values["views"] = before["views"]
    return resolve({**values, "method": "auto", "record": "final", "device": device})


def _training_set(run: Run, labels: np.ndarray) -> TrainingSet:
    contents = run.images["content"].tolist()
    if run.manifest.input == "vectors":
        return TrainingSet([None] * len(labels), contents, labels, run.features[:, None])
    originals = Originals(run)
    sources = [partial(_original, run, originals, row) for row in range(len(labels))]
    deep = frozenset(run.images["content"][run.images["deep"]]) if "deep" in run.images else frozenset()
    return TrainingSet(sources, contents, labels, None, deep)


def _original(run: Run, originals: Originals, row: int) -> Image:
    """Called only for an image that the cache lacks."""
    if (source := originals.find(row)) is None:
        raise GCDError(
            f"The image {run.images['image'].iat[row]} is not in the cache, and no longer where the run found it. "
            "Put the images back to refine. Answers still spread without that."
        )
    return images.load(source, 2 * run.settings["image_size"], run.settings.get("scaling", "bits"))
