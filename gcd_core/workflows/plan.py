"""What a run or a sweep would involve, found without starting it."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcd_core.data.boxes.listing import tally
from gcd_core.data.dataset import Dataset, Item
from gcd_core.data.images import UnreadableImage, thumbnail
from gcd_core.data.source import Source
from gcd_core.data.splits import checked_split
from gcd_core.learn import encoders, registry, timing
from gcd_core.learn.backbone import devices
from gcd_core.learn.backbone.loading import Backbone, Choice
from gcd_core.support.progress import Progress, silent
from gcd_core.workflows import corrections
from gcd_core.workflows.models import read_model
from gcd_core.workflows.sweep import idle_settings, resolve_cells

_PREVIEWS = 24
_SIDE = 96
_MAP_SECONDS = 1.5e-4
"""A t-SNE frame and a clustering, per image, on two CPU cores."""


def plan(source: Source, cells: list[dict[str, Any]], progress: Progress, previews: bool = False) -> dict[str, Any]:
    """Check the settings of every run. Return counts, faults, and the time and disk that the first still needs."""
    resolve_cells(cells)  # A mistyped setting should not wait for the images to be read.
    dataset = corrections.load_to_sort(replace(source, **checked_split(cells[0])), progress, cut=False)
    recipe, *others = resolve_cells(cells, dataset.suggested)
    for each in (recipe, *others):
        each.check(dataset)
    if source.model:  # Its backbones see each image once, and nothing trains.
        recipe = registry.of_run(read_model(Path(dataset.origin["model"]), cells[0])[0].training.settings)
        recipe = recipe.using(recipe.settings.model_copy(update={"epochs": 0, "views": 1}))
    settings = recipe.settings
    device = devices.choose_device(settings.device)
    downloads = {}

    def stand_in(choice: Choice, progress: Progress) -> Backbone:
        """Random weights take the same time, so a dry run downloads none."""
        if size := choice.bytes_to_download:
            downloads[choice.name] = size
        return replace(choice, weights="random").load(progress) if size else choice.load(progress)

    encoder, notes = encoders.build_encoder(dataset.training, settings, device, silent, stand_in)
    notes += [f"{name} will be downloaded once: {size / 1e6:,.0f} MB." for name, size in downloads.items()]
    images = len(dataset)
    seconds, cache_bytes = timing.remaining_cost(encoder, recipe)
    seconds += (settings.epochs + 10) * images * _MAP_SECONDS
    copies = defaultdict(list)
    for item in dataset.items:
        copies[item.content].append(item.name)
    found = {
        "reading": dataset.reading,
        "account": [count.model_dump() for count in dataset.counts],
        "warnings": dataset.warnings,
        "images": images,
        "unlabelled": int((dataset.labels < 0).sum()),
        "labelled": dict(sorted(Counter(item.label for item in dataset.items if item.label).items())),
        "has_truth": any(item.truth for item in dataset.items),
        "skipped": dataset.skipped,
        "duplicates": sorted(names for names in copies.values() if len(names) > 1),
        "k": settings.k,
        "device": str(device),
        "seconds": round(seconds),
        "cache_bytes": cache_bytes,
        "download_bytes": sum(downloads.values()),
        "notes": [*recipe.notes, *notes, *idle_settings([recipe, *others]).values()],
    }
    if dataset.frames:
        found["boxes"] = tally(dataset.items, dataset.frames)
    if previews:
        found["previews"] = [(base64.b64encode(webp).decode(), item.name, item.label) for item, webp in _some(dataset)]
    return found


def _some(dataset: Dataset) -> Iterator[tuple[Item, bytes]]:
    """A few images of each of the first classes and of the unlabelled, as WebP."""
    by_label = defaultdict(list)
    for item in dataset.items:
        by_label[item.label].append(item)
    labels = [*dataset.known[: _PREVIEWS - 1], ""]
    each = min(4 if dataset.known else 12, _PREVIEWS // len(labels))
    for item in (item for label in labels for item in by_label[label][:each]):
        if item.source is not None:
            with suppress(UnreadableImage):  # Of a box's frame, only the header has been read.
                yield item, thumbnail(item.source, _SIDE, dataset.rendering)
