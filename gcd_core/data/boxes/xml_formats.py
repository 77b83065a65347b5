"""Pascal VOC and LabelMe, which have an XML file for each frame, and CVAT, which has one for many."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gcd_core.data.boxes.records import BoxFile, Entry, Mark, around, four_numbers, size_of, turned
from gcd_core.data.reading import SCORES, is_models, score_of
from gcd_core.errors import GCDError


def read(files: Sequence[Path], root: Path) -> BoxFile | None:
    trees, damaged = {}, []
    for file in files:
        try:
            trees[file] = ElementTree.parse(file).getroot()
        except ElementTree.ParseError as error:
            damaged.append(
                Entry([*_own_names(file, root), file.stem], failure=f"{file.name} is not sound XML ({error})")
            )
    of_cvat = [entry for file, tree in trees.items() if tree.tag == "annotations" for entry in _cvat(file, tree)]
    if any(entry.marks for entry in of_cvat):
        return BoxFile("CVAT", of_cvat)
    of_voc = {file: tree for file, tree in trees.items() if tree.tag == "annotation"}
    origin = int(not any(map(_counts_from_zero, of_voc.values())))
    entries = [_voc(_own_names(file, root), tree, origin) for file, tree in of_voc.items()]
    if damaged and len(files) == 1:
        raise GCDError(f"{damaged[0].failure}. Export it again.")
    return BoxFile("Pascal VOC", entries + damaged) if any(entry.marks for entry in entries) else None


def _own_names(file: Path, root: Path) -> list[str]:
    return [file.relative_to(root).with_suffix("").as_posix(), file.stem]


def _counts_from_zero(tree: Element) -> bool:
    """VOC counts pixels from 1. Datumaro and CVAT, which write decimals, and FiftyOne give a box's edges from 0."""
    starts = [(each.text or "").strip() for end in ("xmin", "ymin") for each in tree.iterfind(f"object/bndbox/{end}")]
    return tree.findtext("segmented") == "" or any("." in start or start == "0" for start in starts)


def _voc(names: list[str], tree: Element, origin: int) -> Entry:
    entry = Entry([*names, tree.findtext("filename", "").strip()])
    entry.size = size_of(tree.findtext("size/width"), tree.findtext("size/height"))
    for each in tree.findall("object"):
        fields = {own.findtext("name", ""): own.findtext("value") for own in each.iterfind("attributes/attribute")}
        fields |= {name: text for name in SCORES if (text := each.findtext(name) or each.findtext(f"bndbox/{name}"))}
        left, top, right, bottom = four_numbers(
            each.findtext(f"bndbox/{end}") for end in ("xmin", "ymin", "xmax", "ymax")
        )
        place = [left - origin, top - origin, right - left + origin, bottom - top + origin]
        if points := each.findall("polygon/pt"):
            place = around(*([float(point.findtext(axis, "nan")) for point in points] for axis in "xy"))
        name, fault = each.findtext("name", "").strip(), "marked as deleted" * (each.findtext("deleted") == "1")
        entry.marks.append(
            Mark(turned(place, float(fields.get("rotation") or 0)), name, score_of(fields), True, fault=fault)
        )
    return entry


def _cvat(file: Path, tree: Element) -> list[Entry]:
    if tree.find("track") is not None:
        raise GCDError(f"{file} has the tracks of a video, and names no images. Export it as 'CVAT for images'.")
    entries = []
    for image in tree.iterfind("image"):
        name, size = image.get("name", ""), size_of(image.get("width"), image.get("height"))
        entries.append(entry := Entry([f"{image.get('subset') or file.stem}/{name}", name], size=size))
        for shape in image:
            fields = {own.get("name", ""): own.text or "" for own in shape.iterfind("attribute")}
            by_model = is_models(fields | {"source": shape.get("source")})
            if shape.tag == "tag":
                entry.say(shape.get("label", ""), by_model)
                continue
            place = turned(_place(shape), float(shape.get("rotation") or 0), is_round=shape.tag == "ellipse")
            columns = {name: text for name, text in fields.items() if name not in SCORES}
            entry.marks.append(Mark(place, shape.get("label", ""), score_of(fields), True, by_model, columns))
    return entries


def _place(shape: Element) -> Sequence[float]:
    if shape.tag == "mask":
        return four_numbers(map(shape.get, ("left", "top", "width", "height")))
    if shape.tag == "ellipse":
        x, y, across, down = four_numbers(map(shape.get, ("cx", "cy", "rx", "ry")))
        return [x - across, y - down, 2 * across, 2 * down]
    if points := [each.split(",") for own in shape.iter() for each in own.get("points", "").split(";") if each]:
        return around([float(x) for x, _ in points], [float(y) for _, y in points])
    left, top, right, bottom = four_numbers(map(shape.get, ("xtl", "ytl", "xbr", "ybr")))
    return [left, top, right - left, bottom - top]
