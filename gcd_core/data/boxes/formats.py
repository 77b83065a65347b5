"""Tell which format a file or folder of boxes is in, and read it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcd_core.data.boxes import KNOWN, camtrap_dp, coco, label_studio, megadetector, native_formats, xml_formats, yolo
from gcd_core.data.boxes.records import BoxFile
from gcd_core.data.tables import sheets
from gcd_core.errors import GCDError, explaining
from gcd_core.support import limits
from gcd_core.support.files import is_allowed

SUFFIXES = (".txt", ".xml", ".json", ".yaml", ".yml", ".names", ".cache", ".data")
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError, ZeroDivisionError, RecursionError, OSError)


def read(path: Path, encoding: str | None = None) -> BoxFile:
    if not path.exists():
        raise GCDError(f"There are no boxes at {path}. Check the path.")
    with explaining(f"The boxes in {path} could not be read", "Export them again.", *_MALFORMED):
        found = _read(path, encoding)
    if found is None:
        raise GCDError(f"{path} holds no boxes in a format that can be read. Give those of {KNOWN}.")
    return found


def _read(path: Path, encoding: str | None) -> BoxFile | None:
    suffix = path.suffix.lower()
    if path.name == "datapackage.json" or (path / "observations.csv").is_file():
        return camtrap_dp.read((path if path.is_dir() else path.parent) / "observations.csv", encoding)
    if path.is_dir():
        return _in_folder(path, encoding)
    if path.stat().st_size > limits.BOX_FILE_BYTES:
        raise GCDError(f"{path} is over {limits.BOX_FILE_BYTES // 1024**2} MB. Split it, and add the parts one by one.")
    if suffix in (".yaml", ".yml", ".names") or path.name in yolo.NAME_FILES:
        return yolo.read(yolo.label_files(path, encoding) or _below(path.parent, ".txt"), path.parent, path, encoding)
    if suffix == ".xml":
        return xml_formats.read([path], path.parent)
    if suffix == ".txt":
        return yolo.read([path], path.parent, None, encoding)
    if suffix == ".json":
        return _from_json(json.loads(path.read_bytes()))
    if "observations" in path.name.lower() or sheets.records(path, encoding, "bboxX"):
        return camtrap_dp.read(path, encoding)
    return label_studio.read(sheets.records(path, encoding, "annotation_id", as_written=True))


def _in_folder(folder: Path, encoding: str | None) -> BoxFile | None:
    return (
        xml_formats.read(_below(folder, ".xml"), folder)
        or yolo.read(_below(folder, ".txt"), folder, None, encoding)
        or _joined(_below(folder, ".json"), folder, encoding)
    )


def _below(folder: Path, suffix: str) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() == suffix and is_allowed(path))


def _joined(files: Sequence[Path], root: Path, encoding: str | None) -> BoxFile | None:
    """The JSON files of an export, such as one for each split. COCO's other kinds repeat its instances."""
    parts: dict[Path, BoxFile] = {}
    for file in [each for each in files if each.name.startswith("instances_")] or files:
        with explaining(f"The boxes in {file} could not be read", "Export them again.", *_MALFORMED):
            parts |= {file: found} if (found := _read(file, encoding)) else {}
    if len(formats := {part.format for part in parts.values()}) > 1:
        raise GCDError(f"{root} holds boxes in several formats: {', '.join(sorted(formats))}. Give one file.")
    if not parts:
        return None
    joined = BoxFile(formats.pop(), [], min(part.threshold for part in parts.values()))
    for file, part in parts.items():
        folders = (file.parent.relative_to(root).as_posix(), file.stem.removeprefix("instances_"))
        joined.left_out.update(part.left_out)
        joined.entries.extend(
            replace(entry, names=[*(f"{folder}/{entry.names[-1]}" for folder in folders), *entry.names])
            for entry in part.entries
        )
    return joined


def _from_json(parsed: Any) -> BoxFile | None:
    keys = parsed.keys() if isinstance(parsed, dict) else set()
    readers = {
        ("detection_categories",): megadetector.read,
        ("images", "annotations"): coco.read,
        ("items", "categories"): native_formats.datumaro,
        ("shapes", "imagePath"): native_formats.labelme,
        ("labels", "classes"): native_formats.fiftyone,
    }
    for reader in (reader for needed, reader in readers.items() if keys >= set(needed)):
        return reader(parsed)
    if "predictions" in keys and "data" not in keys:
        return megadetector.speciesnet(parsed["predictions"])
    records = parsed if isinstance(parsed, list) else [parsed]
    if not records or not all(isinstance(record, dict) for record in records):
        return None
    return coco.results(records) if {"image_id", "category_id"} <= records[0].keys() else label_studio.read(records)
