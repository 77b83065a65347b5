"""Read new images for a run, in the way that its first images were read."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PIL.Image import Image

from gcd_core.data import folders, images, memory
from gcd_core.data.dataset import Dataset, Item, Listing, source_of
from gcd_core.data.planes import Rendering
from gcd_core.data.reading import Reading
from gcd_core.data.source import (
    IN_MEMORY,
    clear_placeholders,
    count_items,
    list_path,
    read_boxes,
    refuse_threshold,
    report,
)
from gcd_core.data.tables import labelling
from gcd_core.errors import GCDError
from gcd_core.support.files import PathLike, allowed
from gcd_core.support.progress import Progress
from gcd_core.support.text import distinct


@dataclass(frozen=True)
class Batch(Reading):
    """What comes with new images for a run, and how it is read."""

    boxes: PathLike | None = None
    box_threshold: float | None = None
    table: PathLike | None = None
    """Of their own columns. It gives no labels."""

    def read_like(self, origin: dict[str, Any]) -> "Batch":
        """With a run's options in place of those that were not given."""
        names = ["encoding", "image_column", "class_level", *["box_threshold"] * (self.boxes is not None)]
        taken: dict[str, Any] = {name: origin.get(name) for name in names if getattr(self, name) is None}
        taken |= {name: getattr(self, name) or tuple(origin.get(name, ())) for name in ("unlabelled", "as_class")}
        return replace(self, **taken)


_BARE = Batch()


def read_images(
    data: Any,
    progress: Progress,
    rendering: Rendering,
    batch: Batch = _BARE,
    depth: int = 0,
    names: Collection[str] = (),
) -> Dataset:
    """A folder or several, one image, a file of feature vectors, or data in memory.

    The run's images lie `depth` folders deep, and its categories have these `names`. Only the class that a person
    gave a box is a label.
    """
    listing = _listed(data)
    count_items(listing, Path(listing.added[0]).name)
    root = Path(listing.added[0]) if len(listing.added) == 1 and Path(listing.added[0]).is_dir() else None
    file, table = (allowed(Path(each).expanduser().absolute()) if each else None for each in (batch.boxes, batch.table))

    def add_columns(rows: Listing, *_: Listing) -> None:
        if table:
            labelling.apply_columns(rows, table, batch, root)

    if file:
        listing = read_boxes(listing, file, batch.box_threshold, table, batch, root, progress, add_columns, names=names)
        clear_placeholders(listing, replace(batch, unlabelled=_in_use(batch, listing)))
    else:
        refuse_threshold(batch.box_threshold)
        for item in listing.items:
            item.label = item.truth = ""
        add_columns(listing)
    if listing.items or not listing.frames:
        folders.drop_unreadable(listing, listing.added[0], progress)
    if len(listing.added) > 1:
        _without_batch_folders([*listing.items, *listing.frames], depth)
    listing.rendering = rendering
    _refuse_other_channels(listing)
    report(listing)
    inputs = {name: str(path) for name, path in (("boxes", file), ("labels", table)) if path}
    return Dataset(listing, {"data": listing.added[0], **inputs})


def _refuse_other_channels(listing: Listing) -> None:
    """The colours of a composite depend on how many channels it has."""
    own = listing.rendering
    counts = {int(kind.partition(" ")[0]) for kind in own.levels if not kind.startswith("RGB")}
    for item in listing.items if own.stains > 1 and not own.channels else ():
        if item.span is not None and not item.span.is_colour and len(item.span.low) not in counts:
            raise GCDError(
                f"{item.name} has {len(item.span.low)} channels, and the model's images have {own.stains}. "
                "Give images with the same channels."
            )


def _in_use(batch: Batch, listing: Listing) -> tuple[str, ...]:
    """The words for "no label" that this batch has. The others were given for the run, and deserve no warning."""
    return tuple(
        name for name in {item.label for item in listing.items} | {*listing.cleared} if batch.means_no_label(name)
    )


def _listed(data: Any) -> Listing:
    """The images of several folders are named with their folder first."""
    if isinstance(data, str | os.PathLike):
        return _at(data)
    if not (
        isinstance(data, list | tuple) and any(isinstance(each, str | Path) and Path(each).is_dir() for each in data)
    ):
        return replace(
            memory.list_data([data] if isinstance(data, Image) else data, own_labels=False), added=[IN_MEMORY]
        )
    listing = Listing([])
    for place, name in zip(data, distinct(Path(each).name for each in data), strict=True):
        part = _at(place)
        listing.items += [replace(item, name=f"{name}/{item.name}") for item in part.items]
        listing.skipped += [(f"{name}/{file}", reason) for file, reason in part.skipped]
        count_items(part, name)
        listing.ledgers += [ledger.below(f"{name}/") for ledger in part.ledgers]
        listing.added += part.added
    return listing


def _at(place: PathLike) -> Listing:
    path = allowed(Path(place).expanduser().absolute())
    if path.is_file() and path.suffix.lower() in images.SUFFIXES:
        return Listing([Item(folders.tidy(path.name), path)], added=[str(path)])
    return replace(list_path(str(path), Reading(), own_labels=False), added=[str(path)])


def _without_batch_folders(items: list[Item], depth: int) -> None:
    """Of several folders, one that has the run's layout inside it is a month. One that lacks it is a camera."""
    for item in items:
        inside = source_of(item).partition("/")[2]
        if inside.count("/") >= depth:
            item.below = inside
