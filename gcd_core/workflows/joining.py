"""Join a batch to a run's images and frames, so that no photo is counted twice.

A photo is known by its pixels. Its boxes belong to it, so a photo that has boxes takes none from a later batch.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gcd_core.data import columns
from gcd_core.data.crops import Crop
from gcd_core.data.dataset import Dataset, Frame, Item, Listing, path_of, source_of
from gcd_core.data.images import is_unread
from gcd_core.errors import GCDError, option
from gcd_core.review.labels import ReviewState
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run
from gcd_core.support import limits
from gcd_core.support.text import counted

_SEEN = "the run has this photo already, or has excluded it"
_INFORMATION = ("failed", "unlisted", "empty", "boxes")
"""A frame's states, from the least that can be known of it to the most."""


@dataclass
class Joined:
    earlier: list[Item]
    """The run's images that are not excluded, in its order."""
    frames: list[Frame]
    """The run's, and then the new ones."""
    fresh: list[Item] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    """The new images' names in the batch, and in the joined run."""
    taken: set[str] = field(default_factory=set)
    """The batch's frames that are new, or that have brought the run something new."""
    account: list[str] = field(default_factory=list)


def join(run: Run, state: ReviewState, batch: Dataset) -> Joined:
    """Refuses a batch that would change nothing."""
    if bool(batch.frames) == run.frame_table.empty:
        fix = "Leave out" if batch.frames else "Give"
        raise GCDError(
            f"A run holds either boxes or whole images, and these are the other kind. {fix} {option('boxes')}."
        )
    originals, prefix = Originals(run), f"batch {len(run.manifest.added) + 2}/"
    joined = Joined(_earlier_items(run, state, originals), _earlier_frames(run, originals))
    before = [(each.state, dict(each.extras)) for each in joined.frames]
    corrected = (_join_frames if batch.frames else _join_images)(joined, run, originals, batch, prefix)
    if not (joined.fresh or corrected) and before == [(each.state, each.extras) for each in joined.frames]:
        raise GCDError(
            " ".join(
                [f"The run {run.path} already has all of these images.", *joined.account, "Give a batch with new ones."]
            )
        )
    if len(joined.fresh) + len(run.index) > limits.IMAGES:
        raise GCDError(f"Together that is over {limits.IMAGES:,} images. Use predict, which keeps the run as it is.")
    for item in joined.fresh:
        item.batch = int(run.batches.max()) + 1
    if corrected:
        joined.account.append(f"Earlier photos whose columns were corrected from this batch: {corrected:,}.")
    return joined


def dataset_of(joined: Joined, run: Run, state: ReviewState, batch: Dataset) -> Dataset:
    """Data from Python keeps its order, with the batch after the earlier images."""
    rows = None
    if run.rows is not None or batch.rows is not None:
        earlier = pd.DataFrame({"image": sorted(run.index)}) if run.rows is None else run.rows
        later = pd.DataFrame({"image": sorted(joined.renamed)}) if batch.rows is None else batch.rows
        kept = earlier[earlier["image"].isin(run.index[~state.excluded])]
        rows = pd.concat([kept, later.assign(image=later["image"].map(joined.renamed)).dropna()])
        rows = rows if rows.index.is_unique and rows.index.dtype != object else rows.reset_index(drop=True)
    listing = Listing(
        [*joined.earlier, *joined.fresh],
        frames=joined.frames,
        skipped=sorted(
            {*batch.skipped, *(each for each in run.manifest.skipped if is_unread(each[0]) and run.frame_table.empty)}
        ),
        excluded=sorted({*run.manifest.excluded, *run.images[["content", "pixels"]][state.excluded].to_numpy().flat}),
        added=[*run.manifest.added, *batch.added],
        added_files=[*run.manifest.added_files, *filter(None, map(batch.origin.get, ("boxes", "labels")))],
        rows=rows,
        account=[*batch.account, *joined.account],
        warnings=batch.warnings,
        rendering=run.manifest.rendering,
    )
    dataset, before = Dataset(listing, run.manifest.origin), batch.dropped | dict(batch.skipped)
    reasons = before | {each.name: _SEEN for each in (*batch.items, *batch.frames) if each.name not in batch.unused}
    dataset.counts = [
        ledger.closed({*joined.renamed, *joined.taken} - batch.unused, reasons) for ledger in batch.ledgers
    ]
    return dataset


def _join_images(joined: Joined, run: Run, originals: Originals, batch: Dataset, prefix: str) -> int:
    """Returns how many earlier images were corrected."""
    by_name, excluded, corrected = {item.name: item for item in joined.earlier}, set(run.manifest.excluded), 0
    fresh, first_folder = [], dict[str, str]()
    for item in sorted(batch.items, key=lambda item: item.name):
        rows = originals.rows_of(item)
        if len(rows) == 1 and run.index[rows[0]] in by_name:
            corrected += _correct([by_name[run.index[rows[0]]]], item, batch)
        if not (rows or excluded & {item.content, item.pixels} or _is_in_another_folder(item, batch, first_folder)):
            fresh.append(item)
    joined.renamed = _free_names([item.name for item in fresh], set(run.index), prefix)
    joined.fresh = [replace(item, name=joined.renamed[item.name], below=path_of(item)) for item in fresh]
    return corrected


