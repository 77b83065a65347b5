"""From what the user names as DATA to a dataset, with an account of how it was read."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gcd_core.data import arrays, benchmarks, class_folders, containers, folders, memory
from gcd_core.data.account import Ledger
from gcd_core.data.boxes import listing as boxes
from gcd_core.data.channels import choose_rendering
from gcd_core.data.dataset import Dataset, Listing
from gcd_core.data.planes import EARLY_RENDERING
from gcd_core.data.reading import Reading, listed, may_say_nothing, says_nothing
from gcd_core.data.splits import SPLIT_DEFAULTS, checked_split, hide_classes, hold_out, split_benchmark
from gcd_core.data.tables import labelling
from gcd_core.errors import GCDError, option
from gcd_core.support.files import allowed
from gcd_core.support.labels import folded
from gcd_core.support.progress import Progress, silent

log = logging.getLogger(__name__)

IN_MEMORY = "(given in Python)"
"""Stands for data or labels that no path names."""

_AS_FOUND = Reading()
_REPORTED = 20
_PATHS = ("data", "labels", "split_file", "corrections", "boxes", "model")
_REPEATABLE = ("hide", "unlabelled", "table_folder", "as_class", "channels")
_CLASSES_SHOWN = 12
_SMALL_SITE = 20


class Earlier(NamedTuple):
    """What an earlier release made of the input, so that a run which it began goes on with the same images and labels.

    Format 1 also took the outermost folders as the classes, and drew a standard split after leaving files out.
    """

    format: int
    skipped: frozenset[str]
    classes: list[str]


@dataclass(frozen=True)
class Source(Reading):
    """The arguments that choose images and labels, and say how they are read."""

    data: str
    labels: str | None = None
    known_classes: int | None = None
    split_file: str | None = None
    hide: tuple[str, ...] = ()
    corrections: str | None = None
    hold_out: float | None = None
    boxes: str | None = None
    box_threshold: float | None = None
    split_seed: int | None = None
    labelled_share: float | None = None
    model: str | None = None
    """A .gcd file whose names the images are sorted into."""

    @classmethod
    def from_origin(cls, origin: dict[str, Any]) -> "Source":
        """The source that a run recorded."""
        return cls(**{**origin, **{name: tuple(origin.get(name, ())) for name in _REPEATABLE}})

    def origin(self) -> dict[str, Any]:
        """What a run records: the arguments that were given, with absolute paths."""
        given = {name: value for name, value in asdict(self).items() if value not in (None, ())}
        paths = [name for name in _PATHS if given.get(name, IN_MEMORY) != IN_MEMORY]
        if self.data in benchmarks.BUNDLED:
            paths.remove("data")
        return {**given, **{name: str(allowed(Path(given[name]).expanduser().absolute())) for name in paths}}

    @property
    def on_disk(self) -> bool:
        """Whether a command can read it again."""
        return IN_MEMORY not in (self.data, self.labels)

    def arguments(self) -> list[str]:
        """The command-line arguments that name this source."""
        origin = self.origin()
        words = [origin.pop("data")]
        for name, given in origin.items():
            values = given if name in _REPEATABLE else [given]
            words += [f"--{name.replace('_', '-')}={value}" for value in values]
        return words

    def load(
        self,
        progress: Progress = silent,
        listing: Listing | None = None,
        earlier: Earlier | None = None,
        correct: Callable[[Listing], None] | None = None,
        cut: bool = True,
    ) -> Dataset:
        """Read, label and split. `listing` stands in for the reading of `data`, and `correct` applies `corrections`.

        `earlier` is for resuming a run that an earlier release began. Without `cut`, no crop is cut out.
        """
        if earlier is not None and not set(kept := tuple(filter(says_nothing, earlier.classes))) <= set(self.as_class):
            return replace(self, as_class=self.as_class + kept).load(progress, listing, earlier, correct, cut)
        format_1 = earlier.skipped if earlier is not None and earlier.format == 1 else None
        origin = self.origin()
        split_file = Path(origin["split_file"]) if self.split_file else None
        if self.known_classes is not None and split_file:
            raise GCDError(
                f"{option('known_classes')} and {option('split_file')} both choose the known classes. Give one."
            )
        if self.boxes:
            listing = self._boxed(origin, listing, progress, cut)
        else:
            refuse_threshold(self.box_threshold)
            listing = self._labelled(origin, listing, format_1)
        if format_1 is None:
            class_folders.check_spelling({item.label for item in listing.items}, "labels")
        is_benchmark = self.known_classes is not None or split_file or (listing.old and not self.labels)
        # A standard split is drawn over the dataset's whole index, so that a damaged file moves no other's label.
        drawn_first = is_benchmark and listing.old and not self.labels and format_1 is None
        split = SPLIT_DEFAULTS | checked_split(origin)
        draw = self.known_classes, split_file, split["split_seed"], split["labelled_share"]
        if not is_benchmark and split != SPLIT_DEFAULTS:
            raise GCDError(
                f"{option('split_seed')} and {option('labelled_share')} change a benchmark's split, and this data has "
                f"none. Give {option('known_classes')} too."
            )
        if drawn_first:
            split_benchmark(listing, *draw)
        if earlier is not None:
            _leave_out(listing, earlier.skipped)
        folders.drop_unreadable(listing, self.data, progress)
        if is_benchmark and not drawn_first:
            split_benchmark(listing, *draw)
        choose_rendering(listing, self.channels)
        if earlier is not None:
            listing.rendering = EARLY_RENDERING
        if correct is not None:
            correct(listing)
        hide_classes(listing, self.hide)
        if self.hold_out is not None:
            hold_out(listing, self.hold_out)
        count_classes(listing)
        report(listing)
        dataset = Dataset(listing, origin)
        if self.confounder is not None:
            _count_sites(dataset, self.confounder)
        return dataset

    def _boxed(self, origin: dict[str, Any], given: Listing | None, progress: Progress, cut: bool) -> Listing:
        """A table may name boxes or frames. Folders label frames, unless the boxes have classes of their own."""
        data, table = Path(origin["data"]), None if self.labels in (None, IN_MEMORY) else Path(origin["labels"])
        root, pictures = data if data.is_dir() else None, given or list_path(origin["data"], self, own_labels=False)

        count_items(pictures, data.name)

        def label(rows: Listing, frames: Listing, of_boxes: Listing) -> None:
            by_table = table is not None and labelling.apply_table(rows, table, self, root)
            if root is not None and not by_table and not any(item.label for item in (*of_boxes.items, *frames.items)):
                class_folders.label_by_folder(frames, self)

        listing = read_boxes(
            pictures, Path(origin["boxes"]), self.box_threshold, table, self, root, progress, label, cut
        )
        clear_placeholders(listing, self)
        return listing

    def _labelled(self, origin: dict[str, Any], listing: Listing | None, format_1: frozenset[str] | None) -> Listing:
        data = Path(origin["data"])
        if self.labels in (None, IN_MEMORY):
            self._refuse_table_options(data)
        listing = listing or list_path(origin["data"], self, self.labels is None, format_1 is not None)
        count_items(listing, data.name)
        _leave_out(listing, format_1 or ())
        root, by_folder = data if data.is_dir() else None, self.labels is None
        if self.labels not in (None, IN_MEMORY):
            by_folder = not labelling.apply_table(listing, Path(origin["labels"]), self, root)
            if by_folder and root is not None:
                class_folders.label_by_folder(listing, self)
        if self.class_level and not (by_folder and root):
            raise GCDError(f"{option('class_level')} chooses among class folders, which are not used. Leave it out.")
        if self.unlabelled or format_1 is None:
            clear_placeholders(listing, self)
        return listing

    def _refuse_table_options(self, data: Path) -> None:
        """Data that cannot hold a table has no use for them."""
        if self.data in benchmarks.BUNDLED or data.suffix.lower() in arrays.NUMPY_SUFFIXES:
            for name in ("image_column", "label_column", "encoding", "table_folder"):
                if getattr(self, name):
                    raise GCDError(f"{option(name)} is for a table, and there is none. Give {option('labels')} too.")


def read_boxes(
    pictures: Listing,
    file: Path,
    threshold: float | None,
    table: Path | None,
    reading: Reading,
    root: Path | None,
    progress: Progress,
    label: Callable[[Listing, Listing, Listing], None],
    cut: bool = True,
    names: Collection[str] | None = None,
) -> Listing:
    """The boxes of a first batch of frames, or of a later one for a run whose categories have these `names`.

    `label` gets the rows that the table is about, which are the frames or the boxes, and then both of those.
    """
    listing = boxes.list_boxes(pictures, file, threshold, reading, root, progress, names)
    frames = Listing(list(listing.frames), skipped=listing.skipped, account=listing.account, warnings=listing.warnings)
    frames.cleared, frames.ledgers = listing.cleared, listing.ledgers
    label(listing if table is not None and labelling.names_boxes(table, reading.encoding) else frames, frames, listing)
    listing.guessed_level = frames.guessed_level
    boxes.inherit(listing)
    boxes.cut_crops(listing, progress, only_checks=not cut)
    boxes.count_frames(listing)
    return listing


def count_items(listing: Listing, name: str) -> None:
    """Open the account of data that is not a folder of files."""
    if not listing.ledgers:
        names, reasons = (item.name for item in listing.items), (why for _, why in listing.skipped)
        listing.ledgers.append(Ledger.of("The data" if name == IN_MEMORY else name, "image", names, reasons))


def _leave_out(listing: Listing, names: Collection[str]) -> None:
    listing.dropped |= dict.fromkeys(names, "it was skipped when this run began")
    listing.items = [item for item in listing.items if item.name not in names]


def warn_of_missing_sites(dataset: Dataset, confounder: str, sites: Sequence[str]) -> None:
    if missing := sum(not site for site in sites):
        dataset.warnings.append(
            f"{missing:,} of {len(sites):,} images have no value of '{confounder}', so its effect stays in them. "
            "Give every image a row with that value, whether or not it has a label."
        )
        log.warning("Warning: %s", dataset.warnings[-1])


def refuse_threshold(threshold: float | None) -> None:
    if threshold is not None:
        raise GCDError(f"{option('box_threshold')} is for boxes, and there are none. Give {option('boxes')} too.")


def _count_sites(dataset: Dataset, confounder: str) -> None:
    sites = pd.Series(dataset.training.sites)
    warn_of_missing_sites(dataset, confounder, sites.tolist())
    sizes = sites[sites != ""].value_counts()
    dataset.account.append(
        f"To be ignored where its values share classes: '{confounder}', which has {len(sizes):,} values, "
        f"such as {listed(list(sizes.index), 3)}."
    )
    if len(sizes) < 2 or sizes.median() < _SMALL_SITE:
        dataset.warnings.append(
            f"Ignoring '{confounder}' needs two or more values with about {_SMALL_SITE} images each, "
            "so it will do little here."
        )
        log.warning("Warning: %s", dataset.warnings[-1])


def _texts(values: object) -> tuple[str, ...]:
    return tuple(map(str, values)) if isinstance(values, Iterable) and not isinstance(values, str) else (str(values),)


def from_python(data: Any, options: dict[str, Any]) -> tuple[Source, Listing | None]:
    """A source, whose fields are taken out of `options`, and its listing if the data or labels are in memory."""
    given = {each.name: value for each in fields(Source) if (value := options.pop(each.name, None)) is not None}
    labels = given.pop("labels", None)
    if not isinstance(level := given.get("class_level", 0), int):
        raise GCDError(f"`class_level` is {level!r}. Give a whole number: 1 is the outermost folder.")
    given |= checked_split(given)
    given |= {name: _texts(given[name]) for name in _REPEATABLE if name in given}
    given |= {name: os.fspath(given[name]) for name in _PATHS if name in given}
    given |= {name: str(given[name]) for name in ("image_column", "label_column", "confounder") if name in given}
    column = labels if isinstance(labels, str) and labels in containers.columns_of(data) else None
    in_table = column is None and isinstance(labels, str | os.PathLike)
    place = os.fspath(data) if isinstance(data, str | os.PathLike) else IN_MEMORY
    source = Source(place, os.fspath(labels) if in_table else None, **given)
    listing = None
    if not source.on_disk:
        own_labels = labels is None or column is not None
        named = {"image_column": None, "label_column": column}
        for name in named if not in_table else ():  # With a table, they name its columns.
            named[name] = containers.column_named(data, getattr(source, name), name) or named[name]
        listing = memory.list_data(data, named["label_column"], own_labels, named["image_column"])
    if labels is None or in_table or column is not None:
        return source, listing
    if source.boxes:
        raise GCDError("With `boxes`, give `labels` as the path of a table, whose rows name frames or boxes.")
    listing = listing or list_path(source.origin()["data"], source, own_labels=False)
    memory.apply_labels(listing, labels)
    return replace(source, labels=IN_MEMORY), listing


def list_path(data: str, reading: Reading, own_labels: bool, by_outermost: bool = False) -> Listing:
    """What DATA names. Without `own_labels`, no standard layout or class folder is sought."""
    if data in benchmarks.BUNDLED:
        return benchmarks.BUNDLED[data]()
    path = Path(data)
    packing = reading if own_labels else _AS_FOUND  # Otherwise the user's columns are those of the table.
    if path.is_file() and path.suffix.lower() in arrays.NUMPY_SUFFIXES:
        return arrays.read_vectors(path)
    if path.is_file() and path.suffix.lower() == arrays.PARQUET_SUFFIX:
        return _read_parquet([path], packing, own_labels)
    if not path.is_dir():
        fault = "is not a folder, a NumPy file or a Parquet file" if path.exists() else "does not exist"
        raise GCDError(f"{path} {fault}. Give a folder of images (unpack any zip first), a .npz file, or 'demo'.")
    if own_labels and reading.class_level is None and (standard := benchmarks.read_standard(path)):
        for item in standard.items:  # A dataset's index files can name any path.
            if isinstance(item.source, Path):
                allowed(item.source)
        return standard
    listing = folders.list_images(path)
    shards = [table for table in listing.tables if table.suffix.lower() == arrays.PARQUET_SUFFIX]
    if shards and not listing.items:
        return _read_parquet(shards, packing, own_labels)
    if not own_labels:
        return listing
    if by_outermost and reading.class_level is None:
        return _label_by_outermost_folder(listing)
    return class_folders.label_from_within(listing, path, reading)


def _read_parquet(paths: list[Path], reading: Reading, own_labels: bool) -> Listing:
    """Feature vectors are read as their DataFrame would be."""
    if not arrays.holds_vectors(paths[0]):
        return arrays.read_packed(paths, reading, own_labels)
    frame = arrays.read_frame(paths)
    label, vectors = (
        containers.column_named(frame, getattr(reading, name), name) for name in ("label_column", "image_column")
    )
    return memory.list_data(frame, label, own_labels, vectors)


def _label_by_outermost_folder(listing: Listing) -> Listing:
    for item in listing.items:
        parents = item.name.split("/")[:-1]
        if parents and {"unlabelled", "unlabeled"}.isdisjoint(name.lower() for name in parents):
            item.label = parents[0]
    listing.account.append("Labels: the outermost folders, as when this run began.")
    return listing


def report(listing: Listing) -> None:
    for warning in listing.warnings:
        log.warning("Warning: %s", warning)
    if listing.skipped:
        log.warning("Skipped %d:", len(listing.skipped))
        for name, reason in sorted(listing.skipped)[:_REPORTED]:
            log.warning("  %s: %s", name, reason)
        if len(listing.skipped) > _REPORTED:
            log.warning("  and %d more", len(listing.skipped) - _REPORTED)


def clear_placeholders(listing: Listing, reading: Reading) -> None:
    """Take off the labels that mean "none", and warn of those that may."""
    names = {item.label for item in listing.items} - {""}
    void = set(filter(reading.means_no_label, names))
    for item in listing.items:
        if item.label in void:
            listing.cleared[item.label] += 1
            item.label = ""
    listing.classes = [name for name in listing.classes if name not in void]
    if listing.cleared:
        listing.account.append(
            f"Taken as no label: {listed(sorted(listing.cleared))}. {option('as_class')} keeps a class of such a name."
        )
    for name in reading.unlabelled:
        if folded(name) not in map(folded, listing.cleared):
            listing.warnings.append(f"{option('unlabelled', name)} fits no label or folder. Check its spelling.")
    for name in sorted(filter(may_say_nothing, names - void - set(reading.as_class))):
        listing.warnings.append(
            f"'{name}' was taken as a known class. If it means that there is no label, "
            f"give {option('unlabelled', name)}."
        )


def count_classes(listing: Listing) -> None:
    counts = Counter(item.label for item in listing.items)
    unlabelled = counts.pop("", 0)
    shown = [f"{name} ({count:,})" for name, count in sorted(counts.items())[:_CLASSES_SHOWN]]
    if len(counts) > _CLASSES_SHOWN:
        shown.append(f"and {len(counts) - _CLASSES_SHOWN:,} more")
    listing.account.append(f"Known classes: {', '.join(shown) or 'none'}. Unlabelled: {unlabelled:,}.")
