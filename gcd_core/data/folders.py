"""A folder or zip of images: find them, and read their labels from class folders or from a table among them."""

import os
import shutil
import tempfile
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from joblib import cpu_count

from gcd_core.data import images
from gcd_core.data.dataset import Item, Listing
from gcd_core.data.reading import Reading, folded, is_batch, is_placeholder, is_wrapper, listed
from gcd_core.data.tables import sheets
from gcd_core.data.tables.labelling import apply_metadata
from gcd_core.errors import GCDError, first_line, option
from gcd_core.support import limits
from gcd_core.support.files import is_allowed
from gcd_core.support.progress import Progress

_LITTER = frozenset({"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "icon\r"})
Folders = tuple[str, ...]
"""The folders on an image's path, outermost first."""
_METADATA = frozenset({"metadata.csv", "metadata.jsonl", "metadata.parquet", "_classes.csv"})
"""The names under which Hugging Face and Roboflow put a table beside the images."""


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or was left there by an operating system."""
    return name.startswith(".") or name.lower() in _LITTER


def tidy(name: str) -> str:
    """A name as valid, composed Unicode, whichever system wrote it."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def list_images(root: Path) -> Listing:
    """Every image file, sorted by folder and name. Links are followed, but never in a circle."""
    listing = Listing([])
    pending = [(root, frozenset({root.resolve()}))]
    seen = 0
    while pending:
        folder, ancestors = pending.pop()
        try:
            paths = [path for path in folder.iterdir() if not is_litter(path.name)]
        except OSError as error:
            listing.skipped.append((tidy(folder.relative_to(root).as_posix()), f"folder not read: {error.strerror}"))
            continue
        seen += len(paths)
        if seen > limits.IMAGES:
            raise GCDError(f"{root} holds more than {limits.IMAGES:,} files. Choose a smaller folder.")
        for path in paths:
            name = tidy(path.relative_to(root).as_posix())
            if path.is_symlink() and not is_allowed(path):
                listing.skipped.append((name, "a link that leaves the allowed folders"))
            elif path.is_dir():
                if path.resolve() not in ancestors:
                    pending.append((path, ancestors | {path.resolve()}))
            elif path.suffix.lower() in images.SUFFIXES:
                listing.items.append(Item(name, path))
            elif path.suffix.lower() in sheets.SUFFIXES and path.is_file():
                listing.tables.append(path)
            else:
                listing.skipped.append((name, f"not a {images.KINDS} file"))
    listing.tables.sort()
    listing.items.sort(key=lambda item: item.name.split("/"))
    return listing


def drop_unreadable(listing: Listing, origin: object, progress: Progress) -> None:
    """Digest every image, and move those that do not decode to the skipped list."""

    def inspect(item: Item) -> str | None:
        try:
            if not item.content and item.source is not None:
                item.content, item.pixels, item.deep = images.identify(item.source)
        except images.UnreadableImage as error:
            return error.reason
        return None

    with ThreadPoolExecutor(cpu_count()) as pool:
        for done, (item, fault) in enumerate(zip(listing.items, pool.map(inspect, listing.items), strict=True), 1):
            if fault:
                listing.skipped.append((item.name, fault))
            progress("Checking images", done, len(listing.items))
    listing.items = [item for item in listing.items if item.content]
    if not listing.items:
        example = " ({}: {})".format(*listing.skipped[0]) if listing.skipped else ""
        raise GCDError(f"The data {origin} has no readable image{example}. Choose a folder of {images.KINDS} files.")


def unpack(stream: BinaryIO, target: Path) -> Path:
    """Unpack into `target`, whole or not at all, and return the folder below any that only wraps another."""
    if not target.exists():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with zipfile.ZipFile(stream) as archive, tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                _extract(archive, Path(scratch, "content"))
                Path(scratch, "content").rename(target)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            cause = first_line(error)
            raise GCDError(f"The zip could not be opened ({cause}). Make it again, with no password.") from error
        except OSError as error:
            cause = first_line(error)
            raise GCDError(f"The zip could not be unpacked: {cause}. Check it and the free disk.") from error
    while len(entries := list(target.iterdir())) == 1 and entries[0].is_dir():
        target = entries[0]
    return target


def _extract(archive: zipfile.ZipFile, folder: Path) -> None:
    members = [member for member in archive.infolist() if not member.is_dir()]
    size = sum(member.file_size for member in members)
    if len(members) > limits.IMAGES or size > limits.ZIP_BYTES:
        raise GCDError(
            f"The zip unpacks to {size / 1024**3:.1f} GB in {len(members):,} files; the limits are "
            f"{limits.ZIP_BYTES / 1024**3:.0f} GB and {limits.IMAGES:,}. Unpack it yourself and choose the folder."
        )
    folder.mkdir()
    for member in members:
        name = PureWindowsPath(_member_name(member))
        if name.anchor or ".." in name.parts:
            raise GCDError(f"The zip's entry '{member.filename}' points outside its folder. Zip the folder itself.")
        if not any(map(is_litter, name.parts)):
            path = folder.joinpath(*name.parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy)


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without setting the flag that says so."""
    if not member.flag_bits & 0x800:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def label_by_folder(listing: Listing, reading: Reading) -> None:
    """Label each image by its class folder, and say which folders those were."""
    paths = [tuple(item.name.split("/")[:-1]) for item in listing.items]
    marked = {path: name for path in sorted(set(paths)) for name in path if reading.means_no_label(name)}
    candidates = set(paths) - marked.keys()
    if reading.class_level is None:
        levels = _class_levels(set(paths), candidates, listing)
    else:
        levels = _given_levels(candidates, reading.class_level)
    classes = {path: path[level - 1] for path, level in levels.items()}
    _check_spelling(classes)
    for item, path in zip(listing.items, paths, strict=True):
        item.label = classes.get(path, "")
        if path in marked:
            listing.cleared[marked[path]] += 1
    if levels:
        used, example = " and ".join(map(str, sorted(set(levels.values())))), min(levels)
        listing.account.append(f"Labels: the folders at level {used}, such as {'/'.join(example[: levels[example]])}/.")


def _given_levels(paths: set[Folders], level: int) -> dict[Folders, int]:
    deepest = max(map(len, paths), default=0)
    if paths and abs(level) > max(1, deepest):
        raise GCDError(f"{option('class_level', level)} is deeper than any folder. Use at most {max(1, deepest)}.")
    return {path: level if level > 0 else len(path) + 1 + level for path in paths if 0 < abs(level) <= len(path)}


def _class_levels(every: set[Folders], candidates: set[Folders], listing: Listing) -> dict[Folders, int]:
    """Each path's class level. Skip wrapper folders such as `train`, then take the outermost or the innermost."""
    rest = {path: path for path in candidates if path}
    passed: set[str] = set()
    level = 1
    while rest:
        holds_everything = len({path[:level] for path in every}) == 1
        if not (holds_everything or _are_wrappers(_children(rest.values()))):
            break
        level += 1
        passed |= {below[0] for below in rest.values()}
        rest = {path: below[1:] for path, below in rest.items() if below[1:]}
    if passed:
        listing.account.append(
            f"Not taken as classes: the folders {listed(sorted(passed))}. {option('class_level')} changes that."
        )
    outer = dict.fromkeys(rest, level)
    children = _children(rest.values())
    nested = [path for path, below in rest.items() if len(below) > 1]
    if not nested:
        return outer
    example = min(nested)
    if _are_groups(children, rest.values()):
        listing.warnings.append(
            f"The innermost folders were taken as the classes, such as {'/'.join(example)}/. "
            f"For the folders around them, give {option('class_level', level)}."
        )
        return {path: len(path) for path in rest}
    said = listing.warnings if _named(set().union(*children.values())) else listing.account
    said.append(
        f"Folders inside a class, such as {'/'.join(example)}/, count as that class. "
        f"To make them the classes, give {option('class_level', level + 1)}."
    )
    return outer


def _children(paths: Collection[Folders]) -> dict[str, set[str]]:
    """For each outermost folder, the folders in it. An empty name stands for images that lie directly in it."""
    children = defaultdict(set)
    for top, *below in paths:
        children[top].add(below[0] if below else "")
    return children


def _named(folders: set[str]) -> set[str]:
    """The folders that could be classes, as against dates, sites, splits and numbers."""
    return {name for name in folders if name and not (is_batch(name) or is_wrapper(name) or name.isdecimal())}


def _are_wrappers(children: dict[str, set[str]]) -> bool:
    """Whether these outermost folders only hold the classes."""
    wrappers = {top for top in children if is_wrapper(top) or (is_batch(top) and _named(children[top]))}
    inside = set().union(*(children[top] for top in wrappers)) - {""}
    others = {top for top in children.keys() - wrappers if not is_placeholder(top)}
    if not wrappers:
        only, *more = children.values()
        return not more and "" not in only and len(_named(only)) > 1
    if not inside:  # Flat `train` and `test` folders. Beside `unknown` or `bus`, such a name is a class.
        return wrappers == children.keys()
    # Beside `bus` and `car`, `train` is a class even if it has folders of its own.
    return not others or (len(others) < len(_named(inside)) and all("" not in children[top] for top in wrappers))


def _are_groups(children: dict[str, set[str]], paths: Collection[Folders]) -> bool:
    """Whether the outermost folders group the classes, as in `birds/owl` and `mammals/fox`."""
    leaves = [path[-1] for path in set(paths)]
    worded = [name for name in _named(set(leaves)) if not name[-1].isdecimal()]
    return (
        all("" not in below for below in children.values())
        and len(set(leaves)) == len(leaves) > len(children)
        and len(worded) > 0.75 * len(leaves)
    )


def _check_spelling(classes: dict[Folders, str]) -> None:
    spellings: dict[str, str] = {}
    for name in sorted(set(classes.values())):
        other = spellings.setdefault(folded(name), name)
        if other != name and len(name) > 1:
            raise GCDError(
                f"The folders '{other}' and '{name}' differ only by case or spacing. "
                "Put their images in one folder, or name them clearly apart."
            )


def label_from_within(listing: Listing, root: Path, reading: Reading) -> Listing:
    """A metadata table outranks the folders, unless it only repeats their classes."""
    tables = [path for path in listing.tables if path.name.lower() in _METADATA and reading.class_level is None]
    by_table = Listing([replace(item, extras={}) for item in listing.items] if tables else [])
    by_table.skipped, by_table.tables = list(listing.skipped), listing.tables
    try:
        used = [path for path in tables if apply_metadata(by_table, path, reading, root)]
    except GCDError as error:
        raise GCDError(f"{error} To use the folders instead, give {option('class_level', 1)}.") from error
    if not used and (reading.label_column or reading.image_column):
        name = "label_column" if reading.label_column else "image_column"
        raise GCDError(f"{option(name)} chooses a column of a table, and there is none. Give {option('labels')} too.")
    label_by_folder(listing, reading)
    pairs = {(own.label, other.label) for own, other in zip(listing.items, by_table.items, strict=False)}
    both = [pair for pair in pairs if all(pair)]
    repeats = 1 < len(both) == len({own for own, _ in both}) == len({other for _, other in both})
    if used and (reading.label_column or not repeats):
        if both and not repeats:
            by_table.warnings.append(f"The folders were not taken as classes. {option('class_level')} would use them.")
        listing = by_table
    else:
        used = []
    if unread := sorted(tidy(path.relative_to(root).as_posix()) for path in listing.tables if path not in used):
        said = listing.account if any(item.label for item in listing.items) else listing.warnings
        said.append(f"Not read: {listed(unread)}. To take the labels from a table, give {option('labels')}.")
    return listing
