"""Turn a CSV, TSV, xlsx, JSONL or Parquet file into rows of text, in every way that it might be meant."""

import csv
import io
import json
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from chardet import detect

from gcd_core.data.headings import squeezed
from gcd_core.data.tables.nested import flattened
from gcd_core.errors import GCDError, explaining, option
from gcd_core.support import limits
from gcd_core.support.labels import folded

Rows = list[tuple[int, list[str]]]
"""The rows that are not empty, each with its number in the file."""

SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"})
_TITLE_ROWS = 100
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "mac-roman", "cp1250", "cp1251", "cp1253", "cp850", "cp932", "gb18030", "cp949"),
)
"""The encodings that spreadsheets save in. Left unrestricted, chardet picks rare ones for a few accents."""


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    readings: Callable[[], Iterable[Rows]]
    """Each sheet of a workbook, or a text under each likely separator."""
    guessed_encoding: str | None = None
    """The encoding, if it is neither given nor Unicode, and so may be wrong."""


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    """Empty for a table that has none."""
    body: Rows
    idle: frozenset[int] = frozenset()
    """The numbers of the rows that name no image, such as a row of totals."""

    @cached_property
    def width(self) -> int:
        return max([len(self.header), *(len(cells) for _, cells in self.body)])

    def column(self, at: int) -> list[str]:
        return [cell_at(cells, at) for _, cells in self.body]

    def title(self, at: int) -> str:
        heading = cell_at(self.header, at)
        return f"'{heading}'" if heading else f"column {at + 1}"

    def counts_rows(self, at: int) -> bool:
        """Whether a column is only a running number, as pandas and R write."""
        values = self.column(at)
        return any(all(value == str(number) for number, value in enumerate(values, first)) for first in (0, 1))


