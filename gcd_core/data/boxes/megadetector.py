"""The output of MegaDetector, and that of SpeciesNet, which runs it."""

import re

from gcd_core.data.boxes.records import MEGADETECTOR, BoxFile, Entry, Json, Mark, four_numbers, plain_fields
from gcd_core.data.reading import CLASSIFIED

_VERSION = r"(.*[/\\])?((md|mega_?detector)[-_ ]?)?v_?"
_THRESHOLDS = {rf"{_VERSION}[234](?!\d)": 0.8, rf"{_VERSION}1000": 0.3}
_USUAL = 0.2
"""The least confidence for version 5, and for any other detector that writes this format."""


def read(file: Json) -> BoxFile:
    info, kinds = file.get("info") or {}, file["detection_categories"]
    species, found = file.get("classification_categories") or {}, BoxFile(MEGADETECTOR, [], _threshold(info))

    def mark(box: Json) -> Mark:
        named = [str(species.get(str(each[0]), each[0])) for each in box.get("classifications") or []]
        best = {CLASSIFIED: named[0]} if named else {}
        return Mark(four_numbers(box.get("bbox")), kinds[str(box["category"])], float(box["conf"]), columns=best)

    for image in file["images"]:
        boxes = image.get("detections") or []
        marks = [mark(box) for box in boxes if str(box["category"]) in kinds]
        found.left_out["its category is not among the file's"] += len(boxes) - len(marks)
        columns = plain_fields(image, "file", "failure", "max_detection_conf", "width", "height")
        failure = f"the detector failed: {image['failure']}" if image.get("failure") else ""
        found.entries.append(Entry([image["file"]], marks, columns=columns, failure=failure))
    return found


def speciesnet(images: list[Json]) -> BoxFile:
    """A prediction is the frame's: a path through the taxonomy, which ends in the common name."""
    entries = []
    for image in images:
        marks = [
            Mark(four_numbers(box.get("bbox")), str(box.get("label", "animal")), float(box["conf"]))
            for box in image.get("detections") or []
        ]
        entry = Entry([image["filepath"]], marks, unboxed=image.get("detections") is None)
        entry.failure = "the detector failed" if "DETECTOR" in (image.get("failures") or ()) else ""
        entry.guess = str(image.get("prediction") or "").rstrip(";").rpartition(";")[2]
        entries.append(entry)
    return BoxFile("SpeciesNet", entries, _USUAL)


def _threshold(info: Json) -> float:
    if (own := (info.get("detector_metadata") or {}).get("typical_detection_threshold")) is not None:
        return float(own)
    version = str(info.get("detector", "")).lower()
    return next((value for pattern, value in _THRESHOLDS.items() if re.match(pattern, version)), _USUAL)