def _join_frames(joined: Joined, run: Run, originals: Originals, batch: Dataset, prefix: str) -> int:
    """Returns how many earlier frames were corrected."""
    by_name, first_folder = {frame.name: frame for frame in joined.frames}, dict[str, str]()
    earlier_boxes, later_boxes = _by_frame(joined.earlier), _by_frame(batch.items)
    counts, fresh, homes, corrected, disputed = Counter(run.sources), [], {}, 0, 0
    for frame in batch.frames:
        if (name := originals.frame_named(frame)) is None:
            fresh += [] if _is_in_another_folder(frame, batch, first_folder) else [frame]
            continue
        own = by_name[name]
        own.pixels = own.pixels or frame.pixels
        if name == frame.name or originals.is_only_copy(name):
            corrected += _correct([own, *earlier_boxes.get(name, ())], frame, batch)
        if own.state == "boxes":
            disputed += bool(counts[name]) and counts[name] != len(later_boxes.get(frame.name, ()))
        elif _INFORMATION.index(frame.state) > _INFORMATION.index(own.state):
            own.state, own.content, own.source, homes[frame.name] = frame.state, frame.content, frame.source, own
    for frame, name in zip(
        fresh, _free_names([each.name for each in fresh], set(by_name), prefix).values(), strict=True
    ):
        homes[frame.name] = replace(frame, name=name, below=path_of(frame))
        joined.frames.append(homes[frame.name])

    joined.taken = set(homes)
    for item in batch.items:
        if isinstance(crop := item.source, Crop) and (home := homes.get(crop.frame)) is not None:
            joined.renamed[item.name] = name = home.name + item.name.removeprefix(crop.frame)
            source, extras = (
                replace(crop, frame=home.name),
                item.extras | {key: value for key, value in home.extras.items() if value},
            )
            joined.fresh.append(replace(item, name=name, source=source, extras=extras, below=path_of(home)))
    if disputed:
        joined.account.append(
            f"The new file has another number of boxes for {counted(disputed, 'earlier frame')}. Those keep the boxes "
            "that they had. To take the new ones, train on all the frames again."
        )
    return corrected


def _correct(earlier: Sequence[Item], again: Item, batch: Dataset) -> bool:
    """Take up the columns that a batch gives for a photo that the run has. Returns whether any differed."""
    given = {name: value for name, value in again.extras.items() if value and name not in batch.inferred}
    changes = {name: value for name, value in given.items() if earlier[0].extras.get(name) != value}
    for item in earlier:
        item.extras = item.extras | changes
    return bool(changes)


def _is_in_another_folder(photo: Item, batch: Dataset, first_folder: dict[str, str]) -> bool:
    """Whether an earlier one of the batch's folders has it too. Copies within one folder stay, as in training."""
    folder = photo.name.partition("/")[0] if len(batch.added) > 1 else ""
    return bool(photo.pixels) and first_folder.setdefault(photo.pixels, folder) != folder


def _free_names(wanted: list[str], taken: set[str], prefix: str) -> dict[str, str]:
    """A name that is taken gets the batch's number in front."""
    names, in_batch = {}, set(wanted)
    for own in wanted:
        name = own
        while name in taken or (name != own and name in in_batch):
            name = prefix + name
        taken.add(name)
        names[own] = name
    return names


def _by_frame(boxes: Sequence[Item]) -> dict[str, list[Item]]:
    grouped: dict[str, list[Item]] = {}
    for item in boxes:
        grouped.setdefault(source_of(item), []).append(item)
    return grouped


def _with_site_column(run: Run, extras: pd.DataFrame, paths: list[str]) -> list[dict[str, str]]:
    """Each row's columns. A batch has the confounder as a column even where it is a level of folders."""
    name = run.manifest.origin.get("confounder")
    if name is not None and columns.find(extras, name) is None and (level := columns.folder_level(name)) is not None:
        extras = extras.assign(**{name: columns.folders_at(paths, level)})
    rows = extras.to_dict("index")
    return [rows.get(row, {}) for row in range(len(paths))]


def _earlier_frames(run: Run, originals: Originals) -> list[Frame]:
    extras = _with_site_column(run, run.frame_extras, run.frame_paths)
    rows = run.frame_table.to_dict("records")
    return [
        Frame(
            row["source"],
            file,
            content=row["content"],
            pixels=row.get("pixels", ""),
            size=(row["width"], row["height"]),
            orientation=row["orientation"],
            state=row["state"],
            taken=row["taken"],
            extras=own,
            below=path,
        )
        for row, own, path, file in zip(rows, extras, run.frame_paths, originals.frame_files(), strict=True)
    ]


def _earlier_items(run: Run, state: ReviewState, originals: Originals) -> list[Item]:
    table, extras, items = run.images, _with_site_column(run, run.extras, run.paths), []
    own = {name: table[name].tolist() for name in ("content", "pixels", "deep", "capture_time") if name in table}
    for row in np.flatnonzero(~state.excluded).tolist():
        source = originals.recorded(row)
        path = source.path if isinstance(source, Crop) else source
        has_moved = isinstance(path, Path) and path != next(originals.places(path), None)
        item = Item(run.index[row], (originals.find(row) or source) if has_moved else source, below=run.paths[row])
        item.label = state.names[state.category[row]] if state.given[row] else ""
        item.content, item.pixels, item.extras = own["content"][row], own["pixels"][row], extras[row]
        item.batch = int(run.batches[row])
        item.deep = "deep" in own and bool(own["deep"][row])
        item.taken = own["capture_time"][row] if "capture_time" in own else ""
        item.thumbnail = run.thumbnails[row] if run.thumbnails else None
        items.append(item)
    return items
