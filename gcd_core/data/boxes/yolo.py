"""YOLO and KITTI, which have a text file for each frame."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from gcd_core.data.boxes.records import YOLO, BoxFile, Entry, Mark
from gcd_core.data.boxes.yolo_rows import Layout
from gcd_core.data.tables import sheets
from gcd_core.errors import GCDError, explaining, option
from gcd_core.support.files import is_allowed

NAME_FILES = ("classes.txt", "obj.names", "_darknet.labels")
Settings = dict[str, Any]
Lines = dict[Path, list[list[str]]]
_SPLITS = ("train", "val", "test")
_LEVELS = 3
"""A data set's settings are sought this far above its label files."""
_OF_PREDICTIONS = re.compile(r"/runs/(\w+/)?(predict|track|val)-?\d*/labels/").search
"""Where Ultralytics puts a model's output, which by default has no confidences."""


def read(files: Sequence[Path], root: Path, given: Path | None, encoding: str | None) -> BoxFile | None:
    """`given` is the file of settings or of class names, if the user named one."""
    lines = {file: rows for file in files if (rows := _rows(file)) is not None}
    if any(
        len(row) in (15, 16) and max(map(float, row[4:8])) > 2
        for rows in lines.values()
        for row in rows
        if _is_box(row)
    ):
        return _kitti(lines, root)
    settings_of = cache(lambda folder: _settings(given, encoding) if given else _nearest_settings(folder, encoding))
    numbers = [list(map(float, row[1:])) for rows in lines.values() for row in rows if _is_box(row)]
    if not numbers:
        return None
    shape = settings_of(next(iter(lines)).parent).get("kpt_shape")
    layout = Layout.of(numbers, math.prod(map(int, shape)) if shape else None)
    entries = []
    for file, rows in lines.items():
        classes, by_model = settings_of(file.parent)["names"], bool(_OF_PREDICTIONS(file.as_posix()))
        entries.append(Entry(_image_names(file, root), [_mark(row, classes, layout, by_model) for row in rows]))
    _refuse_pixels(lines)
    return BoxFile(YOLO, entries)


def label_files(settings: Path, encoding: str | None) -> list[Path]:
    """Those that the `path`, `train`, `val` and `test` of a data.yaml lead to."""
    found: set[Path] = set()
    for place in _splits(settings, _settings(settings, encoding)):
        if place.is_file():
            listed = (_on_disk(line.strip(), place.parent) for line in sheets.text(place, encoding).splitlines())
            found |= {_swapped(image, "images", "labels").with_suffix(".txt") for image in listed if image}
        else:
            found |= {*place.rglob("[!.]*.txt")}
    return sorted(path for path in found if path.is_file() and is_allowed(path))


def _rows(file: Path) -> list[list[str]] | None:
    """None for some other text, such as a list of images."""
    rows = [
        line.split() for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines() if line.strip()
    ]
    return rows if file.name not in NAME_FILES and (not rows or any(map(_is_box, rows))) else None


def _is_box(row: list[str]) -> bool:
    try:
        return len(list(map(float, row[1:]))) >= 4
    except ValueError:
        return False


def _mark(row: list[str], classes: dict[str, str], layout: Layout, by_model: bool) -> Mark:
    if not _is_box(row):
        return Mark([math.nan] * 4, fault="a line that is not a class and a box")
    place, score, track = layout.parse(list(map(float, row[1:])))
    name, columns = classes.get(row[0].removesuffix(".0"), row[0]), {} if track is None else {"track": str(track)}
    return Mark(place, name, score, by_model=by_model or track is not None, columns=columns)


def _refuse_pixels(lines: Lines) -> None:
    """A few such lines are only boxes off their frames. If most are, the files are in some other format."""
    rows = [(file, row) for file, own in lines.items() for row in filter(_is_box, own)]
    large = [(file, row) for file, row in rows if max(map(float, row[1:5])) > 2]
    if 2 * len(large) > len(rows):
        raise GCDError(
            f"{large[0][0]} has the line '{' '.join(large[0][1])[:60]}', and YOLO's numbers are fractions of the "
            "frame. Export the boxes as YOLO, or as COCO, which is in pixels."
        )


