"""Find the images that a table's cell may mean."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from gcd_core.data.dataset import Item
from gcd_core.data.reading import listed, split_of
from gcd_core.errors import GCDError, option

_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)")
"""What annotation tools put before an uploaded file's name."""
Above = tuple[str, ...]


class Match(NamedTuple):
    items: Sequence[Item] = ()
    above: tuple[str, ...] = ()
    """The folders that the cell names before the part that fits, in lower case."""


class ImageIndex:
    """Takes a path from any root and any system, a web address, a bare name or a stem."""

    def __init__(self, items: Sequence[Item], root: Path | None = None) -> None:
        self.size = len(items)
        self.root = tuple(part.casefold() for part in root.parts) if root else ()
        """The folders that lead to the images."""
        self._whole = {item.name: item for item in items}
        self._by_tail: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            parts = item.name.casefold().split("/")
            for tail in ("/".join(parts[start:]) for start in range(len(parts))):
                stem = re.sub(r"(?<=[^/])\.[^./]+$", "", tail)
                for spelling in {tail, stem}:
                    self._by_tail[spelling].append(item)

    def find(self, cell: str) -> Match:
        if cell in self._whole:
            return Match([self._whole[cell]])
        if "/" not in cell and "\\" not in cell:
            return Match(self._by_tail.get(cell.casefold(), ()))
        return next((match for match in map(self._find_path, _spellings(cell)) if match.items), Match())

    def shared_folders(self, above: tuple[str, ...]) -> int:
        """How many of these folders, counted from the last, are those that lead to the images."""
        pairs = list(zip(reversed(above), reversed(self.root), strict=False))
        return next((at for at, (theirs, ours) in enumerate(pairs) if theirs != ours), len(pairs))

    def _find_path(self, path: str) -> Match:
        parts = [part for part in path.split("/") if part not in ("", ".")]
        if not parts or parts[-1].casefold() not in self._by_tail:
            return Match()
        for start in range(len(parts)):
            tail = "/".join(parts[start:])
            found = [self._whole[tail]] if tail in self._whole else self._by_tail.get(tail.casefold(), [])
            if start:  # Folders may be dropped only from above the data: a/1.jpg is never b/1.jpg.
                found = [item for item in found if item.name.count("/") == tail.count("/")]
            if found:
                return Match(found, tuple(part.casefold() for part in parts[:start]))
        return Match()


def _spellings(cell: str) -> Iterator[str]:
    """The path as it is written, then as an address would hold it."""
    path = cell.replace("\\", "/")
    yield path
    address, _, query = path.partition("?")
    if query or "%" in address:
        yield unquote(address)
        yield from (unquote(value.partition("=")[2]).replace("\\", "/") for value in query.split("&"))
    if _UPLOAD_PREFIX.search(address):
        yield _UPLOAD_PREFIX.sub("", unquote(address))
        yield _UPLOAD_PREFIX.sub("", unquote(address)).replace("_", " ")


def meant_folders(matches: Sequence[Match], index: ImageIndex, given: Sequence[str], table: str) -> set[Above]:
    """Of the folders that the cells name above the images, those whose rows are used."""
    reached = defaultdict(set)
    for items, above in matches:
        if above:
            reached[above].add(items[0].name)
    if given:
        return {(), *_chosen(list(reached), given, table)}
    closest = max(map(index.shared_folders, reached), default=0)
    folders = [above for above in reached if index.shared_folders(above) == closest]
    if own := _split(index.root[-2:]):
        folders = [above for above in folders if _split(above[-2:]) in (own, None)]
        if not folders and all(above for _, above in matches):
            raise GCDError(
                f"{table} lists the images of {_shown(list(reached))}, and the data is a '{own}' folder. "
                f"If they are the same images, give {option('table_folder', '/'.join(min(reached)))}."
            )
    images = [name for above in folders for name in reached[above]]
    collide = len(set(images)) < len(images)
    # Rows of several splits are all meant if the splits were put in one folder, which they then account for.
    mixes_splits = len({_split(above[-2:]) for above in folders} - {None}) > 1 and len(images) < index.size
    if collide or mixes_splits:
        raise GCDError(
            f"{table} has rows for {_shown(folders)}, whose file names all fit the images. Say which folder the data "
            f"is, as in {option('table_folder', '/'.join(folders[0]))}, or name each one if it holds several."
        )
    return {(), *folders}


def _chosen(folders: list[Above], given: Sequence[str], table: str) -> set[Above]:
    chosen: set[Above] = set()
    for name in given:
        wanted = "/" + name.replace("\\", "/").strip("/").casefold() + "/"
        fitting = {above for above in folders if wanted in f"/{'/'.join(above)}/"}
        if not fitting:
            there = f"It has {_shown(folders)}." if folders else "Leave it out."
            raise GCDError(
                f"{option('table_folder')} is '{name}', which no path in {table} has above an image. {there}"
            )
        chosen |= fitting
    return chosen


def _split(folders: Above) -> str | None:
    return next(filter(None, map(split_of, reversed(folders))), None)


def _shown(folders: list[Above]) -> str:
    return listed(["/".join(above) for above in folders])
