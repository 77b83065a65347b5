"""Make a run from what was learned before: of a run's images and a new batch, or of a model file and new images.

The new run never reads the other run or the file again.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gcd_core.cluster.arrivals import sort_arrivals
from gcd_core.cluster.geometry import majority, typical_rows, unit
from gcd_core.cluster.model import CategoryModel, Encoded
from gcd_core.cluster.outcomes import Readout
from gcd_core.cluster.select_k import KEstimate
from gcd_core.data.dataset import Dataset, Listing, codes
from gcd_core.errors import GCDError, option
from gcd_core.learn import registry
from gcd_core.learn.inference import Inference
from gcd_core.review.edits import put, transfer, with_names
from gcd_core.review.labels import ReviewState
from gcd_core.review.naming import NAME_LIST
from gcd_core.review.placing import Placer
from gcd_core.runs import format as layout
from gcd_core.runs import writer
from gcd_core.runs.learned import Learned
from gcd_core.runs.reader import Run
from gcd_core.settings import catalogue
from gcd_core.settings.schema import Settings
from gcd_core.support.files import write_bytes, write_json
from gcd_core.support.labels import FITS_NOTHING, is_placeholder, more_placeholders
from gcd_core.support.progress import Progress
from gcd_core.workflows import joining
from gcd_core.workflows.models import read_model
from gcd_core.workflows.record import Recorder


def add(run: Run, batch: Dataset, folder: Path, method: object, device: str, progress: Progress) -> Path:
    """The earlier images keep their categories. A photo that the run has already, or has excluded, is left out."""
    writer.check_place(folder, batch, layout.MANIFEST)
    state = run.state
    if state.excluded.all():
        raise GCDError(f"Every image of {run.path} is excluded, so there is nothing to add to. Undo that first.")
    joined, learned, proposed = joining.join(run, state, batch), Learned.of(run, state), 0
    fresh, method = (
        Dataset(Listing(joined.fresh, rendering=batch.rendering), batch.origin),
        method if learned.training.settings["method"] == run.method else None,
    )
    if len(fresh):
        model, state, proposed = _with_batch(learned, fresh, method, device, progress)
    else:
        model = learned.placer.model.reviewed(state.category)
    items = [*joined.earlier, *fresh.items]
    for item, index in zip(items, model.category, strict=True):
        item.earlier = state.names[index]
        item.label = item.label and item.earlier
    dataset = joining.dataset_of(joined, run, state, batch)
    place = {item.name: at for at, item in enumerate(items)}
    model = model.take(np.array([place[item.name] for item in dataset.items]))
    start = _start(state, model, dataset)

    own = registry.of_run(learned.training.settings, method)
    settings = _settings(own, model, run.settings["map_points"])
    note = (
        f"This run is {run.path.resolve().name} with {len(fresh):,} more images. New categories among them: {proposed}."
    )
    with writer.claim(folder, dataset, settings, own.outside_methods):
        if (folder / layout.SUMMARY).exists():
            if _said(Run(folder).store.start, run.index) != _said(start, run.index):
                raise GCDError(
                    f"{folder} was made before the latest steps in {run.path}. Choose another {option('out')}."
                )
            return folder
        writer.describe(folder, dataset, settings, run.manifest.input, [note], progress, own.outside_methods)
        if run.has(NAME_LIST):
            write_bytes(folder / NAME_LIST, (run.path / NAME_LIST).read_bytes())
        if disputed := run.store.disputes():
            write_json(folder / layout.DISPUTES, disputed)
        _finish(folder, dataset, learned, model, start)
    return folder


def start_from_model(dataset: Dataset, overrides: Mapping[str, Any], folder: Path, progress: Progress) -> Path:
    """A run of these images alone, sorted into a model file's names, or into new categories if they fit none."""
    learned, _ = read_model(file := Path(dataset.origin["model"]), dict(overrides))
    for name in overrides.keys() - {"backbone", "weights", "device"}:
        if (name, overrides[name]) != ("method", catalogue.DEFAULT_METHOD):
            raise GCDError(f"A model file has its own settings, and nothing is trained. Leave out {option(name)}.")
    if "confounder" in dataset.origin and learned.placer.model.site_effects is None:
        raise GCDError(
            f"{file} was fitted without ignoring any site, so it cannot ignore these. "
            f"Leave out {option('confounder')}, and give {option('class_level', 0)} if the folders are places."
        )
    if "channels" in dataset.origin:
        raise GCDError(f"A model file has its own choice of channels. Leave out {option('channels')}.")
    dataset.rendering = learned.rendering
    writer.check_place(folder, dataset, layout.MANIFEST)
    model, state, proposed = _with_batch(learned, dataset, None, overrides.get("device", "auto"), progress)
    model = model.take(np.arange(len(learned.placer.state.images), len(model.category)))
    for item, index in zip(dataset.items, model.category, strict=True):
        item.earlier = state.names[index]

    own = registry.of_run(learned.training.settings)
    settings = _settings(own, model, own.settings.map_points)
    note = f"The names are those of {file.name}. New categories beside them: {proposed}."
    with writer.claim(folder, dataset, settings, own.outside_methods):
        if (folder / layout.SUMMARY).exists():
            first = Run(folder).store.start
            if first.name_of(np.arange(len(dataset))) != [item.earlier for item in dataset.items]:
                raise GCDError(
                    f"{folder} was made with another model, and was left as it is. Choose another {option('out')}."
                )
            return folder
        writer.describe(folder, dataset, settings, learned.input, [note], progress, own.outside_methods)
        _finish(folder, dataset, learned, model, _with_known_names(state, model, dataset))
    return folder


