"""List data that was given from Python, and attach labels that were."""

import os
import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from gcd_core.data import containers
from gcd_core.data.arrays import check_directions, check_numbers
from gcd_core.data.dataset import Item, Listing
from gcd_core.data.images import UnreadableImage
from gcd_core.data.planes import Planes
from gcd_core.data.tables.image_column import ImageIndex
from gcd_core.errors import GCDError, first_line
from gcd_core.support import limits
from gcd_core.support.files import digest
from gcd_core.support.labels import Label, read_label, read_labels, sorted_classes

_SAMPLES = 200
"""Images that are read to find the range of the pixels' values."""


def list_data(
    data: Any, label_column: str | None = None, own_labels: bool = True, image_column: str | None = None
) -> Listing:
    """Items in the order of `data`, named by their path or else by their index. Images are fetched when needed."""
    container = containers.unpack(data, label_column, image_column)
    count = len(container.index)
    if not 0 < count <= limits.IMAGES:
        raise GCDError(f"The data has {count:,} rows. Give from 1 to {limits.IMAGES:,}.")
    first, keys = container.get(0), [str(key) for key in container.index]
    if isinstance(first, str | os.PathLike):
        items = [_file(container.get(row), row) for row in range(count)]
    elif not isinstance(first, Image.Image) and containers.is_features(containers.as_array(first)):
        items = _vectors(container, keys)
    else:
        items = _images(container, keys)
    _make_names_unique(items)
    for name, column in container.extras.items():
        for item, value in zip(items, column, strict=True):
            item.extras[str(name)] = "" if pd.isna(value) else str(value)
    listing = Listing(items, rows=pd.DataFrame({"image": [item.name for item in items]}, _storable(container.index)))
    if own_labels and container.labels is not None:
        names = dict(enumerate(container.class_names))
        labels = read_labels(container.labels(), count, "labels")
        _attach(listing, labels, names)
    return listing


def apply_labels(listing: Listing, labels: Any) -> None:
    """A sequence in the data's order, or a mapping from an image's name, path, index or position."""
    index = pd.RangeIndex(len(listing.items)) if listing.rows is None else listing.rows.index
    if isinstance(labels, pd.Series) and _goes_by_index(labels, index):
        labels = labels.to_dict()
    if isinstance(labels, Mapping):
        _attach(listing, _looked_up(listing, labels, index), {})
    elif not hasattr(labels, "__iter__") or isinstance(labels, pd.DataFrame | set):
        raise GCDError(f"`labels` cannot be a {type(labels).__name__}. Give a sequence, a mapping or a table's path.")
    elif not _has_order(listing):
        raise GCDError("A folder has no order for `labels` to follow. Give a mapping from image name to label.")
    else:
        _attach(listing, read_labels(labels, len(listing.items), "labels"), {})


def _has_order(listing: Listing) -> bool:
    return listing.rows is not None or any(item.vectors is not None for item in listing.items)


def _goes_by_index(labels: pd.Series, index: pd.Index) -> bool:
    """If the data has no index of its own, a full column of numbered rows goes by position, as in scikit-learn."""
    positional = index.equals(pd.RangeIndex(len(index))) and not pd.api.types.is_string_dtype(labels.index)
    return not (len(labels) == len(index) and (positional or labels.index.equals(index)))


def _looked_up(listing: Listing, labels: Mapping[Any, Any], index: pd.Index) -> list[Label]:
    by_name, row_of = ImageIndex(listing.items), {item.name: row for row, item in enumerate(listing.items)}
    positions = np.arange(len(index))
    found: list[Label] = [None] * len(listing.items)
    for key, label in labels.items():
        if isinstance(key, str | os.PathLike):
            rows = [row_of[item.name] for item in by_name.find(Path(key).as_posix()).items]
        else:
            rows = positions[index.get_loc(key)].ravel().tolist() if _has_order(listing) and key in index else []
        if len(rows) != 1:
            raise GCDError(f"`labels` has the key {key!r}, which fits {len(rows)} rows of the data. It must fit one.")
        found[rows[0]] = read_label(label)
    return found


def _attach(listing: Listing, labels: list[Label], names: Mapping[Any, str]) -> None:
    text: dict[Label, str] = {label: str(names.get(label, label)) for label in sorted_classes(labels)}
    for item, label in zip(listing.items, labels, strict=True):
        item.label = text.get(label, "")
    listing.classes, listing.old = listing.classes or list(dict.fromkeys(text.values())), []


def _file(path: Any, row: int) -> Item:
    if not isinstance(path, str | os.PathLike):
        raise GCDError(f"Row {row} of the data is {path!r:.40}, where the first is a path. Give one kind of input.")
    return Item(Path(path).as_posix(), Path(path).expanduser().absolute())


def _vectors(container: containers.Container, keys: list[str]) -> list[Item]:
    try:
        vectors = np.stack([np.atleast_2d(containers.as_array(container.get(row))) for row in range(len(keys))])
    except ValueError as error:
        raise GCDError("The data's feature vectors differ in length. Give them all one shape.") from error
    if vectors.dtype.kind not in "fiub" or not vectors.size:
        raise GCDError(f"The data's rows are {vectors.dtype} of shape {vectors.shape[2:]}. Features must be numbers.")
    check_numbers(vectors[:, 0] if vectors.shape[1] == 1 else vectors, "The data")
    check_directions(vectors, "The data")
    return [Item(key, content=digest(row.tobytes()), vectors=row) for key, row in zip(keys, vectors, strict=True)]


def _images(container: containers.Container, keys: list[str]) -> list[Item]:
    scale, lock = (np.zeros(1), np.full(1, 255)), threading.Lock()
    rows = range(0, len(keys), max(1, len(keys) // _SAMPLES))
    if containers.stains_of(container.get(0)) is not None:
        return [Item(key, partial(_planes, container, row, lock)) for row, key in enumerate(keys)]
    if not isinstance(container.get(0), Image.Image):
        scale = containers.value_range(np.nan_to_num(containers.as_array(container.get(row))) for row in rows)

    def fetch(row: int) -> Image.Image:
        with lock:  # Few datasets can be read from two threads.
            try:
                return containers.to_image(container.get(row), scale)
            except OSError as error:
                raise UnreadableImage(f"row {row}", first_line(error)) from error

    with suppress(UnreadableImage):
        if any(fetch(row).tobytes() != fetch(row).tobytes() for row in rows[:16]):
            raise GCDError(
                "The dataset gives other pixels each time. Remove its random transforms; training adds its own."
            )
    return [Item(key, partial(fetch, row)) for row, key in enumerate(keys)]


def _planes(container: containers.Container, row: int, lock: threading.Lock) -> Image.Image | Planes:
    with lock:
        value = container.get(row)
    return containers.stains_of(value) or containers.to_image(
        value, containers.value_range([containers.as_array(value)])
    )


def _make_names_unique(items: list[Item]) -> None:
    seen: Counter[str] = Counter()
    for item in items:
        seen[item.name] += 1
        if seen[item.name] > 1:
            item.name += f" ({seen[item.name]})"


def _storable(index: pd.Index) -> pd.Index:
    """Parquet holds one type to a column."""
    mixed = not isinstance(index, pd.MultiIndex) and index.inferred_type.startswith(("mixed", "unknown"))
    return (index.astype(str) if mixed else index).set_names([None] * index.nlevels)
