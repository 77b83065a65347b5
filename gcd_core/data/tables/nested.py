"""The JSON of labelling tools as flat records, one per image and label."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gcd_core.data.reading import CLASSIFIED, is_models, score_of
from gcd_core.errors import GCDError, option

Record = dict[str, Any]
_OF_COCO = ("id", "file_name", "width", "height", "license")


def flattened(parsed: Any, name: str) -> list[Record]:
    """COCO and COCO Camera Traps, FiftyOne's labels.json and Label Studio's full JSON. Others stay as they are."""
    if isinstance(parsed, list):
        return [row for each in parsed for row in (_task(each) if isinstance(each.get("data"), dict) else [dict(each)])]
    if "detection_categories" in parsed or (isinstance(parsed.get("predictions"), list) and "data" not in parsed):
        raise GCDError(f"{name} is a detector's output, and has no labels. Give it as {option('boxes')}.")
    if isinstance(parsed.get("images"), list) and "annotations" in parsed:
        return _coco(parsed)
    if isinstance(parsed.get("labels"), dict):
        return list(_fiftyone(parsed))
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


def opinions_of(task: Record) -> list[Record]:
    """Of a task in Label Studio: each person's last annotation, or only those that are marked as the ground truth."""
    done = [each for each in task.get("annotations") or task.get("completions") or [] if not each.get("was_cancelled")]
    latest: dict[str, Record] = {}
    for annotation in [each for each in done if each.get("ground_truth")] or done:
        latest.pop(person := str(annotation.get("completed_by")), None)
        latest[person] = annotation
    return list(latest.values())


def _named(name: Any, by_model: bool) -> Record:
    return {"label": "", CLASSIFIED: name} if by_model else {"label": name}


def _coco(file: Record) -> list[Record]:
    names = {each["id"]: each["name"] for each in file["categories"]}
    said: dict[Any, dict[tuple[str, bool], None]] = defaultdict(dict)
    for each in sorted(file["annotations"], key=lambda each: score_of(each) or 0):  # The likeliest guess comes last.
        said[each["image_id"]][names[each["category_id"]], is_models(each)] = None
    return [
        {"image": image["file_name"], **_named(*own), **{key: image[key] for key in image if key not in _OF_COCO}}
        for image in file["images"]
        for own in said[image["id"]] or [("", False)]
    ]


def _fiftyone(file: Record) -> Iterator[Record]:
    classes = dict(enumerate(file.get("classes") or []))
    for image, given in file["labels"].items():
        own = given.get("label") if isinstance(given, dict) else given
        name = classes.get(own, own) if isinstance(own, int) else own
        yield {"image": image, **_named(name, isinstance(given, dict) and is_models(given))}


def _task(task: Record) -> list[Record]:
    """Its data and what each person says, as JSON-MIN would have it."""
    guesses = [_choices(each) for each in task.get("predictions") or [] if isinstance(each, dict)][-1:]
    names = [name for each in guesses for own in each.values() for name in own.get("choices", [])]
    guess = {CLASSIFIED: names[0]} if names else {}
    said = [_choices(each) for each in opinions_of(task)] or [{}]
    blank = {"label": ""} if guess else {}
    return [
        task["data"] | ({"label": next(iter(each.values()))} if len(each) == 1 else each or blank) | guess
        for each in said
    ]


def _choices(annotation: Record) -> Record:
    """The first value of each control. If any is a choice, only the choices."""
    values: Record = {}
    for result in annotation.get("result", []):
        values.setdefault(result.get("from_name", ""), result.get("value", {}))
    return {name: value for name, value in values.items() if "choices" in value} or values
