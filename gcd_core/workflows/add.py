"""Make a run of an earlier one and a new batch of images. It copies what it needs, and never reads the other again."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from gcd_core.cluster.arrivals import sort_arrivals
from gcd_core.cluster.geometry import normalise, quantise
from gcd_core.cluster.linkage import hierarchy
from gcd_core.cluster.outcomes import Readout
from gcd_core.cluster.select_k import KEstimate
from gcd_core.data.dataset import Dataset, Item, Listing, codes
from gcd_core.errors import GCDError
from gcd_core.learn import recipe
from gcd_core.runs import format as layout
from gcd_core.runs import writer
from gcd_core.runs.categories import EXCLUDED, Categories
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run
from gcd_core.support import limits
from gcd_core.support.files import publishing
from gcd_core.support.labels import more_placeholders
from gcd_core.support.progress import Progress
from gcd_core.workflows.predict import encode
from gcd_core.workflows.record import Recorder


def add_images(run: Run, batch: Dataset, folder: Path, method: object, device: str, progress: Progress) -> Path:
    """The earlier images keep their categories. A new one that the run has already, or has excluded, is left out."""
    writer.check_place(folder, batch, layout.MANIFEST)
    ledger = run.edits.replay()
    categories, model = run.categories(ledger), run.model_after(ledger.refinement)
    kept = np.flatnonzero(categories.category != EXCLUDED)
    if not len(kept):
        raise GCDError(f"Every image of {run.path} is excluded, so there is nothing to add to. Undo that first.")
    fresh = _unseen(run, batch)
    outputs, points = encode(run, fresh, method, device, progress, keep=True)  # A later refinement needs them.

    category = sort_arrivals(
        model.points[kept], categories.category[kept], points, model.frozen_width, len(ledger.names)
    )
    names = [*ledger.names, *more_placeholders(ledger.names, category.max() + 1 - len(ledger.names))]
    arrivals = [replace(item, earlier=names[index]) for item, index in zip(fresh.items, category, strict=True)]
    items = [*_earlier_items(run, categories, kept), *arrivals]
    dataset = _joined(run, categories, batch, items)
    place = {item.name: at for at, item in enumerate(items)}
    order = [place[item.name] for item in dataset.items]

    def both(earlier: np.ndarray, later: np.ndarray | None = None) -> np.ndarray:
        return np.concatenate([earlier[kept], np.zeros(len(arrivals), bool) if later is None else later])[order]

    k, proposed = len({item.earlier for item in items}), len(names) - len(ledger.names)
    own = recipe.of_run(model.training.settings, method if model.training.settings["method"] == run.method else None)
    settings = own.settings.model_copy(
        update={"k": max(k, 2), "record": "full", "map_points": run.settings["map_points"]}
    )
    note = f"Added {len(arrivals):,} images to {run.path.resolve().name}. New categories among them: {proposed}."
    with writer.claim(folder, dataset, settings, own.outside_methods):
        if (folder / layout.SUMMARY).exists():
            return folder
        writer.describe(folder, dataset, settings, run.manifest.input, [note], progress, own.outside_methods)
        recorder = Recorder(folder, dataset, KEstimate(k))
        embedding = both(model.embedding, outputs.embedding)
        recorder.record(0, Readout(embedding, codes([item.earlier for item in dataset.items], recorder.names)), {})

        with publishing(folder / layout.MODEL) as scratch:
            shutil.copyfile(model.folder / layout.MODEL, scratch)
        model.training.write(folder)
        features = layout.read_arrays(run.path, layout.FEATURES) if run.has(layout.FEATURES) else {}
        features["vectors"] = quantise(both(run.features, normalise(outputs.frozen)))
        if "siglip" in features and outputs.siglip is not None:
            features["siglip"] = both(features["siglip"], quantise(outputs.siglip))
        layout.write_arrays(folder / layout.FEATURES, features)
        if model.discoverer is not None:
            points = both(model.points, points)
            tree = hierarchy(points, recorder.category, dataset.labels, settings.seed)
            arrays = {"points": quantise(points), "category": recorder.category, **tree.to_arrays()}
            layout.write_arrays(folder / layout.DISCOVERER, arrays | model.discoverer.space_.to_arrays())
        said = {"said": ledger.said >= 0, "checked": ledger.checked, "unsure": ledger.unsure}
        layout.write_arrays(folder / layout.CARRIED, {name: both(values) for name, values in said.items()})
        if run.has(layout.NAME_LIST):
            layout.write_arrays(folder / layout.NAME_LIST, layout.read_arrays(run.path, layout.NAME_LIST))
        recorder.finish(embedding, "a vote of the earlier images, with new categories for the rest")
    return folder


def _unseen(run: Run, batch: Dataset) -> Dataset:
    """The images that are new. One with the name of an earlier image gets the batch's number in front."""
    seen, taken = {*run.images["content"], *run.manifest.excluded}, set(run.images["image"])
    items = [replace(item, label="", truth="") for item in batch.items if item.content not in seen]
    if not items:
        raise GCDError(f"The run {run.path} already has all of these images. Give a batch with new ones.")
    if len(items) + len(taken) > limits.IMAGES:
        raise GCDError(f"Together that is over {limits.IMAGES:,} images. Use predict, which keeps the run as it is.")
    in_batch = {item.name for item in items}
    for item in items:
        if item.name in taken:
            while item.name in taken or item.name in in_batch:
                item.name = f"batch {len(run.manifest.added) + 2}/{item.name}"
            in_batch.add(item.name)
    return Dataset(Listing(items), batch.origin)


def _earlier_items(run: Run, categories: Categories, kept: np.ndarray) -> list[Item]:
    originals, table, extras = Originals(run), run.images, run.extras.to_dict("index")
    return [
        Item(
            name=table["image"].iat[row],
            source=originals.expected(row),
            label=name if categories.labelled[row] else "",
            earlier=name,
            content=table["content"].iat[row],
            deep="deep" in table and bool(table["deep"].iat[row]),
            extras=extras.get(row, {}),
            thumbnail=run.thumbnails[row] if run.thumbnails else None,
        )
        for row, name in zip(kept.tolist(), categories.name_of(kept), strict=True)
    ]


def _joined(run: Run, categories: Categories, batch: Dataset, items: list[Item]) -> Dataset:
    repeated = len(batch) + int((categories.category != EXCLUDED).sum()) - len(items)
    listing = Listing(
        items,
        skipped=batch.skipped,
        excluded=sorted({*run.manifest.excluded, *run.images["content"][categories.category == EXCLUDED]}),
        added=[*run.manifest.added, *batch.added],
        account=[f"Images that the run had already, and that were left out: {repeated:,}."] if repeated else [],
    )
    return Dataset(listing, run.manifest.origin)