def _with_batch(
    learned: Learned, batch: Dataset, method: object, device: str, progress: Progress
) -> tuple[CategoryModel, ReviewState, int]:
    """The model with the batch after its own images, a state that names its categories, and how many are new."""
    new = Inference(learned, method, device).encode(batch.training, progress, keep=True)  # For a later refinement.
    category, state, proposed = _sorted_batch(learned.placer, new, batch)
    return learned.placer.model.extend(new, category, state.category), state, proposed


def _settings(recipe: registry.Recipe, model: CategoryModel, map_points: int) -> Settings:
    return recipe.settings.model_copy(update={"k": max(model.k, 2), "record": "full", "map_points": map_points})


def _finish(folder: Path, dataset: Dataset, learned: Learned, model: CategoryModel, start: ReviewState) -> None:
    recorder = Recorder(folder, dataset, KEstimate(len({*dataset.known, *(item.earlier for item in dataset.items)})))
    clusters = codes([item.earlier for item in dataset.items], recorder.names)
    recorder.record(0, Readout(unit(model.embedding), clusters), {})
    model = replace(model, category=recorder.category, labels=dataset.labels)
    recorder.finish(
        model, "the earlier model's, with new categories for the rest", learned.weights, learned.training, start
    )


def _with_known_names(state: ReviewState, model: CategoryModel, dataset: Dataset) -> ReviewState:
    """The start of a review in which every name is a known class, and stands on a few typical images."""
    live = [at for at in range(len(state.names)) if at not in state.retired]
    order = sorted(live, key=lambda at: is_placeholder(state.names[at]))
    names, category = [state.names[at] for at in order], pd.Index(order).get_indexer(model.category)
    known, is_given = sum(not is_placeholder(name) for name in names), dataset.labels >= 0
    label = np.where(is_given, category, -1)
    for index in np.setdiff1d(category[category < known], label):
        label[typical_rows(model.points, np.flatnonzero(category == index))] = index
    images = pd.Index([item.name for item in dataset.items], dtype=object)
    return replace(ReviewState.unreviewed(images, names, label, category), given=is_given, known=known)


def _sorted_batch(placer: Placer, new: Encoded, batch: Dataset) -> tuple[np.ndarray, ReviewState, int]:
    """Each new image's category, a state that has names for those, and how many categories have no name yet."""
    model, state = placer.model, placer.state
    labels, is_labelled = np.full(len(batch), -1), batch.labels >= 0
    if is_labelled.any():
        state, ids = with_names(state, batch.known)
        labels[is_labelled] = ids[batch.labels[is_labelled]]
    category, _, fits_nothing = replace(placer, state=state)(new, labels) if is_labelled.any() else placer(new)

    is_sorted = ~state.excluded & (state.kinds(state.category) != FITS_NOTHING)
    rows = is_sorted if is_sorted.any() else ~state.excluded
    earlier, later = (model.features, new.features) if model.by_position else (model.frozen_points, new.frozen)
    unseen = sort_arrivals(
        earlier[rows], state.category[rows], later, batch.training.sequences, fits_nothing, model.by_position
    )
    name_of = majority(unseen, labels, unseen.max() + 1) if unseen.max() >= 0 else np.empty(0, np.int64)
    proposed = more_placeholders(state.names, int((name_of < 0).sum()))
    name_of[name_of < 0] = len(state.names) + np.arange(len(proposed))
    category[unseen >= 0] = name_of[unseen[unseen >= 0]]
    state = replace(state, names=[*state.names, *proposed])
    if (apart := fits_nothing & (unseen < 0) & ~is_labelled).any():
        state, ids = with_names(state, [FITS_NOTHING])
        category[apart] = ids[0]
    return np.where(is_labelled, labels, category), state, len(proposed)


def _start(state: ReviewState, model: CategoryModel, dataset: Dataset) -> ReviewState:
    """All that was said, with the batch's labels. Nothing spreads, since the categories reflect it already."""
    images, labelled = pd.Index([item.name for item in dataset.items], dtype=object), dataset.labels >= 0
    start = transfer(state, model.category, np.arange(len(state.names)), images)
    fresh = labelled & (start.label < 0)
    start = replace(start, label=put(start.label, fresh, model.category[fresh]), given=start.given | fresh)
    return replace(start, spreads=start.spreads & False, drawn=start.drawn * 0, refinement="", cut=None)


def _said(state: ReviewState, images: pd.Index) -> list[tuple[str, bool, bool]]:
    rows = np.flatnonzero(state.images.isin(images))
    names = [state.names[index] for index in state.group[rows]]
    return list(zip(names, state.checked[rows], state.unsure[rows], strict=True))
