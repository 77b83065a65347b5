"""Match a table's cells to images, and so find its header and the column that names the images.

Headings and file names outrank bare numbers.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from gcd_core.data import headings
from gcd_core.data.dataset import Item
from gcd_core.data.headings import Naming
from gcd_core.data.images import SUFFIXES
from gcd_core.data.reading import Reading, listed, split_of
from gcd_core.data.tables.sheets import Rows, Sheet, cell_at, find_column
from gcd_core.errors import GCDError, option
from gcd_core.support.labels import folded

_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)")
"""What annotation tools put before an uploaded file's name."""
Above = tuple[str, ...]
_FILE_NAME = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})(\?.*)?$", re.IGNORECASE)


class Match(NamedTuple):
    items: Sequence[Item] = ()
    above: tuple[str, ...] = ()
    """The folders that the cell names before the part that fits, in lower case."""


class ImageIndex:
    """Takes a path from any root and any system, a web address, a bare name or a stem."""

    def __init__(self, items: Sequence[Item], root: Path | None = None) -> None:
        self.size = len(items)
        self.root = tuple(map(folded, root.parts)) if root else ()
        """The folders that lead to the images."""
        self._whole = {item.name: item for item in items}
        self._by_tail: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            parts = unicodedata.normalize("NFC", item.name).casefold().strip().split("/")  # As a cell is.
            for tail in ("/".join(parts[start:]) for start in range(len(parts))):
                stem = re.sub(r"(?<=[^/])\.[^./]+$", "", tail)
                for spelling in {tail, stem}:
                    self._by_tail[spelling].append(item)

    def find(self, cell: str) -> Match:
        if cell in self._whole:
            return Match([self._whole[cell]])
        cell = unicodedata.normalize("NFC", cell)  # A Mac writes an accent as a character of its own.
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
        yield unicodedata.normalize("NFC", unquote(address))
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
        return {(), *_given_folders(list(reached), given, table)}
    closest = max(map(index.shared_folders, reached), default=0)
    folders = [above for above in reached if index.shared_folders(above) == closest]
    if own := _innermost_split(index.root[-2:]):
        folders = [above for above in folders if _innermost_split(above[-2:]) in (own, None)]
        if not folders and all(above for _, above in matches):
            raise GCDError(
                f"{table} lists the images of {_paths(list(reached))}, and the data is a '{own}' folder. "
                f"If they are the same images, give {option('table_folder', '/'.join(min(reached)))}."
            )
    images = [name for above in folders for name in reached[above]]
    collide = len(set(images)) < len(images)
    # Rows of several splits are all meant if the splits were put in one folder, which they then account for.
    mixes_splits = len({_innermost_split(above[-2:]) for above in folders} - {None}) > 1 and len(images) < index.size
    if collide or mixes_splits:
        raise GCDError(
            f"{table} has rows for {_paths(folders)}, whose file names all fit the images. Say which folder the data "
            f"is, as in {option('table_folder', '/'.join(folders[0]))}, or name each one if it holds several."
        )
    return {(), *folders}


def _given_folders(folders: list[Above], given: Sequence[str], table: str) -> set[Above]:
    chosen: set[Above] = set()
    for name in given:
        wanted = "/" + name.replace("\\", "/").strip("/").casefold() + "/"
        fitting = {above for above in folders if wanted in f"/{'/'.join(above)}/"}
        if not fitting:
            there = f"It has {_paths(folders)}." if folders else "Leave it out."
            raise GCDError(
                f"{option('table_folder')} is '{name}', which no path in {table} has above an image. {there}"
            )
        chosen |= fitting
    return chosen


def _innermost_split(folders: Above) -> str | None:
    return next(filter(None, map(split_of, reversed(folders))), None)


def _paths(folders: list[Above]) -> str:
    return listed(["/".join(above) for above in folders])


