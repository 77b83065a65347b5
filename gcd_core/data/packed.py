"""Images inside Parquet files, as Hugging Face datasets keep them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gcd_core.data.dataset import Item, Listing
from gcd_core.data.reading import Reading, listed
from gcd_core.data.tables import sheets
from gcd_core.data.tables.label_column import headed_labels
from gcd_core.data.tables.sheets import Sheet, cell_at, find_column
from gcd_core.errors import GCDError, option
from gcd_core.support import limits

SUFFIX = ".parquet"


def read_packed(paths: Sequence[Path], reading: Reading, with_labels: bool) -> Listing:
    """Images are named by their stored paths if those differ, and else by their row, counted from 0."""
    if sum(path.stat().st_size for path in paths) > limits.ARRAY_BYTES:
        raise GCDError(f"The Parquet data is over {limits.ARRAY_BYTES / 1024**3:.0f} GB. Give fewer files of it.")
    listing = Listing([])
    for path in paths:
        said = _read_file(path, listing, reading, with_labels)
        if len(listing.items) > limits.IMAGES:
            raise GCDError(f"The Parquet data has more than {limits.IMAGES:,} rows. Give fewer files of it.")
    listing.account.append(f"Read {listed([path.name for path in paths], 2)}, with {said}.")
    names = {item.name for item in listing.items} - {""}
    if len(names) < len(listing.items):
        for row, item in enumerate(listing.items):
            item.name = str(row)
    return listing


def _read_file(path: Path, listing: Listing, reading: Reading, with_labels: bool) -> str:
    """Add the file's images, and say which columns were used."""
    columns = sheets.read_parquet(path, limits.ARRAY_BYTES)
    (_, header), *body = sheets.rows_of(columns)
    sheet, values = Sheet(header, body), list(columns.values())
    pictured = [at for at, column in enumerate(values) if any(map(_content, column))]
    if not pictured:
        raise GCDError(f"{path} holds no images. If it is a label table, give it as {option('labels')} with a folder.")
    at = pictured[0] if reading.image_column is None else find_column(sheet, reading.image_column)
    if at is None or at not in pictured or (len(pictured) > 1 and reading.image_column is None):
        options = " or ".join(map(sheet.title, pictured))
        raise GCDError(f"{path.name} has images in {options}. Choose with {option('image_column')}.")
    labels = headed_labels(sheet, [at], reading, path.name) if with_labels else None
    extras = [each for each in range(len(header)) if each not in (*pictured, *(labels.columns if labels else ()))]
    for (number, cells), value in zip(body, values[at], strict=True):
        label = labels.label(cells, f"{path.name}, row {number}") if labels else ""
        others = {header[each]: cell_at(cells, each) for each in extras if cell_at(cells, each)}
        listing.items.append(Item(cell_at(cells, at), _content(value), label, extras=others))
    if labels is None:
        return f"images in {sheet.title(at)} and no labels; {option('label_column')} names a column of them"
    return f"images in {sheet.title(at)} and labels in {labels.title}"


def _content(value: Any) -> bytes:
    content = value.get("bytes") if isinstance(value, dict) else value
    return content if isinstance(content, bytes) else b""
