"""The sorted collection as folders, a zip, a workbook or a report. The originals are only read."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

import numpy as np
import pandas as pd

from gcd_core.data import images
from gcd_core.data.images import ImageSource
from gcd_core.errors import GCDError
from gcd_core.export import report
from gcd_core.export.tables import to_xlsx
from gcd_core.review import spot_check
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run
from gcd_core.support.files import publishing, write_bytes
from gcd_core.support.progress import Progress, silent
from gcd_core.support.text import distinct, to_csv

TABLE = "images.csv"
"""Beside the folders: the predictions, and the file that each image became."""


class _Entry(NamedTuple):
    image: str
    file: str
    source: ImageSource


def hand_over(run: Run, out: Path, links: bool = False, progress: Progress = silent) -> int:
    """The suffix of `out` chooses the form; any other path is a folder. Returns how many originals were missing."""
    run.protect(out)
    makers = {".csv": lambda run: to_csv(run.predictions()), ".xlsx": workbook, ".html": html_report}
    if make := makers.get(out.suffix.lower()):
        write_bytes(out, make(run))
        return 0
    _check_place(run, out)
    if out.suffix.lower() != ".zip":
        return _write_folders(run, out, links, progress)
    with publishing(out) as scratch, scratch.open("wb") as stream:
        return write_zip(run, stream, progress=progress)


def workbook(run: Run) -> bytes:
    check = spot_check.evaluate(run)
    sheets = {"Images": run.predictions(), "Categories": report.counts(run.categories(), check)}
    if check is not None:
        figures = {"accuracy": check.estimate, "at least (95%)": check.low, "at most (95%)": check.high}
        sheets |= {"Accuracy": pd.DataFrame([figures]).round(4), "Spot check": check.table}
    return to_xlsx(sheets)


def html_report(run: Run) -> bytes:
    return report.to_html(run, spot_check.evaluate(run))


def write_zip(run: Run, stream: BinaryIO, rows: np.ndarray | None = None, progress: Progress = silent) -> int:
    """All images, or some. Returns how many originals were missing."""
    table, files = table_of(run, rows), {}
    with zipfile.ZipFile(stream, "w") as archive:
        for entry in _entries(run, table, progress):
            archive.writestr(entry.file, _content(run, entry.source))
            files[entry.image] = entry.file
        archive.writestr(TABLE, to_csv(table.assign(file=table["image"].map(files))), zipfile.ZIP_DEFLATED)
    return len(table) - len(files)


def table_of(run: Run, rows: np.ndarray | None) -> pd.DataFrame:
    table = run.predictions().dropna(subset="category")
    return table if rows is None else table[table["image"].isin(run.images["image"].iloc[rows])]


def _write_folders(run: Run, out: Path, links: bool, progress: Progress) -> int:
    """Whole or not at all."""
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise GCDError(f"{out} is there already, and is never overwritten. Give a new or empty folder.")
    table, files = table_of(run, None), {}
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
            folder = Path(scratch, "content")
            for entry in _entries(run, table, progress):
                path = folder / entry.file
                path.parent.mkdir(parents=True, exist_ok=True)
                if links and isinstance(entry.source, Path):
                    path.symlink_to(entry.source)
                else:
                    path.write_bytes(_content(run, entry.source))
                files[entry.image] = entry.file
            (folder / TABLE).write_bytes(to_csv(table.assign(file=table["image"].map(files))))
            if out.is_dir():
                out.rmdir()
            folder.rename(out)
    except OSError as error:
        fix = "Export copies, which need no right to make links." if links else "Check the place and the free disk."
        raise GCDError(f"Could not write {out}: {error.strerror}. {fix}") from error
    return len(table) - len(files)


def _entries(run: Run, table: pd.DataFrame, progress: Progress) -> Iterator[_Entry]:
    """The images that are at hand, each with its place below its category's folder."""
    originals, names, done, found = Originals(run), pd.Index(run.images["image"]), 0, 0
    groups = dict(list(table.groupby("category")["image"]))
    for folder, members in zip(distinct([TABLE, *groups])[1:], groups.values(), strict=True):
        rows = names.get_indexer(members)
        files = distinct(map(_file_name, members, map(originals.expected, rows)), as_files=True)
        for row, file in zip(rows, files, strict=True):
            if (source := originals.find(row)) is not None:
                found += 1
                yield _Entry(names[row], f"{folder}/{file}", source)
            done += 1
            progress("Exporting", done, len(table))
    if not found:
        raise GCDError(
            "None of the images is where the run found it, or the run has no image files. Put them back, or export "
            "a table instead."
        )


def _file_name(image: str, source: ImageSource | None) -> str:
    """Pixels that were never a file are written as PNG."""
    name = PurePosixPath(image.replace("\\", "/"))
    has_suffix = name.suffix.lower() in images.SUFFIXES
    if isinstance(source, Path | bytes) and has_suffix:
        return name.name
    return f"{name.stem if has_suffix else name.name.replace('.', '_')}.png"


def _content(run: Run, source: ImageSource) -> bytes:
    if isinstance(source, Path | bytes):
        return source.read_bytes() if isinstance(source, Path) else source
    stream = io.BytesIO()
    images.load(source, 1, run.settings.get("scaling", "bits")).save(stream, "PNG")
    return stream.getvalue()


def _check_place(run: Run, out: Path) -> None:
    for data in map(Path, [run.manifest.origin["data"], *run.manifest.added]):
        if data.is_absolute() and out.resolve().is_relative_to(data.resolve()):
            raise GCDError(f"{out} is inside the image folder, which is never changed. Give a place beside it.")