@dataclass(frozen=True)
class ImageColumn:
    """A column in which some cells name images, with the table as it reads from there."""

    sheet: Sheet
    at: int
    named: dict[int, str]
    """By row number: the image, wherever the cell names exactly one."""
    folder_at: int | None = None
    """Another column that holds each image's folder."""

    @property
    def title(self) -> str:
        return self.sheet.title(self.at)

    def path(self, cells: list[str]) -> str:
        folder = "" if self.folder_at is None else cell_at(cells, self.folder_at)
        name = cell_at(cells, self.at)
        return f"{folder}/{name}" if folder and name else name

    @cached_property
    def numeric(self) -> bool:
        """Whether it could be a count or a running number, which `007` could not."""
        cells = (cell_at(cells, self.at) for row, cells in self.sheet.body if row in self.named)
        return all(re.fullmatch(r"0|[1-9]\d*", cell) for cell in cells)

    @cached_property
    def evidence(self) -> tuple[bool, bool, Naming, bool]:
        """A sort key, likeliest last: it holds file names, looks like names, is headed so, could identify a row."""
        naming = headings.naming(cell_at(self.sheet.header, self.at))
        cells = [cell for cell in self.sheet.column(self.at) if cell]
        mostly_filled = 2 * len(cells) > len(self.sheet.body)
        distinct = 2 * len(set(cells)) > len(cells)
        worded = distinct and not self.numeric and naming != Naming.LABEL and 2 * len(self.named) > len(cells)
        says_so = mostly_filled and (worded or naming == Naming.PLAINLY)
        could_identify = len(set(cells)) == len(cells) or not self.numeric
        return _holds_file_names(self.sheet, self.at), says_so, naming, could_identify


def find_images(readings: Iterable[Rows], index: ImageIndex, reading: Reading, table: str) -> ImageColumn | None:
    """The best column of the best way to read the file, or None if no cell names an image."""
    best: list[ImageColumn] = []
    for rows in readings:
        columns = sorted(_candidates(rows, index, reading), key=_column_score, reverse=True)
        if columns and (not best or _reading_score(columns[0]) > _reading_score(best[0])):
            best = columns
    if not best:
        return None
    if reading.image_column is None:
        _refuse_ambiguity(best[0], best[1:], table)
    return _with_folder(best[0], index)


def _candidates(rows: Rows, index: ImageIndex, reading: Reading) -> list[ImageColumn]:
    found = []
    for at in range(max((len(cells) for _, cells in rows), default=0)):
        matches = {cell: index.find(cell).items for cell in {cell_at(cells, at) for _, cells in rows}}
        if not any(matches.values()):
            continue
        sheet = _split_header(rows, at, {cell for cell, items in matches.items() if items}, reading)
        if reading.image_column is None or find_column(sheet, reading.image_column) == at:
            each = [(row, matches[cell_at(cells, at)]) for row, cells in sheet.body]
            sheet = replace(sheet, idle=frozenset(row for row, items in each if not items))
            found.append(ImageColumn(sheet, at, {row: items[0].name for row, items in each if len(items) == 1}))
    return found


def _column_score(column: ImageColumn) -> tuple[tuple[bool, bool, Naming, bool], int]:
    return column.evidence, len(set(column.named.values()))


def _reading_score(column: ImageColumn) -> tuple[bool, bool, int, Naming, int]:
    """A wrong separator leaves the names with no cell beside them, or cuts numbers out of other cells."""
    beside = sum(len(cells) > 1 for row, cells in column.sheet.body if row in column.named)
    has_names = column.evidence[0]
    return column.sheet.width > 1, has_names, len(column.named), column.evidence[2], beside


