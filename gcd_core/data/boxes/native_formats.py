"""The JSON files that FiftyOne, Datumaro and labelme write for themselves."""

import math

from gcd_core.data.boxes.records import BoxFile, Entry, Json, Mark, around, four_numbers, plain_fields, size_of, turned
from gcd_core.data.reading import SCORES, is_models, score_of


def fiftyone(file: Json) -> BoxFile:
    classes = dict(enumerate(file.get("classes") or []))

    def mark(box: Json) -> Mark:
        return Mark(four_numbers(box["bounding_box"]), str(classes.get(box["label"], box["label"])), score_of(box))

    entries = [Entry([name], list(map(mark, own or [])), unboxed=own is None) for name, own in file["labels"].items()]
    return BoxFile("FiftyOne", entries)


def datumaro(file: Json) -> BoxFile:
    names, entries = [each["name"] for each in file["categories"]["label"]["labels"]], []
    for item in file["items"]:
        entries.append(entry := Entry([item["id"]]))
        for each in item["annotations"]:
            name, attributes = "" if each.get("label_id") is None else names[each["label_id"]], each["attributes"]
            if each["type"] == "label":
                entry.say(name, is_models(attributes))
            elif each["type"] in ("bbox", "polygon", "mask"):
                points = each.get("points")
                place = around(points[::2], points[1::2]) if points else four_numbers(each.get("bbox"))
                place, columns = turned(place, attributes.get("rotation") or 0), plain_fields(attributes, *SCORES)
                fault = "a mask with no box around it" * (each["type"] == "mask")
                entry.marks.append(Mark(place, name, score_of(attributes), True, columns=columns, fault=fault))
    return BoxFile("Datumaro", entries)


def labelme(file: Json) -> BoxFile:
    """A circle is its centre and a point on its edge."""
    entry = Entry([file["imagePath"].replace("\\", "/").rpartition("../")[2]])
    entry.size = size_of(file.get("imageWidth"), file.get("imageHeight"))
    for shape in file["shapes"]:
        points = shape["points"]
        if shape.get("shape_type") == "circle":
            (x, y), radius = points[0], math.dist(*points)
            points = [(x - radius, y - radius), (x + radius, y + radius)]
        entry.marks.append(Mark(around(*zip(*points, strict=True)), str(shape["label"]), score_of(shape), True))
    return BoxFile("labelme", [entry])
