"""The sorted collection as folders or a zip. The originals are only read."""

import io
import os
import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

import numpy as np
import pandas as pd
import psutil

from gcd_core.analysis.counts import Counting, counts_by, estimates_by
from gcd_core.data import images
from gcd_core.data.crops import Crop
from gcd_core.errors import GCDError, option
from gcd_core.export.detections import WRITERS
from gcd_core.export.report import to_html, workbook
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run
from gcd_core.support import read_only
from gcd_core.support.files import publishing, rename, write_bytes, writing
from gcd_core.support.labels import folded
from gcd_core.support.progress import Progress, silent
from gcd_core.support.text import distinct, safe_name, to_csv

TABLE = "images.csv"
"""Beside the folders: the predictions, and the file that each image became."""


class _Entry(NamedTuple):
    image: str
    file: str
    source: images.ImageSource


class Choices(NamedTuple):
    links: bool = False
    subfolders: bool = False
    by: str | None = None
    format: str = "coco"
    per: str | None = None
    gap: float | None = None
    intervals: bool = False


def export(run: Run, out: Path, choices: Choices, progress: Progress = silent) -> int:
    """The suffix of `out` chooses the form; any other path is a folder. Returns how many originals were missing."""
    run.protect(out)
    by, suffix = choices.by, out.suffix.lower()
    count = estimates_by if choices.intervals else counts_by
    makers: dict[str, Callable[[], bytes]] = {
        ".csv": lambda: to_csv(run.predictions() if by is None else count(run, Counting(by, choices.per, choices.gap))),
        ".xlsx": lambda: workbook(run, by),
        ".html": lambda: to_html(run, by),
        ".json": lambda: WRITERS[choices.format](run),
    }
    if choices.format not in WRITERS:
        raise GCDError(f"There is no format named '{choices.format}'. Give one of: {', '.join(WRITERS)}.")
    if by is not None and suffix not in (".csv", ".xlsx", ".html"):
        raise GCDError(
            f"Counts by a column go into a .csv, .xlsx or .html file. Change {out.name}, or leave out {option('by')}."
        )
    if (choices.per, choices.gap, choices.intervals) != (None, None, False) and (by is None or suffix != ".csv"):
        raise GCDError(f"Rates, events and intervals are counts by a column. Give {option('by')}, and a .csv file.")
    with writing(out):
        if make := makers.get(suffix):
            write_bytes(out, make())
            return 0
        for data in Originals(run).folders():
            if out.resolve().is_relative_to(data.resolve()):
                raise GCDError(f"{out} is inside the image folder, which is never changed. Give a place beside it.")
        with _scratch_beside(out) as scratch:
            if suffix != ".zip":
                return _write_folders(run, out, scratch, choices, progress)
            with publishing(out, scratch), scratch.open("wb") as stream:
                return write_zip(run, stream, None, choices.subfolders, progress)


def write_zip(
    run: Run, stream: BinaryIO, rows: np.ndarray | None = None, subfolders: bool = False, progress: Progress = silent
) -> int:
    """All images, or some. Returns how many originals were missing."""
    table, files = table_of(run, rows), {}
    with zipfile.ZipFile(stream, "w", strict_timestamps=False) as archive:
        for entry in _entries(run, table, subfolders, progress):
            if isinstance(entry.source, Path):
                archive.write(entry.source, entry.file)
            else:
                archive.writestr(entry.file, _content(run, entry.source))
            files[entry.image] = entry.file
        archive.writestr(TABLE, _listed(table, files), zipfile.ZIP_DEFLATED)
    return len(table) - len(files)


def _listed(table: pd.DataFrame, files: dict[str, str]) -> bytes:
    return to_csv(table.rename(columns={"file": "file (yours)"}).assign(file=table["image"].map(files)))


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


def _write_folders(run: Run, out: Path, scratch: Path, choices: Choices, progress: Progress) -> int:
    """Write in `scratch` and rename it to `out`, so that the export is atomic."""
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise GCDError(f"{out} is there already, and is never overwritten. Give a new or empty folder.")
    table, files = table_of(run, None), {}
    for entry in _entries(run, table, choices.subfolders, progress):
        path, files[entry.image] = scratch / entry.file, entry.file
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(entry.source, Path):
            path.write_bytes(_content(run, entry.source))
        elif choices.links:
            _link(path, entry.source)
        else:
            shutil.copyfile(entry.source, path)
            os.utime(path, ns=(entry.source.stat().st_atime_ns, entry.source.stat().st_mtime_ns))
    (scratch / TABLE).write_bytes(_listed(table, files))
    if out.is_dir():
        out.rmdir()
    rename(scratch, out)
    return len(table) - len(files)


def _link(path: Path, original: Path) -> None:
    try:
        path.symlink_to(original)
    except OSError as error:
        raise GCDError(f"Could not make a link: {error.strerror}. Export copies, which need no such right.") from error


def _entries(run: Run, table: pd.DataFrame, subfolders: bool, progress: Progress) -> Iterator[_Entry]:
    """The images that are at hand, each with its place below its category's folder. A frame's boxes come together."""
    originals, found, places = Originals(run), 0, dict[int, str]()
    categories = sorted(set(table["category"]))
    top = dict(zip(categories, distinct([TABLE, *categories])[1:], strict=True))
    members, spellings = defaultdict(list), dict[str, str]()
    for row, category in zip(run.index.get_indexer(table["image"]), table["category"], strict=True):
        below = PurePosixPath(run.paths[row].lstrip("/")).parent.parts if subfolders else ()
        folder = "/".join([top[category], *map(safe_name, below)])
        members[spellings.setdefault(folded(folder), folder)].append(row)  # Many disks ignore letter case.
    for folder, rows in members.items():
        files = distinct((_file_name(run.index[row], originals.recorded(row)) for row in rows), as_files=True)
        places |= {row: f"{folder}/{file}" for row, file in zip(rows, files, strict=True)}
    for done, row in enumerate(sorted(places, key=run.sources.__getitem__), 1):
        if (source := originals.find(row)) is not None:
            found += 1
            yield _Entry(run.index[row], places[row], source)
        progress("Exporting", done, len(table))
    if not found:
        raise GCDError(
            "None of the images is where the run found it, or the run has no image files. Say where they are with "
            "`locate`, or export a table instead."
        )


def _file_name(image: str, source: images.ImageSource | None) -> str:
    """Pixels that were never a file are written as PNG."""
    name = PurePosixPath(image.replace("\\", "/"))
    if isinstance(source, Crop):
        return f"{PurePosixPath(source.frame).stem}-{image.rpartition('#')[2]}.png"
    has_suffix = name.suffix.lower() in images.SUFFIXES
    if isinstance(source, Path | bytes) and has_suffix:
        return name.name
    return f"{name.stem if has_suffix else name.name.replace('.', '_')}.png"


def _content(run: Run, source: images.ImageSource) -> bytes:
    if isinstance(source, bytes):
        return source
    stream = io.BytesIO()
    if isinstance(source, Crop):
        run.rendering(source.of(source.whole_frame())).save(stream, "PNG")
    else:
        images.load(source, 1, run.rendering).save(stream, "PNG")
    return stream.getvalue()
