"""The sorted collection as folders, a zip, a workbook or a report. The originals are only read."""

import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

import numpy as np
import pandas as pd
import psutil
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from gcd_core.cluster.geometry import even_sample
from gcd_core.data import images
from gcd_core.errors import GCDError
from gcd_core.review import cards, spot_check
from gcd_core.review.labels import ReviewState
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run
from gcd_core.support import read_only
from gcd_core.support.files import publishing, write_bytes, writing
from gcd_core.support.progress import Progress, silent
from gcd_core.support.text import data_url, distinct, to_csv

TABLE = "images.csv"
"""Beside the folders: the predictions, and the file that each image became."""
_PER_SHEET = 24
_STYLE = """body { max-width: 1100px; margin: 24px auto; padding: 0 16px; font: 15px/1.4 sans-serif; color: #1c2530; }
table { border-collapse: collapse; } th, td { padding: 2px 12px; border-bottom: 1px solid #e1e5ea; text-align: left; }
section { break-inside: avoid; } h3 { margin-bottom: 4px; overflow-wrap: anywhere; }
img { width: 84px; height: 84px; margin: 1px; border: 2px solid white; } img.checked { border-color: #0072b2; }"""
_MOST_ROWS = 1_048_575


class _Entry(NamedTuple):
    image: str
    file: str
    source: images.ImageSource


def export(run: Run, out: Path, links: bool = False, progress: Progress = silent) -> int:
    """The suffix of `out` chooses the form; any other path is a folder. Returns how many originals were missing."""
    run.protect(out)
    makers = {".csv": lambda run: to_csv(run.predictions()), ".xlsx": workbook, ".html": to_html}
    with writing(out):
        if make := makers.get(out.suffix.lower()):
            write_bytes(out, make(run))
            return 0
        for data in Originals(run).folders():
            if out.resolve().is_relative_to(data.resolve()):
                raise GCDError(f"{out} is inside the image folder, which is never changed. Give a place beside it.")
        with _scratch_beside(out) as scratch:
            if out.suffix.lower() != ".zip":
                return _write_folders(run, out, scratch, links, progress)
            with publishing(out, scratch), scratch.open("wb") as stream:
                return write_zip(run, stream, progress=progress)


def write_zip(run: Run, stream: BinaryIO, rows: np.ndarray | None = None, progress: Progress = silent) -> int:
    """All images, or some. Returns how many originals were missing."""
    table, files = table_of(run, rows), {}
    with zipfile.ZipFile(stream, "w", strict_timestamps=False) as archive:
        for entry in _entries(run, table, progress):
            if isinstance(entry.source, Path):
                archive.write(entry.source, entry.file)
            else:
                archive.writestr(entry.file, _content(run, entry.source))
            files[entry.image] = entry.file
        archive.writestr(TABLE, to_csv(table.assign(file=table["image"].map(files))), zipfile.ZIP_DEFLATED)
    return len(table) - len(files)


def table_of(run: Run, rows: np.ndarray | None) -> pd.DataFrame:
    table = run.predictions().dropna(subset="category")
    return table if rows is None else table[table["image"].isin(run.images["image"].iloc[rows])]


@contextmanager
def _scratch_beside(out: Path) -> Iterator[Path]:
    """A scratch path on the same disk. Leftovers of killed exports are deleted first."""
    read_only.refuse()
    out.parent.mkdir(parents=True, exist_ok=True)
    for left in out.parent.glob(".gcd-export-*-*"):
        if (pid := left.name.split("-")[2]).isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f".gcd-export-{os.getpid()}-", dir=out.parent) as scratch:
        yield Path(scratch, "content")


def _write_folders(run: Run, out: Path, scratch: Path, links: bool, progress: Progress) -> int:
    """Write in `scratch` and rename it to `out`, so that the export is atomic."""
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise GCDError(f"{out} is there already, and is never overwritten. Give a new or empty folder.")
    table, files = table_of(run, None), {}
    for entry in _entries(run, table, progress):
        path, files[entry.image] = scratch / entry.file, entry.file
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(entry.source, Path):
            path.write_bytes(_content(run, entry.source))
        elif links:
            _link(path, entry.source)
        else:
            shutil.copyfile(entry.source, path)
            os.utime(path, ns=(entry.source.stat().st_atime_ns, entry.source.stat().st_mtime_ns))
    (scratch / TABLE).write_bytes(to_csv(table.assign(file=table["image"].map(files))))
    if out.is_dir():
        out.rmdir()
    scratch.rename(out)
    return len(table) - len(files)


def _link(path: Path, original: Path) -> None:
    try:
        path.symlink_to(original)
    except OSError as error:
        raise GCDError(f"Could not make a link: {error.strerror}. Export copies, which need no such right.") from error


def _entries(run: Run, table: pd.DataFrame, progress: Progress) -> Iterator[_Entry]:
    """The images that are at hand, each with its place below its category's folder."""
    originals, names, done, found = Originals(run), run.index, 0, 0
    groups = dict(list(table.groupby("category")["image"]))
    for folder, members in zip(distinct([TABLE, *groups])[1:], groups.values(), strict=True):
        rows = names.get_indexer(members)
        files = distinct(map(_file_name, members, map(originals.recorded, rows)), as_files=True)
        for row, file in zip(rows, files, strict=True):
            if (source := originals.find(row)) is not None:
                found += 1
                yield _Entry(names[row], f"{folder}/{file}", source)
            done += 1
            progress("Exporting", done, len(table))
    if not found:
        raise GCDError(
            "None of the images is where the run found it, or the run has no image files. Say where they are with "
            "`locate`, or export a table instead."
        )


