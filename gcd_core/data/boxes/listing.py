"""From frames and a file of boxes to one item per box."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from joblib import cpu_count

from gcd_core.data import folders, images
from gcd_core.data.account import Ledger
from gcd_core.data.boxes import formats
from gcd_core.data.boxes.records import MEGADETECTOR, YOLO, BoxFile, Entry, Mark
from gcd_core.data.crops import Box, Crop, Shelf, load_frame
from gcd_core.data.dataset import Frame, Item, Listing
from gcd_core.data.reading import CLASSIFIED, DETECTED, DETECTOR_CONFIDENCE, DISPUTED, Reading, listed, says_nothing
from gcd_core.data.tables.image_column import ImageIndex, meant_folders
from gcd_core.errors import GCDError, option
from gcd_core.support import limits
from gcd_core.support.files import digest
from gcd_core.support.labels import folded
from gcd_core.support.progress import Progress
from gcd_core.support.text import counted

T = TypeVar("T")

MIRRORED = (2, 4, 5, 7)
"""MegaDetector leaves a frame with one of these EXIF orientations as it is stored."""
NO_CLASS = frozenset({"animal", "object", "empty", "blank"})
"""These names say only whether something is there."""
_NO_ANIMAL = frozenset({"person", "people", "human", "homo sapiens", "vehicle", "car", "truck"})
_OF_FAILED_FRAME = "its frame could not be read, or the detector failed on it"
_SMALLEST = 2
"""Pixels a side."""


def list_boxes(
    pictures: Listing,
    path: Path,
    threshold: float | None,
    reading: Reading,
    root: Path | None,
    progress: Progress,
    names: Collection[str] | None = None,
) -> Listing:
    """The boxes of the frames in `pictures`, which lie below `root`. No frame is decoded.

    A later batch comes with the `names` of its run's categories, and may have no box at all.
    """
    if threshold is not None and not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise GCDError(f"{option('box_threshold')} is {threshold!r}. Give a confidence from 0 to 1.")
    if not all(isinstance(item.source, Path) for item in pictures.items):
        raise GCDError(f"{option('boxes')} needs image files. Give their folder as the data.")
    file = formats.read(path, reading.encoding)
    threshold = file.threshold if threshold is None else threshold
    frames = [Frame(item.name, item.source, extras=dict(item.extras)) for item in pictures.items]
    videos = [_video(name, root) for name, why in pictures.skipped if why == folders.VIDEO]
    total = file.left_out.total() + sum(len(entry.marks) for entry in file.entries)
    ledger = Ledger(path.name, "box", total, +file.left_out)
    listing = Listing([], frames=frames + videos, tables=pictures.tables, added=pictures.added)
    listing.skipped = [each for each in pictures.skipped if Path(each[0]).suffix.lower() not in formats.SUFFIXES]
    listing.ledgers = [*pictures.ledgers, ledger]
    entries, weak = _entries_by_frame(file, reading, root, ledger, listing), 0
    ledger.left_out += Counter(
        {"it is in a video": sum(len(entries[each.name].marks) for each in videos if each.name in entries)}
    )
    for frame, fault in zip(frames, _each(_inspect, frames, "Checking frames", progress), strict=True):
        entry = entries.get(frame.name)
        if fault := fault or (entry.failure if entry else ""):
            frame.state = "failed"
            listing.skipped.append((frame.name, fault))
            ledger.left_out[_OF_FAILED_FRAME] += len(entry.marks) if entry else 0
        elif entry is not None:
            strong = {
                at: mark for at, mark in enumerate(entry.marks, 1) if mark.score is None or mark.score >= threshold
            }
            weak += len(entry.marks) - len(strong)
            ledger.names += [f"{frame.name}#{number}" for number in strong]
            _add_boxes(frame, entry, strong, file.format, listing)
        if frame.state == "unlisted":
            listing.dropped[frame.name] = f"{path.name} gives it no box, and does not call it empty"
    ledger.left_out[f"its confidence is under {threshold:g}"] = weak
    if len(listing.items) > limits.IMAGES:
        raise GCDError(
            f"{path} has over {limits.IMAGES:,} boxes. Give fewer frames, or a higher {option('box_threshold')}."
        )
    dropped = f" Those with a confidence under {threshold:g} are dropped. {option('box_threshold')} changes that."
    listing.account.append(f"Boxes: {path.name}, read as {file.format}.{dropped if weak else ''}")
    if not listing.items and (names is None or not any(frame.state == "empty" for frame in frames)):
        cause = dropped if weak else "".join(f" {name}: {why}. Check the file." for name, why in listing.skipped[:1])
        raise GCDError(f"{path} leaves no box to sort.{cause}")
    _settle_classes(listing, reading, names or ())
    return listing


def cut_crops(listing: Listing, progress: Progress, only_checks: bool = False) -> None:
    """Identify each frame by its pixels, and shelve its crops for all later passes. A damaged frame has failed.

    A dry run `only_checks` the frames, and trusts a JPEG that has its end.
    """
    shelf, boxes, cut_short = Shelf(), defaultdict(list), []
    for item in listing.items:
        assert isinstance(item.source, Crop)
        boxes[item.source.frame].append((item, item.source))

    def cut(frame: Frame) -> str:
        assert isinstance(frame.source, Path)
        if only_checks and images.is_whole_jpeg(frame.source):
            return ""
        try:
            identity = images.identify(frame.source)
            frame.pixels = identity.pixels
            cut_short.extend([frame.name] * identity.is_cut_short)
            for item, _ in boxes.get(frame.name, ()):
                item.span, item.deep = identity.span, identity.span is not None
            if only_checks or frame.name not in boxes:
                return ""
            pixels = load_frame(frame.source)
        except images.UnreadableImage as error:
            return error.reason
        for item, crop in boxes[frame.name]:
            shelf.put(crop, content := crop.cut(pixels))
            item.source, item.pixels = replace(crop, shelf=shelf, span=item.span), digest(content)
        return ""

    stage = "Checking frames" if only_checks else "Cutting out the boxes"
    frames = [frame for frame in listing.frames if frame.content and frame.size != (0, 0)]
    for frame, fault in zip(frames, _each(cut, frames, stage, progress), strict=True):
        if fault and frame.state != "failed":
            frame.state = "failed"
            listing.skipped.append((frame.name, fault))
            listing.dropped |= {item.name: _OF_FAILED_FRAME for item, _ in boxes[frame.name]}
    listing.items = [item for item in listing.items if item.name not in listing.dropped]
    folders.warn_of_cut_files(listing, cut_short)


def inherit(listing: Listing) -> None:
    """Boxes take their frame's columns, and an animal's box that has no class takes its frame's label or guess."""
    frames = {frame.name: frame for frame in listing.frames}
    for item in listing.items:
        assert isinstance(item.source, Crop)
        frame = frames[item.source.frame]
        is_open = not (item.label or DISPUTED in item.extras or folded(item.extras.get(DETECTED, "")) in _NO_ANIMAL)
        shared = {name: value for name, value in frame.extras.items() if is_open or name not in (CLASSIFIED, DISPUTED)}
        item.extras = shared | item.extras
        item.label = frame.label if is_open else item.label


