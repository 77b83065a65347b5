"""The JSON of labelling tools as flat records, one per image and label."""

import json
from collections import defaultdict
from typing import Any

from gcd_core.errors import GCDError, option

Record = dict[str, Any]
_OF_COCO = ("id", "file_name", "width", "height", "license")


def flattened(parsed: Any, name: str) -> list[Record]:
    """COCO and COCO Camera Traps, FiftyOne's labels.json and Label Studio's full JSON. Others stay as they are."""
    if isinstance(parsed, list):
        return [_task(each) if isinstance(each.get("data"), dict) else dict(each) for each in parsed]
    if "detection_categories" in parsed:
        raise GCDError(f"{name} is a detector's output, and has no labels. Give it as {option('boxes')}.")
    if isinstance(parsed.get("images"), list) and "annotations" in parsed:
        return _coco(parsed)
    if isinstance(parsed.get("labels"), dict):
        classes = dict(enumerate(parsed.get("classes") or []))
        labels = {image: own.get("label") if isinstance(own, dict) else own for image, own in parsed["labels"].items()}
        return [
            {"image": image, "label": classes.get(own, own) if isinstance(own, int) else own}
            for image, own in labels.items()
        ]
    return flattened([parsed], name)


def labels_in(cell: str, where: str) -> list[str]:
    """A cell's one label, or the several that Label Studio writes as JSON."""
    if not cell.startswith(('{"', "[{", '["', "[]")):
        return [cell] if cell else []
    try:
        value = json.loads(cell)
    except ValueError:
        return [cell]
    value = value.get("choices", value) if isinstance(value, dict) else value
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return value
    if any(f'"{key}"' in cell for key in ("width", "points", "bounding_box")):
        raise GCDError(f"{where} holds boxes, where one label was expected. Give the file as {option('boxes')}.")
    raise GCDError(f"{where} holds {cell[:40]}…, where one label was expected. Choose with {option('label_column')}.")


def _coco(file: Record) -> list[Record]:
    names, labels = {each["id"]: each["name"] for each in file["categories"]}, defaultdict(set)
    for each in file["annotations"]:
        labels[each["image_id"]].add(names[each["category_id"]])
    return [
        {"image": image["file_name"], "label": label, **{key: image[key] for key in image if key not in _OF_COCO}}
        for image in file["images"]
        for label in sorted(labels[image["id"]]) or [""]
    ]


def _task(task: Record) -> Record:
    """Its data, and what its last annotation says, as JSON-MIN would have it."""
    done = [each for each in task.get("annotations") or task.get("completions") or [] if not each.get("was_cancelled")]
    results = defaultdict(list)
    for result in done[-1]["result"] if done else ():
        results[result.get("from_name", "")].append(result.get("value", {}))
    chosen = {name: values[0] for name, values in results.items() if "choices" in values[0]} or results
    return task["data"] | ({"label": next(iter(chosen.values()))} if len(chosen) == 1 else chosen)
