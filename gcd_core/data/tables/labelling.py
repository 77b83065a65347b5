"""Label tables as people save them. The images themselves show which reading of a file is the right one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gcd_core.data.account import Ledger
from gcd_core.data.dataset import Item, Listing
from gcd_core.data.reading import CLASSIFIED, DISPUTED, Reading, listed, says_nothing
from gcd_core.data.tables import sheets
from gcd_core.data.tables.authors import Authors
from gcd_core.data.tables.image_column import ImageColumn, ImageIndex, find_images, meant_folders
from gcd_core.data.tables.label_column import LabelColumns, find_labels, headed_labels
from gcd_core.data.tables.sheets import Rows, cell_at
from gcd_core.errors import GCDError, option
from gcd_core.support.files import is_allowed
from gcd_core.support.labels import folded

_ROWS_LISTED = 1000
"""Rows that name no image are listed one by one up to this many, and then counted."""
_MOST_NEIGHBOURS = 10


def apply_table(listing: Listing, path: Path, reading: Reading, root: Path | None = None) -> bool:
    """Give the images, which lie below `root`, the table's labels and other columns. Returns whether it has labels."""
    index, file = ImageIndex(listing.items, root), sheets.read(path, reading.encoding)
    images = find_images(file.readings(), index, reading, path.name) or via_linked_table(file, index, reading, listing)
    if images is None:
        raise _no_match_error(file, reading, listing)
    labels = find_labels(images.sheet, _taken(images), reading, path.name)
    for item in listing.items if labels.columns else ():
        item.label = ""
    _attach(listing, index, images, labels, reading, file)
    if labels.columns and not any(item.label or item.extras.get(CLASSIFIED) for item in listing.items):
        listing.warnings.append(
            f"No image has a label in {labels.title} of {file.name}. If they are in another column, give "
            f"{option('label_column')}."
        )
    return bool(labels.columns)


def apply_columns(listing: Listing, path: Path, reading: Reading, root: Path | None) -> None:
    """The same for a table that is only to add its columns."""
    index, file = ImageIndex(listing.items, root), sheets.read(path, reading.encoding)
    if (images := find_images(file.readings(), index, reading, path.name)) is None:
        raise _no_match_error(file, reading, listing)
    _attach(listing, index, images, LabelColumns(images.sheet, ()), reading, file)


def names_boxes(path: Path, encoding: str | None) -> bool:
    """Whether a table's rows are boxes, named as a run names them, and not frames."""
    cells = (cell for rows in sheets.read(path, encoding).readings() for _, row in rows for cell in row)
    return any(re.search(r"\.[A-Za-z]{3,4}#\d+$", cell) for cell in cells)


def apply_metadata(listing: Listing, path: Path, reading: Reading, root: Path) -> bool:
    """The same for a table that came with the images below it, if its header says that it holds labels."""
    folder = "".join(f"{part}/" for part in path.parent.relative_to(root).parts)
    inside = (item for item in listing.items if item.name.startswith(folder))
    below = [replace(item, name=item.name.removeprefix(folder)) for item in inside]
    index, file = ImageIndex(below, path.parent), sheets.read(path, reading.encoding, folder + path.name)
    images = find_images(file.readings(), index, reading, file.name)
    labels = None if images is None else headed_labels(images.sheet, _taken(images), reading, file.name)
    if images is None or labels is None:
        return False
    _attach(listing, index, images, labels, reading, file)
    listing.ledgers[-1] = listing.ledgers[-1].below(folder)
    label_of = {folder + item.name: item.label for item in below}
    for item in listing.items:
        item.label = label_of.get(item.name) or item.label
    return True


def _taken(images: ImageColumn) -> list[int]:
    return [images.at] if images.folder_at is None else [images.at, images.folder_at]


