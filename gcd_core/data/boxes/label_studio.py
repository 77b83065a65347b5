"""Label Studio's full JSON, and the flat records of its JSON-MIN and CSV."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from gcd_core.data.boxes.records import BoxFile, Entry, Json, Mark, around, four_numbers, overlap, plain_fields, size_of
from gcd_core.data.headings import naming
from gcd_core.data.images import SUFFIXES
from gcd_core.data.tables.nested import opinions_of

_OWN_FIELDS = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")
_SAME_OBJECT = 0.5
"""Two people's boxes are of one object if they overlap by this share of their union."""


def read(tasks: list[Json]) -> BoxFile | None:
    """Of an image's annotations the newest gives the boxes. One that another person names otherwise has no label."""
    found, entries = BoxFile("Label Studio", []), {}
    opinions: dict[str, dict[str, list[Mark]]] = defaultdict(dict)
    drawn = 0
    for task in sorted(tasks, key=lambda task: float(task.get("annotation_id") or 0)):
        data = task["data"] if isinstance(task.get("data"), dict) else task
        if (key := _image_field(data)) is None:
            continue
        fields = plain_fields(data, key, *_OWN_FIELDS)
        entry = Entry([data[key]], columns={name: text for name, text in fields.items() if text[:1] not in "[{"})
        entries[data[key]], entry.unboxed = entry, True
        for person, regions in [(str(task.get("annotator")), _flat_regions(task))] if data is task else _opinions(task):
            shapes = _shapes(regions := list(regions))
            entry.marks = opinions[data[key]][person] = list(map(_mark, shapes))
            entry.unboxed = bool(regions) or not (task.get("annotations") or task.get("annotation_id"))
            entry.size = next(
                (size_of(each.get("original_width"), each.get("original_height")) for each in shapes), None
            )
        every = [*(task.get("annotations") or task.get("completions") or []), *(task.get("predictions") or [])]
        drawn += len(entry.marks) if data is task else sum(len(_shapes(_regions(each))) for each in every)
    for image, entry in entries.items():
        others = [mark for marks in opinions[image].values() if marks is not entry.marks for mark in marks]
        entry.marks = [_unless_disputed(mark, others) for mark in entry.marks]
        found.entries.append(entry)
    kept = sum(len(entry.marks) for entry in found.entries)
    found.left_out["another annotation of its image was used"] = drawn - kept
    return found if kept else None


def _image_field(data: Json) -> str | None:
    """The first field that holds an image file's name, or else the one whose heading says so most plainly."""
    texts = {name: value.lower() for name, value in data.items() if isinstance(value, str) and value[:1] not in "[{"}
    files = (name for name, text in texts.items() if any(map(text.__contains__, SUFFIXES)))
    return next(files, None) or max(texts, key=naming, default=None)


def _opinions(task: Json) -> list[tuple[str, Iterable[Json]]]:
    """Each person's regions, the newest last; or else those of the last prediction."""
    if by_people := opinions_of(task):
        unscored = [[region | {"score": None} for region in _regions(each)] for each in by_people]
        return [(str(each.get("completed_by")), regions) for each, regions in zip(by_people, unscored, strict=True)]
    predictions = [each for each in task.get("predictions") or [] if isinstance(each, dict)][-1:]
    return [("", [region | {"by_model": True} for region in _regions(each)]) for each in predictions]


def _regions(annotation: Json | int) -> list[Json]:
    results = annotation.get("result", []) if isinstance(annotation, dict) else []
    return [result | result.get("value", {}) for result in results]


def _flat_regions(record: Json) -> Iterator[Json]:
    """A choice or a note on a region is in a column of its own, with the region's place and no id."""
    for value in record.values():
        regions = json.loads(value) if isinstance(value, str) and value.startswith("[{") else value
        yield from (each for each in regions if isinstance(each, dict)) if isinstance(regions, list) else ()


def _shapes(regions: Iterable[Json]) -> list[Json]:
    """One for each region. Its choices and notes repeat its id, or at least its place. A keypoint has no height."""
    shapes: dict[object, Json] = {}
    for region in (each for each in regions if "height" in each or "points" in each):
        key = region.get("id") or str([region.get(name) for name in ("x", "y", "width", "height", "points")])
        shapes[key] = region | shapes.get(key, {})
    return list(shapes.values())


def _mark(region: Json) -> Mark:
    """Places are in percent. A rectangle turns clockwise about its top left corner; the box is the one around it."""
    if "points" in region:
        xs, ys = zip(*region["points"], strict=True)
    else:
        x, y, width, height = four_numbers(region.get(name) for name in ("x", "y", "width", "height"))
        turn = math.radians(region.get("rotation") or 0)
        aspect = region.get("original_width", 1) / region.get("original_height", 1)
        sides = [(across, down) for across in (0, width) for down in (0, height)]
        xs = tuple(x + across * math.cos(turn) - down * math.sin(turn) / aspect for across, down in sides)
        ys = tuple(y + across * math.sin(turn) * aspect + down * math.cos(turn) for across, down in sides)
    keys = ("rectanglelabels", "polygonlabels", "labels")
    names: list[str] = next((region[key] for key in keys if region.get(key)), [])
    place, name = [value / 100 for value in around(xs, ys)], str(names[0]) if len(names) == 1 else ""
    return Mark(place, name, region.get("score"), by_model=bool(region.get("by_model")))


def _unless_disputed(mark: Mark, others: list[Mark]) -> Mark:
    names = {other.name for other in others if overlap(mark.place, other.place) >= _SAME_OBJECT} | {mark.name}
    return mark._replace(name="", disputed=sorted(names - {""})) if len(names - {""}) > 1 else mark
