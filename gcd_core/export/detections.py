"""A run's boxes with their names, as COCO and in MegaDetector's format."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from gcd_core.data.boxes.listing import MIRRORED, as_stored
from gcd_core.data.crops import Box
from gcd_core.data.images import SUFFIXES
from gcd_core.data.reading import DETECTED, DETECTOR_CONFIDENCE
from gcd_core.errors import GCDError, option
from gcd_core.review import disputes
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run

Record = dict[Any, Any]
_IMAGE_KEYS = {"id", "file_name", "width", "height", "license", "coco_url", "flickr_url", "corrupt"}
_IMAGE_KEYS |= {"file", "detections", "failure", "max_detection_conf", "frame_rate", "frames_processed"}
_BOX_KEYS = {"id", "image_id", "category_id", "bbox", "segmentation", "keypoints", "area", "iscrowd", "checked"}
_BOX_KEYS |= {"score", "conf", "confidence", "rotation", "label", "bounding_box", "mask", "mask_path", "index", "tags"}
_BOX_KEYS |= {"attributes", "supercategory", "instance", "self", "is_crowd"}
"""Readers such as FiftyOne put a box's attributes beside these."""
_DETECTOR_IDS = {"animal": "1", "person": "2", "vehicle": "3"}


def coco(run: Run) -> bytes:
    """A box is `checked` if a person gave or confirmed its name, and otherwise has its confidence as `score`."""
    ids, boxes = _category_ids(run), _boxes_by_frame(run)
    images, annotations = list[Record](), list[Record]()
    for number, frame in enumerate(_frames(run, "boxes", "empty"), 1):
        image = {"id": number, "file_name": frame["file"], "width": frame["width"], "height": frame["height"]}
        images.append(_own(frame) | image | ({"date_captured": frame["taken"]} if frame["taken"] else {}))
        annotations += [
            {
                "id": len(annotations) + at,
                "image_id": number,
                "category_id": ids[row["category"]],
                "bbox": list(row["box"]),
                "area": row["box"].width * row["box"].height,
                "iscrowd": 0,
                "checked": row["checked"],
                "segmentation": [],
                **({} if row["checked"] else {"score": row["confidence"]}),
                "attributes": {_attribute(name): value for name, value in row["columns"].items()},
            }
            for at, row in enumerate(boxes[frame["source"]], 1)
        ]
    categories = [{"id": number, "name": name} for name, number in ids.items()]
    info = {"description": f"{run.folder.resolve().name}, sorted with GCD Explorer"}
    return _dumped(
        {"info": info, "licenses": [], "images": images, "annotations": annotations, "categories": categories}
    )


def megadetector(run: Run) -> bytes:
    """The detector's own categories and confidences stay, and each name is a classification."""
    ids, boxes, kinds, images = _category_ids(run), _boxes_by_frame(run), dict(_DETECTOR_IDS), []
    if next(iter(ids), None) in (*kinds, "object"):  # Timelapse refuses a file whose first name is the detector's too.
        ids = {"(no name)": 0} | ids
    for frame in _frames(run, "boxes", "empty", "failed"):
        detections = []
        for row in boxes[frame["source"]]:
            place = [
                value / side for value, side in zip(row["box"], (frame["width"], frame["height"]) * 2, strict=True)
            ]
            place = as_stored(place, frame["orientation"]) if frame["orientation"] in MIRRORED else place
            kind = row["columns"].get(DETECTED)
            detections.append(
                {
                    "category": kinds.setdefault(kind if kind in _DETECTOR_IDS else "object", "4"),
                    "conf": _number(row["columns"].get(DETECTOR_CONFIDENCE)),
                    "bbox": [round(value, 6) for value in place],
                    "classifications": [[str(ids[row["category"]]), row["confidence"]]],
                    "attributes": row["columns"],
                }
            )
        found = (
            {"failure": "No box could be read", "detections": None}
            if frame["state"] == "failed"
            else {"detections": detections}
        )
        images.append(
            _own(frame) | {"file": frame["file"]} | ({"datetime": frame["taken"]} if frame["taken"] else {}) | found
        )
    return _dumped(
        {
            # All of these boxes were kept, so a reader should drop none.
            "info": {
                "format_version": "1.4",
                "classifier": "GCD Explorer",
                "detector_metadata": {"typical_detection_threshold": 0.0},
                "classifier_metadata": {"typical_classification_threshold": 0.0},
            },
            "detection_categories": {number: name for name, number in kinds.items()},
            "classification_categories": {str(number): name for name, number in ids.items()},
            "images": images,
        }
    )


WRITERS: dict[str, Callable[[Run], bytes]] = {"coco": coco, "megadetector": megadetector}


def _frames(run: Run, *states: str) -> list[Record]:
    if run.frame_table.empty:
        raise GCDError(f"The run {run.path} has no boxes. Export a .csv, or train with {option('boxes')}.")
    frames = run.frame_table.assign(file=_files(run))
    return list(frames[frames["state"].isin(states)].to_dict("records"))


def _files(run: Run) -> list[str]:
    """Each frame's real path, below the one folder that holds all of the run's batches."""
    roots = [Path(each) for each in (run.manifest.origin["data"], *run.manifest.added)]
    names, files = list(run.frame_table["source"]), Originals(run).frame_files()
    top = Path()
    with suppress(ValueError):  # They share no folder on two drives, and the paths then stay whole.
        top = Path(os.path.commonpath([root.parent if root.suffix.lower() in SUFFIXES else root for root in roots]))
    paths = [file.relative_to(top) if file and file.is_relative_to(top) else file for file in files]
    return [name if path is None else path.as_posix() for name, path in zip(names, paths, strict=True)]


def _attribute(name: str) -> str:
    """FiftyOne keeps its fields in MongoDB, which gives a meaning to a dot and to a leading _ or $."""
    plain = re.sub(r"^[_$]+|\.", " ", name).strip()
    return f"{plain} (yours)" if plain in _BOX_KEYS or not plain else plain


def _own(frame: Record) -> Record:
    """The user's columns, apart from the keys that have a meaning in either format."""
    own = {name.removeprefix("extra:"): value for name, value in frame.items() if name.startswith("extra:") and value}
    return {f"{name} (yours)" if name in _IMAGE_KEYS else name: value for name, value in own.items()}


def _category_ids(run: Run) -> dict[str, int]:
    names = sorted(
        (name for name, size in zip(run.state.names, run.state.sizes, strict=True) if size), key=str.casefold
    )
    return {name: number for number, name in enumerate(names, 1)}


def _boxes_by_frame(run: Run) -> dict[str, list[Record]]:
    state, boxes, extras = run.state, defaultdict(list), run.extras.to_dict("index")
    disputed = run.store.disputes()
    places = run.images.reindex(columns=list(Box._fields)).to_numpy().tolist()
    for row in pd.Series(run.index)[~state.excluded].sort_values().index:
        is_disputed = run.index[row] in disputed
        by_person = bool(state.checked[row] or state.given[row]) and not is_disputed
        confidence = disputes.CONFIDENCE if is_disputed else round(float(state.confidence[row]), 3)
        boxes[run.sources[row]].append(
            {
                "box": Box(*places[row]),
                "category": state.names[state.category[row]],
                "checked": by_person,
                "confidence": 1.0 if by_person else confidence,
                "columns": {name: value for name, value in extras.get(row, {}).items() if value},
            }
        )
    return boxes


def _number(text: str | None) -> float:
    """A box that a person drew is certain."""
    with suppress(ValueError):
        return float(text or 1)
    return 1.0


def _dumped(content: Record) -> bytes:
    return json.dumps(content, indent=1).encode()
