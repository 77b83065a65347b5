"""Tell which format a file or folder of boxes is in, and read it."""

import json
from pathlib import Path

from gcd_core.data.boxes import file_formats, json_formats
from gcd_core.data.boxes.records import BoxFile
from gcd_core.data.tables import sheets
from gcd_core.errors import GCDError, explaining
from gcd_core.support import limits
from gcd_core.support.files import is_allowed

SUFFIXES = (".txt", ".xml", ".json", ".yaml", ".yml", ".names", ".cache")
_KNOWN = "MegaDetector, COCO, COCO Camera Traps, YOLO, Pascal VOC, Camtrap DP or Label Studio"
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError, ZeroDivisionError, RecursionError, OSError)


def read(path: Path, encoding: str | None = None) -> BoxFile:
    if not path.exists():
        raise GCDError(f"There are no boxes at {path}. Check the path.")
    if path.is_file() and path.stat().st_size > limits.BOX_FILE_BYTES:
        raise GCDError(f"{path} is over {limits.BOX_FILE_BYTES // 1024**2} MB. Split it, and add the parts one by one.")
    with explaining(f"The boxes in {path} could not be read", "Export them again.", *_MALFORMED):
        found = _read(path, encoding)
    if found is None:
        raise GCDError(f"{path} holds no boxes in a format that can be read. Give those of {_KNOWN}.")
    return found


def _read(path: Path, encoding: str | None) -> BoxFile | None:
    suffix = path.suffix.lower()
    if path.name == "datapackage.json" or (path / "observations.csv").is_file():
        return _read((path if path.is_dir() else path.parent) / "observations.csv", encoding)
    if path.is_dir():
        return _per_frame(path, None)
    if suffix in (".yaml", ".yml", ".names") or path.name in file_formats.NAME_FILES:
        return _per_frame(path.parent, path)
    if suffix == ".xml":
        return file_formats.pascal_voc([path], path.parent)
    if suffix == ".txt":
        return file_formats.yolo([path], path.parent, None)
    if suffix == ".json":
        return json_formats.read(json.loads(path.read_bytes()))
    if observations := sheets.records(path, encoding, "bboxx"):
        return file_formats.camtrap_dp(observations, path.parent, encoding)
    return json_formats.label_studio(sheets.records(path, encoding, "annotation_id"))


def _per_frame(folder: Path, names: Path | None) -> BoxFile | None:
    files = sorted(
        path for path in folder.rglob("[!.]*") if path.suffix.lower() in (".txt", ".xml") and is_allowed(path)
    )
    texts, trees = ([path for path in files if path.suffix.lower() == suffix] for suffix in (".txt", ".xml"))
    return (None if names else file_formats.pascal_voc(trees, folder)) or file_formats.yolo(texts, folder, names)
