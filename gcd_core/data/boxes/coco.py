"""COCO, a detector's bare COCO results, and COCO Camera Traps."""

from collections import defaultdict
from collections.abc import Sequence

from gcd_core.data.boxes.records import BoxFile, Entry, Json, Mark, around, four_numbers, plain_fields, size_of, turned
from gcd_core.data.reading import SCORES, is_models, score_of

_OF_IMAGES = (
    "id",
    "file_name",
    "width",
    "height",
    "license",
    "coco_url",
    "flickr_url",
    "corrupt",
    "max_detection_conf",
)


def read(file: Json) -> BoxFile:
    names = {str(each["id"]): str(each["name"]) for each in file.get("categories", [])}
    entries = {
        str(image["id"]): Entry(
            [image["file_name"]],
            size=size_of(image.get("width"), image.get("height")),
            columns=plain_fields(image, *_OF_IMAGES),
            failure="marked as corrupt" if image.get("corrupt") else "",
        )
        for image in file["images"]
    }
    of_sequence: dict[str, set[str]] = defaultdict(set)
    for each in file["annotations"]:
        name, image = names.get(str(each.get("category_id")), ""), str(each.get("image_id"))
        if "image_id" not in each and "seq_id" in each:
            of_sequence[str(each["seq_id"])] |= set() if is_models(each) else {name}
            continue
        entry = entries.setdefault(image, Entry([f"the image with id {each['image_id']}"]))
        if (mark := _mark(each, name)) is not None:
            entry.marks.append(mark)
        elif name != "empty":
            entry.unboxed = True
            entry.say(name, is_models(each))
            if each.get("sequence_level_annotation") and not is_models(each) and "seq_id" in entry.columns:
                of_sequence[entry.columns["seq_id"]].add(name)
    for entry in entries.values():
        entry.species = entry.species or of_sequence.get(entry.columns.get("seq_id", ""), set()) - {"empty"}
    return BoxFile("COCO", list(entries.values()))


def results(annotations: list[Json]) -> BoxFile:
    """An image's id is its name without the suffix, which COCO pads to twelve digits."""
    marks = defaultdict(list)
    for each in annotations:
        mark = _mark(each, str(each.get("category_id", "")), is_result=True) or Mark(four_numbers(None))
        marks[str(each["image_id"]), each.get("file_name", "")].append(mark)
    entries = [Entry([file or name, name.zfill(12), name], own) for (name, file), own in marks.items()]
    return BoxFile("COCO results", entries)


def _mark(annotation: Json, name: str, is_result: bool = False) -> Mark | None:
    """None if it says something of the whole frame."""
    attributes = annotation.get("attributes")
    attributes = attributes if isinstance(attributes, dict) else {}
    place = annotation.get("bbox_relative") if not annotation.get("bbox") else None
    if not (place := four_numbers(place) if place else _place(annotation, attributes)):
        return None
    by_model = is_result or is_models(annotation)
    is_crowd = annotation.get("iscrowd") and "occluded" not in attributes  # CVAT calls every mask a crowd.
    is_sorted = "checked" in annotation  # In this product's exports, the score is the name's and not the box's.
    return Mark(
        place,
        name,
        score_of(annotation) if by_model and not is_sorted else None,
        in_pixels=bool(annotation.get("bbox")) or not annotation.get("bbox_relative"),
        by_model=by_model,
        columns=plain_fields(attributes, "rotation", *SCORES),
        fault="a crowd of objects" if is_crowd else "",
    )


def _place(annotation: Json, attributes: Json) -> Sequence[float]:
    """In pixels, around whatever shape it has. CVAT gives a rectangle as it was before it was turned."""
    outline, box = annotation.get("segmentation") or annotation.get("poly"), annotation.get("bbox")
    left, top, width, height = four_numbers(box)
    if width and height and box and not annotation.get("poly"):
        place = around([left, left + width], [top, top + height])  # labelme keeps the corners as they were drawn.
        return place if outline else turned(place, float(attributes.get("rotation") or 0))
    if isinstance(outline, dict):
        return _around_mask(outline)
    if outline:
        numbers = [float(value) for part in outline for value in (part if isinstance(part, list) else [part])]
        return around(numbers[::2], numbers[1::2]) if numbers else four_numbers(None)
    points = annotation.get("keypoints") or []
    seen = [(x, y) for x, y, shown in zip(points[::3], points[1::3], points[2::3], strict=True) if shown]
    return around(*zip(*seen, strict=True)) if seen else four_numbers(box) if box else []


def _around_mask(runs: Json) -> list[float]:
    from pycocotools import mask

    packed = mask.frPyObjects(runs, *runs["size"]) if isinstance(runs["counts"], list) else runs
    return four_numbers(mask.toBbox(packed))