def tally(items: list[Item], frames: list[Frame]) -> dict[str, int]:
    states = Counter[str](frame.state for frame in frames)
    kinds = {
        "frames_with_boxes": "boxes",
        "empty_frames": "empty",
        "failed_frames": "failed",
        "unlisted_frames": "unlisted",
    }
    return {"kept": len(items), **{name: states[state] for name, state in kinds.items()}}


def count_frames(listing: Listing) -> None:
    kept, boxed, empty, failed, unlisted = tally(listing.items, listing.frames).values()
    silent = f" The file gives no box for {unlisted:,} more, and does not call them empty." if unlisted else ""
    listing.account.append(
        f"Kept {counted(kept, 'box', 'boxes')} in {counted(boxed, 'frame')}. "
        f"Empty frames: {empty:,}. Failed: {failed:,}.{silent}"
    )


def as_stored(place: Sequence[float], orientation: int) -> list[float]:
    """A box of the upright frame, in fractions, on the frame as its file stores it."""
    return upright(place, {6: 8, 8: 6}.get(orientation, orientation))


def upright(place: Sequence[float], orientation: int) -> list[float]:
    left, top, width, height = place
    if orientation > 4:
        left, top, width, height = top, left, height, width
    if orientation in (2, 3, 6, 7):
        left = 1 - left - width
    if orientation in (3, 4, 7, 8):
        top = 1 - top - height
    return [left, top, width, height]


def _each(work: Callable[[Frame], T], frames: list[Frame], stage: str, progress: Progress) -> Iterator[T]:
    with ThreadPoolExecutor(cpu_count()) as pool:
        for done, result in enumerate(pool.map(work, frames), 1):
            progress(stage, done, len(frames))
            yield result


def _video(name: str, root: Path | None) -> Frame:
    """It is not read, but its camera has a row in the counts. It is known by its length and its start."""
    frame = Frame(name, state="failed")
    with suppress(OSError), (path := Path(root or "", name)).open("rb") as stream:
        frame.source, frame.content = path, digest(str(path.stat().st_size), stream.read(2**16))
    frame.pixels = frame.content
    return frame


def _inspect(frame: Frame) -> str:
    assert isinstance(frame.source, Path)
    try:
        frame.content, frame.size, frame.orientation, frame.taken = images.header(frame.source)
    except images.UnreadableImage as error:
        return error.reason
    return ""


