"""A set of images with the labels that training may see and, kept apart, the truth that scoring may."""

import copy
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from gcd_core.data import columns
from gcd_core.data.account import Count, Ledger
from gcd_core.data.crops import Box, Crop
from gcd_core.data.images import ImageSource
from gcd_core.data.planes import Rendering, Span
from gcd_core.data.sequences import find_sequences
from gcd_core.errors import GCDError, option
from gcd_core.support import limits
from gcd_core.support.files import digest
from gcd_core.support.labels import with_new_names

BOX_COLUMNS = ["source", *Box._fields]
FRAME_COLUMNS = ["source", "content", "width", "height", "orientation", "state", "taken"]


@dataclass
class Item:
    """One image, or one feature vector."""

    name: str
    source: ImageSource | None = None
    label: str = ""
    """The label that training is given; empty for none."""
    truth: str = ""
    """The true class, for scoring alone."""
    hidden: str = ""
    """A label that the user withheld for a trust check."""
    earlier: str = ""
    """The category that the run being corrected gave it, so that names carry over."""
    content: str = ""
    """A digest of the file, pixels or vector."""
    pixels: str = ""
    """A digest of the picture alone, by which an image is recognised after its tags were edited."""
    deep: bool = False
    """Whether it has more than 8 bits, or stains, so that what the model sees depends on its rendering."""
    span: Span | None = None
    """Its range of values in that case, if it has just been read."""
    vectors: np.ndarray | None = None
    """Ready-made features, as views × width."""
    extras: dict[str, str] = field(default_factory=dict)
    thumbnail: bytes | None = None
    """One that an earlier run made."""
    taken: str = ""
    """The capture time."""
    batch: int = 1
    """1 for a run's first images, and then one more for each `add`."""
    below: str = ""
    """Its file's path below its batch's folder, where its name starts with more. Levels of folders count in this."""


@dataclass
class Frame(Item):
    """A photo whose boxes are the images."""

    size: tuple[int, int] = (0, 0)
    """Upright."""
    orientation: int = 1
    state: Literal["boxes", "empty", "failed", "unlisted"] = "unlisted"


@dataclass
class Listing:
    """What a reader found, before any split."""

    items: list[Item]
    classes: list[str] = field(default_factory=list)
    """A benchmark's classes, in its own order."""
    old: list[str] = field(default_factory=list)
    """The benchmark's standard known classes, if it has any."""
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """Files and table rows that were left out, each with its reason."""
    excluded: list[str] = field(default_factory=list)
    """Digests of the images that the user's corrections removed."""
    corrections: dict[str, Any] | None = None
    """What was taken from an earlier run's edits, which the new run keeps a copy of."""
    added: list[str] = field(default_factory=list)
    """Where each later batch of images came from."""
    added_files: list[str] = field(default_factory=list)
    """The box files and tables that came with those."""
    suggested: dict[str, Any] = field(default_factory=dict)
    """Settings that the data implies, unless the user says otherwise."""
    rows: pd.DataFrame | None = None
    """For data given from Python: each input's `image` name, in its order and under its index."""
    tables: list[Path] = field(default_factory=list)
    """Tables that lie among the images."""
    account: list[str] = field(default_factory=list)
    """How the input was read, in a few sentences."""
    warnings: list[str] = field(default_factory=list)
    """Where it may have been meant otherwise, each with the option that says so."""
    cleared: Counter[str] = field(default_factory=Counter)
    """The names that were taken to mean "no label"."""
    frames: list[Frame] = field(default_factory=list)
    """If the items are boxes: every photo, with or without any."""
    guessed_level: int | None = None
    """The level of the folders that were taken as classes, unless the user chose it."""
    ledgers: list[Ledger] = field(default_factory=list)
    """One for each input."""
    dropped: dict[str, str] = field(default_factory=dict)
    """Why each image, frame or box was left out, beside those that are listed as `skipped`."""
    rendering: Rendering = field(default_factory=Rendering)

    def counts(self) -> list[Count]:
        """A frame is used if it has boxes or is known to be empty."""
        used = {item.name for item in self.items} | {
            each.name for each in self.frames if each.state in ("boxes", "empty")
        }
        reasons = self.dropped | dict(self.skipped)
        return [ledger.closed(used, reasons) for ledger in self.ledgers]

    def copy(self) -> "Listing":
        """One that can be labelled and split apart from this one. The images and vectors are shared."""
        parts: dict[str, Any] = {name: copy.copy(value) for name, value in vars(self).items()}
        parts["items"] = [copy.copy(item) for item in self.items]
        return Listing(**parts)


