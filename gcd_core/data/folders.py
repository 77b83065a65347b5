"""A folder or zip of images: find them, and leave out those that cannot be read."""

import os
import shutil
import tempfile
import unicodedata
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from joblib import cpu_count

from gcd_core.data import images
from gcd_core.data.account import Ledger
from gcd_core.data.dataset import Item, Listing
from gcd_core.data.reading import listed
from gcd_core.data.tables import sheets
from gcd_core.errors import GCDError, first_line
from gcd_core.support import limits
from gcd_core.support.files import is_allowed, rename
from gcd_core.support.progress import Progress

VIDEO = "a video"
_LITTER = frozenset({"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "icon\r"})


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
    seen, hidden = 0, 0
    while pending:
        folder, ancestors = pending.pop()
        try:
            entries = list(folder.iterdir())
        except OSError as error:
            listing.skipped.append((tidy(folder.relative_to(root).as_posix()), f"folder not read: {error.strerror}"))
            continue
        paths = [path for path in entries if not is_litter(path.name)]
        seen += len(paths)
        hidden += sum(is_litter(path.name) and not path.is_dir() for path in entries)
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
                is_video = path.suffix.lower() in images.VIDEOS
                listing.skipped.append((name, VIDEO if is_video else f"not a {images.KINDS} file"))
    listing.tables.sort()
    listing.items.sort(key=lambda item: item.name.split("/"))
    others = [why for _, why in listing.skipped] + ["a table, not an image"] * len(listing.tables) + ["hidden"] * hidden
    listing.ledgers = [Ledger.of(tidy(root.name), "file", (item.name for item in listing.items), others)]
    return listing


def drop_unreadable(listing: Listing, origin: object, progress: Progress) -> None:
    """Digest every image, and move those that do not decode to the skipped list."""
    cut_short: list[str] = []

    def inspect(item: Item) -> str | None:
        try:
            if not item.content and item.source is not None:
                item.content, item.pixels, item.span, is_cut_short = images.identify(item.source)
                item.deep = item.span is not None
                cut_short.extend([item.name] * is_cut_short)
                item.taken = images.capture_time(item.source)
        except images.UnreadableImage as error:
            return error.reason
        return None

    with ThreadPoolExecutor(cpu_count()) as pool:
        for done, (item, fault) in enumerate(zip(listing.items, pool.map(inspect, listing.items), strict=True), 1):
            if fault:
                listing.skipped.append((item.name, fault))
            progress("Checking images", done, len(listing.items))
    listing.items = [item for item in listing.items if item.content]
    warn_of_cut_files(listing, cut_short)
    if not listing.items:
        example = " ({}: {})".format(*listing.skipped[0]) if listing.skipped else ""
        raise GCDError(f"The data {origin} has no readable image{example}. Choose a folder of {images.KINDS} files.")


def warn_of_cut_files(listing: Listing, names: list[str]) -> None:
    if names:
        listing.warnings.append(
            f"These files lack their end, and were read with the missing rows in grey: {listed(sorted(names), 20)}."
        )


def unpack(stream: BinaryIO, target: Path) -> Path:
    """Unpack into `target`, whole or not at all, and return the folder below any that only wraps another."""
    name = target.name
    if not target.exists():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with zipfile.ZipFile(stream) as archive, tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                _extract(archive, Path(scratch, "content"))
                rename(Path(scratch, "content"), target)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            cause = first_line(error)
            raise GCDError(f"The zip {name} could not be opened ({cause}). Make it again, with no password.") from error
        except OSError as error:
            cause = first_line(error)
            raise GCDError(f"The zip {name} could not be unpacked: {cause}. Check it and the free disk.") from error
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