def _file_name(image: str, source: images.ImageSource | None) -> str:
    """Pixels that were never a file are written as PNG."""
    name = PurePosixPath(image.replace("\\", "/"))
    has_suffix = name.suffix.lower() in images.SUFFIXES
    if isinstance(source, Path | bytes) and has_suffix:
        return name.name
    return f"{name.stem if has_suffix else name.name.replace('.', '_')}.png"


def _content(run: Run, source: images.ImageSource) -> bytes:
    if isinstance(source, bytes):
        return source
    stream = io.BytesIO()
    images.load(source, 1, run.settings.get("scaling", "bits")).save(stream, "PNG")
    return stream.getvalue()


def counts(state: ReviewState, check: spot_check.SpotCheck | None) -> pd.DataFrame:
    """One row per category, by name. With a spot check, also how many images truly belong to it."""
    live, size = np.flatnonzero(state.sizes), len(state.names)
    fixed = state.category[(state.category >= 0) & ~state.open]
    columns = {
        "category": np.array(state.names, dtype=object)[live],
        "images": state.sizes[live],
        "labelled or checked": np.bincount(fixed, minlength=size)[live],
    }
    table = pd.DataFrame(columns, index=live)
    if check is not None:
        titles = {"estimate": "estimated true count", "low": "at least (95%)", "high": "at most (95%)"}
        table = table.join(check.counts[list(titles)].rename(columns=titles))
    return table.sort_values("category", key=lambda names: names.str.casefold())


def to_html(run: Run) -> bytes:
    """One file, with no script and nothing to fetch."""
    state, check = run.state, spot_check.evaluate(run.model, run.state)
    table, seen, title = counts(state, check), cards.overview(run.model, state), escape(run.path.resolve().name)
    excluded = int((state.category < 0).sum())
    parts = [
        f"<h1>{title}</h1><p>{table['images'].sum():,} images in {len(table):,} categories. A person labelled or "
        f"checked {table['labelled or checked'].sum():,}, and excluded {excluded:,}. A model sorted the rest.</p>",
        "<h2>Spot check</h2>",
        f"<p>{escape(check.summary()) if check else 'None was made, so the accuracy is not known.'}</p>",
    ]
    if check is not None and not check.table["right"].all():
        wrong = check.table.query("not right").iloc[:, :3]
        parts += ["<p>These were wrong, and have been corrected:</p>", _html_table(wrong)]
    parts += ["<h2>Counts</h2>", _html_table(table)]
    if run.thumbnails:
        parts.append(
            f"<h2>Contact sheets</h2><p>Up to {_PER_SHEET} images of each category, evenly from the most typical "
            "to the most borderline. A blue frame marks those that a person labelled or checked.</p>"
        )
        parts += [_contact_sheet(run, state, seen.members(index), index) for index in table.index]
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>'
    return f'<!doctype html>\n<html lang="en">{head}<style>{_STYLE}</style>{"".join(parts)}</html>'.encode()


def _html_table(table: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", None):
        return str(table.to_html(index=False, border=0, escape=True))


def _contact_sheet(run: Run, state: ReviewState, members: np.ndarray, index: int) -> str:
    is_open = state.open
    pictures = [
        f'<img src="{data_url(run.thumbnails[row])}" title="{escape(state.images[row])}" alt=""'
        f"{'' if is_open[row] else ' class=checked'}>"
        for row in members[even_sample(len(members), _PER_SHEET)]
    ]
    return f"<section><h3>{escape(state.names[index])} ({len(members):,})</h3>{''.join(pictures)}</section>"


def workbook(run: Run) -> bytes:
    check = spot_check.evaluate(run.model, run.state)
    sheets = {"Images": run.predictions(), "Categories": counts(run.state, check)}
    if check is not None:
        figures = {"accuracy": check.estimate, "at least (95%)": check.low, "at most (95%)": check.high}
        sheets |= {"Accuracy": pd.DataFrame([figures]).round(4), "Spot check": check.table}
    return to_xlsx(sheets)


def to_xlsx(sheets: dict[str, pd.DataFrame]) -> bytes:
    """Text is stored as text, so a name that starts with `=` is never a formula."""
    book = Workbook(write_only=True)
    for title, table in sheets.items():
        if len(table) > _MOST_ROWS:
            raise GCDError(f"Excel holds {_MOST_ROWS:,} rows, and there are {len(table):,}. Export a .csv instead.")
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for letter, column in zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", table, strict=False):
            longest = max([len(str(column)), *(len(str(value)) for value in table[column].head(200))])
            sheet.column_dimensions[letter].width = min(60, longest + 3)
        for row in [table.columns.tolist(), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]:
            sheet.append([_text_cell(sheet, value) if isinstance(value, str) else value for value in row])
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def _text_cell(sheet: object, value: str) -> object:
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", value))
    cell.data_type = "s"
    return cell