def _entries_by_frame(
    file: BoxFile, reading: Reading, root: Path | None, ledger: Ledger, listing: Listing
) -> dict[str, Entry]:
    """Of the ways in which the file names images, the one that fits most is used for all."""
    frames, title = listing.frames, ledger.input
    index = ImageIndex(frames, root)
    ways = [
        [index.find(name) for name in names] for names in zip(*(entry.names for entry in file.entries), strict=True)
    ]
    way = max(
        range(len(ways)),
        key=lambda at: len({each.items[0].name for each in ways[at] if len(each.items) == 1}),
        default=None,
    )
    if way is None or not any(match.items for match in ways[way]):
        ours, theirs = (
            names[0] if names else "none"
            for names in ([each.name for each in frames], [each.names[-1] for each in file.entries])
        )
        raise GCDError(
            f"{title} names none of the images: it has '{theirs}', and the data '{ours}'. Give its own frames."
        )
    meant, entries = (
        meant_folders([match for match in ways[way] if match.items], index, reading.table_folder, title),
        {},
    )
    for entry, (found, above) in zip(file.entries, ways[way], strict=True):
        if len(found) == 1 and above in meant and found[0].name not in entries:
            entries[found[0].name] = entry
        elif entry.marks:
            why = "no such image" if not found or above not in meant else "the file lists its image twice"
            why = "its image's name fits several" if len(found) > 1 and above in meant else why
            ledger.left_out[why] += len(entry.marks)
            listing.skipped.append(
                (entry.names[-1] or entry.names[0], f"{len(entry.marks)} of the boxes left out: {why}")
            )
    if file.format == YOLO:  # It needs no file for an empty frame.
        seen = {name.rpartition("/")[0] for name in entries}
        return {frame.name: Entry([]) for frame in frames if frame.name.rpartition("/")[0] in seen} | entries
    return entries


def _add_boxes(frame: Frame, entry: Entry, marks: dict[int, Mark], format: str, listing: Listing) -> None:
    """A box is named by its place in the file, so that a threshold changes no name."""
    assert isinstance(frame.source, Path)
    species = sorted(name for name in entry.species if folded(name) not in NO_CLASS and not says_nothing(name))
    frame.extras = entry.columns | ({CLASSIFIED: entry.guess} if entry.guess else {}) | frame.extras
    frame.label = species[0] if len(species) == 1 else ""
    frame.state = "failed" if marks else "unlisted" if entry.unboxed and not entry.marks else "empty"
    for number, mark in marks.items():
        name, box = f"{frame.name}#{number}", mark.fault or _in_pixels(mark, entry, frame, format)
        if isinstance(box, str):
            listing.skipped.append((name, box))
            continue
        crop, frame.state = Crop(frame.name, frame.source, box), "boxes"
        item = Item(
            name, crop, mark.name, content=crop.content(frame.content), extras=dict(mark.columns), taken=frame.taken
        )
        if mark.by_model or mark.score is not None:
            item.label, item.extras[DETECTED] = "", mark.name
        if mark.disputed:
            item.extras[DISPUTED] = " | ".join(mark.disputed)
        if mark.score is not None:
            item.extras[DETECTOR_CONFIDENCE] = f"{mark.score:g}"
        listing.items.append(item)
    if frame.state == "failed":
        listing.dropped[frame.name] = "none of its boxes is sound"


def _in_pixels(mark: Mark, entry: Entry, frame: Frame, format: str) -> Box | str:
    """The part that is on the upright frame, or what is wrong with it.

    Boxes are on the upright frame, unless the file's own width and height are those of the frame on its side.
    """
    if not all(map(math.isfinite, mark.place)) or min(mark.place[2:]) <= 0:
        return "a box of no size"
    (width, height), (across, down) = frame.size, entry.size or frame.size
    is_sideways = frame.orientation > 4 and (across - down) * (width - height) < 0
    place = (
        [value / side for value, side in zip(mark.place, (across, down) * 2, strict=True)]
        if mark.in_pixels
        else mark.place
    )
    if is_sideways or (format == MEGADETECTOR and frame.orientation in MIRRORED):
        place = upright(place, frame.orientation)
    ends = [(place[0], width), (place[1], height), (place[0] + place[2], width), (place[1] + place[3], height)]
    left, top, right, bottom = (round(min(1, max(0, share)) * side) for share, side in ends)
    if min(right - left, bottom - top) >= _SMALLEST:
        return Box(left, top, right - left, bottom - top)
    return "a box of no size" if min(place[2] * width, place[3] * height) < _SMALLEST + 1 else "a box off its frame"


def _settle_classes(listing: Listing, reading: Reading, known: Collection[str]) -> None:
    """A name such as "animal" says only that something is there. So does an unknown name that every box has."""
    names = {item.label for item in listing.items}
    is_uniform = len(names) == 1 and set(map(folded, names)).isdisjoint(map(folded, known))
    void = {name for name in names - {""} if is_uniform or folded(name) in NO_CLASS or reading.class_level == 0}
    cleared = void | set(filter(reading.means_no_label, names - {""}))
    for item in listing.items:
        if item.label in cleared:
            listing.cleared.update([] if item.label in void else [item.label])
            item.label = ""
    for frame in listing.frames if reading.class_level == 0 else ():
        frame.label = ""
    if disputed := [item.name for item in listing.items if DISPUTED in item.extras]:
        listing.warnings.append(
            f"People disagree on {len(disputed):,} of the boxes, so those have no label: {listed(disputed)}. "
            f"Their names are in the column '{DISPUTED}'."
        )
    if void and reading.class_level != 0:
        listing.account.append(f"Not taken as a class: {', '.join(sorted(void))}.")
    if names - cleared - {""}:
        listing.account.append(f"Labels: the boxes' own classes. {option('class_level', 0)} leaves them out.")
