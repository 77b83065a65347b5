"""From a dataset and a recipe to a finished run folder."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from gcd_core.analysis.shortcuts import probe_rows
from gcd_core.cluster.select_k import KEstimate
from gcd_core.data.dataset import Dataset
from gcd_core.learn import fitting, inference
from gcd_core.learn.backbone import devices, weights
from gcd_core.learn.encoders import Encoder, build_encoder, without_sites
from gcd_core.learn.methods.auto import Auto
from gcd_core.learn.methods.base import Method
from gcd_core.learn.registry import Recipe
from gcd_core.learn.trainer import model_state, serialised
from gcd_core.runs import format as layout
from gcd_core.runs import writer
from gcd_core.runs.reader import Run
from gcd_core.support.files import write_arrays
from gcd_core.support.progress import OnEpoch, Progress
from gcd_core.workflows import preview
from gcd_core.workflows.record import Recorder, record_untrained

log = logging.getLogger(__name__)


def train(dataset: Dataset, recipe: Recipe, folder: Path, progress: Progress, on_epoch: OnEpoch | None = None) -> Run:
    """Train a run. Under torchrun, rank 0 trains and the others help it through the trunk pass."""
    with devices.all_ranks():
        if devices.rank_and_count()[0] == 0:
            train_alone(dataset, recipe, folder, progress, on_epoch)
        else:
            device = devices.choose_device(recipe.settings.device)
            encoder, _ = build_encoder(dataset.training, recipe.settings, device, progress)
            encoder.start()
            encoder.other_features()
            encoder.prepare(k=2, patched=False)
    return Run(folder)


def train_alone(
    dataset: Dataset, recipe: Recipe, folder: Path, progress: Progress, on_epoch: OnEpoch | None = None
) -> Run:
    """Train into `folder`, or carry on there if this same run was interrupted."""
    recipe.check(dataset)
    with writer.claim(folder, dataset, recipe.settings, recipe.outside_methods) as settings:
        if not (folder / layout.SUMMARY).exists():
            _train(dataset, recipe.using(settings), folder, progress, on_epoch)
        (folder / layout.STATE).unlink(missing_ok=True)
    return Run(folder)


def _train(dataset: Dataset, recipe: Recipe, folder: Path, progress: Progress, on_epoch: OnEpoch | None) -> None:
    device = devices.choose_device(recipe.settings.device)
    encoder, notes = build_encoder(dataset.training, recipe.settings, device, progress)
    trained, notes = without_sites(encoder), [*recipe.notes, *notes]
    if (dataset.labels >= 0).all():
        notes.append("Every image has a label, so this run looks for mistakes in them, and can sort new images.")
    for note in notes:
        log.warning(note)
    kind: layout.Input = "vectors" if encoder.backbone is None else "images"
    writer.describe(folder, dataset, recipe.settings, kind, notes, progress, recipe.outside_methods)
    with devices.explaining_memory(device):
        if preview.is_worth_it(trained):
            preview.make(folder, dataset, encoder, progress)
            log.warning(f"A preview can be opened and reviewed now, while the run goes on: {folder}")
        run, frozen = Run(folder), None
        earlier = KEstimate(run.k, run.k_evidence.to_dict("records")) if run.has(layout.CATEGORIES) else None
        if issubclass(recipe.method, Auto):
            encoder.start()
            frozen = fitting.fit_frozen(encoder, recipe.settings.k)
            if not recipe.settings.epochs or (earlier or frozen).k == 1:  # One category leaves nothing to train.
                record_untrained(folder, dataset, frozen, "communities of the frozen features", on_epoch)
                return
        fit = fitting.Fit(trained, recipe, folder / layout.STATE, progress, earlier, frozen)
        recorder = Recorder(folder, dataset, fit.estimate, resume_at=fit.first)
        for epoch in fit.epochs():
            recorder.record(epoch.number, epoch.readout, epoch.logged, epoch.round)
            if on_epoch and not epoch.number % 1:
                on_epoch(recorder.numbers)
        finish(recorder, trained, fit.method, model_state(trained.tuned(), fit.method), epoch.readout.embedding)


def finish(recorder: Recorder, encoder: Encoder, method: Method, state: weights.State, embedding: np.ndarray) -> None:
    """Write a trained model, with what the shortcuts page shows of a classifier."""
    if not recorder.full:
        recorder.finish(recorder.plain_model(embedding), method.rule)
        return
    is_classifier = method.probabilities(encoder.frozen[:2]) is not None
    if is_classifier and encoder.backbone is not None and encoder.site_effects is None:
        run = recorder.run
        seen = inference.probe(encoder, weights.below(state, "backbone."), method, recorder.k, probe_rows(run))
        write_arrays(run.path / layout.PROBES, asdict(replace(seen, category=recorder.category_of[seen.category])))
    model = inference.model_of(encoder, method, recorder.category, recorder.category_of, embedding)
    recorder.finish(model, method.rule, serialised(state))