def cell_at(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def find_column(sheet: Sheet, given: str) -> int | None:
    """The column that the user named, by its position from 1 or by its heading."""
    if given.isdecimal() and 0 < int(given) <= sheet.width:
        return int(given) - 1
    if given in sheet.header:
        return sheet.header.index(given)
    return next((at for at, heading in enumerate(sheet.header) if folded(heading) == folded(given)), None)


def read(path: Path, encoding: str | None, name: str | None = None) -> File:
    """`name` is what messages call the file, if not by its own."""
    name = name or path.name
    try:
        if path.stat().st_size > limits.TABLE_BYTES:
            raise _too_large(path)
        content = path.read_bytes()
    except OSError as error:
        raise GCDError(f"Could not read the table {path}: {error.strerror}. Check the path.") from error
    if content.startswith(b"PK\x03\x04"):
        return File(path, name, lambda: _workbook(path))
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        return File(path, name, lambda: [_tidied(rows_of(read_parquet(path, 5 * limits.TABLE_BYTES)))])
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise GCDError(f"{path} is an old .xls workbook or has a password. Save it as plain .xlsx or CSV.")
    text, used = _decoded(content, encoding, name)
    guessed = None if encoding or content.isascii() or used.lower().startswith("utf") else used
    if text.lstrip().startswith(("<?xml", "<annotation")):
        raise GCDError(
            f"{name} is XML, which is not read as a table. Give the files of Pascal VOC or CVAT as {option('boxes')}."
        )
    if path.suffix.lower() == ".jsonl" or re.match(r'\s*\[?\s*\{\s*"', text):
        return File(path, name, lambda: [_records(text, name)], guessed)
    separators = [mark for mark in "\t,;|" if mark in text] + [" "]
    return File(path, name, lambda: (_split(text, separator, path) for separator in separators), guessed)


def text(path: Path, encoding: str | None) -> str:
    return _decoded(path.read_bytes(), encoding, path.name)[0]


def _decoded(content: bytes, encoding: str | None, name: str) -> tuple[str, str]:
    """The text, and its encoding."""
    used = encoding or detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    fix = f"Name its encoding, as in {option('encoding', 'cp1252')}."
    with explaining(f"{name} is not text in {used}", fix, UnicodeError, LookupError):
        return content.decode(used).lstrip("\ufeff"), used


def records(path: Path, encoding: str | None, heading: str, as_written: bool = False) -> list[dict[str, str]]:
    """The rows under the header that has this heading. Keys are in lower case, and squeezed unless `as_written`."""
    for rows in read(path, encoding).readings():
        for at, (_, cells) in enumerate(rows[:_TITLE_ROWS]):
            if squeezed(heading) in map(squeezed, cells):
                header = list(map(folded if as_written else squeezed, cells))
                return [{name: cell_at(own, column) for column, name in enumerate(header)} for _, own in rows[at + 1 :]]
    return []


def rows_of(columns: Mapping[str, list[Any]]) -> Rows:
    """Typed columns as text, under a header that is row 0."""
    body = ([_text(value) for value in values] for values in zip(*columns.values(), strict=True))
    return list(enumerate([list(columns), *body]))


def _text(value: Any) -> str:
    if isinstance(value, dict):  # Of an image, the path is wanted.
        return _text(value.get("path")) if {"path", "bytes"} & value.keys() else json.dumps(value, default=str)
    if isinstance(value, list):
        is_plain = len(value) < 2 or all(isinstance(each, int | float) for each in value)
        is_plain &= not any(isinstance(each, dict) for each in value)
        return ", ".join(map(_text, value[:10])) if is_plain else json.dumps(value, default=str)
    if value is None or value != value or isinstance(value, bytes):
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _records(text: str, name: str) -> Rows:
    """JSON objects, one to a line or in one list."""
    records = []
    is_one = text.lstrip().startswith("[") or not re.match(r"\s*\{.*\}\s*[\r\n]\s*\{", text)
    for number, line in enumerate([text] if is_one else io.StringIO(text, newline=None), 1):
        try:
            records += flattened(json.loads(line), name) if line.strip() else []
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise GCDError(
                f"{name}, row {number} is not a record that can be read. Write one JSON object to a line."
            ) from error
    keys = list(dict.fromkeys(key for record in records for key in record))[: limits.TABLE_COLUMNS]
    return _tidied(rows_of({key: [record.get(key) for record in records] for key in keys}))


def _split(text: str, separator: str, path: Path) -> Rows:
    reader = csv.reader(io.StringIO(text.replace("\0", ""), newline=None), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise GCDError(f"{path}, row {line}: a cell never ends. Close its quotation mark.") from error
    return _tidied(rows)


def _workbook(path: Path) -> list[Rows]:
    # openpyxl passes on whatever its zip and XML parsers raise.
    explained = partial(explaining, f"{path} is not a readable workbook", "Save it as .xlsx or CSV.", Exception)
    with explained(), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > 5 * limits.TABLE_BYTES:
        raise _too_large(path)
    with explained(), path.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which do not matter here.
        sheets = []
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = ([_shown(cell) for cell in row[: limits.TABLE_COLUMNS]] for row in sheet.iter_rows())
            sheets.append(_tidied(list(enumerate(rows, 1))))
        return sheets


def _shown(cell: Any) -> str:
    """A cell as its spreadsheet shows it: 7 formatted as 000 is 007, and a date has no midnight."""
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def _tidied(rows: Rows) -> Rows:
    cleaned = ((number, [_clean(cell) for cell in cells[: limits.TABLE_COLUMNS]]) for number, cells in rows)
    return [(number, cells) for number, cells in cleaned if any(cells)]


def _clean(cell: str) -> str:
    if not cell.isascii():
        cell = re.sub("[\ufeff\u200b]", "", unicodedata.normalize("NFC", cell)).replace("\xa0", " ")
    cell = cell.strip().strip("\x1a")
    if cell.startswith(("'=", "'+", "'-", "'@")):  # Our own exports guard such cells from spreadsheets.
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _too_large(path: Path) -> GCDError:
    return GCDError(f"The table {path} is over {limits.TABLE_BYTES // 1024**2} MB. Remove the columns you do not need.")


def read_parquet(path: Path, limit: int) -> dict[str, list[Any]]:
    """Each column's values. Class numbers become the names that a Hugging Face dataset stores for them."""
    unreadable = explaining(f"{path} is not a readable Parquet file", "Save it again.", OSError, pa.ArrowException)
    with unreadable, pq.ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > limit:
            raise _unpacks_too_large(path, limit)
        columns: dict[str, list[Any]] = {name: [] for name in file.schema_arrow.names}
        size = 0
        for batch in file.iter_batches(256):
            if (size := size + batch.nbytes) > limit:
                raise _unpacks_too_large(path, limit)
            for name, values in batch.to_pydict().items():
                columns[name] += values
        metadata = file.schema_arrow.metadata or {}
    for name, classes in _class_names(metadata).items():
        if name in columns and all(isinstance(number, int | None) for number in columns[name]):
            named = {-1: None, **dict(enumerate(classes))}
            columns[name] = [named.get(number, number) for number in columns[name]]
    return columns


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, Sequence[str]]:
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {name: list(each["names"]) for name, each in features.items() if "names" in each}
    return {}


def _unpacks_too_large(path: Path, limit: int) -> GCDError:
    return GCDError(f"{path} unpacks to over {limit // 1024**2:,} MB. Remove the rows or columns you do not need.")