def _attach(
    listing: Listing, index: ImageIndex, images: ImageColumn, labels: LabelColumns, reading: Reading, file: sheets.File
) -> None:
    sheet = images.sheet
    extras = {at: name for at, name in enumerate(sheet.header) if name and at not in (images.at, *labels.columns)}
    width = max(len(sheet.header), images.at + 1, *(at + 1 for at in labels.columns))
    folder = "" if images.folder_at is None else f" below {sheet.title(images.folder_at)}"
    kind, held = ("Labels", f"labels in {labels.title}") if labels.columns else ("Table", "no labels")
    listing.account.append(f"{kind}: {file.name}, with images in {images.title}{folder} and {held}.")
    said: dict[str, tuple[Item, set[str]]] = {}
    spellings: dict[str, tuple[int, str]] = {}
    authors, doubted = Authors.of(sheet, labels.columns[0] if labels.columns else -1), Counter[int]()
    for number, cells, found in _rows_with_images(listing, index, images, reading, file.name):
        where, item = f"{file.name}, row {number}", found[0]
        own = labels.labels(cells, where)
        if len(found) > 1:
            name = images.path(cells)
            raise GCDError(f"{where}: '{name}' could be {item.name} or {found[1].name}. Give its folder too.")
        if any("\n" in label for label in own):
            raise GCDError(f"{where}: the label runs over several lines. Close its quotation mark or remove the break.")
        if sheet.header and any(cells[width:]):
            raise GCDError(f"{where} has more cells than the header. Quote any cell that contains the separator.")
        item.extras.update({title: cell_at(cells, at) or item.extras.get(title, "") for at, title in extras.items()})
        if own and (at := authors.doubting(cells)) is not None:
            doubted[at] += 1
            item.extras |= {} if says_nothing(own[0]) else {CLASSIFIED: own[0]}
            continue
        for label in own:
            if reading.means_no_label(label):
                listing.cleared[label] += 1
            else:
                _check_spelling(label, spellings.setdefault(folded(label), (number, label)), where)
                said.setdefault(item.name, (item, {item.label} - {""}))[1].add(label)
    for item, names in said.values():
        item.label = min(names) if len(names) == 1 else ""
        item.extras |= {DISPUTED: " | ".join(sorted(names))} if len(names) > 1 else {}
    for at, count in doubted.items():
        listing.warnings.append(
            f"{sheet.title(at)} of {file.name} shows that nobody has confirmed {count:,} of its names. "
            f"They are no labels, and are kept as suggestions in the column '{CLASSIFIED}'. "
            f"If people gave them, remove {sheet.title(at)}."
        )
    if several := {name: names for name, (_, names) in said.items() if len(names) > 1}:
        listing.warnings.append(
            f"{file.name} gives several labels to {len(several):,} of the images, so those have none: {min(several)} "
            f"has {listed(sorted(several[min(several)]))}. Keep one label for each, or give {option('boxes')}."
        )
    if file.guessed_encoding:
        accented = [label for _, label in spellings.values() if not label.isascii()]
        listing.warnings.append(
            f"{file.name} is not in Unicode, and was read as {file.guessed_encoding}. "
            f"If {listed(accented, 2) or 'a name'} is misspelt, give {option('encoding')}."
        )


def _rows_with_images(
    listing: Listing, index: ImageIndex, images: ImageColumn, reading: Reading, table: str
) -> list[tuple[int, list[str], Sequence[Item]]]:
    """Each row's number, cells and images. The other rows are listed as skipped."""
    body = images.sheet.body
    matches = [index.find(images.path(cells)) for _, cells in body]
    meant = meant_folders([match for match in matches if match.items], index, reading.table_folder, table)
    used, unused = [], 0
    for (number, cells), (found, above) in zip(body, matches, strict=True):
        if found and above in meant:
            used.append((number, cells, found))
            continue
        unused += 1
        if unused <= _ROWS_LISTED:
            name = images.path(cells)
            listing.skipped.append((f"{table}, row {number}", f"no image is named '{name}'" if name else "no image"))
    named = (found[0].name for _, _, found in used)
    listing.ledgers.append(Ledger.of(table, "row", named, ["it names none of the images"] * unused))
    return used


def _check_spelling(label: str, first: tuple[int, str], where: str) -> None:
    row, other = first
    if other != label and len(label) > 1:
        raise GCDError(
            f"{where}: '{label}' differs from '{other}' in row {row} only by case or spacing. "
            "Spell them alike, or name them clearly apart."
        )


def _no_match_error(file: sheets.File, reading: Reading, listing: Listing) -> GCDError:
    example = f", such as '{listing.items[0].name}'" if listing.items else ""
    if reading.image_column is not None:
        return GCDError(
            f"{file.name} has no column '{reading.image_column}' that names one of the images{example}. "
            f"Give {option('image_column')} a heading, or a position from 1."
        )
    fix = "One column must hold their paths or names."
    if file.guessed_encoding:
        fix = f"It was read as {file.guessed_encoding}: check the names, or give {option('encoding')}."
    return GCDError(f"No cell of {file.name} names one of the images{example}. {fix}")


def via_linked_table(file: sheets.File, index: ImageIndex, reading: Reading, listing: Listing) -> ImageColumn | None:
    """The table with its ids replaced by paths, if it shares a heading that ends in `id` with a table of images."""
    for name, heading, path_of in _keys(file, index):
        readings = (_translated(rows, heading, path_of) for rows in file.readings() if rows and heading in rows[0][1])
        if found := find_images(readings, index, reading, file.name):
            listing.account.append(f"{name} gives the file of each '{heading}'.")
            return found
    return None


def _keys(file: sheets.File, index: ImageIndex) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each neighbour's columns of ids. A plain `id` is every table's own, so it links none."""
    beside = sorted(path for path in file.path.parent.iterdir() if path.suffix == file.path.suffix)
    for path in beside if len(beside) <= _MOST_NEIGHBOURS else ():
        images = None
        if path != file.path and path.is_file() and is_allowed(path):
            with suppress(GCDError):  # The user did not name this file, so its faults are not theirs to mend.
                images = find_images(sheets.read(path, None).readings(), index, Reading(), path.name)
        if images is None or images.numeric:
            continue
        for at, heading in enumerate(images.sheet.header):
            path_of = {cell_at(cells, at): images.path(cells) for _, cells in images.sheet.body}
            if heading.endswith(("ID", "Id", "_id")) and len(heading) > 2 and len(path_of) == len(images.sheet.body):
                yield path.name, heading, path_of


def _translated(rows: Rows, heading: str, path_of: dict[str, str]) -> Rows:
    at = rows[0][1].index(heading)
    return [
        (number, [path_of.get(cell, cell) if column == at else cell for column, cell in enumerate(cells)])
        for number, cells in rows
    ]