def _split_header(rows: Rows, at: int, names: set[str], reading: Reading) -> Sheet:
    """The header is the row above the data that has a known heading, or else the last full one. Titles are dropped."""
    given = {folded(name) for name in (reading.image_column, reading.label_column) if name and not name.isdecimal()}

    def is_data(cell: str) -> bool:
        return cell in names or bool(_FILE_NAME.search(cell))

    def is_headed(cells: list[str]) -> bool:
        others = [cell for column, cell in enumerate(cells) if column != at]
        return (
            any(folded(cell) in given for cell in cells)
            or any(headings.label_tier(cell) is not None for cell in others)
            or headings.naming(cell_at(cells, at)) == Naming.PLAINLY
        )

    start = next(row for row, (_, cells) in enumerate(rows) if is_data(cell_at(cells, at)))
    # A row with digits in this column is one more image's, which happens not to be there.
    above = [row for row in range(start) if len(rows[row][1]) > 1 and not _is_identifier(cell_at(rows[row][1], at))]
    full = [row for row in above if sum(map(bool, rows[row][1])) > 1 and not _is_type_row(rows[row][1])]
    headed = [row for row in full if is_headed(rows[row][1])] or [row for row in above if is_headed(rows[row][1])]
    if not (headed or full):
        first = next((row for row in range(start) if _is_identifier(cell_at(rows[row][1], at))), start)
        return Sheet([], rows[first:])
    row = (headed or full)[-1]
    header = rows[row][1]
    return Sheet(header, [each for each in rows[row + 1 :] if each[1] != header and not _is_type_row(each[1])])


def _is_identifier(cell: str) -> bool:
    return cell.isdecimal() or len(re.findall(r"\d", cell)) > 1


def _is_type_row(cells: list[str]) -> bool:
    """Some exports have a second header, of `[t]` for text and `[f]` for numbers."""
    return all(cell in ("[t]", "[f]", "") for cell in cells)


def _holds_file_names(sheet: Sheet, at: int) -> bool:
    sample = sheet.column(at)[:: max(1, len(sheet.body) // 500)]
    return 2 * sum(bool(_FILE_NAME.search(cell)) for cell in sample) > len(sample)


def _refuse_ambiguity(best: ImageColumn, others: list[ImageColumn], table: str) -> None:
    """Numbers fit numbered files by chance, so they are trusted only where nothing else could be meant."""
    sheet = best.sheet
    weak = best.numeric and best.evidence[2] < Naming.PLAINLY
    only_counts = weak and (best.evidence[2] < Naming.LOOSELY or sheet.counts_rows(best.at))
    for other in others:
        differs = any(best.named.get(row, name) != name for row, name in other.named.items())
        as_many = len(set(other.named.values())) >= 0.8 * len(set(best.named.values()))
        unheaded = other.evidence[2] == Naming.SILENT and other.evidence[3] and not other.sheet.counts_rows(other.at)
        if differs and as_many and (other.evidence == best.evidence or (only_counts and unheaded)):
            raise GCDError(
                f"{table}: the images could be named in {best.title} or {other.title}. "
                f"Choose with {option('image_column')}."
            )
    for at in range(sheet.width) if only_counts else ():
        plainly = headings.naming(cell_at(sheet.header, at)) == Naming.PLAINLY
        if at != best.at and (_holds_file_names(sheet, at) or plainly):
            raise GCDError(
                f"{table}: no cell of {sheet.title(at)} names one of the images, and {best.title} may only count the "
                f"rows. Check the names, or give {option('image_column', best.at + 1)}."
            )


def _with_folder(column: ImageColumn, index: ImageIndex) -> ImageColumn:
    """Use a second column as the folder if it is headed so, or if the names alone do not tell the images apart."""
    sheet = column.sheet
    matches = ((cells, index.find(cell_at(cells, column.at))) for _, cells in sheet.body)
    rows = [cells for cells, match in matches if match.items and not match.above]
    unclear = len(set(column.named.values())) < len(rows)

    def placed(joined: ImageColumn) -> int:
        matches = (index.find(joined.path(cells)) for cells in rows if joined.path(cells) != column.path(cells))
        return sum(len(items) == 1 and (not above or index.shared_folders(above) > 0) for items, above in matches)

    options = [
        replace(column, folder_at=at)
        for at in range(sheet.width)
        if at != column.at and (unclear or headings.matches(headings.FOLDER, cell_at(sheet.header, at)))
    ]
    counts = [placed(joined) for joined in options]
    return options[counts.index(max(counts))] if any(counts) else column