def _kitti(lines: Lines, root: Path) -> BoxFile:
    """The fifth to eighth words are a box's edges, and a sixteenth is its score. Datumaro gives people's boxes 1."""
    is_scored = any(row[15:] and float(row[15]) != 1 for rows in lines.values() for row in filter(_is_box, rows))

    def mark(row: list[str]) -> Mark:
        if not _is_box(row) or len(row) < 15:
            return Mark([math.nan] * 4, fault="a line that is not a class and a box")
        left, top, right, bottom = map(float, row[4:8])
        score, fault = float(row[15]) if is_scored and row[15:] else None, "marked DontCare" * (row[0] == "DontCare")
        return Mark([left, top, right - left, bottom - top], row[0], score, in_pixels=True, fault=fault)

    return BoxFile("KITTI", [Entry(_image_names(file, root), list(map(mark, rows))) for file, rows in lines.items()])


def _image_names(file: Path, root: Path) -> list[str]:
    beside = _swapped(_swapped(file, "labels", "images"), "label_2", "image_2").with_suffix("")
    own = file.relative_to(root) if file.is_relative_to(root) else file
    return [beside.as_posix(), own.with_suffix("").as_posix(), file.stem]


def _swapped(path: Path, old: str, new: str) -> Path:
    """With the last folder of that name renamed."""
    parts = list(path.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)


def _settings(path: Path, encoding: str | None) -> Settings:
    """A data.yaml or a list of names. Its `names` map each class's number to its name."""
    with explaining(f"The class names in {path} could not be read", "Mend or remove it.", yaml.YAMLError):
        text = sheets.text(path, encoding)
        content = (
            yaml.load(text, yaml.BaseLoader) if path.suffix.endswith("ml") else {"names": text.strip().splitlines()}
        )
    content = content if isinstance(content, dict) else {}
    names = content.get("names")
    pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [])
    return content | {"names": {str(number): str(name).strip() for number, name in pairs}}


def _nearest_settings(folder: Path, encoding: str | None) -> Settings:
    """A file that lies nearby counts only if it belongs to the label files in this folder."""
    above = [folder, *folder.parents[:_LEVELS]]
    top = 2 if folder.parent.name == "labels" else 1
    for level, place in enumerate(above):
        found: dict[Path, Settings] = {}
        for path in filter(
            is_allowed, [*place.glob("*.y*ml"), *place.glob("*.names"), *map(place.joinpath, NAME_FILES)]
        ):
            if path.is_file() and (settings := _settings(path, encoding))["names"]:
                if settings.keys().isdisjoint(_SPLITS):
                    belongs = path.stem in ("data", "dataset") or (level <= top and not path.suffix.endswith("ml"))
                else:
                    leads = [each if each.is_dir() else each.parent for each in _splits(path, settings)]
                    belongs = any(map(folder.is_relative_to, leads)) or (path.stem in ("data", "dataset") and not leads)
                found |= {path: settings} if belongs else {}
        if len({tuple(each["names"].items()) for each in found.values()}) > 1:
            first, second, *_ = sorted(found)
            raise GCDError(f"{first} and {second} name other classes. Give the right one as {option('boxes')}.")
        if found:
            return found[max(found, key=lambda path: path.suffix.endswith("ml"))]
    return {"names": {}}


def _splits(path: Path, settings: Settings) -> Iterator[Path]:
    """The folders of label files, and the lists of images, that a data.yaml names and that exist."""
    roots = [_on_disk(str(settings.get("path") or "."), path.parent), path.parent]
    for given in (settings.get(name) or [] for name in _SPLITS):
        for split in [given] if isinstance(given, str) else given:
            labels = _swapped(Path(PureWindowsPath(split).as_posix()), "images", "labels").as_posix()
            places = (_on_disk(each, root) for root in roots if root for each in (labels, split))
            if (place := next(filter(None, places), None)) is not None:
                yield place


def _on_disk(text: str, folder: Path) -> Path | None:
    """The path, from this folder. If it is from another computer, the longest end of it that is here."""
    parts = PureWindowsPath(text).parts
    ends = [folder.joinpath(*parts[at:]) for at in range(1, len(parts)) if parts[at] != ".."]
    for each in [folder / PureWindowsPath(text).as_posix(), *ends] if text else ():
        with suppress(OSError):  # Another computer's path may be too long for this one.
            if each.exists() and is_allowed(each):
                return Path(os.path.normpath(each))
    return None