@dataclass(frozen=True)
class TrainingSet:
    """All that a method is shown. It has no names, which may spell out a class, and no truth."""

    sources: Sequence[ImageSource | None]
    contents: Sequence[str]
    labels: np.ndarray
    vectors: np.ndarray | None
    deep: frozenset[str] = frozenset()
    """The contents that have more than 8 bits."""
    sites: np.ndarray | None = None
    """Each image's value of the confounder, if there is one."""
    sequences: np.ndarray | None = None
    """An id that images share if they were taken in one go, or -1. None if nothing says so."""
    rendering: Rendering = field(default_factory=Rendering)


class Dataset:
    """Items sorted by content, so that neither file names nor their order can reach a result."""

    def __init__(self, listing: Listing, origin: dict[str, Any]) -> None:
        self.origin = origin
        self.items = sorted(listing.items, key=lambda item: (item.content, item.label, item.name))
        self.skipped = sorted(listing.skipped)
        self.known = sorted({item.label for item in self.items} - {""})
        true_classes = {item.truth for item in self.items} - {""}
        self.old = sorted(true_classes & {*listing.old, *self.known})
        self.classes = self.old + sorted(true_classes.difference(self.old))
        self.labels = codes([item.label for item in self.items], self.known)
        self.excluded, self.corrections, self.added = listing.excluded, listing.corrections, listing.added
        self.suggested, self.added_files = listing.suggested, listing.added_files
        self.inferred: list[str] = []
        """The columns that no file gave, and that were filled in from the folders or as a whole."""
        self.rows, self.frames, self.guessed_level = listing.rows, listing.frames, listing.guessed_level
        self.account, self.warnings = listing.account, listing.warnings
        self.rendering, self.counts = listing.rendering, listing.counts()
        self.ledgers, self.dropped = listing.ledgers, listing.dropped
        self.unused = {frame.name for frame in self.frames if frame.state in ("failed", "unlisted")}

    @property
    def reading(self) -> list[str]:
        """How the input was read, and then what became of each input."""
        return [*self.account, *(count.sentence() for count in self.counts)]

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def training(self) -> TrainingSet:
        vectors = [item.vectors for item in self.items if item.vectors is not None]
        sites = self._sites()
        return TrainingSet(
            sources=[item.source for item in self.items],
            contents=[item.content for item in self.items],
            labels=self.labels,
            vectors=np.stack(vectors) if vectors else None,
            deep=frozenset(item.content for item in self.items if item.deep),
            sites=sites,
            sequences=find_sequences(extras_of(self.items), [item.taken for item in self.items], sites),
            rendering=self.rendering,
        )

    def _sites(self) -> np.ndarray | None:
        if (name := self.origin.get("confounder")) is None:
            return None
        return columns.sites(extras_of(self.items), list(map(path_of, self.items)), name)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two datasets exactly when they have the same images with the same labels."""
        return digest(*(f"{item.content}{item.label}\0" for item in self.items))

    def table(self) -> pd.DataFrame:
        """One row per image, as a run stores it."""
        own = {
            "image": [item.name for item in self.items],
            "content": [item.content for item in self.items],
            "pixels": [item.pixels or item.content for item in self.items],
            "label": self.labels,
            "truth": codes([item.truth for item in self.items], self.classes),
            "hidden": [item.hidden for item in self.items],
        }
        own |= _paths(self.items) | ({"batch": [item.batch for item in self.items]} if self.added else {})
        return pd.DataFrame(own).join([_places(self.items), extras_of(self.items).add_prefix("extra:")])

    def frame_table(self) -> pd.DataFrame:
        """One row per frame, as a run stores it."""
        rows = [(each.name, each.content, *each.size, each.orientation, each.state, each.taken) for each in self.frames]
        files = [os.fsencode(each.source) if isinstance(each.source, Path) else b"" for each in self.frames]
        more = {"pixels": [each.pixels for each in self.frames], "path": files, **_paths(self.frames)}
        return (
            pd.DataFrame(rows, columns=FRAME_COLUMNS).assign(**more).join(extras_of(self.frames).add_prefix("extra:"))
        )

    def category_names(self, k: int) -> list[str]:
        """The known classes, then the novel categories of a corrected run, then numbered ones."""
        earlier = sorted({item.earlier for item in self.items} - {"", *self.known})
        return with_new_names([*self.known, *earlier], k, len(self.known))

    def require_some_labels(self, user: str) -> None:
        """Refuse a dataset with no labels, or with nothing else. `user` names what needs them."""
        if not self.known:
            raise GCDError(
                f"No image has a label, and {user} needs some. Put examples of each known class in a folder named "
                f"after it, give {option('labels')}, or train {option('method', 'auto')}, which needs none."
            )
        if (self.labels >= 0).all():
            raise GCDError(
                f"Every image has a label, so {user} has nothing to discover. Add images to a folder named "
                f"'unlabelled', split a benchmark with {option('known_classes')}, or use {option('method', 'auto')}."
            )

    def check(self, k: int | str) -> None:
        """Refuse a dataset, or a K, with which there is nothing to do."""
        known, unlabelled = len(self.known), int((self.labels < 0).sum())
        if known + unlabelled < 2:
            raise GCDError("The images can fill only one category, so there is nothing to sort. Add unlabelled images.")
        if known > limits.CATEGORIES:
            raise GCDError(f"There are {known:,} labels and the limit is {limits.CATEGORIES:,}. Check the labels.")
        if isinstance(k, int) and k < known:
            raise GCDError(f"K is {k}, but {known} classes have labels. K counts those too: use {known} or more.")
        if isinstance(k, int) and k > known + unlabelled:
            raise GCDError(f"K is {k}, but the images can fill only {known + unlabelled} categories. Use a smaller K.")


def extras_of(items: Sequence[Item]) -> pd.DataFrame:
    return pd.DataFrame([item.extras for item in items], index=range(len(items))).fillna("")


def own_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The user's columns in a table of images or frames as a run stores it."""
    return table.filter(regex="^extra:").rename(columns=lambda name: name.removeprefix("extra:"))


def source_of(item: Item) -> str:
    """The name of its file, which for a box is the frame."""
    return item.source.frame if isinstance(item.source, Crop) else item.name


def path_of(item: Item) -> str:
    """The path whose folders are its levels."""
    return item.below or source_of(item)


def _paths(items: Sequence[Item]) -> dict[str, list[str]]:
    return {"below": list(map(path_of, items))} if any(item.below for item in items) else {}


def _places(items: Sequence[Item]) -> pd.DataFrame:
    """Where each box is, if they are boxes, and the capture time, if any has one."""
    boxes = [(item.source.frame, *item.source.box) for item in items if isinstance(item.source, Crop)]
    table = pd.DataFrame(boxes, columns=BOX_COLUMNS) if boxes else pd.DataFrame(index=range(len(items)))
    return table.assign(capture_time=[item.taken for item in items]) if any(item.taken for item in items) else table


def with_own_columns(predictions: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    """Add each image's box, capture time and the user's columns, from the table that a run stores."""
    places, extras = images.filter([*BOX_COLUMNS, "capture_time"]), images.filter(regex="^extra:")
    names = [*predictions, *places]
    for name in (each.removeprefix("extra:") for each in extras):
        while name in names:
            name += " (yours)"
        names.append(name)
    own = pd.concat([places, extras], axis=1).set_axis(names[predictions.shape[1] :], axis=1)
    return predictions.join(own.set_axis(images["image"].astype(str)), on="image")


def codes(names: list[str], vocabulary: list[str]) -> np.ndarray:
    code = {name: index for index, name in enumerate(vocabulary)}
    return np.array([code.get(name, -1) for name in names], dtype=np.int64)


def lined_up(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """A table's rows in the order of the input. An image that was skipped or excluded keeps an empty one."""
    return rows.join(table.set_index("image"), on="image")
